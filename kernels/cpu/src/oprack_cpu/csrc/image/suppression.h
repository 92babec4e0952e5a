/* Non-max suppression: V3 to V5, WithOverlaps and Combined. Few candidates get a turn, so they wait in a heap. */
#pragma once

#include "../common.h"
#include "../unfused.h"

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

/* Makes a heap of the candidates whose scores are above the floor, and returns their number. */
OUTLINE int64_t rank_candidates(int32_t *heap, const float *scores, int64_t count, float floor) {
  int64_t waiting = 0;
  for (int32_t i = 0; i < count; i++) heap[waiting] = i, waiting += scores[i] > floor;
  for (int64_t at = waiting / 2; at-- > 0;) sift_down(heap, waiting, at, scores);
  return waiting;
}

INLINE int32_t take_best(int32_t *heap, int64_t *waiting, const float *scores) {
  int32_t best = heap[0];
  heap[0] = heap[--*waiting];
  sift_down(heap, *waiting, 0, scores);
  return best;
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
  int32_t *heap = oprack_scratch(call), *chosen = heap + boxes;
  int64_t waiting = rank_candidates(heap, scores, boxes, least_score), count = 0;
  while (waiting && count < limit) {
    int32_t best = take_best(heap, &waiting, scores);
    int64_t rival = 0;
    while (rival < count && !(overlaps[best * boxes + chosen[rival]] > threshold)) rival++;
    if (rival == count) chosen[count++] = best;
  }
  const oprack_tensor *out = oprack_allocate_output(call, 0, 1, &count);
  if (out && count) memcpy(out->data, chosen, sizeof *chosen * (size_t)count);
  return OPRACK_OK;
}

typedef struct {
  float low[2], high[2], area;
  int32_t earlier; /* The last pick of the same class, or -1. */
} picked_box;

typedef struct {
  int32_t last, count;
} class_picks;

/* A box is given by either pair of opposite corners. A NaN among them reaches the area. */
INLINE picked_box box_at(const float *corners, int32_t earlier) {
  picked_box box = {.area = 1, .earlier = earlier};
  UNROLLED(i, 2) {
    float a = corners[i], b = corners[2 + i];
    box.low[i] = a < b ? a : b, box.high[i] = a < b ? b : a, box.area *= box.high[i] - box.low[i];
  }
  return box;
}

INLINE float intersection_over_union(const picked_box *a, const picked_box *b) {
  UNFUSED_BODY
  float shared = 1;
  UNROLLED(i, 2) {
    float side = (a->high[i] < b->high[i] ? a->high[i] : b->high[i]) - (a->low[i] > b->low[i] ? a->low[i] : b->low[i]);
    shared *= side < 0 ? 0 : side;
  }
  return shared / (a->area + b->area - shared);
}

/* A candidate meets the picks only when its turn comes, and then only those that it has not met. */
typedef struct {
  float score;
  int32_t met;
} soft_candidate;

static inline oprack_status suppress_prepare(oprack_call *call) {
  int64_t boxes = oprack_input(call, 1)->size;
  if (!boxes || boxes > INT32_MAX) return OPRACK_DECLINED;
  for (int at = 3; at < 6; at++)
    if (oprack_input(call, at) && oprack_input(call, at)->rank) return OPRACK_DECLINED;
  size_t each = sizeof(picked_box) + sizeof(soft_candidate) + sizeof(float) + 2 * sizeof(int32_t);
  oprack_reserve_scratch(call, each * (size_t)boxes, 0);
  return OPRACK_OK;
}

/* V4 adds padding and a count to V3, and V5 adds sigma and scores. */
UNFUSED OUTLINE oprack_status suppress(oprack_call *call, int version) {
  const float *corners = input_floats(call, 0), *scores = input_floats(call, 1);
  float threshold = *input_floats(call, 3), least_score = *input_floats(call, 4),
        sigma = version == 5 ? *input_floats(call, 5) : 0;
  if (!(threshold >= 0 && threshold <= 1 && sigma >= 0)) return OPRACK_DECLINED; /* For NumPy to refuse. */
  int64_t boxes = oprack_input(call, 1)->size, limit = *(const int32_t *)oprack_input(call, 2)->data, count = 0;
  picked_box *picks = oprack_scratch(call);
  soft_candidate *candidates = (soft_candidate *)(picks + boxes);
  float *ranks = (float *)(candidates + boxes), decay = sigma ? (float)(-0.5 / sigma) : 0;
  int32_t *heap = (int32_t *)(ranks + boxes), *chosen = heap + boxes;
  for (int64_t i = 0; i < boxes; i++) candidates[i] = (soft_candidate){ranks[i] = scores[i], 0};
  for (int64_t waiting = rank_candidates(heap, ranks, boxes, least_score); waiting && count < limit;) {
    int32_t best = heap[0];
    soft_candidate *it = candidates + best;
    picked_box box = box_at(corners + 4 * (int64_t)best, -1);
    float rank = ranks[best];
    for (; it->met < count && rank > least_score; it->met++) {
      float shared = intersection_over_union(picks + it->met, &box);
      if (!sigma && shared > threshold) rank = -INFINITY;
      if (!sigma || !(shared > 0)) continue;
      it->score *= expf(decay * (shared * shared));
      if (it->score < rank) rank = it->score; /* Decay raises a negative score, but not its turn. */
    }
    if (rank == ranks[best]) picks[count] = box, chosen[count++] = take_best(heap, &waiting, ranks);
    else if (rank > least_score) ranks[best] = rank, sift_down(heap, waiting, 0, ranks);
    else take_best(heap, &waiting, ranks);
  }
  if (version > 3) *(int32_t *)oprack_output(call, version == 5 ? 2 : 1)->data = (int32_t)count;
  bool pads = version > 3 && oprack_attr_int(call, "pad_to_max_output_size");
  const oprack_tensor *indices = pads ? oprack_output(call, 0) : oprack_allocate_output(call, 0, 1, &count);
  for (int64_t i = 0; indices && i < indices->size; i++) ((int32_t *)indices->data)[i] = i < count ? chosen[i] : 0;
  if (version < 5) return OPRACK_OK;
  const oprack_tensor *final = pads ? oprack_output(call, 1) : oprack_allocate_output(call, 1, 1, &count);
  for (int64_t i = 0; final && i < final->size; i++)
    ((float *) final->data)[i] = i < count ? candidates[chosen[i]].score : 0;
  return OPRACK_OK;
}

static inline oprack_status suppress_v3_run(oprack_call *call) { return suppress(call, 3); }
static inline oprack_status suppress_v4_run(oprack_call *call) { return suppress(call, 4); }
static inline oprack_status suppress_v5_run(oprack_call *call) { return suppress(call, 5); }

static inline oprack_status detect_prepare(oprack_call *call) {
  const oprack_tensor *scores = oprack_input(call, 1);
  int64_t candidates = axes_size(scores, 1, 3), limit = min(oprack_attr_int(call, "limit"), candidates);
  if (!scores->size || candidates > INT32_MAX || oprack_input(call, 4)->rank || oprack_input(call, 5)->rank)
    return OPRACK_DECLINED;
  size_t for_picks = sizeof(picked_box) * (size_t)limit + sizeof(class_picks) * (size_t)scores->shape[2];
  oprack_reserve_scratch(call, 0, (sizeof(float) + sizeof(int32_t)) * (size_t)candidates + for_picks);
  return OPRACK_OK;
}

/* All classes of an image go through one pass, which can then stop early. Of equal scores, the lower class is first. */
UNFUSED OUTLINE void detect_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const oprack_call *call = context;
  const int64_t *shape = oprack_input(call, 0)->shape, count = shape[1], classes = oprack_input(call, 1)->shape[2];
  int64_t quota = oprack_attr_int(call, "quota"), limit = oprack_attr_int(call, "limit");
  int64_t width = oprack_output(call, 1)->shape[1];
  bool clips = oprack_attr_int(call, "clip_boxes");
  float threshold = *input_floats(call, 4), *scores = oprack_worker_scratch(call, worker);
  int32_t *heap = (int32_t *)(scores + count * classes);
  class_picks *by_class = (class_picks *)(heap + count * classes);
  picked_box *picks = (picked_box *)(by_class + classes);
  for (int64_t image = begin; image < end; image++) {
    const float *given = input_floats(call, 1) + image * count * classes;
    for (int64_t i = 0; i < count; i++)
      for (int64_t c = 0; c < classes; c++) scores[c * count + i] = *given++;
    for (int64_t c = 0; c < classes; c++) by_class[c] = (class_picks){-1, 0};
    int32_t found = 0;
    for (int64_t waiting = rank_candidates(heap, scores, count * classes, *input_floats(call, 5));
         waiting && found < limit;) {
      int32_t best = take_best(heap, &waiting, scores), c = best / (int32_t)count, rival = by_class[c].last;
      if (by_class[c].count == quota) continue;
      const float *corners =
          input_floats(call, 0) + 4 * ((image * count + best - c * count) * shape[2] + (shape[2] > 1 ? c : 0));
      picked_box box = box_at(corners, rival);
      while (rival >= 0 && !(intersection_over_union(&picks[rival], &box) > threshold)) rival = picks[rival].earlier;
      if (rival >= 0) continue;
      int64_t place = image * width + found;
      UNROLLED(i, 4)
        output_floats(call, 0)[4 * place + i] = !clips           ? corners[i]
                                                : corners[i] < 0 ? 0
                                                : corners[i] > 1 ? 1
                                                                 : corners[i];
      output_floats(call, 1)[place] = scores[best], output_floats(call, 2)[place] = (float)c;
      by_class[c].last = found, by_class[c].count++, picks[found++] = box;
    }
    ((int32_t *)oprack_output(call, 3)->data)[image] = found;
  }
}

static inline oprack_status detect_run(oprack_call *call) {
  const oprack_tensor *scores = oprack_input(call, 1);
  float threshold = *input_floats(call, 4);
  if (!(threshold >= 0 && threshold <= 1)) return OPRACK_DECLINED; /* For NumPy to refuse. */
  for (int at = 0; at < 3; at++)
    memset(output_floats(call, at), 0, sizeof(float) * (size_t)oprack_output(call, at)->size);
  oprack_parallel_for(call, scores->shape[0], grain_for(8 * axes_size(scores, 1, 3)), detect_task, call);
  return OPRACK_OK;
}
