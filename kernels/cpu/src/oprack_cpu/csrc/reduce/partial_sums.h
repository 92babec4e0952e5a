/* Adds up the parts of a long sum that separate tasks computed. */
#pragma once

#include "../simd/arrays.h"

typedef struct {
  float *total;
  const float *parts;
  int64_t count, size;
} partial_sums;

static inline void partial_sums_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const partial_sums *p = context;
  for (int64_t i = begin; i < end; i += LANES) {
    int lanes = lanes_for(end - i);
    wide sum = widen(load_part(p->total + i, lanes));
    for (int64_t part = 0; part < p->count; part++)
      sum = wide_add(sum, widen(load_part(p->parts + part * p->size + i, lanes)));
    store_part(p->total + i, narrow(sum), lanes);
  }
}

/* Adds `count` more parts, of `size` floats each, to the first, which is in `total`. */
static inline void add_partial_sums(oprack_call *call, float *total, const float *parts, int64_t count, int64_t size) {
  partial_sums p = {total, parts, count, size};
  if (count) oprack_parallel_for(call, size, round_up(grain_for(count), LANES), partial_sums_task, &p);
}
