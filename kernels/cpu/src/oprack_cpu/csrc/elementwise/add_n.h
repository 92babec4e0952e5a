/* AddN. */
#pragma once

#include "binary.h"

static inline void add_n_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  enum { BLOCK = 1024 };
  const oprack_call *call = context;
  int inputs = oprack_input_count(call);
  for (int64_t start = begin; start < end; start += BLOCK) {
    int64_t count = min(BLOCK, end - start);
    wide sums[BLOCK / LANES];
    const float *in = input_floats(call, 0) + start;
    EACH_VECTOR(i, lanes, count, sums[i / LANES] = widen(load_part(in + i, lanes)));
    for (int n = 1; n < inputs; n++) {
      in = input_floats(call, n) + start;
      EACH_VECTOR(i, lanes, count, sums[i / LANES] = wide_add(sums[i / LANES], widen(load_part(in + i, lanes))));
    }
    float *out = output_floats(call, 0) + start;
    EACH_VECTOR(i, lanes, count, store_part(out + i, narrow(sums[i / LANES]), lanes));
  }
}

static inline void add_n_doubles_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  enum { BLOCK = 512 };
  _Alignas(64) double sums[BLOCK];
  const int inputs = oprack_input_count(call);
  for (int64_t start = begin; start < end; start += BLOCK) {
    double *out = (double *)oprack_output(call, 0)->data + start;
    const double *total = (const double *)oprack_input(call, 0)->data + start;
    const loop along = {min(BLOCK, end - start), {1, 1, 1}};
    if (inputs == 1) memmove(out, total, along.size * sizeof *out);
    for (int n = 1; n < inputs; n++, total = sums) {
      const double *term = (const double *)oprack_input(call, n)->data + start;
      add_doubles(&(strip){total, term, n == inputs - 1 ? out : sums, along, {.size = 1}, 0, false});
    }
  }
}

/* One addition rounds once anyway, so two inputs need no wide sum. */
static inline oprack_status add_n_run(oprack_call *call) {
  if (oprack_input_count(call) == 2) return add_run(call);
  const oprack_tensor *sum = oprack_output(call, 0);
  oprack_parallel_for(call, sum->size, GRAIN / 2, is_double(sum->type) ? add_n_doubles_task : add_n_task, call);
  return OPRACK_OK;
}

static inline oprack_status add_n_prepare(oprack_call *call) {
  return oprack_input_count(call) == 2 ? binary_prepare(call) : OPRACK_OK;
}
