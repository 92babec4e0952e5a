/* The product in float16 and bfloat16. A is widened first, the sums are float32, and each is rounded once at the end.
 *
 * With few rows the time goes into reading B, so B stays 16 bits wide until the tile loads it. With many, it is widened
 * as it is packed, and the tile is float32's. */
#pragma once

#include "matmul.h"

/* Widening takes turns with multiplying, which is felt once memory is not the limit. Portable C widens slowly. */
enum { MOST_NARROW_ROWS = LANES == 4 && REGISTERS == 16 ? 0 : LANES == 16 ? 18 : 24 };

/* A `b_packer`. The depth of a MatMul is one span. */
OUTLINE void pack_halves(const gemm *g, float *to, int64_t depth, const void *b, int64_t columns, const span *spans,
                         const span *spans_end) {
  if (spans == spans_end) return;
  const int32_t type = g->arithmetic->b_type, packed = stored_type(g->arithmetic->kind);
  const bool transposed = g->b_column_step != 1;
  const int64_t b_step = g->depth.loops[0].step.b, length = spans->length, band = transposed ? length : 8;
  for (int64_t top = 0; top < length; top += band)
    for (int64_t column = 0; column < columns; column += g->panel) {
      const int64_t width = min(g->panel, columns - column), pitch = round_up(width, LANES);
      for (int64_t i = 0; i < width; i += LANES) {
        const int64_t at = column * depth + i, from = spans->b + (column + i) * g->b_column_step;
        const int lanes = lanes_for(width - i);
        if (!transposed)
          for (int64_t k = top; k < min(top + band, length); k++)
            store_as(packed, to, at + k * pitch, load_as(type, b, from + k * b_step, lanes), LANES);
        else
          for (int64_t k = 0; k < length; k += LANES) {
            vec square[LANES];
            const int rows = lanes_for(length - k);
            for (int c = 0; c < LANES; c++)
              square[c] = c < lanes ? load_as(type, b, from + c * g->b_column_step + k, rows) : splat(0);
            transpose_lanes(square);
            for (int r = 0; r < rows; r++) store_as(packed, to, at + (k + r) * pitch, square[r], LANES);
          }
      }
    }
}

/* Defines name_narrow, name_widened and name_dots. */
#define HALF_ARITHMETIC(name, kind, type)                                                      \
  TILES(name##_tile, kind)                                                                     \
  SWEEP(sweep_##name, kind)                                                                    \
  DOTS(name##_dots, kind)                                                                      \
  static const arithmetic name##_narrow = {kind,         type, name##_tile_table, pack_halves, \
                                           sweep_##name, NULL, add_partial_sums};              \
  static const arithmetic name##_widened = {AS_FLOAT32, type, tile_table, pack_halves, NULL, NULL, add_partial_sums};

HALF_ARITHMETIC(float16, AS_FLOAT16, OPRACK_FLOAT16)
HALF_ARITHMETIC(bfloat16, AS_BFLOAT16, OPRACK_BFLOAT16)

typedef struct {
  const oprack_tensor *narrow;
  float *wide;
} widened_tensor;

static inline void widen_factor_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const widened_tensor *x = context;
  read_halves(x->narrow, begin, x->wide + begin, end - begin);
}

static inline void round_product_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const widened_tensor *x = context;
  write_halves(x->narrow, begin, x->wide + begin, end - begin);
}

static inline oprack_status run_half_matmul(oprack_call *call) {
  const matmul_plan *plan = oprack_state(call);
  const gemm *g = &plan->gemm;
  float *scratch = oprack_scratch(call);
  if (!c_size(g)) return OPRACK_OK;
  widened_tensor c = {oprack_output(call, 0), scratch + round_up(g->shared_bytes / sizeof(float), 16)};
  widened_tensor a = {oprack_input(call, plan->swapped), c.wide + round_up(c_size(g), 16)};
  const void *b = oprack_input(call, !plan->swapped)->data;
  if (plan->dots) run_dots(call, g, plan->dots, a.narrow->data, b, c.wide);
  else {
    oprack_parallel_for(call, a.narrow->size, GRAIN, widen_factor_task, &a);
    run_gemm(call, g, a.wide, b, c.wide, scratch);
  }
  oprack_parallel_for(call, c_size(g), GRAIN, round_product_task, &c);
  return OPRACK_OK;
}

static inline oprack_status plan_half_matmul(oprack_call *call) {
  const bool brain = oprack_input(call, 0)->type == OPRACK_BFLOAT16;
  matmul_plan plan =
      read_matmul(call, brain ? &bfloat16_widened : &float16_widened, brain ? bfloat16_dots : float16_dots);
  plan.run = run_half_matmul;
  if (MOST_NARROW_ROWS > 0 && plan.gemm.rows.count <= MOST_NARROW_ROWS)
    plan.gemm.arithmetic = brain ? &bfloat16_narrow : &float16_narrow;
  int64_t a_floats = plan.dots ? 0 : oprack_input(call, plan.swapped)->size;
  return keep_matmul(call, &plan, (c_size(&plan.gemm) + a_floats + 2 * 16) * sizeof(float));
}
