/* The distinct slices of a tensor, found with a hash table. A NaN equals nothing, and the two zeros equal each other.
 */
#pragma once

#include "../movement/bytes.h"
#include "../movement/indices.h"

INLINE uint64_t hash_slice(const char *slice, int64_t size) {
  uint64_t hash = 0;
  for (int64_t at = 0; at < size; at += 8) {
    uint64_t word = 0;
    memcpy(&word, slice + at, size - at < 8 ? 4 : 8);
    hash = ((hash >> 29 | hash << 35) ^ word ^ word >> 32) * 0x9e3779b97f4a7c15u;
  }
  return hash;
}

/* Makes zeros positive, and says whether there is a NaN. */
static inline bool normalise_floats(char *slice, int64_t size, oprack_type type) {
  bool has_nan = false;
  float *narrow = (float *)slice;
  double *broad = (double *)slice;
  for (int64_t i = 0; type == OPRACK_FLOAT32 && i < size / 4; i++) has_nan |= isnan(narrow[i] += 0.0f);
  for (int64_t i = 0; type == OPRACK_FLOAT64 && i < size / 8; i++) has_nan |= isnan(broad[i] += 0.0);
  return has_nan;
}

typedef struct {
  char *slices; /* A copy, with each slice in one piece. */
  oprack_type type;
  oprack_tensor places;
  int64_t *firsts, found; /* Where each distinct slice first occurs. */
  uint32_t *slots;        /* 0, or one more than the number of a distinct slice. */
  int bits;
} unique_job;

INLINE void find_distinct(int64_t size, unique_job *shared) {
  unique_job job = *shared;
  const uint64_t last = ((uint64_t)1 << job.bits) - 1;
  for (int64_t i = 0; i < job.places.size; i++) {
    char *slice = job.slices + i * size;
    uint32_t nowhere = 0, *slot = &nowhere;
    if (!normalise_floats(slice, size, job.type))
      for (uint64_t at = hash_slice(slice, size) >> (64 - job.bits); *(slot = &job.slots[at]); at = (at + 1) & last)
        if (!memcmp(slice, job.slices + (*slot - 1) * size, size)) break;
    if (!*slot) { /* The distinct slices gather at the front of the copy. */
      memmove(job.slices + job.found * size, slice, size);
      job.firsts[job.found++] = i, *slot = (uint32_t)job.found;
    }
    set_index(&job.places, i, *slot - 1);
  }
  shared->found = job.found;
}

static inline oprack_status unique_prepare(oprack_call *call) {
  return oprack_input(call, 0)->size && oprack_output(call, 1)->size < INT32_MAX ? OPRACK_OK : OPRACK_DECLINED;
}

/* x is [outer, count, run]. */
static inline oprack_status unique_run(oprack_call *call) {
  const oprack_tensor *x = oprack_input(call, 0);
  const int64_t axis = oprack_attr_int(call, "axis"), count = x->shape[axis], outer = axes_size(x, 0, axis);
  const int64_t run = bytes_from(x, axis + 1), size = outer * run;
  unique_job job = {oprack_allocate_temporary(call, tensor_bytes(x)), x->type, *oprack_output(call, 1),
                    temporary_indices(call, count), .bits = 65 - __builtin_clzll(count)};
  job.slots = oprack_allocate_temporary(call, sizeof *job.slots << job.bits);
  if (!job.slices || !job.firsts || !job.slots) return OPRACK_OK;
  memset(job.slots, 0, sizeof *job.slots << job.bits);
  const char *in = x->data;
  for (int64_t i = 0; i < outer; i++) copy_spaced(run, job.slices + i * run, size, in + i * count * run, run, count);
  if (size == 4) find_distinct(4, &job);
  else if (size == 8) find_distinct(8, &job);
  else find_distinct(size, &job);

  int64_t shape[64];
  for (int i = 0; i < x->rank; i++) shape[i] = i == axis ? job.found : x->shape[i];
  const oprack_tensor *y = oprack_allocate_output(call, 0, x->rank, shape);
  if (!y) return OPRACK_OK;
  char *to = y->data;
  for (int64_t i = 0; i < outer; i++)
    for (int64_t j = 0; j < job.found; j++, to += run) copy_bytes(to, in + (i * count + job.firsts[j]) * run, run);

  const oprack_tensor *counts = oprack_output_count(call) > 2 ? oprack_allocate_output(call, 2, 1, &job.found) : NULL;
  if (!counts) return OPRACK_OK;
  memset(counts->data, 0, tensor_bytes(counts));
  for (int64_t i = 0; i < count; i++) {
    int64_t place = index_at(&job.places, i);
    set_index(counts, place, index_at(counts, place) + 1);
  }
  return OPRACK_OK;
}
