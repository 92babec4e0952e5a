/* A convolution that widens the channels, a depthwise one, and a 1 by 1 one that narrows them again, row by row. The
 * wide images between them never exist: a worker keeps three rows of one and a row of the other, in its cache. */
#pragma once

#include "depthwise_sliding.h"
#include "few_outputs.h"
#include "implicit_gemm.h"
#include "winograd_tiles.h"

typedef struct {
  frame frame;
  gemm widen, narrow;
  window depthwise;
  epilogue_plan epilogue; /* Of the depthwise layer. */
  int64_t wide_pitch, grain;
} bottleneck_plan;

typedef struct {
  oprack_call *call;
  const float *in;
} bottleneck_job;

/* The inputs after the first are a filter, a scale and a bias for each layer, and then perhaps a residual. */
static inline window read_layer(const oprack_call *call, int layer, epilogue_plan *e) {
  const int64_t *a = oprack_find_attr(call, "axes")->ints + 12 * layer;
  const double *clamps = oprack_find_attr(call, "clamps")->floats + 2 * layer;
  const oprack_tensor *filter = oprack_input(call, 1 + 3 * layer);
  *e = (epilogue_plan){2 + 3 * layer,
                       3 + 3 * layer,
                       layer == 2 && oprack_input(call, 10) ? 10 : 0,
                       clamps[0] > -INFINITY || clamps[1] < INFINITY,
                       (float)clamps[0],
                       (float)clamps[1]};
  return (window){oprack_input(call, 0)->shape[0],
                  filter->shape[2],
                  filter->shape[3],
                  ONE_PLANE,
                  {a[0], a[1], a[2], a[3], a[4], a[5]},
                  {a[6], a[7], a[8], a[9], a[10], a[11]}};
}

static inline oprack_status plan_layer(oprack_call *call, int layer, frame *f, gemm *g) {
  epilogue_plan e;
  window w = read_layer(call, layer, &e);
  *f = frame_for_inputs(&w);
  if (frame_is_wasteful(f) || !input_floats(call, 1 + 3 * layer)) return OPRACK_DECLINED;
  *g = describe_patches(call, &w, f, 1, false);
  /* The number of threads can decide whether layers are fused, so their sums must be in the same order either way. */
  if (suits_winograd(&w, true) || suits_few_outputs(&w) || count_splits(g) > 1) return OPRACK_DECLINED;
  g->epilogue = e, g->grouped = false;
  oprack_status status = plan_gemm(call, g, 1 + 3 * layer);
  g->fetches_ahead = false;
  return g->packs_a ? OPRACK_DECLINED : status;
}

OUTLINE oprack_status bottleneck_prepare(oprack_call *call) {
  bottleneck_plan plan;
  const window *w = &plan.depthwise;
  plan.depthwise = read_layer(call, 1, &plan.epilogue);
  /* Each piece of work starts by computing up to two rows again. */
  int64_t rows = w->images * w->y.out, workers = oprack_workers(call);
  if (!can_slide(w) || w->x.taps != 3 || !oprack_input(call, 0)->size || rows < 6 * workers || !w->x.out)
    return OPRACK_DECLINED;
  plan.grain = divide_up(rows, workers * max(1, min(4, rows / (24 * workers))));
  plan.wide_pitch = round_up(max(w->x.in, w->x.out) * w->out_channels, 32) + 16;
  frame unpadded;
  oprack_status status = plan_layer(call, 0, &plan.frame, &plan.widen);
  if (status == OPRACK_OK) status = plan_layer(call, 2, &unpadded, &plan.narrow);
  if (status != OPRACK_OK) return status;
  oprack_reserve_scratch(call, frame_bytes(&plan.frame), 4 * plan.wide_pitch * sizeof(float));
  return keep_plan(call, &plan, sizeof plan);
}

static inline void bottleneck_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  oprack_call *call = ((const bottleneck_job *)context)->call;
  const bottleneck_plan *plan = oprack_state(call);
  const window *w = &plan->depthwise;
  const gemm *first = &plan->widen, *last = &plan->narrow;
  const epilogue finish = bind_epilogue(call, &plan->epilogue);
  float *ring = oprack_worker_scratch(call, worker);
  sliding_rows r = {.filter = input_floats(call, 4), .out = ring + 3 * plan->wide_pitch};
  runs_job widen, narrow;
  start_runs(&widen, call, first, ((const bottleneck_job *)context)->in, ring);
  start_runs(&narrow, call, last, r.out, output_floats(call, 0));
  for (int64_t row = begin, newest = -1; row < end; row++) {
    for (int tap = 0; tap < 3; tap++) {
      int64_t source = source_row(w, row, tap), pixel = source * w->x.in, slot = source % 3 * plan->wide_pitch;
      r.in[tap] = source < 0 ? NULL : ring + slot;
      if (source <= newest) continue;
      offsets at = {.a = first->origin.a, .c = slot - pixel * first->columns};
      multiply_runs(&widen.job, &widen.terms,
                    (block){.row = pixel, .rows = w->x.in, .columns = first->columns, .at = at});
      newest = source;
    }
    slide_window(w, &r, &finish);
    offsets at = {.c = row * w->x.out * last->columns};
    multiply_runs(&narrow.job, &narrow.terms, (block){.rows = w->x.out, .columns = last->columns, .at = at});
  }
}

static inline oprack_status bottleneck_run(oprack_call *call) {
  const bottleneck_plan *plan = oprack_state(call);
  bottleneck_job job = {call, frame_images(call, &plan->frame, input_floats(call, 0), oprack_scratch(call))};
  oprack_parallel_for(call, plan->depthwise.images * plan->depthwise.y.out, plan->grain, bottleneck_task, &job);
  return OPRACK_OK;
}
