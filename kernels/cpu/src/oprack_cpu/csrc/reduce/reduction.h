/* Sum, Mean, Max, Min and BiasAddGrad, over any axes. */
#pragma once

#include "../elementwise/binary.h"
#include "inner.h"

/* If the last axis is reduced, an item is one output, and the lanes run along what it reduces. If not, an item is
 * a block of columns, and each lane is an output. Few items of long reductions are split into more tasks. */
typedef struct {
  walk kept, reduced; /* a is the input and c the output. */
  bool by_columns, short_rows;
  int64_t columns, column_block, blocks;
  int64_t split_size, splits;
  double divisor;
  size_t partial_bytes; /* Of the scratch. After them, a 16-bit output waits to be rounded. */
} reduction_plan;

typedef struct {
  const reduction_plan *plan;
  const oprack_tensor *in;
  float *out;
  tally *partials; /* For each item and split, the tallies of a block. */
  bool merging;    /* The second pass, over the partials. */
} reduction_job;

INLINE void reduce_row_groups(reduction kind, const reduction_job *job, float *room, int64_t begin, int64_t end) {
  int64_t length = job->plan->reduced.count;
  for (int64_t row = begin; row < end; row += LANES) {
    tally t = reduce_short_rows(kind, (source){job->in, row * length, room}, length, lanes_for(end - row));
    store_columns(kind, job->plan->divisor, job->out + row, &t, lanes_for(end - row));
  }
}

INLINE void merge_splits(reduction kind, const reduction_plan *plan, tally *t, int64_t columns) {
  int64_t vectors = divide_up(plan->column_block, LANES);
  for (int64_t split = 1; split < plan->splits; split++)
    for (int64_t v = 0; v * LANES < columns; v++) t[v] = merge(kind, t[v], t[split * vectors + v]);
}

/* A task is one split of an item or, while merging, a whole item. */
INLINE void reduce_items(reduction kind, const reduction_job *job, float *room, int64_t begin, int64_t end) {
  const reduction_plan *plan = job->plan;
  int64_t splits = job->merging ? 1 : plan->splits, vectors = divide_up(plan->column_block, LANES);
  int64_t split = begin % splits, block = begin / splits % plan->blocks;
  cursor item = cursor_at(&plan->kept, begin / splits / plan->blocks);
  cursor at = cursor_at(&plan->reduced, split * plan->split_size); /* It wraps around after each item. */
  tally own[MAX_COLUMNS / LANES];
  for (int64_t task = begin; task < end; task++) {
    int64_t column = block * plan->column_block, columns = min(plan->column_block, plan->columns - column);
    int64_t count = min(plan->split_size, plan->reduced.count - split * plan->split_size);
    tally *t = plan->splits == 1 ? own : job->partials + task * (job->merging ? plan->splits : 1) * vectors;

    source in = {job->in, item.at.a + column, room};
    if (job->merging) merge_splits(kind, plan, t, columns);
    else if (plan->by_columns) reduce_down(kind, t, columns, in, &at, count);
    else *t = reduce_along(kind, in, &at, count);

    if (splits == 1 && plan->by_columns) store_columns(kind, plan->divisor, job->out + item.at.c + column, t, columns);
    else if (splits == 1) job->out[item.at.c] = fold_tally(kind, plan->divisor, t);

    if (++split < splits) continue;
    split = 0;
    if (++block == plan->blocks) block = 0, cursor_advance(&item, 1);
  }
}

INLINE void reduce_tasks(reduction kind, const reduction_job *job, int64_t begin, int64_t end) {
  _Alignas(64) float room[SOURCE_ROOM];
  if (kind != EXACT_SUM && job->plan->short_rows) reduce_row_groups(kind, job, room, begin, end);
  else reduce_items(kind, job, room, begin, end);
}

/* Bit i of `axes` says whether axis i is reduced. */
OUTLINE oprack_status plan_reduction(oprack_call *call, uint64_t axes, bool mean) {
  const oprack_tensor *in = oprack_input(call, 0);
  if (!in->size || in->rank > 64) return OPRACK_DECLINED;
  reduction_plan plan = {.kept = ONE_POSITION, .reduced = ONE_POSITION, .columns = 1};
  for (int axis = in->rank - 1; axis >= 0; axis--) {
    bool reduced = axes >> axis & 1;
    offsets step = {.a = plan.kept.count * plan.reduced.count, .c = reduced ? 0 : plan.kept.count};
    walk_wrap(reduced ? &plan.reduced : &plan.kept, in->shape[axis], step);
  }
  if (plan.kept.too_deep || plan.reduced.too_deep) return OPRACK_DECLINED;
  plan.by_columns = plan.reduced.loops[0].step.a != 1;
  plan.short_rows =
      !plan.by_columns && plan.reduced.rank == 1 && plan.reduced.count <= 16 * LANES && plan.kept.count >= 4;
  if (plan.by_columns) plan.columns = walk_remove(&plan.kept, 0).size;
  plan.column_block = min(plan.columns, round_up(even_block(plan.columns, MAX_COLUMNS), LANES));
  plan.blocks = divide_up(plan.columns, plan.column_block);
  plan.divisor = mean ? (double)plan.reduced.count : 1;

  int64_t items = plan.kept.count * plan.blocks, shortest = max(128, grain_for(plan.column_block));
  plan.split_size = round_up(max(shortest, plan.reduced.count / divide_up(64, items)), 4 * LANES);
  plan.splits = divide_up(plan.reduced.count, plan.split_size);
  if (plan.splits > 1) plan.partial_bytes = items * plan.splits * divide_up(plan.column_block, LANES) * sizeof(tally);
  size_t waiting = is_half(in->type) ? oprack_output(call, 0)->size * sizeof(float) : 0;
  oprack_reserve_scratch(call, plan.partial_bytes + waiting, 0);
  return keep_plan(call, &plan, sizeof plan);
}

static inline uint64_t read_axes(const oprack_call *call) {
  const oprack_attr *axes = oprack_find_attr(call, "axes");
  uint64_t bits = 0;
  for (int64_t i = 0; axes && i < axes->count; i++) bits |= (uint64_t)1 << (axes->ints[i] & 63);
  return bits;
}

static inline oprack_status reduction_prepare(oprack_call *call) {
  return plan_reduction(call, read_axes(call), false);
}
static inline oprack_status mean_prepare(oprack_call *call) { return plan_reduction(call, read_axes(call), true); }
static inline uint64_t all_but_channels(const oprack_call *call) { return ~((uint64_t)1 << (channel_axis(call) & 63)); }
static inline oprack_status bias_gradient_prepare(oprack_call *call) {
  return plan_reduction(call, all_but_channels(call), false);
}

/* Returns the results, in float32. */
OUTLINE const float *run_reduction(oprack_call *call, oprack_task task) {
  const reduction_plan *plan = oprack_state(call);
  const oprack_tensor *out = oprack_output(call, 0);
  void *results = is_half(out->type) ? (char *)oprack_scratch(call) + plan->partial_bytes : out->data;
  reduction_job job = {plan, oprack_input(call, 0), results, oprack_scratch(call), false};
  int64_t items = plan->kept.count * plan->blocks;
  int64_t cost = min(plan->split_size, plan->reduced.count) * plan->column_block + 2 * LANES;
  oprack_parallel_for(call, items * plan->splits, round_up(grain_for(cost), plan->short_rows ? LANES : 1), task, &job);
  job.merging = true;
  if (plan->splits > 1) task(&job, 0, items, 0);
  if (is_half(out->type)) write_halves(out, 0, results, out->size);
  return results;
}

#define REDUCTION(name, kind)                                                                 \
  static inline void name##_task(void *context, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                             \
    reduce_tasks(kind, context, begin, end);                                                  \
  }

REDUCTION(max, MAX)
REDUCTION(min, MIN)
REDUCTION(quick_sum, QUICK_SUM)
REDUCTION(exact_sum, EXACT_SUM)

static inline oprack_status max_run(oprack_call *call) { return run_reduction(call, max_task), OPRACK_OK; }
static inline oprack_status min_run(oprack_call *call) { return run_reduction(call, min_task), OPRACK_OK; }

static inline oprack_status sum_run(oprack_call *call) {
  if (!all_finite(run_reduction(call, quick_sum_task), oprack_output(call, 0)->size))
    run_reduction(call, exact_sum_task);
  return OPRACK_OK;
}
