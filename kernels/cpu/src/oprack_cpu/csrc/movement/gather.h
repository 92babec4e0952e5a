/* Gather and GatherV2. */
#pragma once

#include "bytes.h"
#include "indices.h"

/* params is [batches, outer, limit, slice], indices [batches, picks] and the output [batches, outer, picks, slice]. */
typedef struct {
  int64_t outer, limit, picks, slice_bytes;
} gather_plan;

typedef struct {
  gather_plan plan;
  const oprack_tensor *indices;
  const char *params;
  char *out;
} gather_job;

static inline oprack_status gather_prepare(oprack_call *call) {
  const oprack_tensor *params = oprack_input(call, 0), *indices = oprack_input(call, 1);
  int64_t axis = int_or_zero(call, "axis"), batch_dims = int_or_zero(call, "batch_dims");
  if (!oprack_output(call, 0)->size) return OPRACK_DECLINED;
  gather_plan plan = {axes_size(params, batch_dims, axis), params->shape[axis],
                      axes_size(indices, batch_dims, indices->rank),
                      axes_size(params, axis + 1, params->rank) * oprack_type_size(params->type)};
  return keep_plan(call, &plan, sizeof plan);
}

INLINE void gather_slices(int64_t size, char *to, const char *from, int64_t limit, const oprack_tensor *indices,
                          int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const int64_t next = i + copies_ahead(size);
    if (size > 64 && next < count)
      prefetch_copy(to + next * size, from + checked_index_at(indices, first + next, limit) * size, size);
    copy_bytes(to + i * size, from + checked_index_at(indices, first + i, limit) * size, size);
  }
}

static inline void gather_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const gather_job *job = context;
  const gather_plan plan = job->plan;
  const oprack_tensor indices = *job->indices;
  for (int64_t table = begin / plan.picks, count; begin < end; begin += count, table++) {
    int64_t pick = begin - table * plan.picks, first = table / plan.outer * plan.picks + pick;
    const char *from = job->params + table * plan.limit * plan.slice_bytes;
    char *to = job->out + begin * plan.slice_bytes;
    count = min(plan.picks - pick, end - begin);
    WITH_SIZE(plan.slice_bytes, gather_slices, to, from, plan.limit, &indices, first, count)
  }
}

static inline oprack_status gather_run(oprack_call *call) {
  const oprack_tensor *indices = oprack_input(call, 1), *out = oprack_output(call, 0);
  gather_job job = {*(const gather_plan *)oprack_state(call), indices, oprack_input(call, 0)->data, out->data};
  oprack_status status = check_indices(call, "indices", indices, job.plan.limit);
  if (status != OPRACK_OK) return status;
  int64_t slices = tensor_bytes(out) / job.plan.slice_bytes;
  oprack_parallel_for(call, slices, grain_for(job.plan.slice_bytes / 4 + 4), gather_task, &job);
  return OPRACK_OK;
}
