/* Maps a loop over up to three inputs of any types. It sees contiguous blocks only, since an input that is broadcast is
 * first copied to one, so an op costs one small loop for each type. */
#pragma once

#include "../simd/halves.h"
#include "loops.h"
#include "view.h"

enum { MAP_BLOCK = 1024, MAP_INPUTS = 3 };

typedef void map_loop(void *out, const void *const *inputs, int64_t count);

/* Defines a loop from an expression in x, y and z. Those past the op's last input repeat it. */
#define MAP_LOOP(name, Out, First, Others, expression)                            \
  AUTOVECTORIZED void name(void *out, const void *const *inputs, int64_t count) { \
    const First *xs = inputs[0];                                                  \
    const Others *ys = inputs[1], *zs = inputs[2];                                \
    INDEPENDENT for (int64_t i = 0; i < count; i++) {                             \
      const First x = xs[i];                                                      \
      const Others y = ys[i], z = zs[i];                                          \
      (void)y, (void)z, ((Out *)out)[i] = (Out)(expression);                      \
    }                                                                             \
  }

typedef struct {
  int64_t block;
  int count;
  bool has_broadcasts;
  input_view views[];
} map_plan;

/* An input of a lower rank lacks the output's first axes or, with `aligns_first`, its last ones. */
OUTLINE oprack_status plan_map(oprack_call *call, bool aligns_first) {
  const oprack_tensor *out = oprack_output(call, 0);
  const int count = oprack_input_count(call);
  map_plan *plan = oprack_allocate_state(call, sizeof *plan + count * sizeof(input_view));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  int64_t unit = 1;
  for (int i = 0; i < count && out->size; i++) {
    const oprack_tensor *in = oprack_input(call, i);
    walk positions = ONE_POSITION;
    for (int64_t axis = out->rank - 1, stride = 1; axis >= 0; axis--) {
      int64_t own = aligns_first ? axis : axis - (out->rank - in->rank);
      int64_t size = own >= 0 && own < in->rank ? in->shape[own] : 1;
      walk_wrap(&positions, out->shape[axis], (offsets){.a = size == 1 ? 0 : stride});
      stride *= size;
    }
    if (positions.too_deep) return OPRACK_DECLINED;
    plan->views[i] = view_along(&positions, 0);
    if (plan->views[i].is_contiguous) continue;
    plan->has_broadcasts = true;
    unit = unit_with_period(unit, plan->views[i].period, MAP_BLOCK);
  }
  plan->count = count, plan->block = MAP_BLOCK / unit * unit;
  return OPRACK_OK;
}

static inline oprack_status map_prepare(oprack_call *call) { return plan_map(call, false); }

typedef struct {
  const map_plan *plan;
  map_loop *loop;
  bool widens; /* The loop takes and gives float32 in place of 16-bit floats. */
  const oprack_tensor *inputs[MAP_INPUTS], *out;
} map_job;

static inline void map_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const map_job *job = context;
  const map_plan *plan = job->plan;
  _Alignas(64) double rooms[MAP_INPUTS + 1][MAP_BLOCK + 8];
  float *spare = (float *)rooms[MAP_INPUTS];
  const void *inputs[MAP_INPUTS];
  const int64_t out_bytes = oprack_type_size(job->out->type);
  /* The loops do not prefetch, so long arrays are cut into short blocks, each of which asks for a later one. */
  const bool is_copied = plan->has_broadcasts || job->widens, prefetches = !is_copied && job->out->size > 4 * GRAIN;
  const int64_t block = is_copied    ? plan->block
                        : prefetches ? BYTES_AHEAD / 2 / max(out_bytes, oprack_type_size(job->inputs[0]->type))
                                     : end - begin;
  for (int64_t at = begin; at < end; at += block) {
    const int64_t count = min(block, end - at);
    for (int i = 0; i < plan->count; i++) {
      const input_view *view = &plan->views[i];
      if (at > begin && !view->is_contiguous && block % view->period == 0) continue;
      inputs[i] = view_block(job->widens ? (void *)spare : rooms[i], view, job->inputs[i], at, count);
      if (prefetches) prefetch_ahead(inputs[i], count * oprack_type_size(job->inputs[i]->type));
      if (!job->widens) continue;
      widen_halves((float *)rooms[i], job->inputs[i]->type, inputs[i], count);
      inputs[i] = rooms[i];
    }
    for (int i = plan->count; i < MAP_INPUTS; i++) inputs[i] = inputs[i - 1];
    bool narrows = job->widens && is_half(job->out->type);
    char *out = (char *)job->out->data + at * out_bytes;
    if (prefetches) prefetch_ahead(out, count * out_bytes);
    job->loop(narrows ? (void *)spare : out, inputs, count);
    if (narrows) write_halves(job->out, at, spare, count);
  }
}

OUTLINE oprack_status map_blocks(oprack_call *call, map_loop *loop, bool widens) {
  map_job job = {oprack_state(call), loop, widens, .out = oprack_output(call, 0)};
  for (int i = 0; i < job.plan->count; i++) job.inputs[i] = oprack_input(call, i);
  if (job.out->size <= MAP_BLOCK) map_task(&job, 0, job.out->size, 0);
  else oprack_parallel_for(call, job.out->size, round_up(GRAIN, job.plan->block), map_task, &job);
  return OPRACK_OK;
}

INLINE oprack_type first_type(const oprack_call *call) { return oprack_input(call, 0)->type; }

static inline oprack_status run_map(oprack_call *call, map_loop *loop) {
  return map_blocks(call, loop, is_half(first_type(call)));
}
