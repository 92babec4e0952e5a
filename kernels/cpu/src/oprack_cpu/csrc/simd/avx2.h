/* The SIMD layer for AVX2 with FMA and F16C. portable.h says what each function does. */
#pragma once

#include <immintrin.h>

#define LANES 8
#define REGISTERS 16
#include "vector.h"

typedef ivec mask;

INLINE mask first_lanes(int count) { return lane_numbers() < count; }
INLINE mask less(vec a, vec b) { return a < b; }
INLINE mask equal(vec a, vec b) { return a == b; }
INLINE mask is_nan(vec a) { return a != a; }
INLINE vec choose(mask m, vec yes, vec no) { return _mm256_blendv_ps(no, yes, (vec)m); }

INLINE vec load_part(const float *p, int count) {
  if (__builtin_constant_p(count) && count == LANES) return load(p);
  return _mm256_maskload_ps(p, (__m256i)first_lanes(count));
}

/* A masked store would take dozens of cycles on AMD. */
INLINE void store_part(float *p, vec v, int count) {
  if (count == LANES) {
    store(p, v);
    return;
  }
  __m128 rest = _mm256_castps256_ps128(v);
  if (count & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(v, 1), p += 4;
  if (count & 2) _mm_storel_pi((__m64 *)p, rest), rest = _mm_movehl_ps(rest, rest), p += 2;
  if (count & 1) _mm_store_ss(p, rest);
}

INLINE vec multiply_add(vec a, vec b, vec c) { return _mm256_fmadd_ps(a, b, c); }
INLINE uvec multiply_even_lanes(uvec a, uvec b) { return (uvec)_mm256_mul_epu32((__m256i)a, (__m256i)b); }
INLINE vec square_root(vec x) { return _mm256_sqrt_ps(x); }
INLINE vec scale(vec x, vec exponent) { return scale_in_two_steps(x, exponent); }

INLINE vec at_least(vec x, vec low) { return _mm256_max_ps(low, x); }
INLINE vec at_most(vec x, vec high) { return _mm256_min_ps(high, x); }

/* The two orders differ only for NaN and for zeros, and there the OR of their bits is the answer. */
INLINE vec minimum(vec a, vec b) { return (vec)((ivec)at_most(a, b) | (ivec)at_most(b, a)); }
INLINE vec maximum(vec a, vec b) { return -minimum(-a, -b); }

INLINE wide widen(vec v) {
  return (wide){_mm256_cvtps_pd(_mm256_castps256_ps128(v)), _mm256_cvtps_pd(_mm256_extractf128_ps(v, 1))};
}
INLINE vec narrow(wide w) { return _mm256_set_m128(_mm256_cvtpd_ps(w.high), _mm256_cvtpd_ps(w.low)); }

INLINE vec from_float16(halves h) { return _mm256_cvtph_ps((__m128i)h); }
INLINE halves to_float16(vec x) { return (halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }
INLINE uvec as_upper_halves(halves h) { return (uvec)_mm256_cvtepu16_epi32((__m128i)h) << 16; }
INLINE halves upper_halves(uvec v) {
  __m256i words = (__m256i)(v >> 16);
  return (halves)_mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1));
}

INLINE void transpose_lanes(vec v[LANES]) {
  vec s[LANES], t[LANES];
  UNROLLED(i, 4) {
    s[2 * i] = _mm256_permute2f128_ps(v[i], v[i + 4], 0x20);
    s[2 * i + 1] = _mm256_permute2f128_ps(v[i], v[i + 4], 0x31);
  }
  UNROLLED(i, 4) t[2 * i] = _mm256_unpacklo_ps(s[i], s[i + 4]), t[2 * i + 1] = _mm256_unpackhi_ps(s[i], s[i + 4]);
  UNROLLED(i, 4) v[2 * i] = _mm256_unpacklo_ps(t[i], t[i + 4]), v[2 * i + 1] = _mm256_unpackhi_ps(t[i], t[i + 4]);
}
