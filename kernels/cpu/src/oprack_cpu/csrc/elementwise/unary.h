/* Elementwise functions of one tensor, activations among them. */
#pragma once

#include "../simd/halves.h"
#include "../simd/trig.h"

typedef struct {
  const float *in;
  float *out;
  float alpha;
} unary_job;

/* The state is the attr `alpha`, of the ops that have one. */
static inline oprack_status unary_prepare(oprack_call *call) {
  float alpha = (float)float_or_zero(call, "alpha");
  return keep_plan(call, &alpha, sizeof alpha);
}

typedef struct {
  const oprack_tensor *in, *out;
  float alpha;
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

OUTLINE oprack_status run_unary(oprack_call *call, int64_t grain, oprack_task task) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  float alpha = *(const float *)oprack_state(call);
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

INLINE void map_floats(const unary_job job, int64_t begin, int64_t end, vec function(vec, vec)) {
  const vec alpha = splat(job.alpha);
  for (; LANES > 4 && begin + 4 * LANES <= end; begin += 4 * LANES) {
    vec y[4];
    UNROLLED(i, 4) y[i] = function(load(job.in + begin + i * LANES), alpha);
    UNROLLED(i, 4) store(job.out + begin + i * LANES, y[i]);
  }
  EACH_VECTOR(i, lanes, end - begin,
              store_part(job.out + begin + i, function(load_part(job.in + begin + i, lanes), alpha), lanes));
}

/* Defines name_run from an expression in `x` and `alpha`, which takes about `cost` times as long as a copy. */
#define UNARY(name, cost, expression)                                                                     \
  INLINE vec name##_lanes(vec x, vec alpha) { return (void)alpha, expression; }                           \
  INTERLEAVED static inline void name##_task(void *context, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                                         \
    map_floats(*(const unary_job *)context, begin, end, name##_lanes);                                    \
  }                                                                                                       \
  static inline oprack_status name##_run(oprack_call *call) { return run_unary(call, GRAIN / cost, name##_task); }

UNARY(neg, 1, -x)
UNARY(abs, 1, absolute(x))
UNARY(sign, 1, choose(less(splat(0), x), splat(1), choose(less(x, splat(0)), splat(-1), absolute(x))))
UNARY(square, 1, x *x)
UNARY(sqrt, 2, square_root(x))
UNARY(rsqrt, 2, 1 / square_root(x))
UNARY(exp, 4, vec_exp(x))
UNARY(log, 4, vec_log(x))
UNARY(expm1, 4, vec_expm1(x))
UNARY(log1p, 4, vec_log1p(x))
UNARY(tan, 2, vec_tan(x))
UNARY(asin, 2, vec_asin(x))
UNARY(acos, 2, vec_acos(x))
UNARY(atan, 2, vec_atan(x))
UNARY(atanh, 4, vec_atanh(x))
UNARY(tanh, 4, vec_tanh(x))
UNARY(sigmoid, 4, vec_sigmoid(x))
UNARY(erf, 4, vec_erf(x))
UNARY(erfc, 4, vec_erfc(x))

UNARY(relu, 1, at_least(x, splat(0)))
UNARY(relu6, 1, at_most(at_least(x, splat(0)), splat(6)))
UNARY(leaky_relu, 1, choose(less(splat(0), x), x, x *alpha))
UNARY(elu, 2, choose(less(x, splat(0)), bounded_expm1(at_least(-absolute(x), splat(-20))), x))
UNARY(selu, 2, choose(less(x, splat(0)), SELU_FLOOR * elu_lanes(x, alpha), SELU_SCALE * x))
UNARY(gelu, 4, x *normal_probability(x))
UNARY(softplus, 4, at_least(x, splat(0)) + positive_log1p(bounded_exp(-absolute(x))))
UNARY(softsign, 2, choose(less(splat(1e30f), absolute(x)), sign_lanes(x, alpha), x / (1 + absolute(x))))
