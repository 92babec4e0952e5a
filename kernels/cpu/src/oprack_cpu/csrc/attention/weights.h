/* Turns some rows of attention's scores into weights, in place: scales, masks and the softmax, in the graph's order. */
#pragma once

#include "../reduce/softmax.h"

/* In the order of STEPS in fusion/attention.py. */
typedef enum { SOFTMAX_STEP, MULTIPLY_STEP, DIVIDE_STEP, ADD_STEP, SUBTRACT_STEP, KEEP_STEP, DROP_STEP } score_step;

/* An operand of a step, from its first row on. A step between columns is 0 or 1. */
typedef struct {
  const char *data;
  int64_t row_step, column_step;
  bool is_bool;
} score_term;

typedef struct {
  float *scores;
  int64_t first, rows, columns, pitch;
  float *spare; /* Two rows. */
} score_rows;

/* Returns a row of a term as floats, with 1 and 0 for bools: where it lies, or else in `spare`. */
OUTLINE const float *term_row(const score_term *term, int64_t row, int64_t columns, float *spare) {
  const uint8_t *bools = (const uint8_t *)term->data + row * term->row_step;
  const float *floats = term->is_bool ? NULL : (const float *)term->data + row * term->row_step;
  int64_t i = 0;
  if (!term->column_step) {
    for (vec same = splat(floats ? *floats : *bools != 0); i < columns; i += LANES) store(spare + i, same);
    return spare;
  }
  if (floats) return floats;
  for (; i + LANES <= columns; i += LANES) store(spare + i, load_truths(bools + i));
  for (; i < columns; i++) spare[i] = bools[i] != 0;
  return spare;
}

INLINE void combine_rows(score_step step, score_rows s, const score_term *terms) {
  const bool selects = step >= KEEP_STEP;
  const float *operand = NULL, *filler = NULL;
  for (int64_t r = 0; r < s.rows; r++, s.scores += s.pitch) {
    if (!r || terms[0].row_step) operand = term_row(terms, s.first + r, s.columns, s.spare);
    if (selects && (!r || terms[1].row_step)) filler = term_row(terms + 1, s.first + r, s.columns, s.spare + s.pitch);
    EACH_VECTOR(i, lanes, s.columns, {
      vec x = load(s.scores + i), y = load_part(operand + i, lanes), other = selects ? load_part(filler + i, lanes) : x;
      store(s.scores + i, step == MULTIPLY_STEP   ? x * y
                          : step == DIVIDE_STEP   ? x / y
                          : step == ADD_STEP      ? x + y
                          : step == SUBTRACT_STEP ? x - y
                          : step == KEEP_STEP     ? choose(equal(y, splat(0)), other, x)
                                                  : choose(equal(y, splat(0)), x, other));
    });
  }
}

/* Returns the first term that the step did not use. */
static inline const score_term *apply_step(score_step step, const score_rows *s, const score_term *terms) {
  switch (step) {
  case SOFTMAX_STEP: softmax_rows(s->scores, s->scores, s->pitch, s->rows, s->columns); return terms;
  case MULTIPLY_STEP: combine_rows(MULTIPLY_STEP, *s, terms); return terms + 1;
  case DIVIDE_STEP: combine_rows(DIVIDE_STEP, *s, terms); return terms + 1;
  case ADD_STEP: combine_rows(ADD_STEP, *s, terms); return terms + 1;
  case SUBTRACT_STEP: combine_rows(SUBTRACT_STEP, *s, terms); return terms + 1;
  case KEEP_STEP: combine_rows(KEEP_STEP, *s, terms); return terms + 2;
  default: combine_rows(DROP_STEP, *s, terms); return terms + 2;
  }
}
