/* Softmax in float64. */
#pragma once

#include "../simd/doubles.h"
#include "softmax.h"

/* Runs a statement for each vector `x` of `count` doubles at `in`, and stores `x` at `out`. Spare lanes hold -inf. */
#define MAP_DOUBLES(x, out, in, count, ...)                                                  \
  EACH_VECTOR(at, lanes, 2 * (count), {                                                      \
    dvec x = (dvec)load_part((const float *)(in) + at, lanes);                               \
    if (lanes < LANES) x = (dvec)choose(first_lanes(lanes), (vec)x, (vec)dsplat(-INFINITY)); \
    __VA_ARGS__;                                                                             \
    store_part((float *)(out) + at, (vec)x, lanes);                                          \
  })

static inline void double_softmax_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const int64_t classes = size_from_end(oprack_input(call, 0), 0);
  const double *in = (const double *)oprack_input(call, 0)->data + begin * classes;
  double *out = (double *)oprack_output(call, 0)->data + begin * classes;
  for (int64_t row = begin; row < end; row++, in += classes, out += classes) {
    dvec tops = dsplat(-INFINITY), sums = dsplat(0), lost = sums; /* A NaN reaches the result through the sum. */
    MAP_DOUBLES(x, out, in, classes, tops = dchoose(x > tops, x, tops));
    double top = tops[0], sum = 0;
    UNROLLED(i, DOUBLES) top = tops[i] > top ? tops[i] : top;
    MAP_DOUBLES(x, out, out, classes, {
      x = dvec_exp(x - top);
      dvec term = x + lost, next = sums + term; /* Kahan's sum. */
      lost = term - (next - sums), sums = next;
    });
    UNROLLED(i, DOUBLES) sum += sums[i];
    MAP_DOUBLES(x, out, out, classes, x *= 1 / sum);
  }
}

static inline oprack_status any_softmax_run(oprack_call *call) {
  const oprack_tensor *logits = oprack_input(call, 0);
  if (logits->type != OPRACK_FLOAT64) return softmax_run(call);
  int64_t classes = size_from_end(logits, 0);
  oprack_parallel_for(call, logits->size / classes, grain_for(8 * (classes + LANES)), double_softmax_task, call);
  return OPRACK_OK;
}
