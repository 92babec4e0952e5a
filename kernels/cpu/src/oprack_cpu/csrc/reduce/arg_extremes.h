/* ArgMax and ArgMin: a fold finds the extreme, and a search then finds the first element that is it, or is NaN. */
#pragma once

#include "folds.h"

/* Its arguments are laid out as those of a `fold_loop`, whose results are `extremes`. */
typedef void search_loop(int64_t *found, const void *extremes, const void *in, int64_t count, int64_t length,
                         int64_t stride);

#define SEARCH_LOOP(T)                                                                                                \
  INLINE int matches_##T(T x, T extreme) { return (x == extreme) | (x != x); }                                        \
  INLINE int64_t search_row_##T(const T *p, int64_t length, T extreme) {                                              \
    int64_t i = 0;                                                                                                    \
    for (; i + 4 * LANES < length; i += 4 * LANES) {                                                                  \
      int seen = 0;                                                                                                   \
      INDEPENDENT for (int j = 0; j < 4 * LANES; j++) seen |= -matches_##T(p[i + j], extreme);                        \
      if (seen) break;                                                                                                \
    }                                                                                                                 \
    int first = 0, left = (int)min(4 * LANES, length - i);                                                            \
    for (int j = 0; j < left; j++) first = (int)max(first, matches_##T(p[i + j], extreme) * (left - j));              \
    return i + left - max(first, 1);                                                                                  \
  }                                                                                                                   \
  AUTOVECTORIZED void search_##T(int64_t *found, const void *extremes, const void *in, int64_t count, int64_t length, \
                                 int64_t stride) {                                                                    \
    const T *tops = extremes, *p = in;                                                                                \
    for (int64_t i = 0; i < count; i++) found[i] = stride == 1 ? search_row_##T(p + i * length, length, tops[i]) : 0; \
    for (int64_t row = length - 1; stride > 1 && row >= 0; row--)                                                     \
      INDEPENDENT for (int64_t i = 0; i < count; i++) found[i] ^=                                                     \
          (found[i] ^ row) & -(int64_t)matches_##T(p[row * stride + i], tops[i]);                                     \
  }
SEARCH_LOOP(uint8)
SEARCH_LOOP(int32)
SEARCH_LOOP(int64)
SEARCH_LOOP(float32)
SEARCH_LOOP(float64)

enum { ARG_BLOCK = 256, ARG_CACHED = 4096 }; /* Results at a time, and elements that the search finds in the cache. */

typedef struct {
  fold_loop *fold;
  search_loop *search;
  const oprack_tensor *in, *out;
  int64_t length, inner;
  float sign; /* -1 for ArgMax, and 1 for ArgMin. */
} arg_job;

/* Finds the piece of a long row that holds its extreme, so that only that piece is read again. */
static inline int64_t best_piece(const arg_job *job, const char *row, int64_t bytes) {
  _Alignas(8) char rivals[16], winner[8];
  int64_t best = 0, is_later;
  for (int64_t at = 0; at < job->length; at += ARG_CACHED) {
    job->fold(rivals + (at ? bytes : 0), row + at * bytes, 1, min(ARG_CACHED, job->length - at), 1);
    if (!at) continue;
    job->fold(winner, rivals, 1, 2, 1);
    job->search(&is_later, winner, rivals, 1, 2, 1);
    if (is_later) best = at, memcpy(rivals, winner, bytes);
  }
  return best;
}

INLINE void rows_to_columns(char *to, const char *from, int64_t rows, int64_t length, size_t bytes) {
  for (int64_t j = 0; j < length; j++)
    for (int64_t i = 0; i < rows; i++) memcpy(to + (j * rows + i) * bytes, from + (i * length + j) * bytes, bytes);
}

INLINE vec least(vec a, vec b) { return at_most(a, b); }

/* A row of a few vectors, such as the scores of some dozens of classes. It finds the least of `sign` times each. */
INLINE int64_t search_scores(const float *p, int64_t length, float sign) {
  vec low = splat(INFINITY), first = low, places = __builtin_convertvector(lane_numbers(), vec);
  EACH_VECTOR(i, lanes, length, vec x = filled(load_part(p + i, lanes) * sign, lanes, INFINITY);
              low = choose(less(x, low), x, low));
  low = splat(fold_lanes(low, least));
  EACH_VECTOR(i, lanes, length, {
    vec x = filled(load_part(p + i, lanes) * sign, lanes, INFINITY), place = places + (float)i;
    first = least(first, choose(is_nan(x), place - ARG_CACHED, choose(equal(x, low), place, first)));
  });
  return (int64_t)(fold_lanes(first, least) + ARG_CACHED) % ARG_CACHED; /* A NaN comes before any number. */
}

static inline void arg_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const arg_job *job = context;
  const int64_t bytes = oprack_type_size(job->in->type), inner = job->inner;
  int64_t found[ARG_BLOCK];
  _Alignas(8) char extremes[8 * ARG_BLOCK], columns[8 * ARG_CACHED];
  for (int64_t count; begin < end; begin += count) {
    const char *p = (const char *)job->in->data + (begin / inner * job->length * inner + begin % inner) * bytes;
    count = min(min(ARG_BLOCK, end - begin), inner > 1 ? inner - begin % inner : max(ARG_CACHED / job->length, 1));
    int64_t first = inner == 1 && job->length > ARG_CACHED ? best_piece(job, p, bytes) : 0;
    int64_t length = inner == 1 ? min(ARG_CACHED, job->length - first) : job->length;
    if (inner == 1 && job->in->type == OPRACK_FLOAT32 && job->length >= LANES && job->length <= 32 * LANES) {
      for (int64_t i = 0; i < count; i++) found[i] = search_scores((const float *)p + i * length, length, job->sign);
    } else {
      int64_t stride = inner;
      if (inner == 1 && length < 4 * LANES && count >= LANES) { /* Such rows fill too few vectors, but columns do. */
        if (bytes == 1) rows_to_columns(columns, p, count, length, 1);
        else if (bytes == 4) rows_to_columns(columns, p, count, length, 4);
        else rows_to_columns(columns, p, count, length, 8);
        p = columns, stride = count;
      }
      job->fold(extremes, p + first * bytes, count, length, stride);
      job->search(found, extremes, p + first * bytes, count, length, stride);
    }
    for (int64_t i = 0; i < count; i++)
      if (job->out->type == OPRACK_INT64) ((int64_t *)job->out->data)[begin + i] = first + found[i];
      else ((int32_t *)job->out->data)[begin + i] = (int32_t)(first + found[i]);
  }
}

static inline oprack_status arg_prepare(oprack_call *call) {
  int64_t axis = oprack_attr_int(call, "axis");
  return keep_plan(call, &axis, sizeof axis);
}

OUTLINE oprack_status run_arg(oprack_call *call, fold_loop *fold, float sign) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  const int64_t axis = *(const int64_t *)oprack_state(call);
  search_loop *search = FOR_TYPE(in->type, search_uint8, search_int32, search_int64, search_float32, search_float64);
  arg_job job = {fold, search, in, out, in->shape[axis], axes_size(in, axis + 1, in->rank), sign};
  oprack_parallel_for(call, out->size, round_up(grain_for(job.length), job.inner > 1 ? ARG_BLOCK : 1), arg_task, &job);
  return OPRACK_OK;
}

static inline oprack_status arg_max_run(oprack_call *call) {
  oprack_type type = oprack_input(call, 0)->type;
  return run_arg(call, FOLD_OF(max, type), -1);
}
static inline oprack_status arg_min_run(oprack_call *call) {
  oprack_type type = oprack_input(call, 0)->type;
  return run_arg(call, FOLD_OF(min, type), 1);
}
