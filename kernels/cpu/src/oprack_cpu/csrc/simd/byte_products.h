/* Exact sums of products of int8, for any SIMD layer. Each lane of `sums` is an int32, which wraps around. */
#pragma once

#include "vector.h"

/* Adds two products to each lane. A lane of `a` holds two int16 in the range of int8, and a lane of `b` two int8. */
INLINE uvec add_pair_products(uvec sums, uvec a, halves b) {
#if LANES == 16
  return sums + (uvec)_mm512_madd_epi16((__m512i)a, _mm512_cvtepi8_epi16((__m256i)b));
#elif LANES == 8
  return sums + (uvec)_mm256_madd_epi16((__m256i)a, _mm256_cvtepi8_epi16((__m128i)b));
#elif REGISTERS == 32
  return (uvec)vpadalq_s16((int32x4_t)sums, vmull_s8(vmovn_s16((int16x8_t)a), (int8x8_t)b));
#else
  uvec both = __builtin_convertvector(b, uvec);
  return sums + (uvec)(((ivec)(a << 16) >> 16) * ((ivec)(both << 24) >> 24)) +
         (uvec)(((ivec)a >> 16) * ((ivec)(both << 16) >> 24));
#endif
}

/* VNNI takes unsigned bytes on one side, so this is added to each byte of `b` beforehand. */
enum { QUAD_BIAS = LANES > 4 ? 128 : 0 };

/* Adds four products of bytes to each lane. It needs a feature beyond those of the layer: VNNI, or NEON's dot product.
 * The compiler is not told of the feature, so it can use it nowhere else. With -DPLAIN_QUADS, C stands in for it. */
INLINE uvec add_quad_products(uvec sums, uvec a, uvec b) {
#if defined(PLAIN_QUADS) || (LANES == 4 && REGISTERS == 16)
  UNROLLED(i, 4) {
    ivec factor = QUAD_BIAS ? (ivec)(b << 8 * i >> 24) : (ivec)(b << 8 * i) >> 24;
    sums += (uvec)(((ivec)(a << 8 * i) >> 24) * factor);
  }
#elif LANES == 16
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(b), "v"(a));
#elif LANES == 8
  __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(b), "x"(a));
#elif defined(__ARM_FEATURE_DOTPROD)
  sums = (uvec)vdotq_s32((int32x4_t)sums, (int8x16_t)b, (int8x16_t)a);
#else /* The GNU assembler takes the extension only on top of Armv8.2. */
  __asm__(".arch armv8.2-a+dotprod\n\tsdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(b), "w"(a));
#endif
  return sums;
}
