/* NonMaxSuppressionWithOverlaps. */
#pragma once

#include "../common.h"

INLINE bool ranks_before(const float *scores, int32_t a, int32_t b) {
  return scores[a] > scores[b] || (scores[a] == scores[b] && a < b);
}

/* Mends a heap, with the best candidate at its root, from place `at` down. */
static inline void sift_down(int32_t *heap, int64_t count, int64_t at, const float *scores) {
  int32_t moved = heap[at];
  for (int64_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && ranks_before(scores, heap[child + 1], heap[child]);
    if (!ranks_before(scores, heap[child], moved)) break;
    heap[at] = heap[child];
  }
  heap[at] = moved;
}

/* NumPy refuses thresholds that are not scalars. */
static inline oprack_status overlaps_prepare(oprack_call *call) {
  if (oprack_input(call, 3)->rank || oprack_input(call, 4)->rank) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, 2 * sizeof(int32_t) * (size_t)oprack_input(call, 1)->size, 0);
  return OPRACK_OK;
}

static inline oprack_status overlaps_run(oprack_call *call) {
  const float *overlaps = input_floats(call, 0), *scores = input_floats(call, 1);
  float threshold = *input_floats(call, 3), least_score = *input_floats(call, 4);
  int64_t boxes = oprack_input(call, 1)->size, limit = *(const int32_t *)oprack_input(call, 2)->data;
  int64_t waiting = 0, count = 0;
  int32_t *heap = oprack_scratch(call), *chosen = heap + boxes;
  for (int32_t box = 0; box < boxes; box++)
    if (scores[box] > least_score) heap[waiting++] = box;
  for (int64_t at = waiting / 2; at-- > 0;) sift_down(heap, waiting, at, scores);
  while (waiting && count < limit) {
    int32_t best = heap[0];
    heap[0] = heap[--waiting];
    sift_down(heap, waiting, 0, scores);
    int64_t rival = 0;
    while (rival < count && !(overlaps[best * boxes + chosen[rival]] > threshold)) rival++;
    if (rival == count) chosen[count++] = best;
  }
  const oprack_tensor *out = oprack_allocate_output(call, 0, 1, &count);
  if (out && count) memcpy(out->data, chosen, sizeof *chosen * (size_t)count);
  return OPRACK_OK;
}
