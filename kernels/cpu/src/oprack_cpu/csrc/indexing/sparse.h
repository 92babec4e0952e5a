/* Ops on the entries of sparse tensors: filling empty rows, and sorting. */
#pragma once

#include "coordinates.h"

/* SparseFillEmptyRows, and its ragged form, whose indices are a vector. */
static inline oprack_status fill_empty_rows_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 0), *values = oprack_input(call, 1);
  const int64_t count = values->size, rank = axes_size(indices, 1, indices->rank), size = element_bytes(values);
  const int64_t height = index_at(oprack_input(call, 2), 0), *from = indices->data;
  if (height < 0)
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "the number of rows in dense_shape or nrows cannot be %lld",
                       (long long)height);
  int64_t *restrict next = temporary_indices(call, height), *restrict places = oprack_output(call, 3)->data, total = 0;
  const oprack_tensor *indicator = next ? oprack_allocate_output(call, 2, 1, &height) : NULL;
  if (!indicator) return OPRACK_OK;
  memset(next, 0, height * sizeof *next);
  for (int64_t i = 0, stop; i < count; i = stop) { /* `places` holds each entry's row at first. */
    const int64_t row = from[i * rank];
    if ((uint64_t)row >= (uint64_t)height)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s[%lld] = %lld is not in [0, %lld)",
                         indices->rank > 1 ? "the row of indices" : "value_rowids", (long long)i, (long long)row,
                         (long long)height);
    for (places[i] = row, stop = i + 1; stop < count && from[stop * rank] == row; stop++) places[stop] = row;
    next[row] += stop - i;
  }
  bool *is_empty = indicator->data;
  for (int64_t row = 0; row < height; row++) {
    int64_t length = max(next[row], 1);
    is_empty[row] = !next[row], next[row] = total, total += length;
  }
  const oprack_tensor *out_indices = output_of_rows(call, 0, total, indices),
                      *out_values = output_of_rows(call, 1, total, values);
  if (!out_indices || !out_values) return OPRACK_OK;
  int64_t *to = out_indices->data;
  char *elements = out_values->data;
  for (int64_t row = 0; row < height; row++) {
    if (!is_empty[row]) continue;
    for (int64_t axis = 0; axis < rank; axis++) to[next[row] * rank + axis] = axis ? 0 : row;
    copy_bytes(elements + next[row] * size, oprack_input(call, 3)->data, size);
  }
  for (int64_t i = 0, stop; i < count; i = stop) { /* Neighbours in one row move together. */
    const int64_t row = places[i], at = next[row];
    for (stop = i; stop < count && places[stop] == row; stop++) places[stop] = at + stop - i;
    copy_bytes((char *)(to + at * rank), (const char *)(from + i * rank), (stop - i) * rank * sizeof *to);
    copy_bytes(elements + at * size, (const char *)values->data + i * size, (stop - i) * size);
    next[row] += stop - i;
  }
  return OPRACK_OK;
}

/* Sorts the rows of a matrix. The bits in which rows differ are packed into keys, from the last column on, and each
 * full key gets a stable sort. On NULL the failure is recorded. */
static inline const int64_t *order_of_rows(oprack_call *call, const int64_t *matrix, int64_t count, int64_t rank) {
  enum { KEY_BITS = 62 };
  int64_t *keys = temporary_indices(call, count), *restrict varying = temporary_indices(call, rank);
  if (!keys || !varying) return NULL;
  memset(keys, 0, count * sizeof *keys), memset(varying, 0, rank * sizeof *varying);
  for (int64_t i = 0; i < count; i++)
    for (int64_t axis = 0; axis < rank; axis++) varying[axis] |= matrix[i * rank + axis] ^ matrix[axis];
  routes r = {count, keys, NULL};
  int used = 0;
  for (int64_t axis = rank - 1; axis >= 0; axis--)
    for (int done = 0, bits = varying[axis] ? 64 - __builtin_clzll(varying[axis]) : 0, taken; done < bits;
         done += taken, used += taken) {
      if (used == KEY_BITS) {
        if (!sort_routes(call, &r, (int64_t)1 << used)) return NULL;
        r.targets = memset(keys, 0, count * sizeof *keys), used = 0;
      }
      taken = min(bits - done, KEY_BITS - used);
      const uint64_t mask = ((uint64_t)1 << taken) - 1;
      for (int64_t i = 0; i < count; i++) /* With the sign flipped, they compare as unsigned numbers. */
        keys[i] |= (((uint64_t)matrix[source_of(&r, i) * rank + axis] ^ INT64_MIN) >> done & mask) << used;
    }
  return sort_routes(call, &r, (int64_t)1 << used) ? r.sources : NULL;
}

/* Entries that are in order already are only copied. */
static inline oprack_status sparse_reorder_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 0), *values = oprack_input(call, 1);
  const int64_t count = values->size, rank = indices->shape[1], *from = indices->data;
  bool is_ordered = true;
  for (int64_t i = 1; i < count && is_ordered; i++) {
    int64_t at = i * rank, last = at + rank - 1;
    while (at < last && from[at] == from[at - rank]) at++;
    is_ordered = !rank || from[at] >= from[at - rank];
  }
  if (is_ordered) {
    copy_tensor(call, oprack_output(call, 0), indices), copy_tensor(call, oprack_output(call, 1), values);
    return OPRACK_OK;
  }
  const int64_t *order = order_of_rows(call, from, count, rank);
  if (!order) return OPRACK_OK;
  pick_rows(call, oprack_output(call, 0)->data, from, order, count, rank * sizeof *from);
  pick_rows(call, oprack_output(call, 1)->data, values->data, order, count, element_bytes(values));
  return OPRACK_OK;
}
