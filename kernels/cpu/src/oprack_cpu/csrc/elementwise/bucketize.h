/* Bucketize. */
#pragma once

#include "../movement/indices.h"

typedef struct {
  int64_t count;
  double boundaries[]; /* Each is rounded to float32. */
} bucket_plan;

static inline oprack_status bucketize_prepare(oprack_call *call) {
  const oprack_attr *boundaries = oprack_find_attr(call, "boundaries");
  if (!boundaries->count || isnan(boundaries->floats[0])) return OPRACK_DECLINED;
  bucket_plan *plan = oprack_allocate_state(call, sizeof *plan + boundaries->count * sizeof(double));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  for (; plan->count < boundaries->count; plan->count++)
    plan->boundaries[plan->count] = (float)boundaries->floats[plan->count];
  return OPRACK_OK;
}

/* Several binary searches run side by side, without branches. NaN is below nothing, and so ends past the last. */
static inline void bucketize_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  enum { SEARCHES = 4 };
  const bucket_plan *plan = oprack_state(call);
  const oprack_tensor input = *oprack_input(call, 0);
  int32_t *out = oprack_output(call, 0)->data;
  for (; begin < end; begin += SEARCHES) {
    double x[SEARCHES];
    int64_t at[SEARCHES] = {0};
    UNROLLED(i, SEARCHES) x[i] = number_at(&input, min(begin + i, end - 1));
    for (int64_t left = plan->count, half; (half = left / 2); left -= half)
      UNROLLED(i, SEARCHES) at[i] += half & ((x[i] < plan->boundaries[at[i] + half]) - 1);
    UNROLLED(i, SEARCHES) out[min(begin + i, end - 1)] = (int32_t)(at[i] + !(x[i] < plan->boundaries[at[i]]));
  }
}

static inline oprack_status bucketize_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, GRAIN / 8, bucketize_task, call);
  return OPRACK_OK;
}
