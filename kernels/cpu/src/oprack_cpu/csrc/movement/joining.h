/* Concat and Pack, and their inverses Split and Unpack. The whole is a matrix, and each piece some of its columns. */
#pragma once

#include "bytes.h"

typedef struct {
  bool splits;
  int32_t whole, first, count; /* Which tensors are the whole and the pieces. */
  int64_t edges[];             /* Where each piece starts in a row, in bytes, and then the row's length. */
} joining_plan;

INLINE const oprack_tensor *whole_of(const oprack_call *call, const joining_plan *plan) {
  return plan->splits ? oprack_input(call, plan->whole) : oprack_output(call, plan->whole);
}

INLINE const oprack_tensor *piece_of(const oprack_call *call, const joining_plan *plan, int i) {
  return plan->splits ? oprack_output(call, plan->first + i) : oprack_input(call, plan->first + i);
}

OUTLINE oprack_status joining_prepare(oprack_call *call, bool splits, int whole, int first, int count) {
  joining_plan *plan = oprack_allocate_state(call, sizeof *plan + (count + 1) * sizeof *plan->edges);
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  plan->splits = splits, plan->whole = whole, plan->first = first, plan->count = count;
  int64_t axis = oprack_attr_int(call, "axis"), bytes = tensor_bytes(whole_of(call, plan));
  for (int i = 0; bytes && i < count; i++)
    plan->edges[i + 1] = plan->edges[i] + bytes_from(piece_of(call, plan, i), axis);
  bool are_views = splits && plan->edges[count] == bytes; /* Many cost less to make than new tensors do. */
  return are_views && (is_worth_a_view(bytes) || count > 8) ? OPRACK_DECLINED : OPRACK_OK;
}

static inline oprack_status concat_prepare(oprack_call *call) {
  return joining_prepare(call, false, 0, 0, oprack_attr_int(call, "N"));
}

static inline oprack_status concat_v1_prepare(oprack_call *call) {
  return joining_prepare(call, false, 0, 1, oprack_attr_int(call, "N"));
}

static inline oprack_status unpack_prepare(oprack_call *call) {
  return joining_prepare(call, true, 0, 0, oprack_output_count(call));
}

static inline oprack_status split_prepare(oprack_call *call) {
  return joining_prepare(call, true, 1, 0, oprack_output_count(call));
}

/* Moves the whole's bytes from `begin` up to `end`. */
static inline void joining_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const joining_plan *plan = oprack_state(call);
  const int64_t *edges = plan->edges, pitch = edges[plan->count];
  for (int64_t rows; begin < end; begin += rows * pitch) {
    /* Either whole rows, or the part of one from `left` up to `right`. */
    int64_t row = begin / pitch, left = begin % pitch, right = min(pitch, left + end - begin);
    rows = right - left < pitch ? 1 : (end - begin) / pitch;
    begin -= left;
    char *matrix = (char *)whole_of(call, plan)->data + begin;
    for (int i = 0; i < plan->count && edges[i] < right; i++) {
      int64_t width = edges[i + 1] - edges[i], start = max(left, edges[i]), bytes = min(right, edges[i + 1]) - start;
      if (bytes <= 0) continue;
      char *piece = (char *)piece_of(call, plan, i)->data + row * width + start - edges[i];
      if (plan->splits) copy_spaced(bytes, piece, width, matrix + start, pitch, rows);
      else copy_spaced(bytes, matrix + start, pitch, piece, width, rows);
    }
  }
}

static inline oprack_status joining_run(oprack_call *call) {
  int64_t bytes = tensor_bytes(whole_of(call, oprack_state(call)));
  if (bytes) oprack_parallel_for(call, bytes, GRAIN_BYTES, joining_task, call);
  return OPRACK_OK;
}
