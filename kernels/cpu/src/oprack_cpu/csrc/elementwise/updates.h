/* The optimizers' dense updates. The inputs are the variables, the gradient, and then scalars; the outputs are the
 * variables' next values. Each output may be the buffer of its own input, which is how the train pack calls them. */
#pragma once

#include <float.h>

#include "../simd/arrays.h"
#include "../simd/functions.h"

enum { MAX_UPDATED = 4, MAX_UPDATE_SCALARS = 6 };

typedef struct {
  const float *in[MAX_UPDATED], *grad;
  float *out[MAX_UPDATED], scalars[MAX_UPDATE_SCALARS];
  int scalar_count;
  bool flag; /* The op's one attr. */
} update_job;

/* Changes a vector of each variable. The variable itself is x[0], and its slots follow. */
typedef void update_formula(vec *x, vec grad, const update_job *job);

INLINE void update_range(const update_job *shared, int64_t begin, int64_t end, int count, update_formula formula) {
  const update_job job = *shared; /* No store can change a copy, so the scalars' arithmetic leaves the loop. */
  EACH_VECTOR(i, lanes, end - begin, {
    vec x[MAX_UPDATED];
    UNROLLED(n, count) x[n] = load_part(job.in[n] + begin + i, lanes);
    formula(x, load_part(job.grad + begin + i, lanes), &job);
    UNROLLED(n, count) store_part(job.out[n] + begin + i, x[n], lanes);
  });
}

OUTLINE oprack_status run_update(oprack_call *call, int count, void task(void *, int64_t, int64_t, int32_t)) {
  update_job job = {.grad = input_floats(call, count), .scalar_count = oprack_input_count(call) - count - 1};
  job.flag = int_or_zero(call, "flag");
  for (int n = 0; n < count; n++) job.in[n] = input_floats(call, n), job.out[n] = output_floats(call, n);
  for (int n = 0; n < min(job.scalar_count, MAX_UPDATE_SCALARS); n++)
    job.scalars[n] = *input_floats(call, count + 1 + n);
  oprack_parallel_for(call, oprack_output(call, 0)->size, GRAIN / 2, task, &job);
  return OPRACK_OK;
}

static inline oprack_status update_prepare(oprack_call *call) { return (void)call, OPRACK_OK; }

/* Starts the formula of an update of `count` variables, and defines its `name_run`. */
#define UPDATE(name, count)                                                                                  \
  INLINE update_formula name;                                                                                \
  static inline void name##_task(void *job, int64_t begin, int64_t end, int32_t worker) {                    \
    (void)worker, update_range(job, begin, end, count, name);                                                \
  }                                                                                                          \
  static inline oprack_status name##_run(oprack_call *call) { return run_update(call, count, name##_task); } \
  INLINE void name(vec *x, vec grad, const update_job *job)

INLINE vec moving_average(vec mean, vec value, float decay) { return mean + (value - mean) * (1 - decay); }

UPDATE(descent, 1) { x[0] -= job->scalars[0] * grad; }

UPDATE(with_momentum, 2) {
  const float lr = job->scalars[0], momentum = job->scalars[1];
  x[1] = x[1] * momentum + grad;
  x[0] -= lr * (job->flag ? grad + momentum * x[1] : x[1]);
}

UPDATE(with_velocity, 2) {
  const float lr = job->scalars[0], momentum = job->scalars[1];
  x[1] = x[1] * momentum - lr * grad;
  x[0] += job->flag ? momentum * x[1] - lr * grad : x[1];
}

UPDATE(adagrad, 2) {
  const float lr = job->scalars[0], epsilon = job->scalars[1]; /* 0 if the op has none. */
  if (job->flag) x[1] += grad * grad;
  x[0] -= lr * grad / (square_root(x[1]) + epsilon);
}

/* Updates the momentum, and returns it. */
INLINE vec rms_step(vec *mom, vec variance, vec grad, const update_job *job) {
  const float lr = job->scalars[0], momentum = job->scalars[2], epsilon = job->scalars[3];
  return *mom = *mom * momentum + lr * grad / square_root(variance + epsilon);
}

UPDATE(rms_prop, 3) {
  x[1] = moving_average(x[1], grad * grad, job->scalars[1]);
  x[0] -= rms_step(&x[2], x[1], grad, job);
}

UPDATE(centered_rms_prop, 4) {
  x[1] = moving_average(x[1], grad, job->scalars[1]);
  x[2] = moving_average(x[2], grad * grad, job->scalars[1]);
  x[0] -= rms_step(&x[3], x[2] - x[1] * x[1], grad, job);
}

INLINE void adam_step(vec *x, vec grad, const update_job *job, bool amsgrad) {
  const float *s = job->scalars, rate = s[2] * sqrtf(1 - s[1]) / (1 - s[0]), beta1 = s[3], beta2 = s[4], epsilon = s[5];
  x[1] = moving_average(x[1], grad, beta1);
  x[2] = moving_average(x[2], grad * grad, beta2);
  if (amsgrad) x[3] = maximum(x[3], x[2]);
  vec direction = job->flag ? (1 - beta1) * grad + beta1 * x[1] : x[1];
  x[0] -= direction / (square_root(x[amsgrad ? 3 : 2]) + epsilon) * rate;
}

UPDATE(adam, 3) { adam_step(x, grad, job, false); }
UPDATE(amsgrad, 4) { adam_step(x, grad, job, true); }

/* Returns (accum + square) ^ exponent, and sets by how much that power grew, which subtracting would cancel. */
INLINE vec grown_power(vec accum, vec square, float exponent, vec *growth) {
  vec power = accum + square;
  if (exponent == 0.5f) {
    power = square_root(power);
    *growth = square / at_least(power + square_root(accum), splat(FLT_MIN));
    return power;
  }
  if (exponent == 0) return *growth = splat(0), splat(1);
  vec ratio = square / accum, logarithm = choose(less(ratio, splat(INFINITY)), positive_log1p(ratio), ratio);
  vec fraction = -bounded_expm1(at_most(at_least(-exponent * logarithm, splat(-80)), splat(80)));
  power = vec_exp(exponent * vec_log(power));
  *growth = choose(equal(square, splat(0)), splat(0), power * fraction);
  return power;
}

UPDATE(ftrl, 3) {
  const float *s = job->scalars, lr = s[0], l2 = s[2], shrinkage = job->scalar_count == 5 ? s[3] : 0;
  const float exponent = job->scalar_count == 5 ? -s[4] : -s[3], l1 = job->flag ? s[1] * lr : s[1];
  vec growth = {0}, power = grown_power(x[1], grad * grad, exponent, &growth);
  x[1] += grad * grad;
  if (shrinkage != 0) grad += 2 * shrinkage * x[0];
  x[2] += job->flag ? lr * grad - growth * x[0] : grad - growth / lr * x[0];
  vec quadratic = job->flag ? power + 2 * l2 * lr : power / lr + 2 * l2;
  vec excess = -x[2] - minimum(maximum(-x[2], splat(-l1)), splat(l1));
  x[0] = excess / choose(equal(excess, splat(0)), quadratic + 1, quadratic); /* Zero stays zero. */
}
