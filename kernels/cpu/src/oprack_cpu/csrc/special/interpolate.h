/* Evaluates a function from the table of cubics that the special pack has fitted to it. */
#pragma once

#include "../unplanned.h"

/* A float's bits are, from the top: the number of a page, of a cell in that page, and of a step into that cell. */
enum { CUBIC_CELL_BITS = 7, CUBIC_STEP_BITS = 13 };

static inline void interpolate_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const uint32_t *x = oprack_input(call, 0)->data, *places = oprack_input(call, 1)->data;
  const double(*cubics)[1 << CUBIC_CELL_BITS][4] = oprack_input(call, 2)->data;
  int64_t pages = oprack_input(call, 2)->shape[0];
  float *y = output_floats(call, 0);
  for (int64_t i = begin; i < end; i++) {
    uint32_t place = places[x[i] >> (CUBIC_CELL_BITS + CUBIC_STEP_BITS)];
    const double *c = cubics[place < pages ? place : 0][x[i] >> CUBIC_STEP_BITS & ((1 << CUBIC_CELL_BITS) - 1)];
    double t = (int32_t)(x[i] & ((1 << CUBIC_STEP_BITS) - 1));
    y[i] = (float)(c[0] + t * (c[1] + t * (c[2] + t * c[3])));
  }
}

static inline oprack_status interpolate_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, grain_for(4), interpolate_task, call);
  return OPRACK_OK;
}
