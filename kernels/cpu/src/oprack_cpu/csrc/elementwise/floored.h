/* FloorDiv and FloorMod of float32 and 16-bit floats, which agree with each other, as in Python. */
#pragma once

#include "integers.h"

/* Then a double never rounds the quotient to a whole number, and holds the remainder exactly. */
INLINE bool is_moderate_quotient(float x, float y) { return (fabsf(x) < 0x1p22f * fabsf(y)) & (fabsf(y) < INFINITY); }

INLINE float floored_remainder(float x, float y) {
  float rest = fmodf(x, y);
  return rest == 0 ? copysignf(0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

INLINE float floored_quotient(float x, float y) {
  const float ratio = x / y; /* Rounding can only mislead where it comes out whole. */
  if (y == 0 || floorf(ratio) != ratio) return floorf(ratio);
  float rest = fmodf(x, y), quotient = (x - rest) / y - (rest != 0 && (rest < 0) != (y < 0));
  return quotient == 0 ? copysignf(0, ratio) : floorf(quotient) + (quotient - floorf(quotient) > 0.5f);
}

/* Defines a `map_loop` from an expression for moderate quotients, and a slow function for any. */
#define FLOORED_LOOP(name, quick, slow)                                                        \
  AUTOVECTORIZED void name(void *out, const void *const *inputs, int64_t count) {              \
    const float *xs = inputs[0], *ys = inputs[1];                                              \
    for (int64_t begin = 0, end; (end = min(begin + 128, count)) > begin; begin = end) {       \
      int is_hard = 0;                                                                         \
      for (int64_t i = begin; i < end; i++) is_hard |= !is_moderate_quotient(xs[i], ys[i]);    \
      for (int64_t i = begin; is_hard && i < end; i++) ((float *)out)[i] = slow(xs[i], ys[i]); \
      if (is_hard) continue;                                                                   \
      INDEPENDENT for (int64_t i = begin; i < end; i++) {                                      \
        const double x = xs[i], y = ys[i], quotient = floor(x / y);                            \
        ((float *)out)[i] = quick;                                                             \
      }                                                                                        \
    }                                                                                          \
  }

FLOORED_LOOP(floor_div_float32, (float)quotient, floored_quotient)
FLOORED_LOOP(floor_mod_float32, copysignf((float)(x - quotient * y), ys[i]), floored_remainder)

static inline oprack_status any_floor_div_prepare(oprack_call *call) {
  return is_integer(first_type(call)) ? floor_div_prepare(call) : map_prepare(call);
}
static inline oprack_status any_floor_div_run(oprack_call *call) {
  return is_integer(first_type(call)) ? floor_div_run(call) : run_map(call, floor_div_float32);
}
static inline oprack_status any_floor_mod_run(oprack_call *call) {
  return is_integer(first_type(call)) ? floor_mod_run(call) : run_map(call, floor_mod_float32);
}
