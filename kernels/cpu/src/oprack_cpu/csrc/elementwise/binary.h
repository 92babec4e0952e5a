/* Elementwise functions of two tensors, with broadcasting. */
#pragma once

#include "../simd/doubles.h"
#include "../simd/halves.h"
#include "../walk.h"

/* Rows of the output. Along a row, an input is contiguous or else stays on one value. */
typedef struct {
  const void *a, *b;
  void *c;
  loop along, down;
  double alpha; /* The attr, of the ops that have one. */
  bool is_long; /* Its arrays are too long to be in the first cache. */
} strip;
typedef void strip_function(const strip *);

typedef struct {
  loop along;
  walk rows;
  int64_t pieces, grain; /* Long rows are cut into pieces, and short ones grouped. */
  double alpha;
  bool is_long;
} binary_plan;

typedef struct {
  const binary_plan *plan;
  strip_function *function;
  const char *a, *b;
  char *c;
  int64_t element_bytes;
} binary_job;

OUTLINE oprack_status plan_binary(oprack_call *call, walk *w) {
  if (w->too_deep) return OPRACK_DECLINED;
  binary_plan plan = {.along = walk_remove(w, 0), .alpha = float_or_zero(call, "alpha")};
  plan.rows = *w, plan.is_long = w->count * plan.along.size > GRAIN;
  plan.pieces = divide_up(plan.along.size, GRAIN);
  plan.grain = grain_for(plan.along.size ? plan.along.size + LANES : 0);
  return keep_plan(call, &plan, sizeof plan);
}

OUTLINE oprack_status binary_prepare(oprack_call *call) {
  const oprack_tensor *a = oprack_input(call, 0), *b = oprack_input(call, 1), *c = oprack_output(call, 0);
  walk w = ONE_POSITION;
  offsets stride = {1, 1, 1};
  for (int axis = 0; axis < c->rank; axis++) {
    int64_t a_size = size_from_end(a, axis), b_size = size_from_end(b, axis), size = size_from_end(c, axis);
    walk_wrap(&w, size, (offsets){a_size == 1 ? 0 : stride.a, b_size == 1 ? 0 : stride.b, stride.c});
    stride = (offsets){stride.a * a_size, stride.b * b_size, stride.c * size};
  }
  return plan_binary(call, &w);
}

static inline int channel_axis(const oprack_call *call) {
  return int_or_zero(call, "channels_first") ? 1 : oprack_input(call, 0)->rank - 1;
}

static inline oprack_status bias_add_prepare(oprack_call *call) {
  const oprack_tensor *value = oprack_input(call, 0);
  walk w = ONE_POSITION;
  for (int axis = value->rank - 1; axis >= 0; axis--)
    walk_wrap(&w, value->shape[axis], (offsets){w.count, axis == channel_axis(call), w.count});
  return plan_binary(call, &w);
}

static inline void binary_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const binary_job *job = context;
  const binary_plan *plan = job->plan;
  cursor row = cursor_at(&plan->rows, begin / plan->pieces);
  for (int64_t piece = begin % plan->pieces, rows; begin < end; begin += rows) {
    rows = plan->pieces > 1 ? 1 : min(cursor_run(&row), end - begin);
    offsets at = moved((offsets){0}, moved(row.at, plan->along.step, piece * GRAIN), job->element_bytes);
    job->function(&(strip){job->a + at.a, job->b + at.b, job->c + at.c,
                           .along = {min(GRAIN, plan->along.size - piece * GRAIN), plan->along.step},
                           .down = {rows, plan->rows.loops[0].step}, plan->alpha, plan->is_long});
    if (++piece == plan->pieces) piece = 0, cursor_advance(&row, rows);
  }
}

OUTLINE oprack_status run_binary(oprack_call *call, strip_function *floats, strip_function *float16s,
                                 strip_function *bfloat16s, strip_function *doubles) {
  const binary_plan *plan = oprack_state(call);
  const oprack_tensor *c = oprack_output(call, 0);
  strip_function *function = !is_half(c->type) ? floats : c->type == OPRACK_FLOAT16 ? float16s : bfloat16s;
  if (is_double(c->type)) function = doubles;
  binary_job job = {
      plan, function, oprack_input(call, 0)->data, oprack_input(call, 1)->data, c->data, oprack_type_size(c->type)};
  if (plan->rows.count == 1 && plan->pieces == 1)
    function(&(strip){job.a, job.b, job.c, plan->along, {.size = 1}, plan->alpha, plan->is_long});
  else if (plan->rows.count && plan->pieces)
    oprack_parallel_for(call, plan->rows.count * plan->pieces, plan->grain, binary_task, &job);
  return OPRACK_OK;
}

/* EACH_VECTOR along a row of `count` floats at a, b and c. A long strip goes by cache lines, and prefetches. */
#define ALONG_ROW(i, lanes, count, prefetches, ...)                                               \
  int64_t done = 0;                                                                               \
  for (; LANES > 4 && (prefetches) && done + CACHE_LINE / 4 <= (count); done += CACHE_LINE / 4) { \
    if (a_moves) prefetch_ahead((const float *)a + done, CACHE_LINE);                             \
    if (b_moves) prefetch_ahead((const float *)b + done, CACHE_LINE);                             \
    prefetch_ahead((const float *)c + done, CACHE_LINE);                                          \
    UNROLLED(v, CACHE_LINE / 4 / LANES) {                                                         \
      const int64_t i = done + v * LANES;                                                         \
      const int lanes = LANES;                                                                    \
      __VA_ARGS__;                                                                                \
    }                                                                                             \
  }                                                                                               \
  EACH_VECTOR(rest, lanes, (count)-done, const int64_t i = done + rest; __VA_ARGS__)

INLINE void map_strip(int32_t type, strip s, vec function(vec, vec, vec), bool a_moves, bool b_moves) {
  for (int64_t row = 0, bytes = is_half(type) ? 2 : 4; row < s.down.size; row++) {
    offsets at = moved((offsets){0}, s.down.step, row * bytes);
    const char *a = (const char *)s.a + at.a, *b = (const char *)s.b + at.b;
    char *c = (char *)s.c + at.c;
    const vec fixed_a = splat(a_moves ? 0 : first_as(type, a)), fixed_b = splat(b_moves ? 0 : first_as(type, b));
    ALONG_ROW(i, lanes, s.along.size, s.is_long && !is_half(type), {
      vec x = a_moves ? load_as(type, a, i, lanes) : fixed_a, y = b_moves ? load_as(type, b, i, lanes) : fixed_b;
      store_as(type, c, i, function(x, y, splat((float)s.alpha)), lanes);
    });
  }
}

INLINE void map_double_strip(strip s, dvec function(dvec, dvec, dvec), bool a_moves, bool b_moves) {
  for (int64_t row = 0; row < s.down.size; row++) {
    offsets at = moved((offsets){0}, s.down.step, row);
    const double *a = (const double *)s.a + at.a, *b = (const double *)s.b + at.b;
    const dvec fixed_a = dsplat(*a), fixed_b = dsplat(*b);
    double *c = (double *)s.c + at.c;
    ALONG_ROW(i, lanes, 2 * s.along.size, s.is_long, {
      dvec x = a_moves ? dload_part(a, i, lanes) : fixed_a, y = b_moves ? dload_part(b, i, lanes) : fixed_b;
      dstore_part(c, i, function(x, y, dsplat(s.alpha)), lanes);
    });
  }
}

/* Defines name_run from an expression in the two inputs and `alpha`. Only float32 is worth a loop for each kind of
 * strip. An op that seldom broadcasts costs far less code as a VECTOR_MAP. */
#define BINARY(name, left, right, expression)                                                                       \
  INLINE vec name##_lanes(vec left, vec right, vec alpha) { return (void)alpha, expression; }                       \
  INLINE dvec name##_double_lanes(dvec left, dvec right, dvec alpha) { IN_DOUBLES return (void)alpha, expression; } \
  static inline void name##_strip(const strip *s) {                                                                 \
    if (!s->along.step.a) map_strip(OPRACK_FLOAT32, *s, name##_lanes, false, true);                                 \
    else if (!s->along.step.b) map_strip(OPRACK_FLOAT32, *s, name##_lanes, true, false);                            \
    else map_strip(OPRACK_FLOAT32, *s, name##_lanes, true, true);                                                   \
  }                                                                                                                 \
  static inline void name##_float16s(const strip *s) {                                                              \
    map_strip(OPRACK_FLOAT16, *s, name##_lanes, s->along.step.a, s->along.step.b);                                  \
  }                                                                                                                 \
  static inline void name##_bfloat16s(const strip *s) {                                                             \
    map_strip(OPRACK_BFLOAT16, *s, name##_lanes, s->along.step.a, s->along.step.b);                                 \
  }                                                                                                                 \
  static inline void name##_doubles(const strip *s) {                                                               \
    if (s->along.step.a && s->along.step.b) map_double_strip(*s, name##_double_lanes, true, true);                  \
    else map_double_strip(*s, name##_double_lanes, s->along.step.a, s->along.step.b);                               \
  }                                                                                                                 \
  static inline oprack_status name##_run(oprack_call *call) {                                                       \
    return run_binary(call, name##_strip, IF_HALVES(name##_float16s), IF_HALVES(name##_bfloat16s),                  \
                      IF_FLOAT64(name##_doubles));                                                                  \
  }

#define UNLESS_ZERO(test, result) choose(equal(test, splat(0)), splat(0), result)

BINARY(add, x, y, x + y)
BINARY(subtract, x, y, x - y)
BINARY(multiply, x, y, x *y)
BINARY(multiply_no_nan, x, y, UNLESS_ZERO(y, (x * y)))
BINARY(divide, x, y, x / y)
BINARY(divide_no_nan, x, y, UNLESS_ZERO(y, x / y))
BINARY(maximum, x, y, maximum(x, y))
BINARY(minimum, x, y, minimum(x, y))
BINARY(squared_difference, x, y, (x - y) * (x - y))

/* The usual gradients are here for speed in 16-bit floats, and the last for its attr. */
BINARY(relu_gradient, grad, x, choose(less(splat(0), x), grad, splat(0)))
BINARY(tanh_gradient, y, grad, grad *((1 - y) * (1 + y)))
BINARY(sigmoid_gradient, y, grad, grad *(y *(1 - y)))
BINARY(leaky_relu_gradient, grad, x, choose(less(splat(0), x), grad, UNLESS_ZERO(alpha, (grad * alpha))))
