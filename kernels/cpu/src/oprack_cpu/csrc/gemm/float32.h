/* The product in float32, which convolutions use too. */
#pragma once

#include "pack.h"

TILES(tile, AS_FLOAT32)
SWEEP(sweep_floats, AS_FLOAT32)

static const arithmetic float32_arithmetic = {AS_FLOAT32,   OPRACK_FLOAT32, tile_table,      pack_b,
                                              sweep_floats, finish_row,     add_partial_sums};

static inline gemm new_gemm(int64_t columns, int64_t b_column_step) {
  return (gemm){.arithmetic = &float32_arithmetic,
                .batch = ONE_POSITION,
                .rows = ONE_POSITION,
                .depth = ONE_POSITION,
                .columns = columns,
                .b_column_step = b_column_step};
}
