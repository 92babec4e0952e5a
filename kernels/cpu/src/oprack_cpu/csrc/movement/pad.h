/* Pad and PadV2. */
#pragma once

#include "bytes.h"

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
  if (value) repeat_item(to, value->data, element_bytes(value), bytes / element_bytes(value));
  else memset(to, 0, bytes);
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
  oprack_parallel_for(call, plan->rows, grain_for(plan->row.total / 4 + 8), pad_task, call);
  return OPRACK_OK;
}
