/* Elementary functions, each within 4 ulp over all of float32. The polynomials are minimax fits of relative error,
 * lowest power first. */
#pragma once

#include "arrays.h"

INLINE vec horner(vec x, const float *coefficients, int count) {
  vec sum = splat(coefficients[count - 1]);
  UNROLLED(i, count - 1) sum = multiply_add(sum, x, splat(coefficients[count - 2 - i]));
  return sum;
}
#define POLYNOMIAL(x, ...) horner(x, (const float[]){__VA_ARGS__}, sizeof(const float[]){__VA_ARGS__} / sizeof(float))

/* Rounds ties to even. */
INLINE vec nearest_whole(vec x) {
  vec size = absolute(x);
  return choose(less(size, splat(0x1p23f)), with_sign_of((size + 0x1p23f) - 0x1p23f, x), x);
}

/* log(2) in two parts. The first is so short that its product with an exponent is exact. */
#define LOG2_HIGH 0.693359375f
#define LOG2_LOW -2.12194440e-4f

/* The n for which exp(x) = 2^n exp(r) with the smallest r. */
INLINE vec exponent_for(vec x) { return (x * 1.44269504f + ROUNDER) - ROUNDER; }

/* exp(r) - 1 for such an r. */
INLINE vec small_expm1(vec r) {
  return r + r * r * POLYNOMIAL(r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.0013870646f);
}

/* exp(x) for x up to 89. Where it vanishes, a zero is scaled, since underflowing is slow on some CPUs. */
INLINE vec bounded_exp(vec x) {
  mask vanishes = less(x, splat(-104));
  x = choose(vanishes, splat(0), x);
  vec n = exponent_for(x);
  return scale(choose(vanishes, splat(0), 1 + small_expm1(x - n * LOG2_HIGH - n * LOG2_LOW)), n);
}

INLINE vec vec_exp(vec x) { return bounded_exp(at_most(x, splat(89))); }

/* exp(x) - 1 for x from -80 to 80. With log(2) in one part, a large x is off by as much as rounding it would be. */
INLINE vec bounded_expm1(vec x) {
  vec biased = x * 1.44269504f + (ROUNDER + 127), power = (vec)((uvec)biased << 23);
  return power * small_expm1(x - (biased - (ROUNDER + 127)) * 0.69314718f) + (power - 1);
}

/* log(x * 2^shift) for a normal, positive x. */
INLINE vec normal_log(vec x, vec shift) {
  ivec exponent = (ivec)((uvec)x - 0x3f3504f3) >> 23; /* Leaves a fraction between sqrt(1/2) and sqrt(2). */
  vec f = (vec)((uvec)x - ((uvec)exponent << 23)) - 1, n = __builtin_convertvector(exponent, vec) + shift;
  vec rest = f * f *
             POLYNOMIAL(f, -0.49999988f, 0.33333325f, -0.250016f, 0.20002002f, -0.16608764f, 0.14181177f, -0.13244627f,
                        0.12908787f, -0.076233976f);
  return n * LOG2_HIGH + (f + (n * LOG2_LOW + rest));
}

INLINE vec vec_log(vec x) {
  mask subnormal = less(x, splat(0x1p-126f));
  vec y = normal_log(choose(subnormal, x * 0x1p23f, x), choose(subnormal, splat(-23), splat(0)));
  y = choose(less(x, splat(INFINITY)), y, x);
  return choose(less(x, splat(0)), splat(NAN), choose(equal(x, splat(0)), splat(-INFINITY), y));
}

/* log(1 + x) for a finite x that is not negative. The second term restores what rounding the sum lost. */
INLINE vec positive_log1p(vec x) {
  vec sum = 1 + x;
  return normal_log(sum, splat(0)) + (x - (sum - 1)) / sum;
}

INLINE vec vec_log1p(vec x) {
  vec sum = 1 + x, y = vec_log(sum);
  return with_sign_of(absolute(choose(less(absolute(y), splat(INFINITY)), y + (x - (sum - 1)) / sum, y)), x);
}

INLINE vec vec_expm1(vec x) {
  vec near = bounded_expm1(at_most(at_least(x, splat(-1)), splat(1)));
  return with_sign_of(absolute(choose(less(absolute(x), splat(1)), near, vec_exp(x) - 1)), x);
}

INLINE vec vec_atanh(vec x) {
  vec a = absolute(x), ratio = a / (1 - a);
  return with_sign_of(0.5f * vec_log1p(2 * choose(less(a, splat(0.5f)), a + a * ratio, ratio)), x);
}

INLINE vec vec_tanh(vec x) {
  vec e = bounded_expm1(2 * at_most(absolute(x), splat(10)));
  return with_sign_of(e / (e + 2), x);
}

INLINE vec vec_sigmoid(vec x) {
  vec e = bounded_exp(-absolute(x));
  return choose(less(x, splat(0)), e, splat(1)) / (1 + e);
}

/* erf(a) for a from 0 to 1. */
INLINE vec small_erf(vec a) {
  return a +
         a * POLYNOMIAL(a * a, 0.12837912f, -0.37612325f, 0.11280175f, -0.026711227f, 0.004917484f, -0.00056312163f);
}

INLINE vec vec_erf(vec x) {
  vec a = at_most(absolute(x), splat(4));
  /* From 1 on, erfc is the fourth power of a polynomial, which is quicker than an exponential. */
  vec root = POLYNOMIAL(a - 1, 0.62976956f, -0.4154882f, 0.0043646805f, 0.05059069f, -0.0031679093f, -0.0062370994f,
                        0.001852047f, -0.00016170148f);
  root *= root;
  return with_sign_of(choose(less(a, splat(1)), small_erf(a), 1 - root * root), x);
}

/* erfc(a) = exp(-a^2) / (1 + 2a) times a factor near 1. The square is split so that its larger part is exact. */
INLINE vec vec_erfc(vec x) {
  vec a = at_most(absolute(x), splat(10.2f)), high = (vec)((uvec)a & 0xfffff000);
  vec factor = POLYNOMIAL((a - 2) / (a + 2), 0.2769784f, -0.09276386f, -0.16603146f, 0.16405404f, -0.054204766f,
                          -0.008055644f, 0.008634385f, 0.0013094246f, -0.0012334128f, -0.00040079167f);
  vec n = exponent_for(-a * a);
  vec e = small_expm1((-high * high - n * LOG2_HIGH) + ((high - a) * (high + a) - n * LOG2_LOW));
  vec y = scale((1 + (factor + (e + e * factor))) / (1 + 2 * a), n);
  y = choose(less(a, splat(0.5f)), 1 - small_erf(a), y);
  return choose(less(x, splat(0)), 2 - y, y);
}

/* erfc(-x / sqrt(2)) / 2, as closely as rounding that quotient would allow: the error grows with x^2 in the left tail.
 */
INLINE vec normal_probability(vec x) {
  vec a = at_most(absolute(x), splat(14.5f)), t = 3.25f / (3.25f + a);
  vec tail = bounded_exp(-0.5f * a * a) * t *
             POLYNOMIAL(t, 0.12272694f, 0.12330975f, 0.10585205f, 0.114907876f, -0.025193531f, 0.16904262f,
                        -0.14691564f, 0.03627f);
  return choose(less(x, splat(0)), tail, 1 - tail);
}

/* Shared by Selu and its gradient. The floor is the scale times alpha. */
#define SELU_SCALE splat(1.0507009873554805)
#define SELU_FLOOR splat(1.7580993408473768)
