/* The inner loops of reductions. Sums are kept in double precision. */
#pragma once

#include "../simd/halves.h"
#include "../walk.h"

/* A quick sum adds a few floats at a time before it widens them. It is redone as an exact one if that overflows. */
typedef enum { MAX, MIN, QUICK_SUM, EXACT_SUM } reduction;
INLINE bool is_sum(reduction kind) { return kind == QUICK_SUM || kind == EXACT_SUM; }

/* A running result in each lane. */
typedef union {
  wide sum;
  vec extreme;
} tally;

INLINE float neutral(reduction kind) { return is_sum(kind) ? 0 : kind == MAX ? -INFINITY : INFINITY; }
INLINE tally tally_of(reduction kind, vec v) {
  tally t;
  if (is_sum(kind)) t.sum = widen(v);
  else t.extreme = v;
  return t;
}
INLINE vec combine(reduction kind, vec a, vec b) {
  return kind == MAX ? maximum(a, b) : kind == MIN ? minimum(a, b) : a + b;
}
INLINE tally merge(reduction kind, tally a, tally b) {
  if (is_sum(kind)) a.sum = wide_add(a.sum, b.sum);
  else a.extreme = combine(kind, a.extreme, b.extreme);
  return a;
}

/* The tally of `count` vectors, `step` apart. They are combined in pairs, so `count` is a power of two. */
INLINE tally tally_many(reduction kind, int count, const float *p, int64_t step, int lanes) {
  vec v[2 * 16];
  UNROLLED(i, count) v[i] = load_part(p + i * step, lanes);
  if (kind == EXACT_SUM) {
    tally t = tally_of(kind, v[0]);
    UNROLLED(i, count - 1) t = merge(kind, t, tally_of(kind, v[i + 1]));
    return t;
  }
  UNROLLED(i, count - 1) v[count + i] = combine(kind, v[2 * i], v[2 * i + 1]);
  return tally_of(kind, v[2 * count - 2]);
}

/* The input, and room for the part of it that is being read, in case that has to be widened. */
typedef struct {
  const oprack_tensor *tensor;
  int64_t start;
  float *room;
} source;

enum { MAX_COLUMNS = HALF_BLOCK, DOWN_ROWS = 8, SOURCE_ROOM = DOWN_ROWS * MAX_COLUMNS };

/* Returns `rows` rows of `width` floats. They are `*step` apart, which this changes if it copies them. */
INLINE const float *read_rows(source in, int64_t at, int64_t rows, int64_t width, int64_t *step) {
  if (!is_half(in.tensor->type)) return (const float *)in.tensor->data + in.start + at;
  if (*step == width) read_halves(in.tensor, in.start + at, in.room, rows * width);
  else
    for (int64_t r = 0; r < rows; r++) read_halves(in.tensor, in.start + at + r * *step, in.room + r * width, width);
  *step = width;
  return in.room;
}

/* Reduces the next `count` positions of a walk whose runs are contiguous. */
INLINE tally reduce_along(reduction kind, source in, cursor *at, int64_t count) {
  tally t = tally_of(kind, splat(neutral(kind)));
  for (int64_t run; count; count -= run, cursor_advance(at, run)) {
    run = min(min(cursor_run(at), count), is_half(in.tensor->type) ? HALF_BLOCK : INT64_MAX);
    const float *p = read_rows(in, at->at.a, 1, run, &(int64_t){0}), *end = p + run;
    for (; end - p >= 8 * LANES; p += 8 * LANES) {
      prefetch_ahead(p, 8 * sizeof(vec));
      t = merge(kind, t, tally_many(kind, 8, p, LANES, LANES));
    }
    EACH_VECTOR(i, lanes, end - p,
                t = merge(kind, t, tally_of(kind, filled(load_part(p + i, lanes), lanes, neutral(kind)))));
  }
  return t;
}

/* Reduces the next `count` positions of a walk, for each of the `columns` that follow them. */
INLINE void reduce_down(reduction kind, tally *t, int64_t columns, source in, cursor *at, int64_t count) {
  for (int64_t v = 0; v * LANES < columns; v++) t[v] = tally_of(kind, splat(neutral(kind)));
  for (int64_t run; count; count -= run, cursor_advance(at, run)) {
    run = min(cursor_run(at), count);
    for (int64_t row = 0, rows; row < run; row += rows) {
      int64_t step = at->walk->loops[0].step.a;
      rows = run - row >= DOWN_ROWS ? DOWN_ROWS : 1;
      const float *p = read_rows(in, at->at.a + row * step, rows, columns, &step);
      if (rows == 1)
        EACH_VECTOR(i, lanes, columns, t[i / LANES] = merge(kind, t[i / LANES], tally_many(kind, 1, p + i, 0, lanes)));
      else
        EACH_VECTOR(i, lanes, columns,
                    t[i / LANES] = merge(kind, t[i / LANES], tally_many(kind, DOWN_ROWS, p + i, step, lanes)));
    }
  }
}

INLINE float fold_tally(reduction kind, double divisor, const tally *t) {
  if (is_sum(kind)) return (float)(divisor == 1 ? wide_total(t->sum) : wide_total(t->sum) / divisor);
  return kind == MAX ? fold_lanes(t->extreme, maximum) : fold_lanes(t->extreme, minimum);
}

INLINE void store_columns(reduction kind, double divisor, float *out, const tally *t, int64_t columns) {
  for (int64_t i = 0; i < columns; i += LANES, t++) {
    wide sum = !is_sum(kind) || divisor == 1 ? t->sum : (wide){t->sum.low / divisor, t->sum.high / divisor};
    store_part(out + i, is_sum(kind) ? narrow(sum) : t->extreme, lanes_for(columns - i));
  }
}

/* Reduces up to LANES short rows at once, which is quicker than folding the lanes of each. */
INLINE tally reduce_short_rows(reduction kind, source from, int64_t length, int rows) {
  const float *in = read_rows(from, 0, rows, length, &(int64_t){length});
  vec v[LANES];
  UNROLLED(r, LANES) v[r] = splat(neutral(kind));
  EACH_VECTOR(
      i, lanes, length, UNROLLED(r, LANES) {
        vec x = load_part(in + min(r, rows - 1) * length + i, lanes);
        v[r] = combine(kind, v[r], filled(x, lanes, neutral(kind)));
      });
  transpose_lanes(v);
  return tally_many(kind, LANES, (const float *)v, LANES, LANES);
}
