/* ConcatV2 and Pad, for elements of any fixed size. */
#pragma once

#include "bytes.h"

/* The state is where each input starts in a row of the output, in bytes, and then the row's length. */
static inline oprack_status concat_prepare(oprack_call *call) {
  int count = oprack_input_count(call) - 1;
  int64_t axis = oprack_attr_int(call, "axis"), *edges = oprack_allocate_state(call, (count + 1) * sizeof *edges);
  if (!edges) return OPRACK_RESOURCE_EXHAUSTED;
  for (int i = 0; i < count; i++) {
    const oprack_tensor *in = oprack_input(call, i);
    edges[i + 1] = edges[i] + axes_size(in, axis, in->rank) * oprack_type_size(in->type);
  }
  return OPRACK_OK;
}

/* Fills the output's bytes from `begin` up to `end`. */
static inline void concat_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const int64_t *edges = oprack_state(call), count = oprack_input_count(call) - 1, pitch = edges[count];
  char *out = oprack_output(call, 0)->data;
  for (int i = 0; i < count; i++) {
    const char *in = oprack_input(call, i)->data;
    int64_t width = edges[i + 1] - edges[i];
    for (int64_t row = begin / pitch, at = row * pitch + edges[i]; at < end; row++, at += pitch) {
      int64_t skipped = max(0, begin - at), bytes = min(width, end - at) - skipped;
      if (bytes > 0) copy_bytes(out + at + skipped, in + row * width + skipped, bytes);
    }
  }
}

static inline oprack_status concat_run(oprack_call *call) {
  oprack_parallel_for(call, tensor_bytes(oprack_output(call, 0)), GRAIN * sizeof(float), concat_task, call);
  return OPRACK_OK;
}

enum { MAX_PAD_RANK = 8 };

typedef struct {
  int64_t before, size, total;
} padded_axis;

/* A row is the last axis that is padded, with all that follows it. */
typedef struct {
  padded_axis row; /* In bytes. */
  int64_t rank, rows;
  padded_axis axes[MAX_PAD_RANK];
} pad_plan;

static inline oprack_status pad_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  const oprack_attr *pads = oprack_find_attr(call, "pads");
  if (!pads || !in->size || !in->rank || in->rank > MAX_PAD_RANK) return OPRACK_DECLINED;
  int last = in->rank - 1;
  while (last && in->shape[last] == out->shape[last]) last--;
  int64_t unit = axes_size(in, last + 1, in->rank) * oprack_type_size(in->type);
  pad_plan plan = {{pads->ints[2 * last] * unit, in->shape[last] * unit, out->shape[last] * unit},
                   last,
                   .rows = axes_size(out, 0, last)};
  for (int i = 0; i < last; i++) plan.axes[i] = (padded_axis){pads->ints[2 * i], in->shape[i], out->shape[i]};
  return keep_plan(call, &plan, sizeof plan);
}

/* `value` is one element, or NULL for zeros. */
static inline void fill_bytes(char *to, int64_t bytes, const oprack_tensor *value) {
  if (!bytes) return;
  if (!value) {
    memset(to, 0, bytes);
    return;
  }
  int64_t done = oprack_type_size(value->type);
  for (memcpy(to, value->data, done); done < bytes; done *= 2) memcpy(to + done, to, min(done, bytes - done));
}

static inline void pad_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const pad_plan *plan = oprack_state(call);
  const padded_axis row = plan->row, *axes = plan->axes;
  const char *in = oprack_input(call, 0)->data;
  char *to = (char *)oprack_output(call, 0)->data + begin * row.total;
  int64_t index[MAX_PAD_RANK];
  for (int64_t i = plan->rank - 1, rest = begin; i >= 0; rest /= axes[i--].total) index[i] = rest % axes[i].total;

  /* Many short rows are cheaper to fill at once, and then to overwrite. */
  const oprack_tensor *value = oprack_input(call, 2);
  bool filled = row.total < 256;
  if (filled) fill_bytes(to, (end - begin) * row.total, value);
  for (int64_t left = end - begin; left; left--, to += row.total) {
    int64_t source = 0;
    bool inside = true;
    for (int i = 0; i < plan->rank; i++) {
      inside &= index[i] >= axes[i].before && index[i] < axes[i].before + axes[i].size;
      source = source * axes[i].size + index[i] - axes[i].before;
    }
    if (inside) copy_bytes(to + row.before, in + source * row.size, row.size);
    if (!filled) {
      fill_bytes(to, row.before, value);
      int64_t done = row.before + (inside ? row.size : 0);
      fill_bytes(to + done, row.total - done, value);
    }
    for (int64_t i = plan->rank - 1; i >= 0 && ++index[i] == axes[i].total; i--) index[i] = 0;
  }
}

static inline oprack_status pad_run(oprack_call *call) {
  const pad_plan *plan = oprack_state(call);
  oprack_parallel_for(call, plan->rows, grain_for(plan->row.total / 4 + LANES), pad_task, call);
  return OPRACK_OK;
}
