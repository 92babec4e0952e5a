/* Layer normalisation along the last axis. The moments are summed in double precision. */
#pragma once

#include "../simd/arrays.h"

/* The state is the attr `epsilon`. */
static inline oprack_status layer_norm_prepare(oprack_call *call) {
  double epsilon = oprack_attr_float(call, "epsilon");
  return oprack_input(call, 0)->size ? keep_plan(call, &epsilon, sizeof epsilon) : OPRACK_DECLINED;
}

/* One pass does for both moments, if they are taken about an element of the row: then little of them cancels. */
INLINE void row_moments(const float *x, int64_t count, double *mean, double *variance) {
  const double origin = x[0];
  wide sum = widen(splat(0)), squares = sum;
  EACH_VECTOR(i, lanes, count, {
    wide d = widen(filled(load_part(x + i, lanes), lanes, x[0]));
    d = (wide){d.low - origin, d.high - origin};
    sum = wide_add(sum, d), squares = wide_add(squares, (wide){d.low * d.low, d.high * d.high});
  });
  double shift = wide_total(sum) / (double)count, spread = wide_total(squares) / (double)count - shift * shift;
  *mean = origin + shift, *variance = spread < 0 ? 0 : spread;
}

static inline void layer_norm_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  enum { GROUP = 4 }; /* Rows whose divisions and square roots overlap. */
  const oprack_call *call = context;
  const float *in = input_floats(call, 0), *scale = input_floats(call, 1), *offset = input_floats(call, 2);
  const int64_t columns = oprack_input(call, 1)->size;
  const double epsilon = *(const double *)oprack_state(call);
  float *out = output_floats(call, 0), means[GROUP], factors[GROUP];
  for (int64_t rows; (rows = min(GROUP, end - begin)); begin += rows) {
    for (int64_t r = 0; r < rows; r++) {
      double mean, variance;
      row_moments(in + (begin + r) * columns, columns, &mean, &variance);
      means[r] = (float)mean, factors[r] = (float)(1 / sqrt(variance + epsilon));
    }
    for (int64_t r = 0, at = begin * columns; r < rows; r++, at += columns) {
      const vec mean = splat(means[r]), factor = splat(factors[r]);
      EACH_VECTOR(i, lanes, columns, {
        vec normal = (load_part(in + at + i, lanes) - mean) * factor;
        store_part(out + at + i, multiply_add(normal, load_part(scale + i, lanes), load_part(offset + i, lanes)),
                   lanes);
      });
    }
  }
}

static inline oprack_status layer_norm_run(oprack_call *call) {
  int64_t columns = oprack_input(call, 1)->size;
  oprack_parallel_for(call, oprack_input(call, 0)->size / columns, grain_for(4 * (columns + LANES)), layer_norm_task,
                      call);
  return OPRACK_OK;
}
