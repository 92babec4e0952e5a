/* Copies blocks of A and B into the order in which the tile reads them. */
#pragma once

#include "problem.h"

/* `transpose_floats` for elements of `words`. The steps are in words. */
OUTLINE void transpose_words(int words, float *to, int64_t to_step, const float *from, int64_t from_step, int64_t rows,
                             int64_t columns) {
  enum { STRIP = 8 };
  int64_t r = 0;
  if (words == 1) {
    transpose_floats(to, to_step, from, from_step, rows, columns);
    return;
  }
  for (; r + STRIP <= rows; r += STRIP)
    for (int64_t c = 0; c < columns; c++) {
      /* The CPU does not foresee the next strip. Each line of it is asked for once. */
      __builtin_prefetch(from + (r + STRIP + c % STRIP) * from_step + 2 * c);
      UNROLLED(i, STRIP) memcpy(to + c * to_step + 2 * (r + i), from + (r + i) * from_step + 2 * c, sizeof(double));
    }
  for (; r < rows; r++)
    for (int64_t c = 0; c < columns; c++)
      memcpy(to + c * to_step + 2 * r, from + r * from_step + 2 * c, sizeof(double));
}

/* The `b_packer` of float32 and float64. */
OUTLINE void pack_b(const gemm *g, float *to, int64_t depth, const void *b, int64_t columns, const span *spans,
                    const span *spans_end) {
  enum { ROWS = 8 }; /* Read side by side: few enough to be prefetched, and enough to write long runs. */
  int64_t b_step = g->depth.loops[0].step.b, done = 0, words = gemm_words(g);
  bool transposed = g->b_column_step != 1;
  for (const span *s = spans; s < spans_end; done += s++->length)
    for (int64_t k = 0, rows; k < s->length; k += rows) {
      rows = !transposed ? min(ROWS, s->length - k) : b_step == words ? s->length : 1;
      for (int64_t column = 0; column < columns; column += g->panel) {
        int64_t width = min(g->panel, columns - column), pitch = round_up(width, LANES);
        float *target = to + column * depth + (done + k) * pitch;
        const float *source = (const float *)b + s->b + k * b_step + column * g->b_column_step;
        if (transposed) {
          if (width < pitch) memset(target, 0, rows * pitch * sizeof(float));
          transpose_words(words, target, pitch, source, g->b_column_step * words, width >> (words - 1), rows);
        } else if (width == TILE_VECTORS * LANES && rows == ROWS) {
          UNROLLED(r, ROWS)
            UNROLLED(v, TILE_VECTORS)
              store(target + (r * TILE_VECTORS + v) * LANES, load(source + r * b_step + v * LANES));
        } else {
          for (int64_t r = 0; r < rows; r++, target += pitch, source += b_step)
            EACH_VECTOR(i, lanes, width, store(target + i, load_part(source + i, lanes)));
        }
      }
    }
}

/* The floats of one batch of B, packed. */
static inline int64_t packed_b_size(const gemm *g) {
  return g->depth.count * round_up(g->columns, LANES) >> gemm_shift(g);
}

typedef struct {
  const gemm *gemm;
  const void *b;
} constant_b;

OUTLINE void pack_constant_b(void *context, void *buffer) {
  const constant_b *constant = context;
  const gemm *g = constant->gemm;
  span spans[MAX_DEPTH];
  for (int64_t batch = 0; batch < g->batch.count; batch++)
    for (int64_t column = 0; column < g->columns; column += g->panel)
      for (int64_t k = 0; k < g->depth.count; k += MAX_DEPTH) {
        int64_t width = min(g->panel, g->columns - column);
        float *to = (float *)buffer + batch * packed_b_size(g) +
                    ((column * g->depth.count + k * round_up(width, LANES)) >> gemm_shift(g));
        const void *b = b_moved(g->arithmetic, constant->b,
                                g->origin.b + cursor_at(&g->batch, batch).at.b + column * g->b_column_step);
        g->arithmetic->pack_b(g, to, 0, b, width, spans,
                              list_spans(spans, &g->depth, k, min(k + MAX_DEPTH, g->depth.count)));
      }
}

/* Makes the next `count` rows of a strided A contiguous, `pitch` floats apart. */
OUTLINE void pack_a(int words, float *to, int64_t pitch, const float *a, cursor rows, int64_t count, int64_t a_step,
                    const span *spans, const span *spans_end) {
  for (int64_t run; count; count -= run, to += run * pitch, cursor_advance(&rows, run)) {
    run = min(cursor_run(&rows), count);
    float *target = to;
    for (const span *s = spans; s < spans_end; target += s++->length * words)
      transpose_words(words, target, pitch, a + rows.at.a + s->a, a_step, s->length, run);
  }
}
