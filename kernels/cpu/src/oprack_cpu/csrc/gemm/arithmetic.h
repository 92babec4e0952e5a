/* All that the product needs to know of a type of element. float32 is here, and each other type has its own file, so
 * that a library without it does not hold its code. */
#pragma once

#include "../reduce/partial_sums.h"
#include "tile.h"

typedef struct gemm gemm;

/* Lays out `columns` of B as panels, one after another, each `depth` rows of whole vectors. */
typedef void b_packer(const gemm *g, float *to, int64_t depth, const void *b, int64_t columns, const span *spans,
                      const span *spans_end);

struct arithmetic {
  word_kind kind;
  int32_t b_type; /* Before it is packed. */
  tile_function *const (*tiles)[TILE_VECTORS];
  b_packer *pack_b;
  sweep_function *sweep; /* NULL if the tile cannot read an unpacked B. */
  row_finisher *finish_row;
  /* NULL if the depth is never split. */
  void (*add_parts)(oprack_call *, float *total, const float *parts, int64_t count, int64_t size);
};

/* Distances in an unpacked B are in its own elements, or in words if it has larger ones. */
INLINE const void *b_moved(const arithmetic *m, const void *b, int64_t distance) {
  return (const char *)b + distance * min(oprack_type_size(m->b_type), sizeof(float));
}
