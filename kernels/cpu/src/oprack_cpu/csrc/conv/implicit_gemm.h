/* A convolution, or a gradient of one, as a product whose A walks over the patches of framed images, and whose
 * batches are the groups. */
#pragma once

#include "padding.h"
#include "pixel_runs.h"

/* Adds a loop that moves through A, and through B if it is summed or else through C. */
static inline void wrap_loop(gemm *g, bool summed, int64_t size, int64_t a_step, int64_t other_step) {
  walk_wrap(summed ? &g->depth : &g->rows, size, (offsets){a_step, summed ? other_step : 0, summed ? 0 : other_step});
}

/* The convolution sums over a patch, for each pixel. Its filter's gradient sums over the pixels, for each
 * element of a patch. */
OUTLINE gemm describe_patches(const oprack_call *call, const window *w, const frame *f, int64_t groups,
                              bool for_filter) {
  int64_t inputs = w->in_channels / groups, outputs = w->out_channels / groups, pitch = w->out_channels;
  gemm g = new_gemm(outputs, 1);
  g.origin.a = frame_offset(f, -w->z.pad, -w->y.pad, -w->x.pad);
  g.fills_c = g.grouped = true;
  g.epilogue = plan_epilogue(call);
  walk_wrap(&g.batch, groups, (offsets){inputs, outputs, outputs});

  wrap_loop(&g, !for_filter, inputs, 1, pitch);
  wrap_loop(&g, !for_filter, w->x.taps, w->x.rate * f->channels, inputs * pitch);
  wrap_loop(&g, !for_filter, w->y.taps, w->y.rate * frame_row(f), w->x.taps * inputs * pitch);
  wrap_loop(&g, !for_filter, w->z.taps, w->z.rate * frame_plane(f), w->y.taps * w->x.taps * inputs * pitch);

  wrap_loop(&g, for_filter, w->x.out, w->x.step * f->channels, pitch);
  wrap_loop(&g, for_filter, w->y.out, w->y.step * frame_row(f), w->x.out * pitch);
  wrap_loop(&g, for_filter, w->z.out, w->z.step * frame_plane(f), w->y.out * w->x.out * pitch);
  wrap_loop(&g, for_filter, w->images, frame_image(f), w->z.out * w->y.out * w->x.out * pitch);
  return g;
}

/* Inputs that lie a whole number of steps apart are read by the same taps. The gradient of each such phase,
 * starting at (z, y, x), is a convolution of the output's gradient with those taps. */
OUTLINE gemm describe_phase(const window *w, const frame *f, int64_t groups, int64_t z, int64_t y, int64_t x) {
  int64_t inputs = w->in_channels / groups, outputs = w->out_channels / groups;
  int64_t tap = inputs * w->out_channels, row = w->x.in * w->in_channels, plane = w->y.in * row;
  taps deep = backward_taps(&w->z, z), down = backward_taps(&w->y, y), across = backward_taps(&w->x, x);
  gemm g = new_gemm(inputs, w->out_channels);
  g.origin = (offsets){frame_offset(f, deep.source, down.source, across.source),
                       ((deep.first * w->y.taps + down.first) * w->x.taps + across.first) * tap,
                       z * plane + y * row + x * w->in_channels};
  walk_wrap(&g.batch, groups, (offsets){outputs, outputs, inputs});

  wrap_loop(&g, true, outputs, 1, 1);
  wrap_loop(&g, true, across.count, across.source_step * f->channels, across.step * tap);
  wrap_loop(&g, true, down.count, down.source_step * frame_row(f), down.step * w->x.taps * tap);
  wrap_loop(&g, true, deep.count, deep.source_step * frame_plane(f), deep.step * w->y.taps * w->x.taps * tap);

  wrap_loop(&g, false, divide_up(w->x.in - x, w->x.step), f->channels, w->x.step * w->in_channels);
  wrap_loop(&g, false, divide_up(w->y.in - y, w->y.step), frame_row(f), w->y.step * row);
  wrap_loop(&g, false, divide_up(w->z.in - z, w->z.step), frame_plane(f), w->z.step * plane);
  wrap_loop(&g, false, w->images, frame_image(f), w->z.in * plane);
  return g;
}

/* The scratch holds the framed A, and then this much for a product. */
static inline size_t product_bytes(const gemm *g) { return suits_runs(g) ? packing_bytes(g) : g->shared_bytes; }

OUTLINE void run_framed(oprack_call *call, const frame *f, const gemm *products, int64_t count, const float *a,
                        const float *b) {
  float *scratch = oprack_scratch(call);
  a = frame_images(call, f, a, scratch);
  scratch += frame_bytes(f) / sizeof(float);
  for (const gemm *g = products; g < products + count; g++)
    if (suits_runs(g)) run_by_runs(call, g, a, b, scratch);
    else run_gemm(call, g, a, b, output_floats(call, 0), scratch);
}

/* One element of the input's gradient, from only the taps that read it. It stops once the sum is NaN. */
static inline float unframed_gradient(const oprack_call *call, const window *w, int64_t groups, int64_t at) {
  const int64_t inputs = w->in_channels / groups, outputs = w->out_channels / groups;
  const int64_t channel = at % w->in_channels, pixel = at / w->in_channels, first = channel / inputs * outputs;
  const window_axis *axes[] = {&w->x, &w->y, &w->z};
  double sum = 0;
  for (int64_t tap = 0; tap < w->x.taps * w->y.taps * w->z.taps && sum == sum; tap++) {
    int64_t axis = 0, position = pixel, place = tap, source = 0, pitch = 1;
    for (; axis < 3; axis++) {
      const window_axis *a = axes[axis];
      int64_t distance = position % a->in + a->pad - place % a->taps * a->rate;
      if (distance < 0 || distance % a->step || distance / a->step >= a->out) break;
      source += distance / a->step * pitch, pitch *= a->out, position /= a->in, place /= a->taps;
    }
    if (axis < 3) continue;
    const float *grad = input_floats(call, 2) + (position * pitch + source) * w->out_channels + first;
    const float *weights = input_floats(call, 1) + (tap * inputs + channel % inputs) * w->out_channels + first;
    for (int64_t i = 0; i < outputs && sum == sum; i++) sum += (double)grad[i] * weights[i];
  }
  return (float)sum;
}

/* The frame around the output's gradient is no part of the sum, but its zeros make NaN of a weight that is not finite.
 * Such a weight shows in every pixel of its phase, so one pixel of each says whether to sum the NaNs again. */
OUTLINE void mend_input_gradient(oprack_call *call, const frame *f, const gemm *phases, int64_t count) {
  const oprack_tensor *out = oprack_output(call, 0);
  float *values = out->data;
  bool is_sound = true;
  for (int64_t i = 0; i < count; i++) is_sound &= all_finite(values + phases[i].origin.c, size_from_end(out, 0));
  window w;
  if (is_sound || frame_is_empty(f) || all_finite(input_floats(call, 1), oprack_input(call, 1)->size)) return;
  if (!read_window(call, out, oprack_input(call, 2), &w)) return;
  const int64_t groups = max(1, int_or_zero(call, "groups"));
  for (int64_t at = 0; at < out->size; at++)
    if (isnan(values[at])) values[at] = unframed_gradient(call, &w, groups, at);
}

typedef struct {
  runner run;
  int a_input, b_input;
  frame frame;
  int64_t count;
  gemm products[];
} patches_plan;

static inline oprack_status run_patches(oprack_call *call) {
  const patches_plan *plan = oprack_state(call);
  run_framed(call, &plan->frame, plan->products, plan->count, input_floats(call, plan->a_input),
             input_floats(call, plan->b_input));
  if (plan->a_input) mend_input_gradient(call, &plan->frame, plan->products, plan->count);
  return OPRACK_OK;
}

OUTLINE oprack_status plan_patches(oprack_call *call, const window *w, int64_t groups, direction d) {
  enum { MAX_PHASES = 1024 };
  bool phased = d == INPUT_GRADIENT;
  frame f = phased ? frame_for_outputs(w) : frame_for_inputs(w);
  int64_t across = min(w->x.step, w->x.in), down = min(w->y.step, w->y.in);
  int64_t count = phased ? across * down * min(w->z.step, w->z.in) : 1;
  if (frame_is_wasteful(&f) || count > MAX_PHASES) return OPRACK_DECLINED;
  patches_plan *plan = oprack_allocate_state(call, sizeof *plan + count * sizeof(gemm));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  *plan = (patches_plan){run_patches, phased ? 2 : 0, d == FILTER_GRADIENT ? 2 : 1, f, count};
  size_t shared_bytes = 0, worker_bytes = 0;
  for (int64_t i = 0; i < count; i++) {
    gemm *g = &plan->products[i];
    *g = phased ? describe_phase(w, &f, groups, i / across / down, i / across % down, i % across)
                : describe_patches(call, w, &f, groups, d == FILTER_GRADIENT);
    oprack_status status = plan_gemm(call, g, plan->b_input);
    if (status != OPRACK_OK) return status;
    shared_bytes = max(shared_bytes, product_bytes(g)), worker_bytes = max(worker_bytes, g->worker_bytes);
  }
  oprack_reserve_scratch(call, frame_bytes(&f) + shared_bytes, worker_bytes);
  return OPRACK_OK;
}
