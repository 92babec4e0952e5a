/* Reductions of the types whose running result is of that type too: booleans, integers and float64. */
#pragma once

#include "../elementwise/loops.h"
#include "reduction.h"

/* Folds `length` elements into one, for each of `count` results. With a `stride` of 1, each result has a row of its
 * own. Otherwise the results are neighbouring columns, whose elements are that far apart. */
typedef void fold_loop(void *out, const void *in, int64_t count, int64_t length, int64_t stride);

/* Defines one from an expression in x and y. Four vectors of results run side by side. */
#define FOLD_LOOP(name, T, expression)                                                                         \
  INLINE T name##_of(T x, T y) { return expression; }                                                          \
  INLINE T name##_of_four(const T *p, int64_t step) {                                                          \
    return name##_of(name##_of(p[0], p[step]), name##_of(p[2 * step], p[3 * step]));                           \
  }                                                                                                            \
  INLINE T name##_of_row(const T *p, int64_t length) {                                                         \
    enum { WIDTH = sizeof(vec) / sizeof(T) };                                                                  \
    T total = p[0], lanes[4 * WIDTH];                                                                          \
    int64_t i = 1;                                                                                             \
    if (length >= 4 * WIDTH) {                                                                                 \
      memcpy(lanes, p, sizeof lanes);                                                                          \
      for (i = 4 * WIDTH; i + 4 * WIDTH <= length; i += 4 * WIDTH)                                             \
        FOUR_VECTORS for (int j = 0; j < 4 * WIDTH; j++) lanes[j] = name##_of(lanes[j], p[i + j]);             \
      INDEPENDENT for (int j = 0; j < WIDTH; j++) lanes[j] = name##_of_four(lanes + j, WIDTH);                 \
      for (; i + WIDTH <= length; i += WIDTH)                                                                  \
        INDEPENDENT for (int j = 0; j < WIDTH; j++) lanes[j] = name##_of(lanes[j], p[i + j]);                  \
      total = lanes[0];                                                                                        \
      for (int j = 1; j < WIDTH; j++) total = name##_of(total, lanes[j]);                                      \
    }                                                                                                          \
    for (; i < length; i++) total = name##_of(total, p[i]);                                                    \
    return total;                                                                                              \
  }                                                                                                            \
  AUTOVECTORIZED void name(void *out, const void *in, int64_t count, int64_t length, int64_t stride) {         \
    T *to = out;                                                                                               \
    const T *p = in;                                                                                           \
    if (stride == 1) {                                                                                         \
      for (int64_t i = 0; i < count; i++) to[i] = name##_of_row(p + i * length, length);                       \
      return;                                                                                                  \
    }                                                                                                          \
    memcpy(to, p, count * sizeof(T));                                                                          \
    for (p += stride, length--; length >= 4; length -= 4, p += 4 * stride)                                     \
      INDEPENDENT for (int64_t i = 0; i < count; i++) to[i] = name##_of(to[i], name##_of_four(p + i, stride)); \
    for (; length; length--, p += stride)                                                                      \
      INDEPENDENT for (int64_t i = 0; i < count; i++) to[i] = name##_of(to[i], p[i]);                          \
  }

#define EXTREME_LOOPS(T) FOLD_LOOP(fold_max_##T, T, LARGER(x, y)) FOLD_LOOP(fold_min_##T, T, SMALLER(x, y))
EXTREME_LOOPS(uint8)
EXTREME_LOOPS(int32)
EXTREME_LOOPS(int64)
EXTREME_LOOPS(float32)
EXTREME_LOOPS(float64)
FOLD_LOOP(fold_sum_int32, uint32, x + y)
FOLD_LOOP(fold_sum_int64, uint64, x + y)
FOLD_LOOP(fold_sum_float64, float64, x + y)
FOLD_LOOP(fold_prod_int32, uint32, x *y)
FOLD_LOOP(fold_prod_int64, uint64, x *y)

/* A pass sees its input as [outer, length, inner], and folds each `chunk` of the middle axis. Another pass then folds
 * the chunks, which shares a long sum among threads and keeps its error small. */
typedef struct {
  int64_t outer, length, inner, chunk;
} fold_pass;

enum { MAX_PASSES = 16, FOLD_COLUMNS = 1024 };

typedef struct {
  int count;
  size_t half_bytes; /* The passes write to each half of the scratch in turn. */
  int64_t divisor;
  fold_pass passes[MAX_PASSES];
} fold_plan;

/* Bit i of `axes` says whether axis i is reduced. */
OUTLINE oprack_status plan_folds(oprack_call *call, uint64_t axes) {
  const oprack_tensor *in = oprack_input(call, 0);
  if (!in->size || in->rank > 64) return OPRACK_DECLINED;
  fold_plan plan = {.divisor = in->size / oprack_output(call, 0)->size};
  int64_t size = in->size, outer = 1, length = 1;
  for (int axis = 0; axis <= in->rank; axis++) {
    if (axis < in->rank && (axes >> axis & 1 || in->shape[axis] == 1)) {
      length *= in->shape[axis];
      continue;
    }
    while (length > 1) {
      if (plan.count == MAX_PASSES) return OPRACK_DECLINED;
      int64_t inner = size / outer / length, chunk = min(length, inner == 1 ? 8192 : 256);
      plan.passes[plan.count++] = (fold_pass){outer, length, inner, chunk};
      if (plan.count == 2) plan.half_bytes = round_up(size * oprack_type_size(in->type), 64);
      length = divide_up(length, chunk), size = outer * length * inner;
    }
    if (axis < in->rank) outer *= in->shape[axis];
  }
  if (!plan.count) plan.passes[plan.count++] = (fold_pass){1, 1, size, 1};
  oprack_reserve_scratch(call, 2 * plan.half_bytes, 0);
  return keep_plan(call, &plan, sizeof plan);
}

typedef struct {
  fold_pass pass;
  fold_loop *loop;
  const char *in;
  char *out;
  int64_t bytes;
} fold_job;

/* An item is one chunk of one block of columns. */
static inline void fold_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const fold_job *job = context;
  const fold_pass p = job->pass;
  const int64_t chunks = divide_up(p.length, p.chunk), blocks = divide_up(p.inner, FOLD_COLUMNS);
  if (p.inner == 1 && chunks == 1) {
    job->loop(job->out + begin * job->bytes, job->in + begin * p.length * job->bytes, end - begin, p.length, 1);
    return;
  }
  for (int64_t item = begin; item < end; item++) {
    int64_t column = item % blocks * FOLD_COLUMNS, row = item / blocks, first = row % chunks * p.chunk;
    job->loop(job->out + (row * p.inner + column) * job->bytes,
              job->in + ((row / chunks * p.length + first) * p.inner + column) * job->bytes,
              min(FOLD_COLUMNS, p.inner - column), min(p.chunk, p.length - first), p.inner);
  }
}

OUTLINE oprack_status fold_array(oprack_call *call, fold_loop *loop, const void *input, void *output) {
  const fold_plan *plan = oprack_state(call);
  fold_job job = {.loop = loop, .in = input, .bytes = oprack_type_size(oprack_input(call, 0)->type)};
  for (int i = 0; i < plan->count; i++, job.in = job.out) {
    const fold_pass p = job.pass = plan->passes[i];
    job.out = i == plan->count - 1 ? output : (char *)oprack_scratch(call) + i % 2 * plan->half_bytes;
    oprack_parallel_for(call, p.outer * divide_up(p.length, p.chunk) * divide_up(p.inner, FOLD_COLUMNS),
                        grain_for(p.chunk * min(p.inner, FOLD_COLUMNS)), fold_task, &job);
  }
  return OPRACK_OK;
}

static inline oprack_status run_folds(oprack_call *call, fold_loop *loop) {
  return fold_array(call, loop, oprack_input(call, 0)->data, oprack_output(call, 0)->data);
}

/* The others are reduction.h's. */
static inline bool is_folded(const oprack_call *call) {
  return oprack_input(call, 0)->type != OPRACK_FLOAT32 && !is_half(oprack_input(call, 0)->type);
}

static inline oprack_status any_reduction_prepare(oprack_call *call) {
  return is_folded(call) ? plan_folds(call, read_axes(call)) : reduction_prepare(call);
}
static inline oprack_status any_mean_prepare(oprack_call *call) {
  return is_double(oprack_input(call, 0)->type) ? plan_folds(call, read_axes(call)) : mean_prepare(call);
}
static inline oprack_status any_bias_gradient_prepare(oprack_call *call) {
  return is_double(oprack_input(call, 0)->type) ? plan_folds(call, all_but_channels(call))
                                                : bias_gradient_prepare(call);
}

#define FOLD_OF(name, type)                                                                            \
  FOR_TYPE(type, fold_##name##_uint8, fold_##name##_int32, fold_##name##_int64, fold_##name##_float32, \
           fold_##name##_float64)

static inline oprack_status any_max_run(oprack_call *call) {
  oprack_type type = oprack_input(call, 0)->type;
  return is_folded(call) ? run_folds(call, FOLD_OF(max, type)) : max_run(call);
}
static inline oprack_status any_min_run(oprack_call *call) {
  oprack_type type = oprack_input(call, 0)->type;
  return is_folded(call) ? run_folds(call, FOLD_OF(min, type)) : min_run(call);
}
static inline oprack_status some_true_run(oprack_call *call) { return run_folds(call, fold_max_uint8); }
static inline oprack_status all_true_run(oprack_call *call) { return run_folds(call, fold_min_uint8); }

static inline oprack_status prod_run(oprack_call *call) {
  return run_folds(call, oprack_input(call, 0)->type == OPRACK_INT32 ? fold_prod_int32 : fold_prod_int64);
}

static inline oprack_status float_sum_run(oprack_call *call) {
  const oprack_tensor *out = oprack_output(call, 0);
  if (!is_double(out->type)) return sum_run(call);
  run_folds(call, fold_sum_float64);
  for (int64_t i = 0; i < out->size; i++) ((double *)out->data)[i] += 0.0; /* Never -0. */
  return OPRACK_OK;
}

static inline oprack_status any_sum_run(oprack_call *call) {
  oprack_type type = oprack_input(call, 0)->type;
  if (!is_integer(type)) return float_sum_run(call);
  return run_folds(call, type == OPRACK_INT32 ? fold_sum_int32 : fold_sum_int64);
}

/* Where a mean is not finite, perhaps only the sum overflowed, so the terms are divided first. */
static inline oprack_status any_mean_run(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  if (!is_double(in->type)) return sum_run(call);
  const double divisor = (double)((const fold_plan *)oprack_state(call))->divisor;
  double *means = out->data;
  bool are_finite = true;
  float_sum_run(call);
  for (int64_t i = 0; i < out->size; i++) are_finite &= isfinite(means[i] /= divisor) != 0;
  double *terms = are_finite ? NULL : oprack_allocate_temporary(call, (in->size + out->size) * sizeof(double));
  if (!terms) return OPRACK_OK; /* A failure is recorded. */
  for (int64_t i = 0; i < in->size; i++) terms[i] = ((const double *)in->data)[i] / divisor;
  fold_array(call, fold_sum_float64, terms, terms + in->size);
  for (int64_t i = 0; i < out->size; i++)
    if (!isfinite(means[i])) means[i] = terms[in->size + i];
  return OPRACK_OK;
}
