/* Depthwise convolution and its gradients. With a channel multiplier, each input channel is first repeated. */
#pragma once

#include "../reduce/partial_sums.h"
#include "depthwise_sliding.h"
#include "stencil.h"

static inline int64_t multiplier(const window *w) { return w->out_channels / w->in_channels; }
static inline int64_t input_size(const window *w) { return w->images * w->y.in * w->x.in * w->in_channels; }

/* The floats of scratch for the input with its channels repeated. */
static inline int64_t repeated_size(const window *w) { return multiplier(w) > 1 ? input_size(w) * multiplier(w) : 0; }

typedef struct {
  const float *from;
  float *to;
  int64_t copies;
} repeat_job;

static inline void repeat_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const repeat_job job = *(const repeat_job *)context;
  for (int64_t i = begin; i < end; i++)
    EACH_VECTOR(copy, lanes, job.copies, store_part(job.to + i * job.copies + copy, splat(job.from[i]), lanes));
}

static inline void sum_repeats_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const repeat_job job = *(const repeat_job *)context;
  for (int64_t i = begin; i < end; i++) {
    double sum = 0;
    for (int64_t copy = 0; copy < job.copies; copy++) sum += job.from[i * job.copies + copy];
    job.to[i] = (float)sum;
  }
}

static inline const float *repeated_input(oprack_call *call, const window *w) {
  if (!repeated_size(w)) return input_floats(call, 0);
  repeat_job job = {input_floats(call, 0), oprack_scratch(call), multiplier(w)};
  oprack_parallel_for(call, input_size(w), grain_for(job.copies + LANES), repeat_task, &job);
  return job.to;
}

static inline void weighted_stencil(const stencil *s) {
  if (s->x.count == 3 && s->x.in_step == s->in_step) apply_stencil(THREE_WEIGHTS, s);
  else apply_stencil(WEIGHTED, s);
}

static inline void sliding_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const stencil_job *job = context;
  const window *w = &job->plan->window;
  for (int64_t row = begin; row < end; row++) {
    sliding_rows r = {.filter = job->filter, .out = job->out + row * w->x.out * w->out_channels};
    for (int tap = 0; tap < w->y.taps; tap++) {
      int64_t source = source_row(w, row, tap);
      r.in[tap] = source < 0 ? NULL : job->in + source * w->x.in * w->out_channels;
    }
    slide_window(w, &r, &job->epilogue);
  }
}

static inline oprack_status run_depthwise(oprack_call *call) {
  const stencil_plan *plan = oprack_state(call);
  const window *w = &plan->window;
  stencil_job job = {plan,
                     weighted_stencil,
                     repeated_input(call, w),
                     input_floats(call, 1),
                     output_floats(call, 0),
                     bind_epilogue(call, &plan->epilogue)};
  if (can_slide(w) && !job.epilogue.residual)
    oprack_parallel_for(call, w->images * w->y.out,
                        grain_for(w->x.taps * w->x.taps / 4 * w->x.out * max(w->out_channels, LANES)), sliding_task,
                        &job);
  else run_stencil(call, job.apply, job.in, job.filter, job.out);
  return OPRACK_OK;
}

static inline oprack_status run_depthwise_input_gradient(oprack_call *call) {
  const window *w = &((const stencil_plan *)oprack_state(call))->window;
  float *out = output_floats(call, 0), *repeated = repeated_size(w) ? oprack_scratch(call) : out;
  run_stencil(call, weighted_stencil, input_floats(call, 2), input_floats(call, 1), repeated);
  repeat_job job = {repeated, out, multiplier(w)};
  if (repeated != out) oprack_parallel_for(call, input_size(w), grain_for(job.copies * LANES), sum_repeats_task, &job);
  return OPRACK_OK;
}

static inline oprack_status plan_depthwise(oprack_call *call, const window *w, bool backward) {
  oprack_reserve_scratch(call, repeated_size(w) * sizeof(float), 0);
  return plan_stencil(call, w, backward, backward ? run_depthwise_input_gradient : run_depthwise);
}

/* The filter's gradient is summed in parts, each over some rows of the output. */
typedef struct {
  runner run;
  window window;
  int64_t part_rows, parts, size;
  taps outputs[]; /* For each tap across: the outputs for which it is inside the image. */
} depthwise_filter_plan;

typedef struct {
  const depthwise_filter_plan *plan;
  const float *in, *grad;
  float *out, *partials;
} depthwise_filter_job;

/* A row of the output's gradient, and the inputs that a column of taps read for it. */
typedef struct {
  float *out;
  const float *in, *grad;
  int64_t pixels, channels, in_step, in_row, out_row;
} correlation;

/* Adds the sum over the pixels of in * grad to each of `rows` taps. */
INLINE void correlate_block(correlation c, int64_t channel, int rows, int vectors, int lanes) {
  register_block sums;
  EACH_SUM(r, v) sums[r][v] = splat(0);
  const float *in = c.in + channel, *grad = c.grad + channel;
  for (int64_t left = c.pixels; left; left--, in += c.in_step, grad += c.channels)
    EACH_SUM(r, v) {
      vec x = load_part(in + r * c.in_row + v * LANES, LANES_OF(v));
      sums[r][v] = multiply_add(x, load_once(grad + v * LANES, LANES_OF(v)), sums[r][v]);
    }
  const int64_t row_at[BLOCK_ROWS] = {0, c.out_row, 2 * c.out_row};
  add_block(sums, rows, vectors, lanes, c.out + channel, row_at);
  finish_block(sums, rows, vectors, lanes, NULL, c.out, row_at, channel);
}

INLINE void correlate(correlation c, int rows) {
  int64_t at = 0;
  for (; at + 4 * LANES <= c.channels; at += 4 * LANES) correlate_block(c, at, rows, 4, LANES);
  for (; at + 2 * LANES <= c.channels; at += 2 * LANES) correlate_block(c, at, rows, 2, LANES);
  for (; at < c.channels; at += LANES) correlate_block(c, at, rows, 1, lanes_for(c.channels - at));
}

static inline void depthwise_filter_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const depthwise_filter_job *job = context;
  const depthwise_filter_plan *plan = job->plan;
  const window *w = &plan->window;
  const int64_t channels = w->out_channels, in_row = w->x.in * channels, filter_row = w->x.taps * channels;
  for (int64_t part = begin; part < end; part++) {
    float *sums = part ? job->partials + (part - 1) * plan->size : job->out;
    memset(sums, 0, plan->size * sizeof(float));
    for (int64_t row = part * plan->part_rows; row < min((part + 1) * plan->part_rows, w->images * w->y.out); row++) {
      taps down = taps_inside(&w->y, false, row % w->y.out);
      const float *in = job->in + (row / w->y.out * w->y.in + down.source) * in_row,
                  *grad = job->grad + row * w->x.out * channels;
      for (int64_t y = 0, rows; y < down.count; y += rows) {
        rows = down.count - y >= 3 ? 3 : 1;
        for (int64_t x = 0; x < w->x.taps; x++) {
          taps across = plan->outputs[x];
          correlation c = {sums + (down.first + y) * filter_row + x * channels,
                           in + y * w->y.rate * in_row + across.source * channels,
                           grad + across.first * channels,
                           across.count,
                           channels,
                           w->x.step * channels,
                           w->y.rate * in_row,
                           filter_row};
          for (int64_t left = across.count; left > 0; left -= c.pixels) {
            c.pixels = min(left, 512); /* A long row would drift too. */
            if (rows == 3) correlate(c, 3);
            else correlate(c, 1);
            c.in += c.pixels * c.in_step, c.grad += c.pixels * channels;
          }
        }
      }
    }
  }
}

static inline oprack_status run_depthwise_filter_gradient(oprack_call *call) {
  const depthwise_filter_plan *plan = oprack_state(call);
  float *partials = (float *)oprack_scratch(call) + repeated_size(&plan->window);
  depthwise_filter_job job = {plan, repeated_input(call, &plan->window), input_floats(call, 2), output_floats(call, 0),
                              partials};
  int64_t cost = plan->part_rows * plan->window.x.out * plan->size / 4;
  oprack_parallel_for(call, plan->parts, grain_for(cost), depthwise_filter_task, &job);
  add_partial_sums(call, job.out, partials, plan->parts - 1, plan->size);
  return OPRACK_OK;
}

static inline oprack_status plan_depthwise_filter_gradient(oprack_call *call, const window *w) {
  depthwise_filter_plan *plan = oprack_allocate_state(call, sizeof *plan + w->x.taps * sizeof(taps));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  int64_t rows = w->images * w->y.out;
  plan->run = run_depthwise_filter_gradient, plan->window = *w;
  plan->size = w->y.taps * w->x.taps * w->out_channels;
  /* A part is summed in float32, so it has few rows, unless the parts would then take more than 16 MB. */
  int64_t few_rows = min(rows / 64, max(32, rows / max(1, (1 << 22) / max(plan->size, 1))));
  plan->part_rows = even_block(rows, max(divide_up(128, w->x.out), few_rows));
  plan->parts = divide_up(rows, plan->part_rows);
  for (int64_t x = 0; x < w->x.taps; x++)
    plan->outputs[x] = clip_taps((taps){w->x.out, 0, 1, x * w->x.rate - w->x.pad, w->x.step}, w->x.in);
  oprack_reserve_scratch(call, (repeated_size(w) + (plan->parts - 1) * plan->size) * sizeof(float), 0);
  return OPRACK_OK;
}
