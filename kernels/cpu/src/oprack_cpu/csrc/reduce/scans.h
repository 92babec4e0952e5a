/* Cumsum and Cumprod. Floats run in double precision, and integers wrap. */
#pragma once

#include "../elementwise/loops.h"

enum { SCAN_COLUMNS = 512 };

typedef struct {
  int64_t length, inner;
  bool exclusive, reverse;
} scan_plan;

/* Scans `count` neighbouring columns, whose elements are `step` apart. */
typedef void scan_loop(void *out, const void *in, int64_t count, int64_t length, int64_t step);

#define SCAN_LOOP(name, T, Running, operator)                                                                \
  AUTOVECTORIZED void name(void *out, const void *in, int64_t count, int64_t length, int64_t step) {         \
    T *to = out;                                                                                             \
    const T *p = in;                                                                                         \
    Running totals[SCAN_COLUMNS], total = p[0];                                                              \
    for (int64_t i = 0; i < count; i++) totals[i] = to[i] = p[i];                                            \
    if (count == 1)                                                                                          \
      for (int64_t row = 1; row < length; row++) to[row * step] = (T)(total = total operator p[row * step]); \
    else                                                                                                     \
      for (int64_t row = 1; row < length; row++)                                                             \
        INDEPENDENT for (int64_t i = 0; i < count; i++) to[row * step + i] =                                 \
            (T)(totals[i] = totals[i] operator p[row * step + i]);                                           \
  }

typedef struct {
  const scan_plan *plan;
  scan_loop *loop;
  const void *identity;
  const oprack_tensor *in, *out;
} scan_job;

static inline oprack_status scan_prepare(oprack_call *call) {
  const oprack_tensor *x = oprack_input(call, 0);
  const int64_t axis = oprack_attr_int(call, "axis");
  scan_plan plan = {x->shape[axis], axes_size(x, axis + 1, x->rank), oprack_attr_int(call, "exclusive"),
                    oprack_attr_int(call, "reverse")};
  return keep_plan(call, &plan, sizeof plan);
}

static inline void scan_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const scan_job *job = context;
  const scan_plan p = *job->plan;
  const int64_t bytes = oprack_type_size(job->in->type), step = p.reverse ? -p.inner : p.inner;
  for (int64_t count; begin < end; begin += count) {
    int64_t column = begin % p.inner, at = ((begin - column) * p.length + column) * bytes;
    if (p.reverse) at += (p.length - 1) * p.inner * bytes;
    char *to = (char *)job->out->data + at;
    count = min(min(SCAN_COLUMNS, end - begin), p.inner - column);
    for (int64_t i = 0; p.exclusive && i < count; i++) memcpy(to + i * bytes, job->identity, bytes);
    if (p.length > p.exclusive)
      job->loop(to + p.exclusive * step * bytes, (const char *)job->in->data + at, count, p.length - p.exclusive, step);
  }
}

OUTLINE oprack_status run_scan(oprack_call *call, scan_loop *loop, const void *identity) {
  scan_job job = {oprack_state(call), loop, identity, oprack_input(call, 0), oprack_output(call, 0)};
  if (!job.in->size) return OPRACK_OK;
  int64_t grain = round_up(grain_for(2 * job.plan->length), min(job.plan->inner, SCAN_COLUMNS));
  oprack_parallel_for(call, job.in->size / job.plan->length, grain, scan_task, &job);
  return OPRACK_OK;
}

#define SCAN(name, operator, identity)                                                \
  SCAN_LOOP(name##_int32, uint32, uint32, operator)                                   \
  SCAN_LOOP(name##_int64, uint64, uint64, operator)                                   \
  SCAN_LOOP(name##_float32, float32, float64, operator)                               \
  SCAN_LOOP(name##_float64, float64, float64, operator)                               \
  static inline oprack_status name##_run(oprack_call *call) {                         \
    switch (oprack_input(call, 0)->type) {                                            \
    case OPRACK_INT32: return run_scan(call, name##_int32, &(int32){identity});       \
    case OPRACK_INT64: return run_scan(call, name##_int64, &(int64){identity});       \
    case OPRACK_FLOAT32: return run_scan(call, name##_float32, &(float32){identity}); \
    default: return run_scan(call, name##_float64, &(float64){identity});             \
    }                                                                                 \
  }

SCAN(cumsum, +, 0)
SCAN(cumprod, *, 1)
