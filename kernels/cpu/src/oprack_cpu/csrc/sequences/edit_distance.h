/* EditDistance of integers: the Levenshtein distance between the innermost rows of two sparse tensors. */
#pragma once

#include "../unplanned.h"

typedef struct {
  int64_t *starts, *symbols; /* Row i has the symbols from starts[i] up to starts[i + 1]. */
} symbol_rows;

typedef struct {
  symbol_rows hypotheses, truths;
  int64_t *costs; /* Laid out as the truths' symbols are. */
  float *out;
  bool normalize;
} edit_job;

/* Returns the output element to which an entry belongs, or -1 if there is none. */
INLINE int64_t edit_row(const oprack_tensor *out, const int64_t *indices, int64_t entry) {
  int64_t row = 0;
  for (int axis = 0; axis < out->rank; axis++) {
    int64_t index = indices[entry * (out->rank + 1) + axis];
    if (index < 0 || index >= out->shape[axis]) return -1;
    row = row * out->shape[axis] + index;
  }
  return row;
}

/* Sorts the entries of the sparse tensor at input `at` by row, keeping their order within each. */
OUTLINE bool edit_read(oprack_call *call, int at, const char *name, symbol_rows *rows) {
  const oprack_tensor *values = oprack_input(call, at + 1), *out = oprack_output(call, 0);
  const int64_t *indices = oprack_input(call, at)->data;
  int64_t *starts = oprack_allocate_temporary(call, sizeof(int64_t) * (size_t)(out->size + 2 + values->size));
  if (!starts) return false;
  *rows = (symbol_rows){memset(starts, 0, sizeof(int64_t) * (size_t)(out->size + 2)), starts + out->size + 2};
  for (int64_t i = 0; i < values->size; i++) {
    int64_t row = edit_row(out, indices, i);
    if (row < 0)
      return !oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s[%lld] is outside the shape", name, (long long)i);
    starts[row + 2]++;
  }
  for (int64_t row = 0; row < out->size; row++) starts[row + 2] += starts[row + 1];
  for (int64_t i = 0; i < values->size; i++)
    rows->symbols[starts[edit_row(out, indices, i) + 1]++] =
        values->type == OPRACK_INT32 ? ((const int32_t *)values->data)[i] : ((const int64_t *)values->data)[i];
  return true;
}

static inline void edit_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const edit_job *job = context;
  for (int64_t row = begin; row < end; row++) {
    const int64_t *hypothesis = job->hypotheses.symbols + job->hypotheses.starts[row];
    const int64_t *truth = job->truths.symbols + job->truths.starts[row];
    int64_t count = job->hypotheses.starts[row + 1] - job->hypotheses.starts[row];
    int64_t length = job->truths.starts[row + 1] - job->truths.starts[row], distance = length;
    int64_t *costs = job->costs + job->truths.starts[row]; /* costs[j] is the distance to j + 1 true symbols. */
    for (int64_t j = 0; j < length; j++) costs[j] = j + 1;
    for (int64_t i = 0; i < count; i++) {
      int64_t diagonal = i, symbol = hypothesis[i];
      distance = i + 1;
      for (int64_t j = 0; j < length; j++) {
        int64_t above = costs[j];
        costs[j] = distance = min(distance + 1, min(above + 1, diagonal + (symbol != truth[j])));
        diagonal = above;
      }
    }
    job->out[row] = (float)(job->normalize && distance ? (double)distance / (double)length : (double)distance);
  }
}

static inline oprack_status edit_distance_run(oprack_call *call) {
  edit_job job = {.out = output_floats(call, 0), .normalize = oprack_attr_int(call, "normalize")};
  int64_t rows = oprack_output(call, 0)->size, count = oprack_input(call, 1)->size,
          length = oprack_input(call, 4)->size;
  if (!edit_read(call, 0, "hypothesis_indices", &job.hypotheses) || !edit_read(call, 3, "truth_indices", &job.truths) ||
      !(job.costs = oprack_allocate_temporary(call, sizeof(int64_t) * (size_t)(length + 1))))
    return OPRACK_OK;
  if (rows)
    oprack_parallel_for(call, rows, grain_for(divide_up(count, rows) * divide_up(length, rows)), edit_task, &job);
  return OPRACK_OK;
}
