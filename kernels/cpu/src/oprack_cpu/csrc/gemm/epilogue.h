/* What a fused op does to a product or a convolution before it is stored: clamp(sum * scale + bias + residual).
 *
 * Its inputs after the first two are those that the attrs `has_scale`, `has_bias` and `has_residual` announce. The
 * first two have a number for each column, and the last is shaped like the output. The attrs `low` and `high` clamp. */
#pragma once

#include "words.h"

typedef struct {
  int scale_input, bias_input, residual_input; /* 0 if there is none. */
  bool clamps;
  float low, high;
} epilogue_plan;

typedef struct {
  const float *scale, *bias, *residual;
  bool clamps;
  float low, high;
} epilogue;

OUTLINE epilogue_plan plan_epilogue(const oprack_call *call) {
  epilogue_plan plan = {.low = (float)float_or_zero(call, "low"), .high = (float)float_or_zero(call, "high")};
  int next = 2;
  if (int_or_zero(call, "has_scale")) plan.scale_input = next++;
  if (int_or_zero(call, "has_bias")) plan.bias_input = next++;
  if (int_or_zero(call, "has_residual")) plan.residual_input = next++;
  plan.clamps = oprack_find_attr(call, "low") && (plan.low > -INFINITY || plan.high < INFINITY);
  return plan;
}

static inline bool has_epilogue(const epilogue_plan *plan) {
  return plan->scale_input || plan->bias_input || plan->residual_input || plan->clamps;
}

OUTLINE epilogue bind_epilogue(const oprack_call *call, const epilogue_plan *plan) {
  return (epilogue){plan->scale_input ? input_floats(call, plan->scale_input) : NULL,
                    plan->bias_input ? input_floats(call, plan->bias_input) : NULL,
                    plan->residual_input ? input_floats(call, plan->residual_input) : NULL,
                    plan->clamps,
                    plan->low,
                    plan->high};
}

/* A block of sums in registers: `rows` by `vectors`, of which the last has only `lanes` floats. */
enum { BLOCK_ROWS = 6, BLOCK_VECTORS = 4 };
typedef vec register_block[BLOCK_ROWS][BLOCK_VECTORS];

#define EACH_SUM(r, v) \
  UNROLLED(r, rows)    \
    UNROLLED(v, vectors)
#define LANES_OF(v) ((v) == vectors - 1 ? lanes : LANES)

INLINE void add_block_as(word_kind kind, register_block sums, int rows, int vectors, int lanes, const float *from,
                         const int64_t *row_at) {
  EACH_SUM(r, v) sums[r][v] = add_words(kind, sums[r][v], load_part(from + row_at[r] + v * LANES, LANES_OF(v)));
}

INLINE void add_block(register_block sums, int rows, int vectors, int lanes, const float *from, const int64_t *row_at) {
  add_block_as(AS_FLOAT32, sums, rows, vectors, lanes, from, row_at);
}

/* Applies `e`, unless it is NULL, and stores row r at out + row_at[r] + column. */
INLINE void finish_block_as(word_kind kind, register_block sums, int rows, int vectors, int lanes, const epilogue *e,
                            float *out, const int64_t *row_at, int64_t column) {
  if (e && (e->scale || e->bias))
    UNROLLED(v, vectors) {
      vec scale = e->scale ? load_part(e->scale + column + v * LANES, LANES_OF(v)) : splat_number(kind, 1);
      vec bias = e->bias ? load_part(e->bias + column + v * LANES, LANES_OF(v)) : splat_number(kind, -0.0f);
      UNROLLED(r, rows) sums[r][v] = multiply_add_words(kind, sums[r][v], scale, bias);
    }
  if (e && e->residual) add_block_as(kind, sums, rows, vectors, lanes, e->residual + column, row_at);
  if (e && e->clamps)
    EACH_SUM(r, v) sums[r][v] = clamp_words(kind, sums[r][v], splat_number(kind, e->low), splat_number(kind, e->high));
  UNROLLED(r, rows) {
    float *row = out + row_at[r] + column;
    UNROLLED(v, vectors) store_part(row + v * LANES, sums[r][v], LANES_OF(v));
  }
}

INLINE void finish_block(register_block sums, int rows, int vectors, int lanes, const epilogue *e, float *out,
                         const int64_t *row_at, int64_t column) {
  finish_block_as(AS_FLOAT32, sums, rows, vectors, lanes, e, out, row_at, column);
}

/* The epilogue for a row that is already stored, from `begin` up to `end`. */
typedef void row_finisher(const epilogue *e, float *out, int64_t row_at, int64_t begin, int64_t end);

#define ROW_FINISHER(name, kind)                                                                 \
  OUTLINE void name(const epilogue *e, float *out, int64_t row_at, int64_t begin, int64_t end) { \
    EACH_VECTOR(i, lanes, end - begin, {                                                         \
      register_block sums;                                                                       \
      sums[0][0] = load_part(out + row_at + begin + i, lanes);                                   \
      finish_block_as(kind, sums, 1, 1, lanes, e, out, &row_at, begin + i);                      \
    });                                                                                          \
  }

ROW_FINISHER(finish_row, AS_FLOAT32)

/* The epilogue as a pass of its own over the output, for results that were not finished in registers. */
OUTLINE void finish_output_by(row_finisher *finish, const oprack_call *call, const epilogue_plan *plan) {
  if (!has_epilogue(plan)) return;
  const epilogue e = bind_epilogue(call, plan);
  const oprack_tensor *out = oprack_output(call, 0);
  const int64_t words = oprack_type_size(out->type) / sizeof(float), columns = size_from_end(out, 0) * words;
  for (int64_t at = 0; at < out->size * words; at += columns) finish(&e, out->data, at, 0, columns);
}

INLINE void finish_output(const oprack_call *call, const epilogue_plan *plan) {
  finish_output_by(finish_row, call, plan);
}
