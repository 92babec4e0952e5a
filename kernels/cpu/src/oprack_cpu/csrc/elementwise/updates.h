/* The formulas of the optimizers' updates, dense and sparse. */
#pragma once

#include <float.h>

#include "../simd/functions.h"
#include "update_loop.h"

/* ---- What the formulas need beyond C's operators, for both types. ---- */

#define EITHER(x, on_floats, on_doubles) _Generic(x, vec : on_floats, dvec : on_doubles)
#define EVERYWHERE(scalar) ((real)(scalar) - (reals){0})
#define WHERE(test, yes, no) ((reals)(((test) & (__typeof__(test))(yes)) | (~(test) & (__typeof__(test))(no))))

INLINE dvec root_of_doubles(dvec x) {
  UNROLLED(i, LANES / 2) x[i] = sqrt(x[i]);
  return x;
}

#define ROOT(x) EITHER(x, square_root, root_of_doubles)(x)
#define LARGER_LANES(a, b) WHERE(((a) > (b)) | ((a) != (a)), a, b)
#define AVERAGE(mean, value, decay) ((mean) += ((value) - (mean)) * (1 - (decay)))

/* Moves towards zero, and stops there. */
#define SHRUNK(x, amount)                                 \
  __extension__({                                         \
    reals low = -(amount), raised = LARGER_LANES(x, low); \
    (x) + LARGER_LANES(-raised, low);                     \
  })

/* ---- Gradient descent ---- */

UPDATE(descent, 1, x[0] -= s[0] * grad)

UPDATE(with_momentum, 2, {
  const real lr = s[0], momentum = s[1];
  x[1] = x[1] * momentum + grad;
  x[0] -= lr * (job->flag ? grad + momentum * x[1] : x[1]);
})

UPDATE(with_velocity, 2, {
  const real lr = s[0], momentum = s[1];
  x[1] = x[1] * momentum - lr * grad;
  x[0] += job->flag ? momentum * x[1] - lr * grad : x[1];
})

/* Updates the moving average, and steps by a factor that says whether its sign is the gradient's. */
#define SIGN_STEP(agreeing, neutral, opposed)                                                         \
  x[1] = x[1] * s[3] + (1 - s[3]) * grad;                                                             \
  reals aligned = WHERE(grad < 0, -x[1], WHERE(grad > 0, x[1], x[1] * 0));                            \
  reals factor = WHERE(aligned == 0, EVERYWHERE(neutral), aligned); /* NaN stays. */                  \
  factor = WHERE(aligned > 0, EVERYWHERE(agreeing), WHERE(aligned < 0, EVERYWHERE(opposed), factor)); \
  x[0] -= s[0] * factor * grad

UPDATE(add_sign, 2, SIGN_STEP(s[1] + s[2], s[1], s[1] - s[2]))
UPDATE(power_sign, 2, SIGN_STEP(exp(s[1] * s[2]), 1, exp(-s[1] * s[2])))

/* ---- Steps that are scaled by the history of the gradient ---- */

UPDATE(adagrad, 2, {
  const real lr = s[0], epsilon = s[1]; /* 0 if the op has none. */
  if (job->flag) x[1] += grad * grad;
  x[0] -= lr * grad / (ROOT(x[1]) + epsilon);
})

UPDATE(adadelta, 3, {
  const real lr = s[0], rho = s[1], epsilon = s[2];
  AVERAGE(x[1], grad * grad, rho);
  reals step = ROOT(x[2] + epsilon) * (grad / ROOT(x[1] + epsilon));
  x[0] -= lr * step;
  AVERAGE(x[2], step * step, rho);
})

/* The scalars are lr, rho, momentum and epsilon. */
#define RMS_STEP(mom, variance) (x[0] -= (mom) = (mom)*s[2] + s[0] * grad / ROOT((variance) + s[3]))

UPDATE(rms_prop, 3, {
  AVERAGE(x[1], grad * grad, s[1]);
  RMS_STEP(x[2], x[1]);
})

UPDATE(centered_rms_prop, 4, {
  AVERAGE(x[1], grad, s[1]);
  AVERAGE(x[2], grad * grad, s[1]);
  RMS_STEP(x[3], x[2] - x[1] * x[1]);
})

#define ADAM_STEP(second_moment)                                                                          \
  const real rate = s[2] * (real)sqrt(1 - s[1]) / (1 - s[0]), beta1 = s[3], beta2 = s[4], epsilon = s[5]; \
  AVERAGE(x[1], grad, beta1);                                                                             \
  AVERAGE(x[2], grad *grad, beta2);                                                                       \
  reals direction = job->flag ? (1 - beta1) * grad + beta1 * x[1] : x[1], moment = (second_moment);       \
  x[0] -= direction / (ROOT(moment) + epsilon) * rate

UPDATE(adam, 3, ADAM_STEP(x[2]))
UPDATE(amsgrad, 4, ADAM_STEP(x[3] = LARGER_LANES(x[3], x[2])))

UPDATE(ada_max, 3, {
  const real rate = s[1] / (1 - s[0]), beta1 = s[2], beta2 = s[3], epsilon = s[4];
  AVERAGE(x[1], grad, beta1);
  x[2] = LARGER_LANES(beta2 * x[2], LARGER_LANES(grad, -grad));
  x[0] -= rate * (x[1] / (x[2] + epsilon));
})

/* ---- Steps with L1 and L2 penalties, which are scalars 1 and 2 ---- */

#define PROXIMAL_STEP(rate)                          \
  reals alpha = (rate), moved = x[0] - alpha * grad; \
  x[0] = (s[1] > 0 ? SHRUNK(moved, alpha * s[1]) : moved) / (1 + alpha * s[2])

UPDATE(proximal_descent, 1, PROXIMAL_STEP(EVERYWHERE(s[0])))

UPDATE(proximal_adagrad, 2, {
  x[1] += grad * grad;
  PROXIMAL_STEP(s[0] / ROOT(x[1]));
})

UPDATE(dual_averaging, 3, {
  const real lr = s[0], l1 = s[1], l2 = s[2], steps = s[3];
  x[1] += grad;
  x[2] += grad * grad;
  x[0] = -lr * (l1 > 0 ? SHRUNK(x[1], EVERYWHERE(steps * l1)) : x[1]) / (l2 * steps * lr + ROOT(x[2]));
})

/* Returns (accum + square) ^ exponent, and sets the part of that which is new, which subtracting would cancel. */
INLINE vec grown_floats(vec accum, vec square, float exponent, vec *fraction) {
  vec ratio = square / accum, logarithm = choose(less(ratio, splat(INFINITY)), positive_log1p(ratio), ratio);
  *fraction = -bounded_expm1(at_most(at_least(-exponent * logarithm, splat(-80)), splat(80)));
  return vec_exp(exponent * vec_log(accum + square));
}

OUTLINE dvec grown_doubles(dvec accum, dvec square, double exponent, dvec *fraction) {
  for (int i = 0; i < LANES / 2; i++) {
    (*fraction)[i] = -expm1(-exponent * log1p(square[i] / accum[i]));
    accum[i] = pow(accum[i] + square[i], exponent);
  }
  return accum;
}

UPDATE(ftrl, 3, {
  const real lr = s[0], l2 = s[2], shrinkage = job->scalar_count == 5 ? s[3] : 0;
  const real exponent = job->scalar_count == 5 ? -s[4] : -s[3], l1 = job->flag ? s[1] * lr : s[1];
  reals square = grad * grad, power = EVERYWHERE(1), growth = {0};
  if (exponent == 0.5f) {
    power = ROOT(x[1] + square);
    reals both = power + ROOT(x[1]);
    growth = square / LARGER_LANES(both, EVERYWHERE(EITHER(both, FLT_MIN, DBL_MIN)));
  } else if (exponent != 0) {
    reals fraction = {0};
    power = EITHER(square, grown_floats, grown_doubles)(x[1], square, exponent, &fraction);
    growth = WHERE(square == 0, growth, power * fraction);
  }
  x[1] += square;
  if (shrinkage != 0) grad += 2 * shrinkage * x[0];
  x[2] += job->flag ? lr * grad - growth * x[0] : grad - growth / lr * x[0];
  reals quadratic = job->flag ? power + 2 * l2 * lr : power / lr + 2 * l2, excess = SHRUNK(-x[2], EVERYWHERE(l1));
  x[0] = excess / WHERE(excess == 0, quadratic + 1, quadratic); /* Zero stays zero. */
})
