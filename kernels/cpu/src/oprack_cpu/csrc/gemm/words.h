/* What the product does to the lanes of a vector, for each type of element.
 *
 * The rest of the product counts in words of four bytes, and calls them floats whatever they hold. A float64 takes two
 * words, so it counts as two columns. A word of int8 holds several neighbours along the depth, which count as one. */
#pragma once

#include "../simd/byte_products.h"
#include "../simd/halves.h"

typedef enum {
  AS_FLOAT32,
  AS_FLOAT64,
  AS_FLOAT16,  /* B is float16, and widened as it is loaded. A and C are float32. */
  AS_BFLOAT16, /* Likewise. */
  AS_PAIRS,    /* A word of A is two int16, and of B two int8 that are widened as they are loaded. C is int32. */
  AS_QUADS,    /* A word of A or B is four int8. C is int32. */
} word_kind;

/* The words in an element of A or C. */
INLINE int words_in(word_kind kind) { return kind == AS_FLOAT64 ? 2 : 1; }
/* A word of B takes half the room where it is widened, so distances in B are shifted right by this. */
INLINE int b_shift(word_kind kind) { return kind == AS_FLOAT16 || kind == AS_BFLOAT16 || kind == AS_PAIRS; }

/* The type of B, for `load_as`. */
INLINE int32_t stored_type(word_kind kind) {
  return kind == AS_FLOAT16 ? OPRACK_FLOAT16 : kind == AS_BFLOAT16 ? OPRACK_BFLOAT16 : OPRACK_FLOAT32;
}

INLINE vec splat_number(word_kind kind, float x) {
  return kind == AS_FLOAT64 ? (vec)((double)x - (dvec){0}) : splat(x);
}

/* The element at `p`, in every lane. */
INLINE vec splat_element(word_kind kind, const float *p) {
  typedef double __attribute__((may_alias)) any_double;
  typedef uint32_t __attribute__((may_alias)) any_bits;
  if (kind == AS_FLOAT64) return (vec)(*(const any_double *)p - (dvec){0});
  return kind >= AS_PAIRS ? (vec)(*(const any_bits *)p + (uvec){0}) : splat(*p);
}

INLINE vec add_words(word_kind kind, vec a, vec b) {
  if (kind == AS_FLOAT64) return (vec)((dvec)a + (dvec)b);
  return kind >= AS_PAIRS ? (vec)((uvec)a + (uvec)b) : a + b;
}

/* For floating types only, like the next. */
INLINE vec multiply_add_words(word_kind kind, vec a, vec b, vec c) {
  return kind == AS_FLOAT64 ? (vec)((dvec)a * (dvec)b + (dvec)c) : multiply_add(a, b, c);
}

INLINE vec clamp_words(word_kind kind, vec x, vec low, vec high) {
  if (kind != AS_FLOAT64) return at_most(at_least(x, low), high);
  ivec below = (ivec)((dvec)x < (dvec)low), above = (ivec)((dvec)high < (dvec)x);
  return (vec)((below & (ivec)low) | (above & (ivec)high) | (~(below | above) & (ivec)x));
}

/* sums + a * the vector of B at `b`. */
INLINE vec add_products(word_kind kind, vec sums, vec a, const float *b) {
  if (kind == AS_QUADS) return (vec)add_quad_products((uvec)sums, (uvec)a, (uvec)load(b));
  if (!b_shift(kind)) return multiply_add_words(kind, a, load(b), sums);
  if (kind != AS_PAIRS) return multiply_add(a, load_halves(stored_type(kind), b), sums);
  halves pairs;
  memcpy(&pairs, b, sizeof pairs);
  return (vec)add_pair_products((uvec)sums, (uvec)a, pairs);
}
