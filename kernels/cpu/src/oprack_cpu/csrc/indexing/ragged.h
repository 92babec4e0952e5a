/* Ops that convert ragged tensors, pick their rows, or make rows by counting. */
#pragma once

#include "../movement/bytes.h"
#include "splits.h"

enum { MAX_RAGGED_RANK = 8 };

/* Reads the nested splits in the first `rank` inputs, which the values follow. */
static inline bool read_nested_splits(oprack_call *call, const char *name, int rank, bool whole, partition *levels) {
  for (int level = 0; level < rank; level++) {
    int64_t count = oprack_input(call, level + 1)->shape[0] - (level + 1 < rank);
    levels[level] = read_splits(call, name, oprack_input(call, level), count, whole);
    if (!levels[level].splits) return false;
  }
  return true;
}

static inline oprack_status ragged_to_tensor_prepare(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 1), *padding = oprack_input(call, 2);
  const oprack_attr *kinds = oprack_find_attr(call, "kinds");
  bool is_simple = padding->size == 1 || padding->size == axes_size(values, 1, values->rank);
  bool fits =
      kinds && oprack_find_attr(call, "outer") && kinds->count <= MAX_RAGGED_RANK && kinds->count + values->rank <= 64;
  return is_simple && fits ? OPRACK_OK : OPRACK_DECLINED;
}

/* Copies the rows from `first` up to `last` of a level to axis `level` of the output, as far as they fit. */
OUTLINE void place_rows(char *to, const oprack_tensor *out, const oprack_tensor *values, const partition *levels,
                        int level, int64_t first, int64_t last) {
  const int64_t *splits = levels[level].splits, pitch = bytes_from(out, level + 1), item = bytes_from(values, 1);
  const int64_t width = out->shape[level + 1], end = min(last, first + out->shape[level]);
  for (int64_t row = first; row < end; row++, to += pitch) {
    if (level + values->rank + 1 < out->rank)
      place_rows(to, out, values, levels, level + 1, splits[row], splits[row + 1]);
    else
      copy_bytes(to, (const char *)values->data + splits[row] * item, min(splits[row + 1] - splits[row], width) * item);
  }
}

static inline oprack_status ragged_to_tensor_run(oprack_call *call) {
  const char *name = "row_partition_tensors";
  const oprack_tensor *values = oprack_input(call, 1), *padding = oprack_input(call, 2), *head = oprack_input(call, 3);
  const oprack_attr *kinds = oprack_find_attr(call, "kinds");
  const int rank = kinds->count, first = oprack_input_count(call) - rank;
  int64_t rows = first > 3 ? index_at(head, 0) : head->size - 1, shape[64] = {rows};
  if (rows < 0)
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "the first dimension in %s cannot have a size of %lld", name,
                       (long long)rows);
  partition levels[MAX_RAGGED_RANK];
  for (int level = 0; level < rank; level++) {
    const oprack_tensor *tensor = oprack_input(call, first + level);
    bool has_ids = strcmp(kinds->strings[level].data, "ROW_SPLITS"), is_last = level + 1 == rank;
    if (!has_ids && tensor->size - 1 != rows)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s has %lld splits for %lld rows", name,
                         (long long)tensor->size, (long long)rows);
    int64_t count = is_last ? values->shape[0] : has_ids ? tensor->size : index_at(tensor, rows);
    if (has_ids && tensor->size != count)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s has %lld row ids for %lld values", name,
                         (long long)tensor->size, (long long)count);
    levels[level] = has_ids ? read_row_ids(call, name, tensor, rows) : read_splits(call, name, tensor, count, true);
    if (!levels[level].splits) return OPRACK_OK;
    shape[level + 1] = levels[level].longest, rows = count;
  }
  const int64_t *wanted = oprack_find_attr(call, "outer")->ints;
  for (int axis = 0; axis <= rank; axis++) shape[axis] = wanted[axis] < 0 ? shape[axis] : wanted[axis];
  for (int axis = 1; axis < values->rank; axis++) shape[rank + axis] = values->shape[axis];
  const oprack_tensor *out = output_of_shape(call, 0, rank + values->rank, shape);
  if (!out || !out->size) return OPRACK_OK;
  fill_tensor(call, out, padding->data, tensor_bytes(padding));
  place_rows(out->data, out, values, levels, 0, 0, levels[0].rows);
  return OPRACK_OK;
}

static inline oprack_status ragged_to_sparse_prepare(oprack_call *call) {
  int rank = oprack_input_count(call) - 1;
  return rank <= MAX_RAGGED_RANK && oprack_input(call, rank)->rank == 1 ? OPRACK_OK : OPRACK_DECLINED;
}

/* The first value under an item of a level. */
static inline int64_t first_value(const partition *levels, int level, int rank, int64_t item) {
  while (level < rank) item = levels[level++].splits[item];
  return item;
}

static inline oprack_status ragged_to_sparse_run(oprack_call *call) {
  const int rank = oprack_input_count(call) - 1;
  partition levels[MAX_RAGGED_RANK];
  if (!read_nested_splits(call, "rt_nested_splits", rank, true, levels)) return OPRACK_OK;
  int64_t *indices = oprack_output(call, 0)->data, *shape = oprack_output(call, 2)->data;
  const int64_t all[] = {0, levels[0].rows};
  for (int axis = 0; axis <= rank; axis++) {
    const partition p = axis ? levels[axis - 1] : (partition){all, 1, all[1]};
    shape[axis] = p.longest;
    for (int64_t row = 0, value = 0; row < p.rows; row++)
      for (int64_t first = p.splits[row], last = p.splits[row + 1], item = first; item < last; item++)
        for (int64_t end = first_value(levels, axis, rank, item + 1); value < end; value++)
          indices[value * (rank + 1) + axis] = item - first;
  }
  copy_tensor(call, oprack_output(call, 1), oprack_input(call, rank));
  return OPRACK_OK;
}

static inline oprack_status refuse_splits(oprack_call *call, int64_t count) {
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "the result has too many items: Tsplits cannot count past %lld",
                     (long long)count);
}

INLINE int64_t largest_index(const oprack_tensor *tensor) {
  return tensor->type == OPRACK_INT32 ? INT32_MAX : INT64_MAX;
}

static inline oprack_status ragged_gather_prepare(oprack_call *call) {
  int rank = oprack_input_count(call) - 2;
  return rank <= MAX_RAGGED_RANK && oprack_input(call, rank + 1)->rank ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status ragged_gather_run(oprack_call *call) {
  const int rank = oprack_input_count(call) - 2;
  const oprack_tensor *values = oprack_input(call, rank), *indices = oprack_input(call, rank + 1);
  const int64_t picks = indices->size;
  partition levels[MAX_RAGGED_RANK];
  if (!read_nested_splits(call, "params_nested_splits", rank, false, levels)) return OPRACK_OK;
  /* Under each index lies a range of items, at each level. */
  int64_t *starts = temporary_indices(call, 2 * picks), count = picks;
  if (!starts || read_indices(call, "indices", indices, levels[0].rows, starts)) return OPRACK_OK;
  int64_t *ends = starts + picks;
  for (int64_t i = 0; i < picks; i++) ends[i] = starts[i] + 1;
  int output = 0;
  for (; output + 1 < indices->rank; output++) {
    const oprack_tensor *uniform = oprack_output(call, output);
    count_into(uniform, 0, uniform->size, 0, indices->shape[output + 1]);
  }
  for (int level = 0; level < rank; level++) {
    const oprack_tensor *allocated = output_of_shape(call, output++, 1, (int64_t[]){min(count, INT64_MAX - 1) + 1});
    if (!allocated) return OPRACK_OK;
    const oprack_tensor out = *allocated;
    const int64_t *splits = levels[level].splits;
    set_index(&out, 0, count = 0);
    for (int64_t i = 0, at = 1; i < picks; i++) {
      int64_t first = splits[starts[i]], last = splits[ends[i]];
      if (last - first > largest_index(&out) - count) return refuse_splits(call, largest_index(&out));
      for (int64_t row = starts[i]; row < ends[i]; row++) set_index(&out, at++, count + (splits[row + 1] - first));
      starts[i] = first, ends[i] = last, count += last - first;
    }
  }
  const oprack_tensor *out = output_of_rows(call, output, count, values);
  if (!out) return OPRACK_OK;
  char *to = out->data;
  for (int64_t i = 0, item = bytes_from(values, 1), bytes; i < picks; i++, to += bytes)
    copy_bytes(to, (const char *)values->data + starts[i] * item, bytes = (ends[i] - starts[i]) * item);
  return OPRACK_OK;
}

/* How many steps lead from `start` to before `limit`. Unsigned numbers hold the distance between any two signed ones.
 */
INLINE uint64_t integer_steps(int64_t start, int64_t limit, int64_t delta) {
  uint64_t distance = delta > 0 ? (uint64_t)limit - start : (uint64_t)start - limit;
  uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
  return (delta > 0 ? limit <= start : limit >= start) ? 0 : step <= 1 ? distance : (distance - 1) / step + 1;
}

/* The same, counted in the type's own precision. NaN gives more than can be counted. */
#define FLOAT_STEPS(start, limit, delta) \
  (isinf((limit) - (start)) ? (limit) / (delta) - (start) / (delta) : ((limit) - (start)) / (delta))

INLINE uint64_t float_steps(oprack_type type, double start, double limit, double delta) {
  double steps =
      type == OPRACK_FLOAT32 ? FLOAT_STEPS((float)start, (float)limit, (float)delta) : FLOAT_STEPS(start, limit, delta);
  return steps <= 0 ? 0 : steps < 0x1p63 ? (uint64_t)(int64_t)steps + ((int64_t)steps < steps) : UINT64_MAX;
}

static inline oprack_status ragged_range_run(oprack_call *call) {
  const oprack_tensor starts = *oprack_input(call, 0), limits = *oprack_input(call, 1), deltas = *oprack_input(call, 2);
  const oprack_tensor splits = *oprack_output(call, 0);
  int64_t total = 0;
  set_index(&splits, 0, 0);
  for (int64_t i = 0; i + 1 < splits.size; i++) {
    const int64_t a = i * starts.rank, b = i * limits.rank, c = i * deltas.rank; /* A scalar stands for all rows. */
    const double delta = number_at(&deltas, c);
    if (!delta) return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "deltas cannot hold a 0");
    uint64_t count = holds_integers(&starts)
                         ? integer_steps(index_at(&starts, a), index_at(&limits, b), index_at(&deltas, c))
                         : float_steps(starts.type, number_at(&starts, a), number_at(&limits, b), delta);
    if (count > (uint64_t)(largest_index(&splits) - total)) return refuse_splits(call, largest_index(&splits));
    set_index(&splits, i + 1, total += count);
  }
  const oprack_tensor *out = output_of_shape(call, 1, 1, &total);
  for (int64_t i = 0; out && i + 1 < splits.size; i++) {
    const int64_t at = index_at(&splits, i), count = index_at(&splits, i + 1) - at, a = i * starts.rank,
                  c = i * deltas.rank;
    if (holds_integers(out)) count_into(out, at, count, index_at(&starts, a), index_at(&deltas, c));
    else count_floats_into(out, at, count, number_at(&starts, a), number_at(&deltas, c));
  }
  return OPRACK_OK;
}
