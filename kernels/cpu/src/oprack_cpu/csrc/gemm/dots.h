/* Products with very few rows or columns, where both sides are contiguous along the depth: a matrix times a
 * vector, say. Vectors run along the depth here, so nothing is packed and no lane is idle. */
#pragma once

#include "problem.h"

enum {
  DOT_MANY = 4,
  DOT_LONE = 8,    /* Takes the place of DOT_MANY when the other side is a single line. */
  DOT_AHEAD = 512, /* Bytes. The CPU stops fetching at the end of each page. */
  DOT_FEW = REGISTERS == 32 ? 4 : 2,
  DOT_DEPTH = 256 * LANES, /* Summed in float32 before the lanes are added up. */
};

/* The lines of one side: rows of A or columns of B. */
typedef struct {
  int64_t count, step, c_step;
} lines;

static inline lines lines_of_a(const gemm *g) {
  return (lines){g->rows.count, g->rows.loops[0].step.a, g->rows.loops[0].step.c};
}
static inline lines lines_of_b(const gemm *g) {
  int words = gemm_words(g);
  return (lines){g->columns / words, g->b_column_step * words, words};
}

static inline bool suits_dots(const gemm *g) {
  offsets step = g->depth.loops[0].step;
  int64_t words = gemm_words(g), depth = g->depth.count * words;
  return g->rows.rank == 1 && step.a == words && step.b == words && depth >= 2 * LANES && c_size(g) &&
         min(g->rows.count, g->columns / words) <= (depth >= 16 * LANES ? 8 : 2) && !g->batch.too_deep;
}

/* How many of the many lines are read side by side. */
INLINE int group_size(int64_t few, int64_t many) { return few == 1 && many > DOT_MANY ? DOT_LONE : DOT_MANY; }

INLINE double total_of(word_kind kind, vec sums) {
  return kind == AS_FLOAT64 ? wide_total((wide){(dvec)sums, -(dvec){0}}) : fold_lanes(sums, add);
}

typedef struct {
  const gemm *gemm;
  bool many_rows;
  lines many, few;
  const void *a, *b; /* Both are of B's type. */
  float *c;
} dots_job;

/* The lines start at `many_at` in `many`, and every `few_step` from `few_at` in `few`. */
typedef struct {
  const void *many, *few;
  int64_t many_at[DOT_LONE], few_at, few_step;
} dot_lines;

INLINE void dot_step(word_kind kind, vec sums[DOT_FEW][DOT_LONE], const dot_lines *l, int many, int few, int64_t k,
                     int lanes) {
  const int32_t type = stored_type(kind);
  UNROLLED(m, many) {
    const int64_t at = l->many_at[m] + k;
    if (many == DOT_LONE) __builtin_prefetch((const char *)l->many + at * oprack_type_size(type) + DOT_AHEAD);
    vec x =
        is_half(type) || few == 1 ? load_as(type, l->many, at, lanes) : load_once((const float *)l->many + at, lanes);
    UNROLLED(f, few)
      sums[f][m] =
          multiply_add_words(kind, x, load_as(type, l->few, l->few_at + f * l->few_step + k, lanes), sums[f][m]);
  }
}

/* Multiplies a group of `many` lines by `few` of the others. */
INLINE void multiply_group(word_kind kind, const dot_lines *l, int many, int few, int64_t depth, float *c,
                           const int64_t c_at[DOT_LONE], int64_t c_step) {
  double totals[DOT_FEW][DOT_LONE];
  UNROLLED(f, few)
    UNROLLED(m, many) totals[f][m] = 0;
  for (int64_t k = 0; k < depth; k += DOT_DEPTH) {
    vec sums[DOT_FEW][DOT_LONE];
    UNROLLED(f, few)
      UNROLLED(m, many) sums[f][m] = splat(0);
    EACH_VECTOR(i, lanes, min(DOT_DEPTH, depth - k), dot_step(kind, sums, l, many, few, k + i, lanes));
    UNROLLED(f, few)
      UNROLLED(m, many) totals[f][m] += total_of(kind, sums[f][m]);
  }
  UNROLLED(f, few)
    UNROLLED(m, many) {
      double total = totals[f][m];
      if (kind == AS_FLOAT64) memcpy(c + c_at[m] + f * c_step, &total, sizeof total);
      else c[c_at[m] + f * c_step] = (float)total;
    }
}

/* A task is a group of lines that lie far apart. So tasks in a row read a few long runs, which memory does best. */
INLINE void multiply_dots(word_kind kind, const dots_job *job, int64_t begin, int64_t end) {
  const lines many = job->many, few = job->few;
  const int size = group_size(few.count, many.count);
  const int64_t depth = job->gemm->depth.count * words_in(kind), groups = divide_up(many.count, size);
  int64_t first = begin % groups;
  cursor batch = cursor_at(&job->gemm->batch, begin / groups);
  dot_lines l = {
      .many = job->many_rows ? job->a : job->b, .few = job->many_rows ? job->b : job->a, .few_step = few.step};
  for (int64_t task = begin; task < end; task++) {
    int64_t c_at[DOT_LONE];
    for (int m = 0; m < size; m++) {
      int64_t line = first + m * groups < many.count ? first + m * groups : first; /* A spare one repeats the first. */
      l.many_at[m] = (job->many_rows ? batch.at.a : batch.at.b) + line * many.step, c_at[m] = line * many.c_step;
    }
    for (int64_t f = 0, count; f < few.count; f += count) {
      float *c = job->c + batch.at.c + f * few.c_step;
      l.few_at = (job->many_rows ? batch.at.b : batch.at.a) + f * few.step;
      count = few.count - f >= DOT_FEW ? DOT_FEW : min(few.count - f, 2);
      if (size == DOT_LONE) multiply_group(kind, &l, DOT_LONE, 1, depth, c, c_at, 0);
      else if (count == DOT_FEW) multiply_group(kind, &l, DOT_MANY, DOT_FEW, depth, c, c_at, few.c_step);
      else if (count == 2) multiply_group(kind, &l, DOT_MANY, 2, depth, c, c_at, few.c_step);
      else multiply_group(kind, &l, DOT_MANY, 1, depth, c, c_at, few.c_step);
    }
    if (++first == groups) first = 0, cursor_advance(&batch, 1);
  }
}

#define DOTS(name, kind)                                                         \
  OUTLINE void name(void *context, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                \
    multiply_dots(kind, context, begin, end);                                    \
  }

static inline void run_dots(oprack_call *call, const gemm *g, oprack_task task, const void *a, const void *b,
                            float *c) {
  lines rows = lines_of_a(g), columns = lines_of_b(g);
  bool many_rows = rows.count >= columns.count;
  dots_job job = {g, many_rows, many_rows ? rows : columns, many_rows ? columns : rows, a, b, c};
  int64_t tasks = g->batch.count * divide_up(job.many.count, group_size(job.few.count, job.many.count));
  oprack_parallel_for(call, tasks, 2 * grain_for(g->depth.count * (job.few.count + 1)), task, &job);
  finish_output_by(g->arithmetic->finish_row, call, &g->epilogue);
}
