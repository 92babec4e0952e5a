/* The gradient of a convolution's input when that has too few channels to fill a vector, as a picture does.
 * The vectors run along whole patches instead: a row of the output's gradient times the filter gives the gradient
 * of each patch in the row, and those are added to the image. */
#pragma once

#include "../gemm/gemm.h"
#include "window.h"

typedef struct {
  runner run;
  window window;
  gemm patches;        /* Of one row. */
  int64_t band, bands; /* A task owns a band of one image's rows. */
} spreading_plan;

typedef struct {
  oprack_call *call;
  const spreading_plan *plan;
  const float *grad;
  float *out;
  panels filter;
} spreading_job;

static inline bool suits_spreading(const window *w) {
  return w->in_channels <= LANES / 2 && w->x.rate == 1 && w->out_channels <= MAX_DEPTH && w->y.taps * w->x.taps > 1;
}

/* Adds one filter row's part of every patch to a row of the image. Neighbours overlap, and a load that overlaps a
 * recent store stalls, so each pass takes patches that are far enough apart. */
static inline void spread_row(const window *w, float *row, const float *patches, int64_t pitch) {
  const int64_t length = w->x.taps * w->in_channels, step = w->x.step * w->in_channels,
                width = w->x.in * w->in_channels;
  const int64_t pad = w->x.pad * w->in_channels, count = w->x.out, passes = divide_up(round_up(length, LANES), step);
  for (int64_t pass = 0; pass < passes; pass++)
    for (int64_t x = pass; x < count; x += passes) {
      int64_t start = x * step - pad, skipped = max(0, -start);
      float *to = row + start + skipped;
      const float *from = patches + x * pitch + skipped;
      EACH_VECTOR(i, lanes, min(length, width - start) - skipped,
                  store_part(to + i, load_part(to + i, lanes) + load_part(from + i, lanes), lanes));
    }
}

static inline void spreading_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const spreading_job *job = context;
  const spreading_plan *plan = job->plan;
  const window *w = &plan->window;
  const gemm *g = &plan->patches;
  const span depth = {.length = w->out_channels};
  tile t = {.a_step = 1, .spans = &depth, .spans_end = &depth + 1, .c = oprack_worker_scratch(job->call, worker)};
  cursor pixel = cursor_at(&g->rows, 0);
  int64_t row = w->x.in * w->in_channels;
  for (int64_t task = begin; task < end; task++) {
    int64_t image = task / plan->bands, top = task % plan->bands * plan->band, height = min(plan->band, w->y.in - top);
    float *band = job->out + (image * w->y.in + top) * row;
    memset(band, 0, height * row * sizeof(float));
    for (int64_t y = 0; y < w->y.out; y++) {
      taps down = forward_taps(&w->y, y);
      down.source -= top;
      if (!(down = clip_taps(down, height)).count) continue;
      const float *grad = job->grad + (image * w->y.out + y) * w->x.out * w->out_channels;
      multiply_rows(&t, grad, 0, &pixel, w->x.out, 0, &job->filter, g->panel);
      for (int64_t i = 0; i < down.count; i++)
        spread_row(w, band + (down.source + i * down.source_step) * row,
                   t.c + (down.first + i) * w->x.taps * w->in_channels, round_up(g->columns, LANES));
    }
  }
}

static inline oprack_status run_spreading(oprack_call *call) {
  const spreading_plan *plan = oprack_state(call);
  const gemm *g = &plan->patches;
  const span depth = {.length = g->depth.count};
  spreading_job job = {
      call, plan, input_floats(call, 2), output_floats(call, 0),
      find_panels(g, input_floats(call, 1), 0, 0, 0, g->columns, &depth, &depth + 1, oprack_scratch(call))};
  int64_t cost = plan->band * g->rows.count * packed_b_size(g) / LANES;
  oprack_parallel_for(call, plan->window.images * plan->bands, grain_for(cost), spreading_task, &job);
  return OPRACK_OK;
}

static inline oprack_status plan_spreading(oprack_call *call, const window *w) {
  spreading_plan plan = {run_spreading, *w, new_gemm(w->y.taps * w->x.taps * w->in_channels, w->out_channels), 0, 0};
  gemm *g = &plan.patches;
  int64_t pitch = round_up(g->columns, LANES);
  walk_wrap(&g->depth, w->out_channels, (offsets){.a = 1, .b = 1});
  walk_wrap(&g->rows, w->x.out, (offsets){.a = w->out_channels, .c = pitch});
  g->panel = panel_for(g->columns), g->depth_block = w->out_channels;
  plan.band = max(16, divide_up(w->y.in, divide_up(2 * oprack_workers(call) - 1, w->images)));
  plan.bands = divide_up(w->y.in, plan.band);
  oprack_reserve_scratch(call, packed_b_size(g) * sizeof(float), w->x.out * pitch * sizeof(float));
  return keep_plan(call, &plan, sizeof plan);
}
