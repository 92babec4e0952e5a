/* MaxPool, AvgPool and their gradients. */
#pragma once

#include "stencil.h"

/* A window that holds only padding has no maximum or average; the NumPy kernel says what happens then. */
static inline bool read_pooling(const oprack_call *call, const oprack_tensor *in, const oprack_tensor *out, window *w) {
  if (!read_window(call, in, out, w) || w->in_channels != w->out_channels || w->y.rate != 1 || w->x.rate != 1)
    return false;
  return taps_inside(&w->y, false, 0).count && taps_inside(&w->y, false, w->y.out - 1).count &&
         taps_inside(&w->x, false, 0).count && taps_inside(&w->x, false, w->x.out - 1).count;
}

static inline oprack_status pool_prepare(oprack_call *call) {
  window w;
  if (!read_pooling(call, oprack_input(call, 0), oprack_output(call, 0), &w)) return OPRACK_DECLINED;
  return plan_stencil(call, &w, false, NULL);
}

static inline void largest_stencil(const stencil *s) { apply_stencil(LARGEST, s); }

/* Sums in float32, unless the window is large or that overflows. */
static inline void average_stencil(const stencil *s) {
  double count = (double)(s->y.count * s->x.count);
  if (count <= 64 && apply_stencil(AVERAGE, s)) return;
  for (int64_t pixel = 0; pixel < s->pixels; pixel++)
    EACH_VECTOR(c, lanes, s->channels, {
      const float *in = s->in + pixel * s->in_step + c;
      wide sum = widen(splat(0));
      for (int64_t y = 0; y < s->y.count; y++)
        for (int64_t x = 0; x < s->x.count; x++)
          sum = wide_add(sum, widen(load_part(in + y * s->y.in_step + x * s->x.in_step, lanes)));
      store_part(s->out + s->out_at + pixel * s->out_step + c, narrow((wide){sum.low / count, sum.high / count}),
                 lanes);
    });
}

static inline oprack_status max_pool_run(oprack_call *call) {
  run_stencil(call, largest_stencil, input_floats(call, 0), NULL, output_floats(call, 0));
  return OPRACK_OK;
}

static inline oprack_status avg_pool_run(oprack_call *call) {
  run_stencil(call, average_stencil, input_floats(call, 0), NULL, output_floats(call, 0));
  return OPRACK_OK;
}

/* The gradients hand each output's gradient back to its window. Windows overlap, so tasks share no channel. */

static inline oprack_status pool_gradient_prepare(oprack_call *call) {
  window w;
  if (!read_pooling(call, oprack_output(call, 0), oprack_input(call, oprack_input_count(call) > 2 ? 2 : 1), &w))
    return OPRACK_DECLINED;
  return plan_stencil(call, &w, false, NULL);
}

typedef struct {
  const stencil_plan *plan;
  const float *in, *grad; /* `in` is NULL for an average. */
  float *out;
  int64_t channel_block;
} pool_gradient_job;

/* The offsets of a window's pixels. */
typedef struct {
  int64_t first, rows, columns, row_step, column_step;
} patch;

#define EACH_PIXEL(at, p)                         \
  for (int64_t row_ = 0; row_ < (p).rows; row_++) \
    for (int64_t at = (p).first + row_ * (p).row_step, left_ = (p).columns; left_; left_--, at += (p).column_step)

INLINE void spread_evenly(float *out, patch p, vec grad, int lanes) {
  grad /= (float)(p.rows * p.columns);
  EACH_PIXEL(at, p) store_part(out + at, load_part(out + at, lanes) + grad, lanes);
}

/* The first of equal maxima gets it all, and NaN counts as the largest. */
INLINE void give_to_largest(float *out, const float *in, patch p, vec grad, int lanes) {
  vec largest = splat(-INFINITY);
  EACH_PIXEL(at, p) largest = maximum(largest, load_part(in + at, lanes));
  EACH_PIXEL(at, p) {
    vec x = load_part(in + at, lanes);
    mask wins = equal(x, largest) | is_nan(x);
    store_part(out + at, load_part(out + at, lanes) + choose(wins, grad, splat(0)), lanes);
    grad = choose(wins, splat(0), grad);
  }
}

static inline void pool_gradient_block(const pool_gradient_job *job, int64_t image, int64_t channel, int64_t channels) {
  const stencil_plan *plan = job->plan;
  const window *w = &plan->window;
  const int64_t pixel = w->in_channels, row = w->x.in * pixel, start = image * w->y.in * row + channel;
  const float *in = job->in, *grads = job->grad + image * w->y.out * w->x.out * pixel + channel;
  float *out = job->out;
  for (int64_t y = 0, cleared = 0; y < w->y.out; y++) {
    taps down = taps_inside(&w->y, false, y);
    /* Rows are cleared just before their first use, while that keeps them in the cache. */
    for (int64_t end = (y + 1 < w->y.out ? down.source + down.count : w->y.in) * row; cleared < end; cleared += pixel)
      EACH_VECTOR(c, lanes, channels, store_part(out + start + cleared + c, splat(0), lanes));
    for (const stretch *s = plan->stretches; s < plan->stretches + plan->count; s++) {
      patch p = {start + down.source * row + s->taps.source * pixel, down.count, s->taps.count, row, pixel};
      for (int64_t x = 0; x < s->count; x++, p.first += w->x.step * pixel, grads += pixel)
        EACH_VECTOR(c, lanes, channels, {
          if (in) give_to_largest(out + c, in + c, p, load_part(grads + c, lanes), lanes);
          else spread_evenly(out + c, p, load_part(grads + c, lanes), lanes);
        });
    }
  }
}

static inline void pool_gradient_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const pool_gradient_job *job = context;
  int64_t channels = job->plan->window.in_channels, blocks = divide_up(channels, job->channel_block);
  for (int64_t task = begin; task < end; task++) {
    int64_t channel = task % blocks * job->channel_block;
    pool_gradient_block(job, task / blocks, channel, min(job->channel_block, channels - channel));
  }
}

OUTLINE oprack_status run_pool_gradient(oprack_call *call, const float *in, const float *grad) {
  const stencil_plan *plan = oprack_state(call);
  const window *w = &plan->window;
  int64_t block = round_up(divide_up(w->in_channels, divide_up(oprack_workers(call), w->images)), 32);
  pool_gradient_job job = {plan, in, grad, output_floats(call, 0), block};
  int64_t tasks = w->images * divide_up(w->in_channels, block);
  oprack_parallel_for(call, tasks, grain_for(2 * w->y.in * w->x.in * block), pool_gradient_task, &job);
  return OPRACK_OK;
}

static inline oprack_status max_pool_gradient_run(oprack_call *call) {
  return run_pool_gradient(call, input_floats(call, 0), input_floats(call, 2));
}

static inline oprack_status avg_pool_gradient_run(oprack_call *call) {
  return run_pool_gradient(call, NULL, input_floats(call, 1));
}
