/* An input as an elementwise kernel sees it: broadcast or sliced to the output's shape, and read a block at a time. */
#pragma once

#include "../movement/bytes.h"
#include "../walk.h"

typedef struct {
  walk positions;
  int64_t start, period; /* After `period` elements it reads the same again. */
  bool is_contiguous;
} input_view;

static inline input_view view_along(const walk *positions, int64_t start) {
  const loop *outer = &positions->loops[positions->rank - 1];
  return (input_view){*positions, start, outer->step.a ? positions->count : positions->count / outer->size,
                      .is_contiguous = positions->rank == 1 && (outer->step.a == 1 || positions->count == 1)};
}

/* If blocks are whole periods, an input is the same in each. Returns a multiple of `unit` that is one, if it is at most
 * `limit`, and otherwise `unit`. */
static inline int64_t unit_with_period(int64_t unit, int64_t period, int64_t limit) {
  int64_t common = period;
  while (common <= limit && common % unit) common += period;
  return common <= limit ? common : unit;
}

INLINE void copy_runs(int64_t bytes, char *to, const char *from, const walk *positions, int64_t position,
                      int64_t count) {
  const int64_t stride = positions->loops[0].step.a;
  cursor c = cursor_at(positions, position);
  for (int64_t run; count; count -= run, to += run * bytes, cursor_advance(&c, run)) {
    const char *first = from + c.at.a * bytes;
    run = min(cursor_run(&c), count);
    if (stride == 1) copy_bytes(to, first, run * bytes);
    else if (stride)
      for (int64_t i = 0; i < run; i++) memcpy(to + i * bytes, first + i * stride * bytes, bytes);
    else {
      typedef uint64_t words __attribute__((vector_size(sizeof(vec))));
      uint64_t word = 0;
      UNROLLED(i, 8)
        if (i * bytes < 8) memcpy((char *)&word + i * bytes, first, bytes);
      const words same = word + (words){0};
      int64_t done = 0, room = count * bytes; /* The next runs overwrite any excess. */
      for (; done < run * bytes && done + (int64_t)sizeof same <= room; done += sizeof same)
        memcpy(to + done, &same, sizeof same);
      for (; done < run * bytes; done += bytes) memcpy(to + done, &word, bytes);
    }
  }
}

/* Copies `count` elements of a view, starting at `position`. They have 1, 2, 4 or 8 bytes. */
OUTLINE void read_view(void *to, const input_view *view, const oprack_tensor *input, int64_t position, int64_t count) {
  const int64_t bytes = oprack_type_size(input->type);
  const char *from = (const char *)input->data + view->start * bytes;
  if (bytes == 4) copy_runs(4, to, from, &view->positions, position, count);
  else if (bytes == 8) copy_runs(8, to, from, &view->positions, position, count);
  else if (bytes == 2) copy_runs(2, to, from, &view->positions, position, count);
  else copy_runs(1, to, from, &view->positions, position, count);
}

/* Returns those elements where they lie, or else copies them to `room`. */
INLINE const void *view_block(void *room, const input_view *view, const oprack_tensor *input, int64_t position,
                              int64_t count) {
  if (view->is_contiguous) return (const char *)input->data + (view->start + position) * oprack_type_size(input->type);
  read_view(room, view, input, position, count);
  return room;
}
