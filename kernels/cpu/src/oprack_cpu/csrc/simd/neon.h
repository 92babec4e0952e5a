/* The SIMD layer for arm64. portable.h says what each function does. */
#pragma once

#include <arm_neon.h>

#define LANES 4
#define REGISTERS 32
#include "four_lanes.h"

INLINE vec multiply_add(vec a, vec b, vec c) { return vfmaq_f32(c, a, b); }
INLINE uvec multiply_even_lanes(uvec a, uvec b) {
  return (uvec)vmull_u32(vmovn_u64((uint64x2_t)a), vmovn_u64((uint64x2_t)b));
}
INLINE vec square_root(vec x) { return vsqrtq_f32(x); }

INLINE vec at_least(vec x, vec low) { return vmaxq_f32(x, low); }
INLINE vec at_most(vec x, vec high) { return vminq_f32(x, high); }
INLINE vec maximum(vec a, vec b) { return vmaxq_f32(a, b); }
INLINE vec minimum(vec a, vec b) { return vminq_f32(a, b); }

INLINE wide widen(vec v) { return (wide){vcvt_f64_f32(vget_low_f32(v)), vcvt_high_f64_f32(v)}; }
INLINE vec narrow(wide w) { return vcvt_high_f32_f64(vcvt_f32_f64(w.low), w.high); }

INLINE vec from_float16(halves h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
INLINE halves to_float16(vec x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }
INLINE uvec as_upper_halves(halves h) { return vshll_n_u16(h, 16); }
INLINE halves upper_halves(uvec v) { return vshrn_n_u32(v, 16); }
