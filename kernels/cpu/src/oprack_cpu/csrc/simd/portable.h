/* The SIMD layer for any CPU, and the description of what every layer provides. */
#pragma once

#define LANES 4
#define REGISTERS 16
#include "four_lanes.h"

/* a * b + c, with one rounding where the CPU can. */
INLINE vec multiply_add(vec a, vec b, vec c) { return a * b + c; }

/* The 64-bit product of each even lane, with its upper half in the next lane. */
INLINE uvec multiply_even_lanes(uvec a, uvec b) {
  uint64_t first = (uint64_t)a[0] * b[0], second = (uint64_t)a[2] * b[2];
  return (uvec){(uint32_t)first, (uint32_t)(first >> 32), (uint32_t)second, (uint32_t)(second >> 32)};
}

INLINE vec square_root(vec x) {
  UNROLLED(i, LANES) x[i] = sqrtf(x[i]);
  return x;
}

/* Clamps. A NaN in `x` stays. */
INLINE vec at_least(vec x, vec low) { return choose(less(x, low), low, x); }
INLINE vec at_most(vec x, vec high) { return choose(less(high, x), high, x); }

/* As in IEEE 754: NaN if either is, and -0 is below 0. */
INLINE vec minimum(vec a, vec b) { return (vec)((ivec)at_most(a, b) | (ivec)at_most(b, a)); }
INLINE vec maximum(vec a, vec b) { return -minimum(-a, -b); }

INLINE wide widen(vec v) { return (wide){{v[0], v[1]}, {v[2], v[3]}}; }
INLINE vec narrow(wide w) { return (vec){(float)w.low[0], (float)w.low[1], (float)w.high[0], (float)w.high[1]}; }

/* To and from float16, rounding to the nearest and ties to even. */
OUTLINE vec from_float16(halves h) {
  uvec bits = __builtin_convertvector(h, uvec), shifted = (bits & 0x7fff) << 13;
  vec normal = (vec)(shifted + (112u << 23)), subnormal = (vec)(shifted + (113u << 23)) - 0x1p-14f;
  vec size = choose(less(normal, splat(0x1p-14f)), subnormal, normal);
  return with_sign_of(choose(less(normal, splat(65536)), size, (vec)(shifted | 0x7f800000)), (vec)(bits << 16));
}

OUTLINE halves to_float16(vec x) {
  vec size = at_most(absolute(x), splat(65536)); /* Which becomes infinity. */
  uvec bits = (uvec)size, normal = (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
  uvec subnormal = (uvec)(size + 0.5f) - (uvec)splat(0.5f); /* The sum's last bit is worth 2^-24. */
  vec finite = choose(less(size, splat(0x1p-14f)), (vec)subnormal, (vec)normal);
  bits = (uvec)choose(is_nan(x), (vec)((uvec){0} + 0x7e00), finite) | ((uvec)x >> 16 & 0x8000);
  return __builtin_convertvector(bits, halves);
}

/* Each 16 bits of `halves` as the upper half of a lane, and back. */
INLINE uvec as_upper_halves(halves h) { return __builtin_convertvector(h, uvec) << 16; }
INLINE halves upper_halves(uvec v) { return __builtin_convertvector(v >> 16, halves); }
