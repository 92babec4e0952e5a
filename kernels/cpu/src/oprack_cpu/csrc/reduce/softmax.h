/* Softmax, its logarithm and the cross-entropies, along the last axis. */
#pragma once

#include "../movement/indices.h"
#include "../simd/shifted_exp.h"

/* Rows are taken in groups, one pass at a time, so that short rows overlap in the CPU and share one logarithm. */
typedef struct {
  int64_t first, count;
  float top[LANES];  /* Each row's largest logit. */
  float rest[LANES]; /* The sum of exp(logit - top), less the 1 of the top itself, which would swamp a small rest. */
  float log_sum[LANES];
} row_group;

typedef struct softmax_job {
  void (*finish)(const struct softmax_job *, const row_group *, int64_t); /* NULL for a plain softmax. */
  bool takes_logs, keeps_powers;
  int64_t classes;
  const float *logits;
  const oprack_tensor *labels;
  float *out, *loss;
} softmax_job;

/* Ignores NaN, which reaches the result through the sum. */
INLINE float row_top(const float *x, int64_t count) {
  vec tops[4];
  UNROLLED(v, 4) tops[v] = splat(-INFINITY);
  for (; count >= 4 * LANES; count -= 4 * LANES, x += 4 * LANES)
    UNROLLED(v, 4) tops[v] = at_least(tops[v], load(x + v * LANES));
  vec top = at_least(at_least(tops[0], tops[1]), at_least(tops[2], tops[3]));
  EACH_VECTOR(i, lanes, count, top = at_least(top, filled(load_part(x + i, lanes), lanes, -INFINITY)));
  return fold_lanes(top, at_least);
}

/* Returns the row's `rest`, and stores the powers unless `powers` is NULL. */
INLINE float row_rest(const float *x, int64_t count, float top, float *powers) {
  enum { BLOCK = 32 * LANES }; /* Summed in float32. */
  double rest = 0, ties = -1;
  for (int64_t start = 0; start < count; start += BLOCK) {
    vec sum = splat(0), tied = splat(0);
    EACH_VECTOR(i, lanes, min(BLOCK, count - start), {
      vec shifted = filled(load_part(x + start + i, lanes) - top, lanes, -INFINITY), power = bounded_exp(shifted);
      mask is_top = equal(shifted, splat(0));
      if (powers) store_part(powers + start + i, power, lanes);
      sum = choose(is_top, sum, sum + power), tied = choose(is_top, tied + 1, tied);
    });
    rest += fold_lanes(sum, add), ties += fold_lanes(tied, add);
  }
  return (float)(rest + ties);
}

/* The plain softmax of some rows that are `pitch` apart. It needs no `rest`, so its loops are shorter. */
OUTLINE void softmax_rows(float *out, const float *logits, int64_t pitch, int64_t rows, int64_t classes) {
  enum { BLOCK = 32 * LANES }; /* Summed in float32. */
  const int64_t size = min(LANES, divide_up(2048, classes));
  for (int64_t count; (count = min(size, rows)); rows -= count, out += count * pitch, logits += count * pitch) {
    float tops[LANES], factors[LANES];
    for (int64_t r = 0; r < count; r++) tops[r] = row_top(logits + r * pitch, classes);
    for (int64_t r = 0; r < count; r++) {
      const vec top = splat(tops[r]);
      double total = 0;
      for (int64_t start = 0; start < classes; start += BLOCK) {
        const int64_t at = r * pitch + start;
        vec sum = splat(0);
        EACH_VECTOR(i, lanes, min(BLOCK, classes - start), {
          vec x = filled(load_part(logits + at + i, lanes) - top, lanes, -INFINITY);
          vec power = choose(less(x, splat(-104)), splat(0), shifted_exp(x, 32)); /* The shift cancels. */
          store_part(out + at + i, power, lanes), sum += power;
        });
        total += fold_lanes(sum, add);
      }
      factors[r] = 1 / (float)total;
    }
    for (int64_t r = 0; r < count; r++) {
      const vec factor = splat(factors[r]);
      float *row = out + r * pitch;
      EACH_VECTOR(i, lanes, classes, store_part(row + i, load_part(row + i, lanes) * factor, lanes));
    }
  }
}

static inline void softmax_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const softmax_job *job = context;
  int64_t classes = job->classes, size = min(LANES, divide_up(2048, classes));
  for (row_group g = {.first = begin}; g.first < end; g.first += size) {
    const float *x = job->logits + g.first * classes;
    float *out = job->out + g.first * classes;
    g.count = min(size, end - g.first);
    for (int64_t r = 0; r < g.count; r++) g.top[r] = row_top(x + r * classes, classes);
    for (int64_t r = 0; r < g.count; r++)
      g.rest[r] = row_rest(x + r * classes, classes, g.top[r], job->keeps_powers ? out + r * classes : NULL);
    if (job->takes_logs) store(g.log_sum, positive_log1p(load(g.rest)));
    for (int64_t r = 0; r < g.count; r++) job->finish(job, &g, r);
  }
}

static inline void plain_softmax_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const softmax_job *job = context;
  softmax_rows(job->out + begin * job->classes, job->logits + begin * job->classes, job->classes, end - begin,
               job->classes);
}

static inline void finish_softmax(const softmax_job *job, const row_group *g, int64_t r) {
  float *out = job->out + (g->first + r) * job->classes, factor = 1 / (1 + g->rest[r]);
  EACH_VECTOR(i, lanes, job->classes, store_part(out + i, load_part(out + i, lanes) * factor, lanes));
}

static inline void finish_log_softmax(const softmax_job *job, const row_group *g, int64_t r) {
  const float *x = job->logits + (g->first + r) * job->classes, top = g->top[r], log_sum = g->log_sum[r];
  float *out = job->out + (g->first + r) * job->classes;
  EACH_VECTOR(i, lanes, job->classes, store_part(out + i, load_part(x + i, lanes) - top - log_sum, lanes));
}

/* The gradient is power / sum - label, arranged so that it does not cancel at a confident, correct class. */
static inline void finish_cross_entropy(const softmax_job *job, const row_group *g, int64_t r) {
  int64_t start = (g->first + r) * job->classes;
  const float *x = job->logits + start, *labels = (const float *)job->labels->data + start;
  float *out = job->out + start, top = g->top[r], rest = g->rest[r], log_sum = g->log_sum[r], factor = 1 / (1 + rest);
  wide loss = widen(splat(0));
  EACH_VECTOR(i, lanes, job->classes, {
    vec label = load_part(labels + i, lanes), surprise = top - load_part(x + i, lanes) + log_sum;
    loss = wide_add(loss, widen(choose(equal(label, splat(0)), splat(0), label * surprise)));
    store_part(out + i, (load_part(out + i, lanes) - label - label * rest) * factor, lanes);
  });
  job->loss[g->first + r] = (float)wide_total(loss);
}

static inline void finish_sparse_cross_entropy(const softmax_job *job, const row_group *g, int64_t r) {
  int64_t row = g->first + r, chosen = row * job->classes + checked_index_at(job->labels, row, job->classes);
  float gradient = (job->out[chosen] - 1 - g->rest[r]) / (1 + g->rest[r]);
  finish_softmax(job, g, r);
  job->out[chosen] = gradient;
  job->loss[row] = g->top[r] - job->logits[chosen] + g->log_sum[r];
}

enum { FEW_CLASSES = 32 };

/* With few classes, each lane is a row. */
static inline void short_softmax_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const softmax_job job = *(const softmax_job *)context;
  vec x[FEW_CLASSES] = {{0}};
  for (int64_t row = begin; row < end; row += LANES) {
    transpose_floats((float *)x, LANES, job.logits + row * job.classes, job.classes, lanes_for(end - row), job.classes);
    vec top = x[0], sum = splat(0);
    for (int64_t c = 1; c < job.classes; c++) top = at_least(top, x[c]);
    for (int64_t c = 0; c < job.classes; c++) sum += x[c] = bounded_exp(x[c] - top);
    for (int64_t c = 0; c < job.classes; c++) x[c] *= 1 / sum;
    transpose_floats(job.out + row * job.classes, job.classes, (float *)x, LANES, job.classes, lanes_for(end - row));
  }
}

OUTLINE oprack_status run_softmax(oprack_call *call, softmax_job job) {
  const oprack_tensor *logits = oprack_input(call, 0);
  job.logits = logits->data, job.classes = size_from_end(logits, 0);
  job.out = output_floats(call, job.labels ? 1 : 0), job.loss = output_floats(call, 0);
  bool is_short = !job.finish && job.classes <= FEW_CLASSES;
  int64_t grain =
      is_short ? round_up(grain_for(4 * job.classes + LANES), LANES) : grain_for(4 * (job.classes + 2 * LANES));
  oprack_task task = is_short ? short_softmax_task : job.finish ? softmax_task : plain_softmax_task;
  oprack_parallel_for(call, logits->size / job.classes, grain, task, &job);
  return OPRACK_OK;
}

static inline oprack_status softmax_prepare(oprack_call *call) {
  return oprack_input(call, 0)->size ? OPRACK_OK : OPRACK_DECLINED;
}

/* Broadcasting between logits and labels is left to the NumPy kernel. */
static inline oprack_status cross_entropy_prepare(oprack_call *call) {
  int64_t size = oprack_output(call, 1)->size;
  return size && oprack_input(call, 0)->size == size && oprack_input(call, 1)->size == size ? OPRACK_OK
                                                                                            : OPRACK_DECLINED;
}

static inline oprack_status softmax_run(oprack_call *call) { return run_softmax(call, (softmax_job){.finish = NULL}); }

static inline oprack_status log_softmax_run(oprack_call *call) {
  return run_softmax(call, (softmax_job){.finish = finish_log_softmax, .takes_logs = true});
}

static inline oprack_status cross_entropy_run(oprack_call *call) {
  return run_softmax(call, (softmax_job){finish_cross_entropy, true, true, .labels = oprack_input(call, 1)});
}

static inline oprack_status sparse_cross_entropy_run(oprack_call *call) {
  const oprack_tensor *labels = oprack_input(call, 1);
  oprack_status status = check_indices(call, "labels", labels, size_from_end(oprack_input(call, 0), 0));
  if (status != OPRACK_OK) return status;
  return run_softmax(call, (softmax_job){finish_sparse_cross_entropy, true, true, .labels = labels});
}
