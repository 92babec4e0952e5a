/* A convolution of images that are too large for the cache. Each task frames just the band of rows that it needs, and
 * multiplies that while it is still there. */
#pragma once

#include "implicit_gemm.h"

typedef struct {
  runner run;
  window window;
  frame frame;
  gemm gemm;           /* As if over the whole frame. */
  int64_t band, bands; /* The output rows of a task, and the tasks of an image. */
} bands_plan;

static inline int64_t rows_read(const window_axis *a, int64_t outputs) {
  return (outputs - 1) * a->step + (a->taps - 1) * a->rate + 1;
}

/* The output rows whose inputs fit in the second cache beside a block of the filter. */
static inline int64_t band_for(const window *w, const frame *f) {
  return (MAX_B_BLOCK / frame_row(f) - rows_read(&w->y, 1)) / w->y.step + 1;
}

/* It pays if rows are not copied too often, and a band has enough pixels to be worth reading the filter. */
static inline bool suits_bands(const window *w) {
  const frame f = frame_for_inputs(w);
  if (w->in_channels < LANES || frame_is_empty(&f) || frame_is_wasteful(&f) ||
      w->images * frame_image(&f) < 2 * MAX_B_BLOCK)
    return false;
  const int64_t band = min(band_for(w, &f), w->y.out), depth = w->y.taps * w->x.taps * w->in_channels;
  return band * w->x.out >= 12 * TILE_ROWS && rows_read(&w->y, band) <= 2 * band * w->y.step && depth < 4096;
}

static inline void bands_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const runs_job *runs = context;
  gemm_job job = runs->job;
  const bands_plan *plan = oprack_state(job.call);
  const window *w = &plan->window;
  const gemm *g = job.gemm;
  const float *images = job.a;
  float *rows = oprack_worker_scratch(job.call, worker);
  job.a = rows;
  for (int64_t task = begin; task < end; task++) {
    const int64_t image = task / plan->bands, top = task % plan->bands * plan->band;
    const int64_t height = min(plan->band, w->y.out - top), first = image * plan->frame.y.total + top * w->y.step;
    frame_rows(&plan->frame, images, rows, first, first + rows_read(&w->y, height));
    block b = {.row = (image * w->y.out + top) * w->x.out, .rows = height * w->x.out};
    for (b.at.a = -first * frame_row(&plan->frame); b.column < g->columns; b.column += g->column_block) {
      b.columns = min(g->column_block, g->columns - b.column);
      multiply_runs(&job, &runs->terms, b);
    }
  }
}

static inline oprack_status run_bands(oprack_call *call) {
  const bands_plan *plan = oprack_state(call);
  const gemm g = with_packed_b(plan->gemm, input_floats(call, 1), oprack_scratch(call));
  runs_job runs;
  start_runs(&runs, call, &g, input_floats(call, 0), output_floats(call, 0));
  oprack_parallel_for(call, plan->window.images * plan->bands, 1, bands_task, &runs);
  return OPRACK_OK;
}

OUTLINE oprack_status plan_bands(oprack_call *call, const window *w) {
  bands_plan plan = {run_bands, *w, .frame = frame_for_inputs(w)};
  gemm *g = &plan.gemm;
  *g = describe_patches(call, w, &plan.frame, 1, false);
  oprack_status status = plan_gemm(call, g, 1);
  if (status != OPRACK_OK) return status;
  if (g->packs_a || g->splits > 1) return plan_patches(call, w, 1, FORWARD);
  g->fetches_ahead = packed_b_size(g) > MAX_B_BLOCK;
  g->column_block = g->fetches_ahead ? max(1, MAX_B_BLOCK / 4 / (g->depth_block * g->panel)) * g->panel : g->columns;
  const int64_t shares = w->images % oprack_workers(call) ? oprack_workers(call) : 1;
  plan.band = divide_up(w->y.out, round_up(divide_up(w->y.out, band_for(w, &plan.frame)), shares));
  plan.bands = divide_up(w->y.out, plan.band);
  oprack_reserve_scratch(call, packing_bytes(g), rows_read(&w->y, plan.band) * frame_row(&plan.frame) * sizeof(float));
  return keep_plan(call, &plan, sizeof plan);
}
