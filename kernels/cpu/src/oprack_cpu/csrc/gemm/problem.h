/* C[batch, row, column] = the sum over depth of A[batch, row, depth] * B[batch, depth, column].
 *
 * Batch, rows and depth are walks, so a convolution and its gradients are such products too, with no copy of the
 * patches. The columns of C are contiguous. */
#pragma once

#include "../walk.h"
#include "arithmetic.h"

enum {
  MAX_DEPTH = 512,                               /* Of a block: a tile's rows of A stay in the first cache... */
  MAX_B_BLOCK = (LANES == 16 ? 512 : 256) * 256, /* ...and this many floats of B in the second. */
  WIDE_B_BLOCK = 512 * 256,  /* If A is packed again for each block, that costs more than missing that cache. */
  BAND_ROWS = 8 * TILE_ROWS, /* Of a strided A that are packed at a time. */
};

struct gemm {
  /* The problem, in words. */
  const arithmetic *arithmetic;
  walk batch, rows, depth;
  int64_t columns, b_column_step;
  offsets origin;
  bool fills_c; /* Whether it writes all of a contiguous C. */
  bool grouped; /* Whether the batches are groups of columns, side by side in C. */
  epilogue_plan epilogue;
  int64_t byte_depth; /* Of int8, in elements: the last word of the depth may not be full. */

  /* How `plan_gemm` cut it up. A task is one block of rows and columns, over one split of the depth. */
  int64_t panel; /* The columns of a tile. */
  int64_t row_block, column_block, depth_block, split_depth;
  int64_t row_blocks, column_blocks, splits, grain;
  bool packs_a, b_in_place;
  bool fetches_ahead;    /* With few rows, B is used up faster than memory brings it. Then its blocks are small. */
  bool sweeps;           /* Whether `sweep_rows` does all but the first and last rows of B. */
  const float *packed_b; /* All of a constant B. */
  size_t shared_bytes, worker_bytes;
};

INLINE int gemm_words(const gemm *g) { return words_in(g->arithmetic->kind); }
INLINE int gemm_shift(const gemm *g) { return b_shift(g->arithmetic->kind); }

static inline int64_t c_size(const gemm *g) { return g->batch.count * g->rows.count * g->columns; }

/* Lists the spans of the depth from `begin` up to `end`, and returns the end of the list. */
OUTLINE span *list_spans(span *spans, const walk *depth, int64_t begin, int64_t end) {
  for (cursor k = cursor_at(depth, begin); begin < end; spans++) {
    *spans = (span){k.at.a, k.at.b, min(cursor_run(&k), end - begin)};
    begin += spans->length;
    cursor_advance(&k, spans->length);
  }
  return spans;
}
