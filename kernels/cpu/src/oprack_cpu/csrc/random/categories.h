/* Turns uniform numbers into classes, with the odds that each row of logits gives. */
#pragma once

#include "../common.h"

static inline oprack_status categories_prepare(oprack_call *call) {
  oprack_reserve_scratch(call, 0, sizeof(double) * (size_t)oprack_input(call, 0)->shape[1]);
  return OPRACK_OK;
}

static inline void categories_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const oprack_call *call = context;
  const oprack_tensor *logits = oprack_input(call, 0), *uniform = oprack_input(call, 1);
  int64_t classes = logits->shape[1], count = uniform->shape[1], *drawn = oprack_output(call, 0)->data;
  double *totals = oprack_worker_scratch(call, worker);
  for (int64_t row = begin; row < end; row++) {
    const float *x = (const float *)logits->data + row * classes;
    double top = -INFINITY, total = 0;
    for (int64_t c = 0; c < classes; c++) top = isfinite(x[c]) && x[c] > top ? x[c] : top;
    for (int64_t c = 0; c < classes; c++) totals[c] = total += isfinite(x[c]) ? exp(x[c] - top) : 0;
    for (int64_t at = row * count; at < (row + 1) * count; at++) { /* Finds the first total above the target. */
      double target = ((const double *)uniform->data)[at] * total;
      int64_t found = 0;
      for (int64_t width = classes; width > 1; width -= width / 2)
        found += -(int64_t)(totals[found + width / 2 - 1] <= target) & width / 2;
      drawn[at] = found + (totals[found] <= target);
    }
  }
}

static inline oprack_status categories_run(oprack_call *call) {
  const int64_t *shape = oprack_input(call, 0)->shape;
  oprack_parallel_for(call, shape[0], grain_for(8 * (shape[1] + oprack_input(call, 1)->shape[1])), categories_task,
                      call);
  return OPRACK_OK;
}
