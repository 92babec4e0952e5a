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

/* Routes that are grouped by target. Run i has the routes from `starts[i]` up to `starts[i + 1]`. */
typedef struct {
  routes routes; /* One target for each run, and the sources of all the routes. */
  const int64_t *starts;
} runs;

/* Finds the runs of equal ids in one pass. If they are not sorted, or there is no memory, `starts` is NULL. */
OUTLINE runs runs_in(oprack_call *call, const oprack_tensor *ids, const int64_t *sources) {
  const int64_t size = ids->size;
  int64_t *restrict targets = temporary_indices(call, size), *restrict starts = temporary_indices(call, size);
  int64_t count = 0, last = -1;
  bool falls = !targets || !starts;
  if (!falls)
    WITH_INDICES(
        from, ids, for (int64_t i = 0; i < size; i++) {
          const int64_t id = from[i]; /* It is written in any case, since a branch would be mispredicted. */
          targets[count] = id, starts[count] = i, count += id != last, falls |= id < max(last, 0), last = id;
        });
  if (falls) return (runs){0};
  starts[count] = size;
  return (runs){{count, targets, sources}, starts};
}

/* Groups routes whose targets are below `limit`. If `starts` is NULL, the failure is recorded. */
OUTLINE runs group_routes(oprack_call *call, routes r, int64_t limit) {
  if (!are_sorted(&r) && !sort_routes(call, &r, limit)) return (runs){0};
  return runs_in(call, &(oprack_tensor){.data = (void *)r.targets, .size = r.count, .type = OPRACK_INT64}, r.sources);
}

/* Hands out the runs, in pieces that suit routes of `cost` floats each. */
static inline void for_runs(oprack_call *call, const runs *r, int64_t cost, oprack_task task, void *job) {
  const int64_t count = r->routes.count;
  if (count) oprack_parallel_for(call, count, grain_for(r->starts[count] / count * cost), task, job);
}
