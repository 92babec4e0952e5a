/* SparseTensorDenseMatMul. Each row of the product is a weighted sum of rows of B, which is kept in registers. */
#pragma once

#include "pack.h"

enum { SPARSE_VECTORS = 4, SPARSE_RUN = 64 /* Terms that are summed in float32 before they are widened. */ };

typedef struct {
  int row_axis, words;
  int64_t rows, depth, columns; /* The columns count words. */
  size_t order_at, b_at;        /* In the scratch memory, after the starts. */
  bool transposes_b;
} sparse_plan;

typedef struct {
  const sparse_plan *plan;
  const oprack_tensor *indices;
  const int64_t *starts; /* Where each row's entries start in `order`. */
  const int64_t *order;  /* NULL if the entries are already sorted by row. */
  const float *values, *b;
  float *c;
} sparse_job;

INLINE int64_t sparse_index(const oprack_tensor *indices, int64_t entry, int axis) {
  const int64_t at = 2 * entry + axis;
  return indices->type == OPRACK_INT64 ? ((const int64_t *)indices->data)[at] : ((const int32_t *)indices->data)[at];
}

INLINE void weigh_rows(word_kind kind, const sparse_job *job, int64_t row, int64_t column, int vectors, int lanes) {
  const int64_t columns = job->plan->columns, end = job->starts[row + 1];
  wide totals[SPARSE_VECTORS] = {0};
  for (int64_t i = job->starts[row]; i < end;) {
    vec sums[SPARSE_VECTORS] = {0};
    for (const int64_t stop = min(i + SPARSE_RUN, end); i < stop; i++) {
      const int64_t entry = job->order ? job->order[i] : i;
      const float *b = job->b + sparse_index(job->indices, entry, !job->plan->row_axis) * columns + column;
      const vec weight = splat_element(kind, job->values + entry * words_in(kind));
      UNROLLED(v, vectors) sums[v] = multiply_add_words(kind, weight, load_part(b + v * LANES, lanes), sums[v]);
    }
    UNROLLED(v, vectors)
      if (kind == AS_FLOAT64) totals[v].low += (dvec)sums[v];
      else totals[v] = wide_add(totals[v], widen(sums[v]));
  }
  UNROLLED(v, vectors)
    store_part(job->c + row * columns + column + v * LANES, kind == AS_FLOAT64 ? (vec)totals[v].low : narrow(totals[v]),
               lanes);
}

INLINE void multiply_sparse_rows(word_kind kind, const sparse_job *job, int64_t begin, int64_t end) {
  const int64_t columns = job->plan->columns, strip = SPARSE_VECTORS * LANES;
  for (int64_t row = begin; row < end; row++) {
    int64_t done = 0;
    for (; done + strip <= columns; done += strip) weigh_rows(kind, job, row, done, SPARSE_VECTORS, LANES);
    EACH_VECTOR(i, lanes, columns - done, weigh_rows(kind, job, row, done + i, 1, lanes));
  }
}

static inline void sparse_matmul_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const sparse_job job = *(const sparse_job *)context;
  if (job.plan->words == 2) multiply_sparse_rows(AS_FLOAT64, &job, begin, end);
  else multiply_sparse_rows(AS_FLOAT32, &job, begin, end);
}

/* A counting sort, which keeps the order within a row. */
static inline void sort_entries(const sparse_plan *plan, const oprack_tensor *indices, int64_t *starts,
                                int64_t *order) {
  const int64_t count = indices->shape[0];
  memset(starts, 0, (plan->rows + 1) * sizeof *starts);
  for (int64_t i = 0; i < count; i++) starts[sparse_index(indices, i, plan->row_axis)]++;
  for (int64_t row = 0; row < plan->rows; row++) starts[row + 1] += starts[row];
  for (int64_t i = count; i--;) order[--starts[sparse_index(indices, i, plan->row_axis)]] = i;
}

INLINE bool is_outside(const sparse_plan *plan, int64_t row, int64_t k) {
  return (uint64_t)row >= (uint64_t)plan->rows || (uint64_t)k >= (uint64_t)plan->depth;
}

OUTLINE oprack_status refuse_entry(oprack_call *call, const sparse_plan *plan, int64_t entry, int64_t row, int64_t k) {
  const long long at[] = {row, k, row}, sizes[] = {plan->rows, plan->depth, plan->rows};
  const int first = plan->row_axis;
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "a_indices[%lld] = [%lld, %lld] is outside the shape [%lld, %lld]",
                     (long long)entry, at[first], at[first + 1], sizes[first], sizes[first + 1]);
}

INLINE double real_at(int words, const void *array, int64_t i) {
  return words == 2 ? ((const double *)array)[i] : ((const float *)array)[i];
}

/* With one column, an entry is multiplied in less time than it takes to sort it. */
static inline oprack_status multiply_sparse_vector(oprack_call *call, sparse_plan plan, oprack_tensor indices) {
  const void *values = oprack_input(call, 1)->data, *b = oprack_input(call, 3)->data;
  void *c = oprack_output(call, 0)->data;
  double *totals = memset(plan.words == 2 ? c : oprack_scratch(call), 0, plan.rows * sizeof(double));
  for (int64_t i = 0, count = indices.shape[0]; i < count; i++) {
    const int64_t row = sparse_index(&indices, i, plan.row_axis), k = sparse_index(&indices, i, !plan.row_axis);
    if (is_outside(&plan, row, k)) return refuse_entry(call, &plan, i, row, k);
    totals[row] += real_at(plan.words, values, i) * real_at(plan.words, b, k);
  }
  for (int64_t row = 0; plan.words == 1 && row < plan.rows; row++) ((float *)c)[row] = (float)totals[row];
  return OPRACK_OK;
}

static inline oprack_status sparse_matmul_run(oprack_call *call) {
  const sparse_plan plan = *(const sparse_plan *)oprack_state(call);
  const oprack_tensor indices = *oprack_input(call, 0);
  if (plan.columns == plan.words) return multiply_sparse_vector(call, plan, indices);
  char *scratch = oprack_scratch(call);
  int64_t *starts = (int64_t *)scratch, *order = NULL, count = indices.shape[0], started = 0;
  for (int64_t i = 0; i < count; i++) {
    const int64_t row = sparse_index(&indices, i, plan.row_axis), k = sparse_index(&indices, i, !plan.row_axis);
    if (is_outside(&plan, row, k)) return refuse_entry(call, &plan, i, row, k);
    if (row + 1 < started) order = (int64_t *)(scratch + plan.order_at);
    while (started <= row) starts[started++] = i;
  }
  while (started <= plan.rows) starts[started++] = count;
  if (order) sort_entries(&plan, &indices, starts, order);

  sparse_job job = {
      &plan, &indices, starts, order, input_floats(call, 1), input_floats(call, 3), output_floats(call, 0)};
  if (plan.transposes_b) {
    float *b = (float *)(scratch + plan.b_at);
    transpose_words(plan.words, b, plan.columns, job.b, plan.depth * plan.words, plan.columns / plan.words, plan.depth);
    job.b = b;
  }
  oprack_parallel_for(call, plan.rows, grain_for((count / plan.rows + 1) * (plan.columns + LANES)), sparse_matmul_task,
                      &job);
  return OPRACK_OK;
}

static inline oprack_status sparse_matmul_prepare(oprack_call *call) {
  const oprack_tensor *b = oprack_input(call, 3), *c = oprack_output(call, 0);
  if (!c->size || !b->size) return OPRACK_DECLINED;
  sparse_plan plan = {.row_axis = oprack_attr_int(call, "adjoint_a"),
                      .words = b->type == OPRACK_FLOAT64 ? 2 : 1,
                      .rows = c->shape[0],
                      .transposes_b = oprack_attr_int(call, "adjoint_b")};
  plan.depth = b->shape[plan.transposes_b], plan.columns = c->shape[1] * plan.words;
  plan.order_at = (plan.rows + 1) * sizeof(int64_t);
  plan.b_at = round_up(plan.order_at + oprack_input(call, 1)->size * sizeof(int64_t), 64);
  oprack_reserve_scratch(call, plan.b_at + (plan.transposes_b ? b->size * oprack_type_size(b->type) : 0), 0);
  return keep_plan(call, &plan, sizeof plan);
}
