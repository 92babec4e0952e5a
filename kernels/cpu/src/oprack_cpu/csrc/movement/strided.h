/* A copy between two strided arrays, which is all that slices, tiles and reversals do. */
#pragma once

#include "../walk.h"
#include "bytes.h"

/* The offsets are in bytes: a in the source, and c in the target. */
typedef struct {
  walk walk;
  offsets first;
  int64_t size; /* Of an item, which is an element or a short run of them. */
  loop brief;   /* An innermost loop that is too short to run as such. */
} strided_copy;

static inline strided_copy copy_of_elements(const oprack_tensor *tensor) {
  return (strided_copy){.walk = ONE_POSITION, .size = element_bytes(tensor), .brief = {.size = 1}};
}

/* Puts an axis around a copy whose target is written in order. */
static inline void wrap_source(strided_copy *copy, int64_t count, int64_t step) {
  walk_wrap(&copy->walk, count, (offsets){.a = step, .c = copy->walk.count * copy->size});
}

static inline void swap_sides(strided_copy *copy) {
  copy->first = (offsets){.a = copy->first.c, .c = copy->first.a};
  for (loop *l = copy->walk.loops; l < copy->walk.loops + copy->walk.rank; l++)
    l->step = (offsets){.a = l->step.c, .c = l->step.a};
}

/* Arranges the loops for speed, once they are all there. */
OUTLINE void settle_copy(strided_copy *copy) {
  walk *w = &copy->walk;
  const loop inner = w->loops[0];
  if (!w->count) return;
  if (inner.step.a == copy->size && inner.step.c == copy->size && inner.size * copy->size <= GRAIN_BYTES)
    copy->size *= walk_remove(w, 0).size;
  if (w->rank > 1 && w->loops[0].size < 8 && copy->size <= 16) copy->brief = walk_remove(w, 0);
}

/* Ends a `prepare` whose plan is one copy. */
OUTLINE oprack_status keep_copy(oprack_call *call, strided_copy *copy) {
  settle_copy(copy);
  return copy->walk.too_deep ? OPRACK_DECLINED : keep_plan(call, copy, sizeof *copy);
}

typedef struct {
  const strided_copy *copy;
  char *to;
  const char *from;
} strided_job;

static inline void strided_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const strided_job *job = context;
  const strided_copy *copy = job->copy;
  const offsets step = copy->walk.loops[0].step;
  cursor c = cursor_at(&copy->walk, begin);
  for (int64_t count; begin < end; begin += count, cursor_advance(&c, count)) {
    count = min(cursor_run(&c), end - begin);
    for (int64_t i = 0; i < copy->brief.size; i++) {
      offsets at = moved(c.at, copy->brief.step, i);
      if (!step.a && step.c == copy->size) repeat_item(job->to + at.c, job->from + at.a, copy->size, count);
      else copy_spaced(copy->size, job->to + at.c, step.c, job->from + at.a, step.a, count);
    }
  }
}

OUTLINE oprack_status run_copy(oprack_call *call, const strided_copy *copy, char *to, const char *from) {
  if (!copy->walk.count) return OPRACK_OK;
  strided_job job = {copy, to + copy->first.c, from + copy->first.a};
  oprack_parallel_for(call, copy->walk.count, divide_up(GRAIN_BYTES, copy->size * copy->brief.size), strided_task,
                      &job);
  return OPRACK_OK;
}

/* Runs the plan's copy from the first input to the output. */
static inline oprack_status strided_run(oprack_call *call) {
  return run_copy(call, oprack_state(call), oprack_output(call, 0)->data, oprack_input(call, 0)->data);
}
