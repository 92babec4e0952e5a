/* Routes say which row of a source goes to which row of a target. Sorted by target, they fall into runs, which threads
 * can take without sharing a row. */
#pragma once

#include "../movement/indices.h"

typedef struct {
  int64_t count;
  const int64_t *targets; /* A negative one is dropped. */
  const int64_t *sources; /* If NULL, they count from 0. */
} routes;

INLINE int64_t source_of(const routes *r, int64_t i) { return r->sources ? r->sources[i] : i; }

INLINE void prefetch_row(const void *row, int64_t bytes) {
  for (int64_t at = 0; at < min(bytes, 512); at += 64) __builtin_prefetch((const char *)row + at);
}

/* Says whether the targets never decrease, and none is dropped. */
static inline bool are_sorted(const routes *r) {
  int64_t i = 0;
  for (int64_t last = 0; i < r->count && r->targets[i] >= last;) last = r->targets[i++];
  return i == r->count;
}

/* A stable radix sort of targets below `limit`, into temporary memory. If there is none, the failure is recorded. */
OUTLINE bool sort_routes(oprack_call *call, routes *r, int64_t limit) {
  enum { MAX_DIGIT = 11 };
  int64_t bits = 64 - __builtin_clzll((limit - 1) | 1), room = r->count;
  int64_t digit = even_block(bits, min(64 - __builtin_clzll(room | 8), MAX_DIGIT)), last = (1 << digit) - 1;
  int64_t *memory = temporary_indices(call, (digit < bits ? 4 : 2) * room);
  if (!memory) return false;
  for (int64_t shift = 0; shift < bits; shift += digit) {
    const routes from = *r;
    int64_t starts[1 << MAX_DIGIT], *targets = memory + shift / digit % 2 * 2 * room, *sources = targets + room,
                                    kept = 0;
    memset(starts, 0, (last + 1) * sizeof *starts);
    for (int64_t i = 0; i < from.count; i++) starts[from.targets[i] >> shift & last] += from.targets[i] >= 0;
    for (int64_t d = 0; d <= last; d++) kept += starts[d], starts[d] = kept - starts[d];
    for (int64_t i = 0; i < from.count; i++) {
      int64_t target = from.targets[i];
      if (target < 0) continue;
      int64_t at = starts[target >> shift & last]++;
      targets[at] = target, sources[at] = source_of(&from, i);
    }
    *r = (routes){kept, targets, sources};
  }
  return true;
}

INLINE int64_t end_of_run(const routes *r, int64_t i) {
  const int64_t target = r->targets[i];
  while (++i < r->count && r->targets[i] == target) continue;
  return i;
}

/* A task takes the runs that start from `begin` up to `end`. Returns where the first does, or `end`. */
INLINE int64_t first_run(const routes *r, int64_t begin, int64_t end) {
  while (begin && begin < end && r->targets[begin] == r->targets[begin - 1]) begin++;
  return begin;
}
