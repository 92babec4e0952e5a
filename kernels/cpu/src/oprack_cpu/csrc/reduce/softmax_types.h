/* Softmax in float64 and in 16-bit floats. */
#pragma once

#include "../simd/doubles.h"
#include "../simd/halves.h"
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

/* How many rows of 16-bit floats a worker widens at a time. */
INLINE int64_t widened_rows(int64_t classes) {
  return classes > FEW_CLASSES ? divide_up(2 * HALF_BLOCK, classes) : 4 * LANES;
}

static inline void half_softmax_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  const int64_t classes = size_from_end(in, 0);
  float *floats = oprack_worker_scratch(call, worker);
  for (int64_t rows; (rows = min(widened_rows(classes), end - begin)); begin += rows) {
    read_halves(in, begin * classes, floats, rows * classes);
    softmax_job job = {.classes = classes, .logits = floats, .out = floats};
    (classes > FEW_CLASSES ? plain_softmax_task : short_softmax_task)(&job, 0, rows, worker);
    write_halves(out, begin * classes, floats, rows * classes);
  }
}

static inline oprack_status any_softmax_prepare(oprack_call *call) {
  const oprack_tensor *logits = oprack_input(call, 0);
  const int64_t classes = size_from_end(logits, 0);
  if (is_half(logits->type) && logits->size)
    oprack_reserve_scratch(call, 0, widened_rows(classes) * classes * sizeof(float));
  return softmax_prepare(call);
}

static inline oprack_status any_softmax_run(oprack_call *call) {
  const oprack_tensor *logits = oprack_input(call, 0);
  if (!is_double(logits->type) && !is_half(logits->type)) return softmax_run(call);
  int64_t classes = size_from_end(logits, 0);
  oprack_task task = is_double(logits->type) ? double_softmax_task : half_softmax_task;
  oprack_parallel_for(call, logits->size / classes, grain_for(8 * (classes + LANES)), task, call);
  return OPRACK_OK;
}
