/* Ops that turn numbers into features: one-hot vectors and counts. Also Range and LinSpace. */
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
  const int64_t step = job.inner * size, pitch = job.depth * step;
  for (int64_t j = 0; j < job.inner; j++) {
    char *to = job.out + begin * pitch + j * size;
    WITH_INDICES(
        from, &job.indices,
        for (int64_t at = begin * job.inner + j; at < end * job.inner; at += job.inner, to += pitch) {
          const uint64_t index = from[at];
          if (index < (uint64_t)job.depth) memcpy(to + index * step, job.on, size);
        });
  }
}

/* A few rows at a time, so that they are still in the cache when their ones are set. */
static inline void one_hot_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const one_hot_job *job = ((void)worker, context);
  const int64_t width = job->depth * job->inner, block = divide_up(16384, width * job->size);
  for (int64_t stop; begin < end; begin = stop) {
    stop = min(begin + block, end);
    repeat_item(job->out + begin * width * job->size, job->off, job->size, (stop - begin) * width);
    WITH_SIZE(job->size, set_hot, *job, begin, stop)
  }
}

static inline oprack_status one_hot_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 0), *out = oprack_output(call, 0);
  int64_t axis = oprack_attr_int(call, "axis"), depth = out->shape[axis], inner = axes_size(out, axis + 1, out->rank);
  one_hot_job job = {
      *indices, depth, inner, element_bytes(out), oprack_input(call, 2)->data, oprack_input(call, 3)->data, out->data};
  if (out->size) oprack_parallel_for(call, indices->size / inner, grain_for(depth * inner), one_hot_task, &job);
  return OPRACK_OK;
}

/* Sets the places in the output of the values from `begin` up to `end`, which belong to one row. Returns a negative
 * number if one of them is. */
INLINE int64_t place_in_bins(const oprack_tensor *values, int64_t begin, int64_t end, int64_t row, int64_t bins,
                             int64_t *restrict places) {
  int64_t signs = 0;
  WITH_INDICES(
      from, values, for (int64_t i = begin; i < end; i++) {
        const int64_t value = from[i];
        signs |= value, places[i] = (uint64_t)value < (uint64_t)bins ? row * bins + value : -1;
      });
  return signs;
}

/* Adds each value's weight at its place. */
OUTLINE oprack_status count_bins(oprack_call *call, const char *name, const oprack_tensor *values,
                                 const int64_t *places, int64_t signs) {
  const oprack_tensor *out = oprack_output(call, 0), *weights = oprack_input(call, oprack_input_count(call) - 1);
  for (int64_t i = 0; signs < 0 && i < values->size; i++)
    if (index_at(values, i) < 0)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s cannot be negative, but contains %lld", name,
                         (long long)index_at(values, i));
  bool is_binary = int_or_zero(call, "binary_output"), is_weighted = weights->size && !is_binary;
  number one = one_of(out->type);
  fold f = fold_into(out, out->rank, is_weighted ? weights->data : &one);
  f.pitch = is_weighted, f.routes = (routes){values->size, places, NULL};
  fill_tensor(call, out, NULL, 1);
  return is_binary ? replace_rows(call, f) : add_rows(call, f);
}

/* Bincount and DenseBincount. */
static inline oprack_status dense_bincount_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 0), *out = oprack_output(call, 0);
  const int64_t size = values->size, width = out->rank == 2 ? values->shape[1] : size, bins = size_from_end(out, 0);
  int64_t *places = temporary_indices(call, size), signs = 0;
  if (!places) return OPRACK_OK;
  for (int64_t row = 0; row * width < size; row++)
    signs |= place_in_bins(values, row * width, (row + 1) * width, row, bins, places);
  return count_bins(call, oprack_find_attr(call, "Tidx") ? "input" : "arr", values, places, signs);
}

static inline oprack_status sparse_bincount_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 0), values = *oprack_input(call, 1);
  const int64_t *from = indices->data, *sizes = oprack_input(call, 2)->data, rank = indices->shape[1];
  const int64_t bins = size_from_end(oprack_output(call, 0), 0);
  int64_t *places = temporary_indices(call, values.size), signs = 0;
  if (!places) return OPRACK_OK;
  for (int64_t i = 0; i < values.size; i++) {
    int64_t index = 0;
    for (int64_t axis = rank - 1; axis >= 0; axis--)
      if ((uint64_t)(index = from[i * rank + axis]) >= (uint64_t)sizes[axis])
        return refuse_index(call, "indices", indices, i * rank + axis, sizes[axis]);
    signs |= place_in_bins(&values, i, i + 1, rank > 1 ? index : 0, bins, places);
  }
  return count_bins(call, "values", oprack_input(call, 1), places, signs);
}

static inline oprack_status ragged_bincount_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 1);
  const partition p = read_splits(call, "splits", oprack_input(call, 0), values->size, true);
  int64_t *places = temporary_indices(call, values->size), signs = 0, bins = oprack_output(call, 0)->shape[1];
  if (!p.splits || !places) return OPRACK_OK;
  for (int64_t row = 0; row < p.rows; row++)
    signs |= place_in_bins(values, p.splits[row], p.splits[row + 1], row, bins, places);
  return count_bins(call, "values", values, places, signs);
}

static inline oprack_status range_run(oprack_call *call) {
  const oprack_tensor *start = oprack_input(call, 0), *delta = oprack_input(call, 2), out = *oprack_output(call, 0);
  if (holds_integers(&out)) count_into(&out, 0, out.size, index_at(start, 0), index_at(delta, 0));
  else count_floats_into(&out, 0, out.size, number_at(start, 0), number_at(delta, 0));
  return OPRACK_OK;
}

static inline oprack_status lin_space_run(oprack_call *call) {
  const oprack_tensor *out = oprack_output(call, 0);
  const double first = number_at(oprack_input(call, 0), 0), last = number_at(oprack_input(call, 1), 0);
  const double scale = isinf(last - first) ? 2 : 1; /* Halved, the distance cannot overflow. */
  count_floats_into(out, out->size - 1, 1, out->size > 1 ? last : first, 0);
  if (out->size > 1)
    count_floats_into(out, 0, out->size - 1, first, (last / scale - first / scale) / (out->size - 1) * scale);
  return OPRACK_OK;
}
