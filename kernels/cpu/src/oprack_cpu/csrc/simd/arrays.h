/* Loops over lanes and arrays, written over any SIMD layer. */
#pragma once

#include "vector.h"

/* Runs a statement for each vector of `count` floats, with its offset in `i` and its number of floats in `lanes`. */
#define EACH_VECTOR(i, lanes, count, ...)                          \
  do {                                                             \
    int64_t i = 0, end_ = (count);                                 \
    for (const int lanes = LANES; i + LANES <= end_; i += LANES) { \
      __VA_ARGS__;                                                 \
    }                                                              \
    if (i < end_) {                                                \
      const int lanes = (int)(end_ - i) & (LANES - 1);             \
      __VA_ARGS__;                                                 \
    }                                                              \
  } while (0)

/* `v`, with `filler` in the lanes from `count` on. */
INLINE vec filled(vec v, int count, float filler) {
  return __builtin_constant_p(count) && count == LANES ? v : choose(first_lanes(count), v, splat(filler));
}

/* A load whose value is used several times. Left alone, x86 compilers repeat it inside each instruction. */
INLINE vec load_once(const float *p, int count) {
  vec v = load_part(p, count);
#if LANES > 4
  __asm__("" : "+v"(v));
#endif
  return v;
}

/* A vector of bools, as 1 and 0. */
INLINE vec load_truths(const uint8_t *p) {
  ivec bytes = {0};
  UNROLLED(i, LANES) bytes[i] = p[i];
  return (vec)((bytes != 0) & (ivec)splat(1));
}

INLINE vec swap_lanes(vec v, int distance) {
#if defined(__clang__)
  vec swapped = v;
  UNROLLED(i, LANES) swapped[i] = v[i ^ distance];
  return swapped;
#else
  return __builtin_shuffle(v, lane_numbers() ^ distance);
#endif
}

/* Combines all lanes, in pairs. */
INLINE float fold_lanes(vec v, vec combine(vec, vec)) {
  UNROLLED(round, __builtin_ctz(LANES)) v = combine(v, swap_lanes(v, LANES / 2 >> round));
  return v[0];
}

INLINE vec add(vec a, vec b) { return a + b; }

/* Whether any lane has a bit set. */
INLINE bool any_lane(ivec v) {
  UNROLLED(round, __builtin_ctz(LANES)) v |= (ivec)swap_lanes((vec)v, LANES / 2 >> round);
  return v[0];
}

INLINE double wide_total(wide w) {
  dvec v = w.low + w.high;
  double even = v[0], odd = v[1];
  UNROLLED(i, LANES / 4 - 1) even += v[2 * i + 2], odd += v[2 * i + 3];
  return even + odd;
}

OUTLINE bool all_finite(const float *p, int64_t count) {
  ivec zeros = {0}; /* x - x is 0 or NaN. */
  EACH_VECTOR(i, lanes, count, vec x = load_part(p + i, lanes); zeros |= (ivec)(x - x));
  return fold_lanes((vec)zeros, add) == 0;
}

INLINE void copy_floats(float *to, const float *from, int64_t count) {
  EACH_VECTOR(i, lanes, count, store_part(to + i, load_part(from + i, lanes), lanes));
}

/* Stores `lanes` floats of each column. */
INLINE void transpose_square(float *to, int64_t to_step, const float *from, int64_t from_step, int rows, int columns,
                             int lanes) {
  vec v[LANES];
  UNROLLED(i, LANES) v[i] = i < rows ? load_part(from + i * from_step, columns) : splat(0);
  transpose_lanes(v);
  UNROLLED(i, LANES)
    if (i < columns) store_part(to + i * to_step, v[i], lanes);
}

/* to[column][row] = from[row][column]. The bits are only moved, so any type of four bytes will do. */
OUTLINE void transpose_floats(float *to, int64_t to_step, const float *from, int64_t from_step, int64_t rows,
                              int64_t columns) {
  enum { LINE = 16 }; /* Strips one cache line wide: each line is read whole, and few are being written at a time. */
  for (int64_t strip = 0; strip < columns; strip += LINE)
    for (int64_t r = 0; r < rows; r += LANES)
      for (int64_t c = strip; c < min(strip + LINE, columns); c += LANES) {
        float *target = to + c * to_step + r;
        const float *source = from + r * from_step + c;
        int height = lanes_for(rows - r), width = lanes_for(columns - c);
        if (c == strip && height == LANES) /* The CPU does not foresee the next strip. */
          UNROLLED(i, LANES) __builtin_prefetch(source + i * from_step + LINE, 0, 2);
        /* Short, adjacent columns are stored as whole vectors, which is quicker, and the next overwrites the excess. */
        bool overwritten = rows < LANES && to_step == rows && c + 2 * LANES <= columns;
        if (height == LANES && width == LANES)
          transpose_square(target, to_step, source, from_step, LANES, LANES, LANES);
        else if (overwritten) transpose_square(target, to_step, source, from_step, height, LANES, LANES);
        else transpose_square(target, to_step, source, from_step, height, width, height);
      }
}
