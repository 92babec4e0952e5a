/* The product of int8 in int32, which is exact. Neighbours along the depth share a word: four where the CPU has an
 * instruction that adds their products, and otherwise two. */
#pragma once

#include "matmul.h"

enum { MAX_INT8_RANK = 16 };

INLINE int bytes_in(word_kind kind) { return kind == AS_QUADS ? 4 : 2; }

/* Packs one row of words from `count` rows of bytes and `lanes` columns. The rest counts as 0. */
INLINE void pack_byte_vector(int group, uint8_t *restrict to, const uint8_t *restrict from, int64_t row_step,
                             int64_t column_step, int count, int lanes) {
  const uint8_t bias = group == 4 ? QUAD_BIAS : 0;
  for (int c = 0; c < LANES; c++)
    UNROLLED(i, group) to[c * group + i] = (c < lanes && i < count ? from[c * column_step + i * row_step] : 0) ^ bias;
}

/* A `b_packer`. The depth of a MatMul is one span, and A's offset in it counts words. */
INLINE void pack_bytes(int group, const gemm *g, float *to, int64_t depth, const uint8_t *b, int64_t columns,
                       const span *s) {
  const int64_t column_step = g->b_column_step, row_step = column_step == 1 ? g->columns : 1;
  const int64_t band = column_step == 1 ? 4 : s->length;
  for (int64_t top = 0; top < s->length; top += band)
    for (int64_t column = 0; column < columns; column += g->panel) {
      const int64_t width = min(g->panel, columns - column), pitch = round_up(width, LANES);
      for (int64_t k = top; k < min(top + band, s->length); k++)
        for (int64_t i = 0; i < width; i += LANES) {
          const int64_t row = (s->a + k) * group;
          const int count = (int)min(group, g->byte_depth - row), lanes = lanes_for(width - i);
          const uint8_t *from = b + row * row_step + (column + i) * column_step;
          uint8_t *target = (uint8_t *)to + (column * depth + k * pitch + i) * group;
          if (count < group || lanes < LANES)
            pack_byte_vector(group, target, from, row_step, column_step, count, lanes);
          else if (column_step == 1) pack_byte_vector(group, target, from, row_step, 1, group, LANES);
          else pack_byte_vector(group, target, from, 1, column_step, group, LANES);
        }
    }
}

#define BYTE_ARITHMETIC(name, word)                                                                    \
  TILES(name##_tile, word)                                                                             \
  OUTLINE void pack_##name##s(const gemm *g, float *to, int64_t depth, const void *b, int64_t columns, \
                              const span *spans, const span *spans_end) {                              \
    if (spans < spans_end) pack_bytes(bytes_in(word), g, to, depth, b, columns, spans);                \
  }                                                                                                    \
  static const arithmetic name##_arithmetic = {                                                        \
      .kind = word, .b_type = OPRACK_INT8, .tiles = name##_tile_table, .pack_b = pack_##name##s};

BYTE_ARITHMETIC(byte_pair, AS_PAIRS)
BYTE_ARITHMETIC(byte_quad, AS_QUADS)

/* A is copied as rows of whole words. One more word before each row holds what its sums start from. */
typedef struct {
  matmul_plan matmul;
  stack_axis lines, depth; /* Of A. */
  int64_t rows, pitch;     /* Of the copy. */
} int8_plan;

INLINE void copy_byte_row(word_kind kind, uint32_t *restrict to, const int8_t *restrict from, int64_t step,
                          int64_t count) {
  typedef int16_t __attribute__((may_alias)) any_int16;
  enum { RUN = 32 }; /* The compiler makes vectors of a loop whose count it knows. */
  uint32_t total = 0;
#define COPY_BYTE(i)                                                \
  (kind == AS_PAIRS ? (void)(((any_int16 *)to)[i] = from[(i)*step]) \
                    : (void)(total += ((int8_t *)to)[i] = from[(i)*step]))
  int64_t done = 0;
  for (; step == 1 && done + RUN <= count; done += RUN)
    for (int i = 0; i < RUN; i++) COPY_BYTE(done + i);
  for (; done < count; done++) COPY_BYTE(done);
#undef COPY_BYTE
  to[-1] = -total * QUAD_BIAS;
}

static inline void copy_byte_rows_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const int8_plan *plan = oprack_state(call);
  const int64_t lines = plan->lines.size, depth = plan->depth.size;
  const int8_t *a = oprack_input(call, 0)->data;
  uint32_t *to = (uint32_t *)oprack_scratch(call) + begin * plan->pitch + 1;
  for (int64_t row = begin; row < end; row++, to += plan->pitch) {
    const int8_t *from = a + row / lines * lines * depth + row % lines * plan->lines.step;
    to[plan->matmul.gemm.depth.count - 1] = 0;
    if (plan->matmul.gemm.arithmetic->kind == AS_PAIRS) copy_byte_row(AS_PAIRS, to, from, plan->depth.step, depth);
    else copy_byte_row(AS_QUADS, to, from, plan->depth.step, depth);
  }
}

static inline oprack_status run_int8_matmul(oprack_call *call) {
  const int8_plan *plan = oprack_state(call);
  oprack_parallel_for(call, plan->rows, grain_for(plan->pitch), copy_byte_rows_task, call);
  const float *a = (const float *)oprack_scratch(call) + 1;
  run_gemm(call, &plan->matmul.gemm, a, oprack_input(call, 1)->data, output_floats(call, 0), NULL);
  return OPRACK_OK;
}

static inline oprack_status plan_int8_matmul(oprack_call *call) {
  /* Only the rows of table.c that ask for the feature have a context. */
  const arithmetic *m =
      (LANES > 4 || REGISTERS == 32) && oprack_context(call) ? &byte_quad_arithmetic : &byte_pair_arithmetic;
  const factor a = read_input_factor(call, 0), b = read_input_factor(call, 1);
  const int rank = a.tensor->rank;
  if (rank > MAX_INT8_RANK || !a.tensor->size || !b.tensor->size) return OPRACK_DECLINED;

  const int64_t words = divide_up(a.depth.size, bytes_in(m->kind));
  int8_plan plan = {{.run = run_int8_matmul}, a.lines, a.depth, a.tensor->size / a.depth.size, words + 1};
  int64_t shape[MAX_INT8_RANK];
  memcpy(shape, a.tensor->shape, rank * sizeof *shape);
  shape[rank - 2] = a.lines.size, shape[rank - 1] = plan.pitch;
  const oprack_tensor copy = {.shape = shape, .rank = rank};
  factor copied = read_factor(&copy, NULL, true);
  copied.depth.size = words;

  gemm *g = &plan.matmul.gemm;
  *g = describe_matmul(m, copied, b, oprack_output(call, 0), NULL);
  g->byte_depth = a.depth.size;
  oprack_status status = plan_gemm(call, g, 1);
  if (status != OPRACK_OK) return status;
  oprack_reserve_scratch(call, plan.rows * plan.pitch * sizeof(float), g->worker_bytes);
  return keep_plan(call, &plan, sizeof plan);
}
