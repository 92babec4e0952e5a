/* DenseToDenseSetOperation. A hash table finds the distinct values of a pair of rows, and only those kept are sorted.
 */
#pragma once

#include "../movement/bytes.h"
#include "../movement/indices.h"

typedef struct {
  int64_t *values;
  uint8_t *owners; /* Bit 0 is for set1, and bit 1 for set2. */
  uint32_t *slots; /* 0, or one more than the number of a value. */
  int64_t count;
  int bits;
} set_members;

INLINE void add_members(set_members *set, const oprack_tensor *rows, int64_t row, uint8_t owner) {
  const set_members s = *set;
  const int64_t width = size_from_end(rows, 0), last = ((int64_t)1 << s.bits) - 1;
  int64_t count = s.count;
  WITH_INDICES(
      from, rows, for (int64_t i = row * width; i < (row + 1) * width; i++) {
        const int64_t value = from[i];
        int64_t at = (value ^ (uint64_t)value >> 32) * 0x9e3779b97f4a7c15u >> (64 - s.bits);
        while (s.slots[at] && s.values[s.slots[at] - 1] != value) at = (at + 1) & last;
        if (!s.slots[at]) s.values[count] = value, s.owners[count] = 0, s.slots[at] = (uint32_t)++count;
        s.owners[s.slots[at] - 1] |= owner;
      });
  set->count = count;
}

/* Sorts `values`, with as many again to `spare`. */
static inline void merge_sort(int64_t *values, int64_t *spare, int64_t count) {
  if (count < 2) return;
  const int64_t half = count / 2;
  merge_sort(values, spare, half), merge_sort(values + half, spare, count - half);
  copy_bytes((char *)spare, (const char *)values, half * sizeof *values);
  int64_t i = 0, j = half;
  while (i < half && j < count) {
    const int64_t left = spare[i], right = values[j], takes_right = right < left;
    values[i + j - half] = min(left, right), i += !takes_right, j += takes_right;
  }
  for (; i < half; i++) values[i + j - half] = spare[i];
}

static inline oprack_status dense_sets_prepare(oprack_call *call) {
  const oprack_tensor *a = oprack_input(call, 0), *b = oprack_input(call, 1);
  const bool agree = !memcmp(a->shape, b->shape, (a->rank - 1) * sizeof *a->shape);
  return agree && a->size && b->size && size_from_end(a, 0) + size_from_end(b, 0) < INT32_MAX ? OPRACK_OK
                                                                                              : OPRACK_DECLINED;
}

static inline oprack_status dense_sets_run(oprack_call *call) {
  const oprack_tensor *a = oprack_input(call, 0), *b = oprack_input(call, 1);
  const int64_t rank = a->rank, rows = axes_size(a, 0, rank - 1), width = size_from_end(a, 0) + size_from_end(b, 0);
  const int64_t *keeps = oprack_find_attr(call, "keeps")->ints;
  set_members set = {temporary_indices(call, rows * width), oprack_allocate_temporary(call, width),
                     .bits = 65 - __builtin_clzll(width)};
  set.slots = oprack_allocate_temporary(call, sizeof *set.slots << set.bits);
  int64_t *kept = set.values, *sizes = temporary_indices(call, rows), *spare = temporary_indices(call, width),
          longest = 0;
  if (!kept || !set.owners || !set.slots || !sizes || !spare) return OPRACK_OK;
  for (int64_t row = 0; row < rows; set.values += sizes[row++]) {
    int64_t size = set.count = 0;
    memset(set.slots, 0, sizeof *set.slots << set.bits);
    add_members(&set, a, row, 1), add_members(&set, b, row, 2);
    for (int64_t i = 0; i < set.count; i++) set.values[size] = set.values[i], size += keeps[set.owners[i] - 1];
    merge_sort(set.values, spare, size);
    sizes[row] = size, longest = max(longest, size);
  }

  const int64_t total = set.values - kept;
  const oprack_tensor *indices = oprack_allocate_output(call, 0, 2, (int64_t[]){total, rank});
  const oprack_tensor *values = oprack_allocate_output(call, 1, 1, &total);
  if (!indices || !values) return OPRACK_OK;
  int64_t *next = indices->data, *shape = oprack_output(call, 2)->data, place[64] = {0};
  for (int64_t i = 0; i < total; i++) set_index(values, i, kept[i]);
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < sizes[row]; i++, next += rank)
      copy_bytes((char *)next, (const char *)place, (rank - 1) * sizeof *next), next[rank - 1] = i;
    for (int64_t axis = rank - 2; axis >= 0 && ++place[axis] == a->shape[axis]; axis--) place[axis] = 0;
  }
  for (int64_t axis = 0; axis < rank; axis++) shape[axis] = axis + 1 < rank ? a->shape[axis] : longest;
  return OPRACK_OK;
}
