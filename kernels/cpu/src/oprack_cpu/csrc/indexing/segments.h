/* Reductions of the rows that share a segment id, and the gradients of the sparse ones. */
#pragma once

#include <float.h>

#include "folds.h"

OUTLINE oprack_status refuse_unsorted(oprack_call *call, const oprack_tensor *ids) {
  int64_t i = 0;
  while (i + 1 < ids->size && index_at(ids, i) >= (i ? index_at(ids, i - 1) : 0)) i++;
  if (!ids->size) return OPRACK_RESOURCE_EXHAUSTED;
  long long id = index_at(ids, i);
  if (!i) return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "segment_ids[0] = %lld is negative", id);
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT,
                     "segment_ids must be sorted, but segment_ids[%lld] = %lld follows %lld", (long long)i, id,
                     (long long)index_at(ids, i - 1));
}

/* Returns the checked copy of an input's indices. On NULL the failure is recorded. */
static inline const int64_t *rows_in(oprack_call *call, const char *name, int input, int64_t limit) {
  int64_t *rows = temporary_indices(call, oprack_input(call, input)->size);
  return rows && !read_indices(call, name, oprack_input(call, input), limit, rows) ? rows : NULL;
}

/* The inputs are the data, for a sparse op the indices, and the ids. `empty` is for a skipped id, or NULL for 0. */
OUTLINE oprack_status reduce_sorted(oprack_call *call, oprack_task task_for(oprack_type), double power,
                                    const number *empty) {
  const bool is_sparse = oprack_input_count(call) > 2;
  const oprack_tensor *data = oprack_input(call, 0), *ids = oprack_input(call, 1 + is_sparse);
  const int64_t *sources = is_sparse ? rows_in(call, "indices", 1, data->shape[0]) : NULL;
  if (is_sparse && !sources) return OPRACK_OK;
  const runs r = runs_in(call, ids, sources);
  if (!r.starts) return refuse_unsorted(call, ids);
  const int64_t present = r.routes.count, last = present ? r.routes.targets[present - 1] : -1;
  const oprack_tensor *out = output_of_rows(call, 0, min(last, INT64_MAX - 1) + 1, data);
  if (!out) return OPRACK_OK;
  if (last >= out->shape[0]) return refuse_index(call, "segment_ids", ids, ids->size - 1, out->shape[0]);
  if (present < out->shape[0]) fill_tensor(call, out, empty, element_bytes(out));
  fold f = fold_into(out, 1, data->data);
  f.runs = r, f.afresh = true, f.power = power;
  for_runs(call, &r, f.width + 1, task_for(f.type), &f);
  return OPRACK_OK;
}

static inline oprack_status segment_sum_run(oprack_call *call) { return reduce_sorted(call, add_runs, 0, NULL); }
static inline oprack_status segment_mean_run(oprack_call *call) { return reduce_sorted(call, add_runs, 1, NULL); }
static inline oprack_status segment_sqrt_n_run(oprack_call *call) { return reduce_sorted(call, add_runs, 0.5, NULL); }
static inline oprack_status segment_min_run(oprack_call *call) { return reduce_sorted(call, min_runs, 0, NULL); }
static inline oprack_status segment_max_run(oprack_call *call) { return reduce_sorted(call, max_runs, 0, NULL); }

static inline oprack_status segment_prod_run(oprack_call *call) {
  number one = one_of(oprack_input(call, 0)->type);
  return reduce_sorted(call, prod_runs, 0, &one);
}

OUTLINE oprack_status reduce_unsorted(oprack_call *call, folder combine, number start) {
  const oprack_tensor *tensor = oprack_input(call, 1), ids = *tensor, *out = oprack_output(call, 0);
  const int64_t limit = out->shape[0];
  int64_t *rows = temporary_indices(call, ids.size);
  if (!rows) return OPRACK_OK;
  for (int64_t i = 0; i < ids.size; i++)
    if ((rows[i] = index_at(&ids, i)) >= limit) return refuse_index(call, "segment_ids", tensor, i, limit);
  fill_tensor(call, out, &start, element_bytes(out));
  fold f = fold_into(out, 1, oprack_input(call, 0)->data);
  f.routes = (routes){ids.size, rows, NULL};
  return combine(call, f);
}

/* The largest or the lowest finite number of a type. */
static inline number extreme_of(oprack_type type, bool largest) {
  if (type == OPRACK_FLOAT32) return (number){.float32 = largest ? FLT_MAX : -FLT_MAX};
  if (type == OPRACK_FLOAT64) return (number){.float64 = largest ? DBL_MAX : -DBL_MAX};
  if (type == OPRACK_INT32) return (number){.int32 = largest ? INT32_MAX : INT32_MIN};
  return (number){.int64 = largest ? INT64_MAX : INT64_MIN};
}

static inline oprack_status unsorted_sum_run(oprack_call *call) {
  return reduce_unsorted(call, add_rows, (number){.int64 = 0});
}

static inline oprack_status unsorted_prod_run(oprack_call *call) {
  return reduce_unsorted(call, prod_rows, one_of(oprack_input(call, 0)->type));
}

static inline oprack_status unsorted_min_run(oprack_call *call) {
  return reduce_unsorted(call, min_rows, extreme_of(oprack_input(call, 0)->type, true));
}

static inline oprack_status unsorted_max_run(oprack_call *call) {
  return reduce_unsorted(call, max_rows, extreme_of(oprack_input(call, 0)->type, false));
}

AUTOVECTORIZED void divide_floats(float *restrict to, const float *restrict from, int64_t count, float divisor) {
  for (int64_t j = 0; j < count; j++) to[j] = from[j] / divisor;
}

/* Returns the gradient with each segment's row divided by its number of routes to the `power`, or NULL on failure. */
static inline const char *share_gradient(oprack_call *call, const oprack_tensor *grad, const routes *r, double power) {
  const int64_t segments = grad->shape[0], width = axes_size(grad, 1, grad->rank);
  int64_t *counts = temporary_indices(call, segments);
  void *shares = oprack_allocate_temporary(call, tensor_bytes(grad));
  if (!counts || !shares) return NULL;
  memset(counts, 0, segments * sizeof *counts);
  for (int64_t i = 0; i < r->count; i++) counts[r->sources[i]]++;
  for (int64_t row = 0, at = 0; row < segments; row++, at += width) {
    const double divisor = power == 1 ? counts[row] : sqrt(counts[row]);
    if (!counts[row]) continue;
    if (grad->type == OPRACK_FLOAT32)
      divide_floats((float *)shares + at, (const float *)grad->data + at, width, divisor);
    else
      for (int64_t j = at; j < at + width; j++) ((double *)shares)[j] = ((const double *)grad->data)[j] / divisor;
  }
  return shares;
}

OUTLINE oprack_status segments_gradient(oprack_call *call, double power) {
  const oprack_tensor *grad = oprack_input(call, 0);
  int64_t limit = index_at(oprack_input(call, 3), 0);
  routes r = {oprack_input(call, 1)->size, rows_in(call, "indices", 1, limit), NULL};
  if (!r.targets || !(r.sources = rows_in(call, "segment_ids", 2, grad->shape[0]))) return OPRACK_OK;
  const char *shares = grad->data;
  if (power && grad->size && !(shares = share_gradient(call, grad, &r, power))) return OPRACK_OK;
  if (oprack_output_count(call) == 1) {
    fold f = fold_into(oprack_output(call, 0), 1, shares);
    f.routes = r;
    fill_tensor(call, oprack_output(call, 0), NULL, 1);
    return add_rows(call, f);
  }
  /* Only the rows that were picked, and their numbers. */
  runs picks = group_routes(call, r, limit);
  const int64_t count = picks.routes.count;
  const oprack_tensor *out = output_of_rows(call, 0, count, grad), *picked = oprack_allocate_output(call, 1, 1, &count);
  int64_t *ranks = temporary_indices(call, count);
  if (!picks.starts || !out || !picked || !ranks) return OPRACK_OK;
  for (int64_t i = 0; i < count; i++) set_index(picked, i, picks.routes.targets[i]), ranks[i] = i;
  fold f = fold_into(out, 1, shares);
  f.runs = picks, f.runs.routes.targets = ranks, f.afresh = true;
  for_runs(call, &picks, f.width + 1, add_runs(f.type), &f);
  return OPRACK_OK;
}

static inline oprack_status segment_sum_gradient_run(oprack_call *call) { return segments_gradient(call, 0); }
static inline oprack_status segment_mean_gradient_run(oprack_call *call) { return segments_gradient(call, 1); }
static inline oprack_status segment_sqrt_n_gradient_run(oprack_call *call) { return segments_gradient(call, 0.5); }
