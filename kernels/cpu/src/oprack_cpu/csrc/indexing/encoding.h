/* Ops that turn numbers into features: one-hot vectors and counts. Also Range. */
#pragma once

#include "folds.h"
#include "splits.h"

/* The indices are [outer, inner], and the output is [outer, depth, inner]. */
typedef struct {
  oprack_tensor indices;
  int64_t depth, inner, size;
  const char *on, *off;
  char *out;
} one_hot_job;

INLINE void set_hot(int64_t size, const one_hot_job job, int64_t begin, int64_t end) {
  for (int64_t row = begin; row < end; row++)
    for (int64_t j = 0; j < job.inner; j++) {
      uint64_t index = index_at(&job.indices, row * job.inner + j);
      if (index < (uint64_t)job.depth)
        memcpy(job.out + ((row * job.depth + index) * job.inner + j) * size, job.on, size);
    }
}

static inline void one_hot_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const one_hot_job *job = context;
  int64_t width = job->depth * job->inner;
  repeat_item(job->out + begin * width * job->size, job->off, job->size, (end - begin) * width);
  WITH_SIZE(job->size, set_hot, *job, begin, end)
}

static inline oprack_status one_hot_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 0), *out = oprack_output(call, 0);
  int64_t axis = oprack_attr_int(call, "axis"), depth = out->shape[axis], inner = axes_size(out, axis + 1, out->rank);
  one_hot_job job = {
      *indices, depth, inner, element_bytes(out), oprack_input(call, 2)->data, oprack_input(call, 3)->data, out->data};
  if (out->size) oprack_parallel_for(call, indices->size / inner, grain_for(depth * inner), one_hot_task, &job);
  return OPRACK_OK;
}

/* Adds each value's weight to its bin. `places` holds the row of each value, and is overwritten. */
OUTLINE oprack_status count_bins(oprack_call *call, const char *name, const oprack_tensor *tensor,
                                 int64_t *restrict places) {
  const oprack_tensor values = *tensor, *out = oprack_output(call, 0);
  const oprack_tensor *weights = oprack_input(call, oprack_input_count(call) - 1);
  const int64_t bins = size_from_end(out, 0);
  for (int64_t i = 0; i < values.size; i++) {
    int64_t value = index_at(&values, i);
    if (value < 0)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s cannot be negative, but contains %lld", name,
                         (long long)value);
    places[i] = value < bins ? places[i] * bins + value : -1;
  }
  bool is_binary = int_or_zero(call, "binary_output"), is_weighted = weights->size && !is_binary;
  number one = one_of(out->type);
  fold f = fold_into(out, out->rank, is_weighted ? weights->data : &one);
  f.pitch = is_weighted, f.routes = (routes){values.size, places, NULL};
  fill_tensor(call, out, NULL, 1);
  return is_binary ? replace_rows(call, f) : add_rows(call, f);
}

/* Bincount and DenseBincount. */
static inline oprack_status dense_bincount_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 0);
  int64_t *rows = temporary_indices(call, values->size);
  const int64_t size = values->size, width = oprack_output(call, 0)->rank == 2 ? values->shape[1] : size;
  if (!rows) return OPRACK_OK;
  for (int64_t row = 0; row * width < size; row++)
    for (int64_t j = 0; j < width; j++) rows[row * width + j] = row;
  return count_bins(call, oprack_find_attr(call, "Tidx") ? "input" : "arr", values, rows);
}

static inline oprack_status sparse_bincount_run(oprack_call *call) {
  const oprack_tensor indices = *oprack_input(call, 0);
  const int64_t *sizes = oprack_input(call, 2)->data, count = indices.shape[0], rank = indices.shape[1];
  int64_t *rows = temporary_indices(call, count);
  if (!rows) return OPRACK_OK;
  for (int64_t i = 0; i < count; i++)
    for (int64_t axis = 0; axis < rank; axis++) {
      int64_t index = index_at(&indices, i * rank + axis);
      if ((uint64_t)index >= (uint64_t)sizes[axis])
        return refuse_index(call, "indices", &indices, i * rank + axis, sizes[axis]);
      if (!axis) rows[i] = rank > 1 ? index : 0;
    }
  return count_bins(call, "values", oprack_input(call, 1), rows);
}

static inline oprack_status ragged_bincount_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 1);
  partition p = read_splits(call, "splits", oprack_input(call, 0), values->size, true);
  int64_t *rows = temporary_indices(call, values->size);
  if (!p.splits || !rows) return OPRACK_OK;
  for (int64_t row = 0; row < p.rows; row++)
    for (int64_t i = p.splits[row]; i < p.splits[row + 1]; i++) rows[i] = row;
  return count_bins(call, "values", values, rows);
}

/* From so far out, the distance that a range covers could overflow. */
static inline oprack_status range_prepare(oprack_call *call) {
  return fabs(number_at(oprack_input(call, 0), 0)) > 1e290 ? OPRACK_DECLINED : OPRACK_OK;
}

static inline oprack_status range_run(oprack_call *call) {
  const oprack_tensor *start = oprack_input(call, 0), *delta = oprack_input(call, 2), out = *oprack_output(call, 0);
  if (out.type == OPRACK_INT32 || out.type == OPRACK_INT64) {
    count_into(&out, 0, out.size, index_at(start, 0), index_at(delta, 0));
    return OPRACK_OK;
  }
  double first = number_at(start, 0), step = number_at(delta, 0);
  for (int64_t i = 0; i < out.size; i++) {
    double x = i ? first + i * step : first; /* The step may be infinite. */
    if (out.type == OPRACK_FLOAT32) ((float *)out.data)[i] = (float)x;
    else ((double *)out.data)[i] = x;
  }
  return OPRACK_OK;
}
