/* The trigonometric functions and their inverses, fitted like those of functions.h. */
#pragma once

#include "functions.h"

#define HALF_PI 1.57079637f

/* The angle of the point (x, y), neither of which is negative. */
INLINE vec first_quadrant(vec y, vec x) {
  mask steep = less(x, y);
  vec t = choose(steep, x, y) / choose(steep, y, x), z = t * t;
  vec angle = t + t * z *
                      POLYNOMIAL(z, -0.33333153f, 0.19993773f, -0.14211056f, 0.10666003f, -0.07552211f, 0.043211814f,
                                 -0.016367897f, 0.002920684f);
  return choose(steep, HALF_PI - angle, angle);
}

INLINE vec vec_atan(vec x) { return with_sign_of(absolute(first_quadrant(absolute(x), splat(1))), x); }

INLINE vec vec_atan2(vec y, vec x) {
  vec height = absolute(y), width = absolute(x), diagonal = choose(equal(y, splat(0)), splat(0), splat(HALF_PI / 2));
  vec angle = choose(equal(height, width), diagonal, first_quadrant(height, width)); /* Not 0 / 0, or inf / inf. */
  return with_sign_of(choose(less(with_sign_of(splat(1), x), splat(0)), 2 * HALF_PI - angle, angle), y);
}

/* asin(a) for a up to 1/2, and beyond that half of acos(a). */
INLINE vec folded_asin(vec a, mask beyond) {
  vec z = choose(beyond, 0.5f - 0.5f * a, a * a), s = choose(beyond, square_root(z), a);
  return s + s * z * POLYNOMIAL(z, 0.16666752f, 0.074952975f, 0.04547038f, 0.024179487f, 0.04216636f);
}

INLINE vec vec_asin(vec x) {
  mask beyond = less(splat(0.5f), absolute(x));
  vec angle = folded_asin(absolute(x), beyond);
  return with_sign_of(choose(beyond, HALF_PI - 2 * angle, angle), x);
}

INLINE vec vec_acos(vec x) {
  mask beyond = less(splat(0.5f), absolute(x));
  vec angle = with_sign_of(folded_asin(absolute(x), beyond), x);
  return choose(beyond, choose(less(x, splat(0)), splat(2 * HALF_PI), splat(0)) + 2 * angle, HALF_PI - angle);
}

/* Beyond this, taking off quarter turns would need more digits, so the C library does it. */
#define MAX_ANGLE 1e6f

OUTLINE vec with_large_angles(vec x, double function(double), vec others) {
  for (int i = 0; i < LANES; i++)
    if (fabsf(x[i]) > MAX_ANGLE) others[i] = (float)function(x[i]);
  return others;
}

/* Takes quarter turns off a positive angle, in double precision. Their number is in the low bits of `turns`. */
INLINE vec within_eighth_turn(vec a, uvec *turns) {
  wide w = widen(a);
  dvec low = (w.low * 0.6366197723675814 + 0x1.8p52) - 0x1.8p52,
       high = (w.high * 0.6366197723675814 + 0x1.8p52) - 0x1.8p52;
  *turns = (uvec)(narrow((wide){low, high}) + ROUNDER);
  return narrow((wide){w.low - low * 0x1.921fb544p0 - low * 0x1.0b4611a626331p-34,
                       w.high - high * 0x1.921fb544p0 - high * 0x1.0b4611a626331p-34});
}

INLINE mask is_even(uvec turns) { return equal((vec)(turns << 31 >> 1), splat(0)); }

INLINE vec vec_tan(vec x) {
  uvec turns;
  vec r = within_eighth_turn(absolute(x), &turns), z = r * r;
  vec y = r + r * z * POLYNOMIAL(z, 0.33333156f, 0.13338818f, 0.05340976f, 0.024435671f, 0.0031108859f, 0.009390838f);
  y = choose(is_even(turns), y, -1 / y) * with_sign_of(splat(1), x);
  return any_lane(absolute(x) > MAX_ANGLE) ? with_large_angles(x, tan, y) : y;
}

/* The sine of x plus 0 or 1 quarter turns. These two are Taylor's series. */
INLINE vec vec_sine(vec x, int quarters) {
  uvec turns;
  vec a = absolute(x), r = within_eighth_turn(a, &turns), z = r * r;
  vec sine = r + r * z * POLYNOMIAL(z, -1.f / 6, 1.f / 120, -1.f / 5040, 1.f / 362880);
  vec cosine = POLYNOMIAL(z, 1, -1.f / 2, 1.f / 24, -1.f / 720, 1.f / 40320);
  uvec sign = ((turns + quarters) >> 1 << 31) ^ (quarters ? (uvec){0} : (uvec)x ^ (uvec)a);
  vec y = (vec)((uvec)choose(is_even(turns + quarters), sine, cosine) ^ sign);
  return any_lane(a > MAX_ANGLE) ? with_large_angles(x, quarters ? cos : sin, y) : y;
}
