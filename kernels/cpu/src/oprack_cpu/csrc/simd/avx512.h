/* The SIMD layer for AVX-512. portable.h says what each function does. */
#pragma once

#include <immintrin.h>

#define LANES 16
#define REGISTERS 32
#include "vector.h"

typedef __mmask16 mask;

INLINE mask first_lanes(int count) { return (mask)((1u << count) - 1); }
INLINE mask less(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ); }
INLINE mask equal(vec a, vec b) { return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ); }
INLINE mask is_nan(vec a) { return _mm512_cmp_ps_mask(a, a, _CMP_UNORD_Q); }
INLINE vec choose(mask m, vec yes, vec no) { return _mm512_mask_blend_ps(m, no, yes); }

INLINE vec load_part(const float *p, int count) { return _mm512_maskz_loadu_ps(first_lanes(count), p); }
INLINE void store_part(float *p, vec v, int count) { _mm512_mask_storeu_ps(p, first_lanes(count), v); }

INLINE vec multiply_add(vec a, vec b, vec c) { return _mm512_fmadd_ps(a, b, c); }
INLINE uvec multiply_even_lanes(uvec a, uvec b) { return (uvec)_mm512_mul_epu32((__m512i)a, (__m512i)b); }
INLINE vec square_root(vec x) { return _mm512_sqrt_ps(x); }
INLINE vec scale(vec x, vec exponent) { return _mm512_scalef_ps(x, exponent); }

INLINE vec at_least(vec x, vec low) { return _mm512_max_ps(low, x); }
INLINE vec at_most(vec x, vec high) { return _mm512_min_ps(high, x); }
INLINE vec maximum(vec a, vec b) {
  return _mm512_mask_range_ps(splat(NAN), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), a, b, 5);
}
INLINE vec minimum(vec a, vec b) {
  return _mm512_mask_range_ps(splat(NAN), _mm512_cmp_ps_mask(a, b, _CMP_ORD_Q), a, b, 4);
}

INLINE wide widen(vec v) {
  return (wide){_mm512_cvtps_pd(_mm512_castps512_ps256(v)), _mm512_cvtps_pd(_mm512_extractf32x8_ps(v, 1))};
}
INLINE vec narrow(wide w) {
  return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(w.low)), _mm512_cvtpd_ps(w.high), 1);
}

INLINE vec from_float16(halves h) { return _mm512_cvtph_ps((__m256i)h); }
INLINE halves to_float16(vec x) { return (halves)_mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT); }
INLINE uvec as_upper_halves(halves h) { return (uvec)_mm512_cvtepu16_epi32((__m256i)h) << 16; }
INLINE halves upper_halves(uvec v) { return (halves)_mm512_cvtepi32_epi16((__m512i)(v >> 16)); }

INLINE void transpose_lanes(vec v[LANES]) {
  const ivec zip = {0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23};
  UNROLLED(round, 4) {
    vec t[LANES];
    UNROLLED(i, 16) t[i] = _mm512_permutex2var_ps(v[i / 2], (__m512i)(zip + i % 2 * 8), v[i / 2 + 8]);
    UNROLLED(i, 16) v[i] = t[i];
  }
}
