/* The loop under the optimizers' updates. The inputs are the variables, the gradient, scalars, and last, for a sparse
 * update, the indices. The outputs are the variables' next values. Each output may be the buffer of its own input,
 * which is how the train pack calls them. */
#pragma once

#include "../indexing/sorting.h"
#include "../movement/bytes.h"
#include "../simd/arrays.h"

enum { MAX_UPDATED = 4, MAX_UPDATE_SCALARS = 6 };

/* All is counted in floats, of which a float64 is two. A dense update is one route, between rows that are everything.
 */
typedef struct {
  const float *in[MAX_UPDATED], *grad;
  float *out[MAX_UPDATED];
  runs runs; /* With no `starts`, each route is a run. */
  int64_t width;
  bool is_sparse, flag; /* The flag is the op's one attr. */
  int scalar_count;
  double scalars[MAX_UPDATE_SCALARS];
} update_job;

/* Changes a vector of each variable. The variable itself is x[0], and its slots follow. */
typedef void update_formula(vec *x, vec grad, const update_job *job);

/* Takes some runs of a sparse update, or some columns of a dense one. A row takes its steps one by one. */
INLINE void update_range(const update_job *shared, int64_t begin, int64_t end, int count, update_formula formula) {
  const update_job job = *shared; /* No store can change a copy, so the scalars' arithmetic leaves the loop. */
  const routes *r = &job.runs.routes;
  const int64_t *starts = job.runs.starts, column = job.is_sparse ? 0 : begin,
                columns = job.is_sparse ? job.width : end - begin;
  if (!job.is_sparse) begin = 0, end = 1;
  for (int64_t run = begin; run < end; run++) {
    const int64_t first = starts ? starts[run] : run, last = starts ? starts[run + 1] : run + 1;
    const int64_t at = r->targets[run] * job.width + column, own = source_of(r, first) * job.width + column;
    if (run + ROWS_AHEAD < end) {
      UNROLLED(n, count) prefetch_row(job.in[n] + r->targets[run + ROWS_AHEAD] * job.width, 4 * job.width);
      if (starts) prefetch_row(job.grad + source_of(r, starts[run + ROWS_AHEAD]) * job.width, 4 * job.width);
    }
    EACH_VECTOR(i, lanes, columns, {
      vec x[MAX_UPDATED];
      UNROLLED(n, count) x[n] = load_part(job.in[n] + at + i, lanes);
      for (int64_t step = first, from = own;; from = source_of(r, step) * job.width) {
        formula(x, load_part(job.grad + from + i, lanes), &job);
        if (__builtin_expect(++step == last, true)) break;
      }
      UNROLLED(n, count) store_part(job.out[n] + at + i, x[n], lanes);
    });
  }
}

/* Checks the indices, and only then starts the outputs as copies of the variables. */
OUTLINE bool route_update(oprack_call *call, update_job *job, int count) {
  const oprack_tensor *var = oprack_input(call, 0), *indices = oprack_input(call, oprack_input_count(call) - 1);
  const char *grad;
  int64_t *rows = temporary_indices(call, indices->size);
  if (!rows || read_indices(call, "indices", indices, var->shape[0], rows)) return false;
  if (!keep_apart(call, oprack_input(call, count), &grad)) return false;
  const routes r = {indices->size, rows, NULL};
  job->grad = (const float *)grad, job->width = bytes_from(var, 1) / 4, job->runs = (runs){r, NULL};
  /* Narrow rows are not worth sorting, and are then taken as they come, on one thread. */
  if ((job->width > 8 || are_sorted(&r)) && !(job->runs = group_routes(call, r, var->shape[0])).starts) return false;
  for (int n = count - 1; n >= 0; n--) { /* The first output last, since it may be another variable's buffer. */
    copy_tensor(call, oprack_output(call, n), oprack_input(call, n));
    job->in[n] = job->out[n];
  }
  return true;
}

OUTLINE oprack_status run_update(oprack_call *call, int count, oprack_task on_float32, oprack_task on_float64) {
  const oprack_tensor *var = oprack_input(call, 0);
  update_job job = {.grad = input_floats(call, count), .runs.routes = {1, (int64_t[]){0}, NULL}};
  job.is_sparse = oprack_attr_int(call, "N"), job.flag = oprack_attr_int(call, "flag");
  job.scalar_count = min(oprack_input_count(call) - count - 1 - job.is_sparse, MAX_UPDATE_SCALARS);
  for (int n = 0; n < count; n++) job.in[n] = input_floats(call, n), job.out[n] = output_floats(call, n);
  for (int n = 0; n < job.scalar_count; n++) job.scalars[n] = number_at(oprack_input(call, count + 1 + n), 0);
  oprack_task task = var->type == OPRACK_FLOAT32 ? on_float32 : on_float64;
  if (!job.is_sparse) oprack_parallel_for(call, tensor_bytes(var) / 4, GRAIN / 2, task, &job);
  else if (!route_update(call, &job, count)) return OPRACK_OK;
  else if (job.runs.starts) for_runs(call, &job.runs, 2 * (job.width + LANES), task, &job);
  else task(&job, 0, job.runs.routes.count, 0);
  return OPRACK_OK;
}

#define TYPED_UPDATE(name, count, T, V, ...)                                              \
  INLINE void name(vec *lanes, vec grad_lanes, const update_job *job) {                   \
    typedef T real __attribute__((unused));                                               \
    typedef V reals;                                                                      \
    T s[MAX_UPDATE_SCALARS];                                                              \
    reals x[count], grad = (reals)grad_lanes;                                             \
    UNROLLED(n, MAX_UPDATE_SCALARS) s[n] = (T)job->scalars[n];                            \
    UNROLLED(n, count) x[n] = (reals)lanes[n];                                            \
    __VA_ARGS__;                                                                          \
    UNROLLED(n, count) lanes[n] = (vec)x[n];                                              \
  }                                                                                       \
  static inline void name##_task(void *job, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker, update_range(job, begin, end, count, name);                             \
  }

/* Defines `name_run` from a formula that changes `x`, given `grad` and the scalars `s`. It is compiled for float32 and
 * for float64: `real` is the type, and `reals` a vector of it. */
#define UPDATE(name, count, ...)                                  \
  TYPED_UPDATE(name##32, count, float, vec, __VA_ARGS__)          \
  TYPED_UPDATE(name##64, count, double, dvec, __VA_ARGS__)        \
  static inline oprack_status name##_run(oprack_call *call) {     \
    return run_update(call, count, name##32_task, name##64_task); \
  }
