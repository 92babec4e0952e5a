/* The one tile under every matrix product and convolution: up to 6 rows of A times panels of B, in registers. */
#pragma once

#include "epilogue.h"

enum {
  TILE_ROWS = 6,
  TILE_VECTORS = REGISTERS / 8,
  FINISHING_ROWS = 4, /* Tiles with fewer are rare, and share one epilogue to keep the library small. */
};

/* A stretch of the summed axis that is evenly spaced in A and in B. A convolution has one for each filter row. */
typedef struct {
  int64_t a, b, length;
} span;

typedef struct arithmetic arithmetic;

typedef struct {
  const arithmetic *arithmetic; /* float32's, if NULL. */
  const float *a[TILE_ROWS];
  int64_t a_step;
  const span *spans, *spans_end;
  const float *b; /* Whole vectors are read, in one sweep over all spans. */
  int64_t b_step, panels, panel_step;
  float *c;
  int64_t c_rows[TILE_ROWS], column;
  int lanes;       /* In the last vector. */
  bool accumulate; /* Whether C holds the sum of earlier blocks. */
  bool fetches_c;  /* Whether C is too large for the second cache, and the sums too short to hide that. */
  const epilogue *epilogue;
  int64_t ahead, ahead_step; /* In bytes from each panel: what to fetch meanwhile. */
} tile;

/* One step along the depth: element `k` of each row of A, times a row of each panel. */
INLINE void multiply_step(word_kind kind, register_block sums, const tile *t, int64_t k, const float *b, int rows,
                          int panels, int vectors) {
  UNROLLED(p, panels)
    EACH_SUM(r, v) {
      vec *sum = &sums[p * rows + r][v];
      *sum = add_products(kind, *sum, splat_element(kind, t->a[r] + k),
                          b + p * t->panel_step + (v * LANES >> b_shift(kind)));
    }
}

INLINE void sum_strided(word_kind kind, register_block sums, const tile *t, const float *b, int rows, int panels,
                        int vectors) {
  uintptr_t ahead = (uintptr_t)b + t->ahead;
  for (const span *s = t->spans; s < t->spans_end; s++)
    for (int64_t k = s->a, left = s->length; left; left--, k += t->a_step, b += t->b_step, ahead += t->ahead_step) {
      if (rows > 2) __builtin_prefetch((const void *)ahead);
      multiply_step(kind, sums, t, k, b, rows, panels, vectors);
    }
}

/* AVX2 has few multiplications in a step, so counting and striding are felt, above all on a core that two threads
 * share. With constant strides, four steps count as one. */
enum { DENSE_AHEAD_STEP = 8 };

INLINE bool is_dense(word_kind kind, const tile *t, int rows, int vectors) {
  return LANES == 8 && kind <= AS_FLOAT64 && rows >= 4 && vectors == TILE_VECTORS && t->a_step == words_in(kind) &&
         t->b_step == vectors * LANES && t->ahead_step <= DENSE_AHEAD_STEP;
}

INLINE void sum_dense(word_kind kind, register_block sums, const tile *t, const float *b, int rows, int vectors,
                      bool fetches) {
  uintptr_t ahead = (uintptr_t)b + t->ahead;
  const int words = words_in(kind);
  for (const span *s = t->spans; s < t->spans_end; ahead += s++->length * DENSE_AHEAD_STEP) {
#pragma GCC unroll 4
    for (int64_t k = s->a, end = k + s->length * words; k < end; k += words, b += vectors * LANES) {
      if (fetches) __builtin_prefetch((const void *)(ahead + (k - s->a) * (DENSE_AHEAD_STEP / words)));
      multiply_step(kind, sums, t, k, b, rows, 1, vectors);
    }
  }
}

/* Asks for the tile's part of C and of the residual, which then arrive while it multiplies. */
INLINE void fetch_c(const tile *t, int64_t column, int vectors) {
  const float *residual = t->epilogue ? t->epilogue->residual : NULL;
  for (const int64_t *row = t->c_rows; row < t->c_rows + TILE_ROWS; row++) {
    UNROLLED(v, vectors) __builtin_prefetch(t->c + *row + column + v * LANES, 1);
    if (residual)
      UNROLLED(v, vectors) __builtin_prefetch(residual + *row + column + v * LANES);
  }
}

/* Multiplies `rows` by `panels` panels of `vectors` each, starting with the one at `b` and `column`. */
INLINE void multiply_tile(word_kind kind, const tile *t, const float *b, int64_t column, int rows, int panels,
                          int vectors) {
  register_block sums;
  /* The word before a row of quads makes up for their bias. */
  const bool offsets = kind == AS_QUADS && QUAD_BIAS != 0 && !t->accumulate;
  UNROLLED(p, panels)
    EACH_SUM(r, v) sums[p * rows + r][v] = offsets ? splat_element(kind, t->a[r] - 1) : splat(0);
  if (LANES == 16 && kind == AS_FLOAT32 && rows == TILE_ROWS && t->fetches_c) fetch_c(t, column, vectors);
  if (!is_dense(kind, t, rows, vectors)) sum_strided(kind, sums, t, b, rows, panels, vectors);
  else if (t->ahead_step) sum_dense(kind, sums, t, b, rows, vectors, true);
  else sum_dense(kind, sums, t, b, rows, vectors, false);
  const epilogue *e = rows < FINISHING_ROWS || kind > AS_FLOAT64 ? NULL : t->epilogue;
  UNROLLED(p, panels) {
    int64_t first = column + p * vectors * LANES;
    if (t->accumulate) add_block_as(kind, sums + p * rows, rows, vectors, t->lanes, t->c + first, t->c_rows);
    finish_block_as(kind, sums + p * rows, rows, vectors, t->lanes, e, t->c, t->c_rows, first);
  }
}

/* One or two rows have too few sums to hide the latency of adding, so they take several panels at a time. */
INLINE void multiply_panels(word_kind kind, const tile *t, int rows, int vectors) {
  const int together = rows <= 3 && vectors == TILE_VECTORS ? (rows == 1 ? 4 : 2) : 1;
  int64_t p = 0;
  for (; together > 1 && p + together <= t->panels; p += together)
    multiply_tile(kind, t, t->b + p * t->panel_step, t->column + p * vectors * LANES, rows, together, vectors);
  for (; p < t->panels; p++)
    multiply_tile(kind, t, t->b + p * t->panel_step, t->column + p * vectors * LANES, rows, 1, vectors);
}

/* One row times a few rows of an unpacked B, added to C. Each is read from end to end, which memory does best. */
enum { SWEEP_DEPTH = 8 };

INLINE void sweep_rows(word_kind kind, float *c, const float *a, int64_t a_step, const void *b, int64_t b_step,
                       int64_t columns) {
  vec factors[SWEEP_DEPTH];
  UNROLLED(k, SWEEP_DEPTH) factors[k] = splat_element(kind, a + k * a_step);
  EACH_VECTOR(i, lanes, columns, {
    vec sum = splat(0);
    UNROLLED(k, SWEEP_DEPTH)
      sum = multiply_add_words(kind, factors[k], load_as(stored_type(kind), b, k * b_step + i, lanes), sum);
    store_part(c + i, add_words(kind, load_part(c + i, lanes), sum), lanes);
  });
}

typedef void tile_function(const tile *);
typedef void sweep_function(float *c, const float *a, int64_t a_step, const void *b, int64_t b_step, int64_t columns);

#if REGISTERS == 32
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2) X(__VA_ARGS__, 3) X(__VA_ARGS__, 4)
#else
#define EACH_WIDTH(X, ...) X(__VA_ARGS__, 1) X(__VA_ARGS__, 2)
#endif
#define EACH_TILE(X, ...)       \
  EACH_WIDTH(X, __VA_ARGS__, 1) \
  EACH_WIDTH(X, __VA_ARGS__, 2) \
  EACH_WIDTH(X, __VA_ARGS__, 3) \
  EACH_WIDTH(X, __VA_ARGS__, 4) EACH_WIDTH(X, __VA_ARGS__, 5) EACH_WIDTH(X, __VA_ARGS__, 6)
#define DEFINE_TILE(name, kind, rows, vectors) \
  OUTLINE void name##_##rows##x##vectors(const tile *t) { multiply_panels(kind, t, rows, vectors); }
#define LIST_TILE(name, rows, vectors) [rows - 1][vectors - 1] = name##_##rows##x##vectors,

/* Defines the table `name##_table`, by rows and vectors. */
#define TILES(name, kind)                                           \
  EACH_TILE(DEFINE_TILE, name, kind)                                \
  static tile_function *const name##_table[TILE_ROWS][TILE_VECTORS] \
      __attribute__((unused)) = {EACH_TILE(LIST_TILE, name)};

#define SWEEP(name, kind)                                                                                       \
  OUTLINE void name(float *c, const float *a, int64_t a_step, const void *b, int64_t b_step, int64_t columns) { \
    sweep_rows(kind, c, a, a_step, b, b_step, columns);                                                         \
  }
