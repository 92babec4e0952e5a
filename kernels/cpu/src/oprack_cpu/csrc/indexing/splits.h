/* The row partitions of ragged tensors, checked and copied to where no other thread can change them. */
#pragma once

#include "../elementwise/loops.h"
#include "../movement/indices.h"

typedef struct {
  const int64_t *splits; /* One more than there are rows. NULL after a failure, which is recorded. */
  int64_t rows, longest;
} partition;

/* Reads splits that divide `count` items. Unless `whole`, the rows need not cover them all. */
OUTLINE partition read_splits(oprack_call *call, const char *name, const oprack_tensor *tensor, int64_t count,
                              bool whole) {
  const oprack_tensor from = *tensor;
  int64_t *splits = temporary_indices(call, from.size), rows = from.size - 1, longest = 0;
  if (!splits) return (partition){0};
  for (int64_t i = 0; i <= rows; i++) splits[i] = index_at(&from, i);
  if (whole ? splits[0] || splits[rows] != count : splits[0] < 0 || splits[rows] > count) {
    oprack_fail(call, OPRACK_INVALID_ARGUMENT, "splits in %s run from %lld to %lld, but divide %lld items", name,
                (long long)splits[0], (long long)splits[rows], (long long)count);
    return (partition){0};
  }
  for (int64_t i = 0; i < rows; i++) {
    if (splits[i + 1] < splits[i]) {
      oprack_fail(call, OPRACK_INVALID_ARGUMENT, "splits in %s cannot decrease, but %lld follows %lld", name,
                  (long long)splits[i + 1], (long long)splits[i]);
      return (partition){0};
    }
    longest = max(longest, splits[i + 1] - splits[i]);
  }
  return (partition){splits, rows, longest};
}

/* Reads the row of each item, of which there are `rows`. */
OUTLINE partition read_row_ids(oprack_call *call, const char *name, const oprack_tensor *tensor, int64_t rows) {
  const oprack_tensor ids = *tensor;
  int64_t *splits = temporary_indices(call, rows), row = 0, longest = 0;
  if (!splits) return (partition){0};
  splits[0] = 0;
  for (int64_t i = 0; i <= ids.size; i++) {
    int64_t id = i < ids.size ? index_at(&ids, i) : rows;
    if (i < ids.size && (id < row || id >= rows)) {
      oprack_fail(call, OPRACK_INVALID_ARGUMENT,
                  "the row ids in %s must be sorted and in [0, %lld), but item %lld is %lld", name, (long long)rows,
                  (long long)i, (long long)id);
      return (partition){0};
    }
    for (; row < id; row++) splits[row + 1] = i, longest = max(longest, i - splits[row]);
  }
  return (partition){splits, rows, longest};
}

/* Writes `count` integers from position `at` on. A product may wrap, but the sum wraps back. */
AUTOVECTORIZED void count_into(const oprack_tensor *out, int64_t at, int64_t count, uint64_t first, uint64_t step) {
  uint32_t *narrow = (uint32_t *)out->data + at, value = (uint32_t)first;
  if (out->type == OPRACK_INT32)
    for (int64_t i = 0; i < count; i++, value += (uint32_t)step) narrow[i] = value;
  else
    for (uint64_t *next = (uint64_t *)out->data + at; count--; first += step) *next++ = first;
}

/* The same for floats, in float64. From far out they are halved, so that the distance covered cannot overflow. */
AUTOVECTORIZED void count_floats_into(const oprack_tensor *out, int64_t at, int64_t count, double first, double step) {
  const double scale = fabs(first) > 1e290 ? 2 : 1, origin = first / scale, stride = step / scale;
  float *narrow = (float *)out->data + at;
  for (int64_t done = 0; done < count; done += INT32_MAX) { /* Vectors convert only from int32. */
    const int32_t block = (int32_t)min(count - done, INT32_MAX);
    const double base = done;
    if (out->type == OPRACK_FLOAT32)
      for (int32_t i = 0; i < block; i++) narrow[done + i] = (float)(origin + (base + i) * stride);
    else
      for (int32_t i = 0; i < block; i++) ((double *)out->data)[at + done + i] = (origin + (base + i) * stride) * scale;
  }
  if (count && out->type == OPRACK_FLOAT32) *narrow = (float)first; /* The step may be infinite. */
  else if (count) ((double *)out->data)[at] = first;
}

INLINE bool holds_integers(const oprack_tensor *x) { return x->type == OPRACK_INT32 || x->type == OPRACK_INT64; }
