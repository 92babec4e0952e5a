/* Elementwise functions of one tensor, activations among them. */
#pragma once

#include "../simd/doubles.h"
#include "../simd/halves.h"

typedef struct {
  const void *in;
  void *out;
  double alpha;
} unary_job;

/* The state is the attr `alpha`, of the ops that have one. */
static inline oprack_status unary_prepare(oprack_call *call) {
  double alpha = float_or_zero(call, "alpha");
  return keep_plan(call, &alpha, sizeof alpha);
}

typedef struct {
  const oprack_tensor *in, *out;
  double alpha;
  oprack_task task;
} unary_halves_job;

static inline void unary_halves_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const unary_halves_job *job = context;
  _Alignas(64) float block[HALF_BLOCK];
  for (int64_t count; begin < end; begin += count) {
    count = min(HALF_BLOCK, end - begin);
    read_halves(job->in, begin, block, count);
    job->task(&(unary_job){block, block, job->alpha}, 0, count, worker);
    write_halves(job->out, begin, block, count);
  }
}

OUTLINE oprack_status run_unary(oprack_call *call, int64_t grain, oprack_task task, oprack_task doubles_task) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  double alpha = *(const double *)oprack_state(call);
  if (is_double(in->type)) task = doubles_task, grain /= 2;
  if (is_half(in->type))
    oprack_parallel_for(call, in->size, grain, unary_halves_task, &(unary_halves_job){in, out, alpha, task});
  else oprack_parallel_for(call, in->size, grain, task, &(unary_job){in->data, out->data, alpha});
  return OPRACK_OK;
}

/* A long formula waits on its own steps, so four vectors go through it side by side. GCC has to be asked to mix them.
 */
#if defined(__clang__)
#define INTERLEAVED
#else
#define INTERLEAVED __attribute__((optimize("schedule-insns", "sched-pressure")))
#endif

/* Runs `function` over the floats from `begin` up to `end`, of which a double counts as two. The few vectors that
 * are left after those side by side share one loop with the last, partial one. */
#define MAP_VECTORS(type, function, job, begin, end, alpha, side_by_side)                          \
  const float *in = (const float *)job->in + (begin), *stop = (const float *)job->in + (end);      \
  float *out = (float *)job->out + (begin);                                                        \
  for (; LANES > 4 && side_by_side && stop - in >= 4 * LANES; in += 4 * LANES, out += 4 * LANES) { \
    type y[4];                                                                                     \
    if (stop - in > BYTES_AHEAD / 4) prefetch_ahead(in, sizeof y), prefetch_ahead(out, sizeof y);  \
    UNROLLED(i, 4) y[i] = function((type)load(in + i * LANES), alpha);                             \
    UNROLLED(i, 4) store(out + i * LANES, (vec)y[i]);                                              \
  }                                                                                                \
  for (; !(LANES > 4 && side_by_side) && stop - in >= LANES; in += LANES, out += LANES)            \
    store(out, (vec)function((type)load(in), alpha));                                              \
  for (int64_t i = 0, left = stop - in; i < left; i += LANES)                                      \
  store_part(out + i, (vec)function((type)load_part(in + i, lanes_for(left - i)), alpha), lanes_for(left - i))

#define FLOATS_TASK(name, expression)                                                                     \
  INLINE vec name##_lanes(vec x, vec alpha) { return (void)alpha, expression; }                           \
  INTERLEAVED static inline void name##_task(void *context, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                                         \
    const unary_job *job = context;                                                                       \
    const vec alpha = splat((float)job->alpha);                                                           \
    MAP_VECTORS(vec, name##_lanes, job, begin, end, alpha, true);                                         \
  }

#define DOUBLES_TASK(name, cost, expression)                                                                      \
  INLINE dvec name##_double_lanes(dvec x, dvec alpha) { IN_DOUBLES return (void)alpha, expression; }              \
  INTERLEAVED static inline void name##_doubles_task(void *context, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                                                 \
    const unary_job *job = context;                                                                               \
    const dvec alpha = dsplat(job->alpha);                                                                        \
    MAP_VECTORS(dvec, name##_double_lanes, job, 2 * begin, 2 * end, alpha, cost >= 4);                            \
  }

/* Defines name_run from an expression in `x` and `alpha`, which takes about `cost` times as long as a copy. */
#define UNARY(name, cost, expression)                                                   \
  FLOATS_TASK(name, expression)                                                         \
  DOUBLES_TASK(name, cost, expression)                                                  \
  static inline oprack_status name##_run(oprack_call *call) {                           \
    return run_unary(call, GRAIN / cost, name##_task, IF_FLOAT64(name##_doubles_task)); \
  }

/* The same without float64. */
#define FLOAT_UNARY(name, cost, expression) \
  FLOATS_TASK(name, expression)             \
  static inline oprack_status name##_run(oprack_call *call) { return run_unary(call, GRAIN / cost, name##_task, NULL); }

UNARY(neg, 1, -x)
UNARY(abs, 1, absolute(x))
UNARY(sign, 1, choose(less(splat(0), x), splat(1), choose(less(x, splat(0)), splat(-1), absolute(x))))
UNARY(square, 1, x *x)
UNARY(reciprocal, 2, 1 / x)
UNARY(sqrt, 2, square_root(x))
UNARY(rsqrt, 2, 1 / square_root(x))
UNARY(exp, 4, vec_exp(x))
UNARY(log, 4, vec_log(x))
UNARY(expm1, 4, vec_expm1(x))
UNARY(log1p, 4, vec_log1p(x))
UNARY(sin, 2, vec_sine(x, 0))
UNARY(cos, 2, vec_sine(x, 1))
UNARY(tanh, 4, vec_tanh(x))
UNARY(sigmoid, 4, vec_sigmoid(x))
FLOAT_UNARY(tan, 2, vec_tan(x))
FLOAT_UNARY(asin, 2, vec_asin(x))
FLOAT_UNARY(acos, 2, vec_acos(x))
FLOAT_UNARY(atan, 2, vec_atan(x))
FLOAT_UNARY(atanh, 4, vec_atanh(x))
FLOAT_UNARY(erf, 4, vec_erf(x))
FLOAT_UNARY(erfc, 4, vec_erfc(x))

#define NEGATIVE_EXPM1(x) bounded_expm1(at_least(-absolute(x), splat(-40)))

UNARY(relu, 1, at_least(x, splat(0)) + 0) /* Adding 0 turns -0 into 0. */
UNARY(relu6, 1, at_most(at_least(x, splat(0)) + 0, splat(6)))
UNARY(leaky_relu, 1, choose(less(splat(0), x), x, choose(equal(alpha, splat(0)), at_least(x, alpha), x *alpha)))
UNARY(elu, 2, choose(less(x, splat(0)), NEGATIVE_EXPM1(x), x))
UNARY(selu, 2, choose(less(x, splat(0)), SELU_FLOOR *NEGATIVE_EXPM1(x), SELU_SCALE *x))
UNARY(softplus, 4, at_least(x, splat(0)) + positive_log1p(bounded_exp(-absolute(x))))
UNARY(softsign, 2, choose(less(splat(1e30f), absolute(x)), with_sign_of(splat(1), x), x / (1 + absolute(x))))
FLOAT_UNARY(gelu, 4, x *normal_probability(x))
