/* A convolution with so few output channels that they would leave most lanes of the tile idle. Vectors run along each
 * row of the window instead, and a pixel's lanes are added up at the end. */
#pragma once

#include "implicit_gemm.h"

enum { PIXELS = 4 };

typedef struct {
  runner run;
  frame frame;
  gemm gemm;
} few_outputs_plan;

typedef struct {
  const gemm *gemm;
  const float *in, *filter; /* The filter is transposed: each output's weights are contiguous. */
  float *out;
} few_outputs_job;

/* In multiplications of vectors, for one pixel. With its load each here costs three, and adding up lanes four. */
static inline bool suits_few_outputs(const window *w) {
  int64_t run = w->x.taps * w->in_channels, depth = w->y.taps * run;
  return w->x.rate == 1 && run >= LANES && depth <= 256 * LANES &&
         w->out_channels * (3 * w->y.taps * divide_up(run, LANES) + 4) < depth;
}

static inline void few_outputs_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const few_outputs_job *job = context;
  const gemm *g = job->gemm;
  const loop along = g->depth.loops[0], down = g->depth.rank > 1 ? g->depth.loops[1] : (loop){.size = 1};
  cursor pixel = cursor_at(&g->rows, begin);
  for (int64_t count; begin < end; begin += count, cursor_advance(&pixel, count)) {
    count = min(PIXELS, min(cursor_run(&pixel), end - begin));
    const float *in[PIXELS], *weights = job->filter;
    UNROLLED(p, PIXELS) in[p] = job->in + pixel.at.a + min(p, count - 1) * g->rows.loops[0].step.a;
    for (int64_t output = 0; output < g->columns; output++) {
      vec sums[PIXELS] = {{0}};
      for (int64_t y = 0, at = 0; y < down.size; y++, at += down.step.a, weights += along.size)
        EACH_VECTOR(i, lanes, along.size, {
          vec w = load_once(weights + i, lanes);
          UNROLLED(p, PIXELS) sums[p] = multiply_add(load_part(in[p] + at + i, lanes), w, sums[p]);
        });
      UNROLLED(p, PIXELS)
        if (p < count) job->out[(begin + p) * g->columns + output] = fold_lanes(sums[p], add);
    }
  }
}

static inline oprack_status run_few_outputs(oprack_call *call) {
  const few_outputs_plan *plan = oprack_state(call);
  const gemm *g = &plan->gemm;
  float *scratch = oprack_scratch(call), *filter = scratch + frame_bytes(&plan->frame) / sizeof(float);
  transpose_floats(filter, g->depth.count, input_floats(call, 1), g->columns, g->depth.count, g->columns);
  few_outputs_job job = {g, frame_images(call, &plan->frame, input_floats(call, 0), scratch) + g->origin.a, filter,
                         output_floats(call, 0)};
  oprack_parallel_for(call, g->rows.count, grain_for(g->depth.count * g->columns / 4), few_outputs_task, &job);
  finish_output(call, &g->epilogue);
  return OPRACK_OK;
}

static inline oprack_status plan_few_outputs(oprack_call *call, const window *w) {
  few_outputs_plan plan = {run_few_outputs, .frame = frame_for_inputs(w)};
  if (frame_is_wasteful(&plan.frame)) return OPRACK_DECLINED;
  plan.gemm = describe_patches(call, w, &plan.frame, 1, false);
  oprack_reserve_scratch(call, frame_bytes(&plan.frame) + oprack_input(call, 1)->size * sizeof(float), 0);
  return keep_plan(call, &plan, sizeof plan);
}
