/* The gradients of pooling, which hand each output's gradient back to its window, and the ops that look up where a
 * window is largest. Windows overlap, so tasks share no channel of an image. */
#pragma once

#include "pooling.h"

typedef enum { SPREAD_EVENLY, GIVE_TO_LARGEST, TAKE_FROM_LARGEST, FIND_LARGEST } window_action;

typedef struct {
  const stencil_plan *plan;
  const float *in, *grad;
  float *out;
  int64_t channel_block;
  const oprack_tensor *argmax;
  bool counts_images; /* Whether a position in `argmax` is in the batch, rather than in its image. */
} pool_gradient_job;

/* The offsets of a window's pixels. */
typedef struct {
  int64_t first, planes, rows, columns, plane_step, row_step, column_step;
} patch;

#define EACH_PIXEL(at, p)                                                                                      \
  for (int64_t plane_ = 0; plane_ < (p).planes; plane_++)                                                      \
    for (int64_t row_ = 0; row_ < (p).rows; row_++)                                                            \
      for (int64_t at = (p).first + plane_ * (p).plane_step + row_ * (p).row_step, left_ = (p).columns; left_; \
           left_--, at += (p).column_step)

INLINE void spread_evenly(float *out, patch p, vec grad, int lanes) {
  grad /= (float)(p.planes * p.rows * p.columns);
  EACH_PIXEL(at, p) store_part(out + at, load_part(out + at, lanes) + grad, lanes);
}

/* Returns the offset, from the window's first pixel, of the first of its maxima. NaN counts as the largest. */
INLINE ivec find_largest(const float *in, patch p, int lanes) {
  vec largest = splat(-INFINITY), place = splat(0);
  EACH_PIXEL(at, p) {
    vec x = load_part(in + at, lanes);
    mask wins = less(largest, x) | (is_nan(x) & ~is_nan(largest));
    largest = choose(wins, x, largest), place = choose(wins, (vec)((ivec){0} + (int32_t)(at - p.first)), place);
  }
  return (ivec)place;
}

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

/* Does one vector of channels of one window, whose result in the pooled tensor is at `pooled`. */
INLINE void act_on_window(window_action action, const pool_gradient_job *job, patch p, int64_t pooled, int64_t origin,
                          int lanes) {
  if (action == SPREAD_EVENLY) spread_evenly(job->out, p, load_part(job->grad + pooled, lanes), lanes);
  else if (action == GIVE_TO_LARGEST && lanes == LANES)
    give_to_largest(job->out, job->in, p, load(job->grad + pooled), LANES);
  else {
    const ivec place = find_largest(job->in, p, lanes);
    for (int i = 0; i < lanes; i++) {
      int64_t at = p.first + place[i] + i;
      if (action == GIVE_TO_LARGEST) job->out[at] += job->grad[pooled + i];
      else job->out[pooled + i] = (action == FIND_LARGEST ? job->in : job->grad)[at];
      if (action != FIND_LARGEST) continue;
      if (job->argmax->type == OPRACK_INT32) ((int32_t *)job->argmax->data)[pooled + i] = (int32_t)(at - origin);
      else ((int64_t *)job->argmax->data)[pooled + i] = at - origin;
    }
  }
}

INLINE void visit_windows(window_action action, const pool_gradient_job *job, int64_t image, int64_t channel,
                          int64_t channels) {
  const stencil_plan *plan = job->plan;
  const window *w = &plan->window;
  const int64_t pixel = w->in_channels, row = w->x.in * pixel, plane = w->y.in * row, size = w->z.in * plane;
  const int64_t start = image * size + channel, rows = w->z.out * w->y.out,
                origin = job->counts_images ? 0 : image * size;
  int64_t pooled = image * rows * w->x.out * pixel + channel, cleared = action <= GIVE_TO_LARGEST ? 0 : size;
  for (int64_t r = 0; r < rows; r++) {
    taps deep = taps_inside(&w->z, false, r / w->y.out), down = taps_inside(&w->y, false, r % w->y.out);
    const int64_t corner = deep.source * plane + down.source * row;
    /* Rows are cleared just before their first use, while that keeps them in the cache. */
    const int64_t end = r + 1 < rows ? corner + (deep.count - 1) * plane + down.count * row : size;
    if (channels == pixel && cleared < end)
      memset(job->out + start + cleared, 0, (end - cleared) * sizeof(float)), cleared = end;
    for (; cleared < end; cleared += pixel)
      EACH_VECTOR(c, lanes, channels, store_part(job->out + start + cleared + c, splat(0), lanes));
    for (const stretch *s = plan->stretches; s < plan->stretches + plan->count; s++) {
      int64_t first = start + corner + s->taps.source * pixel;
      for (int64_t x = 0; x < s->count; x++, first += w->x.step * pixel, pooled += pixel)
        EACH_VECTOR(c, lanes, channels, {
          patch p = {first + c, deep.count, down.count, s->taps.count, plane, row, pixel};
          act_on_window(action, job, p, pooled + c, origin, lanes);
        });
    }
  }
}

#define WINDOW_TASK(name, action)                                                                      \
  static inline void name(void *context, int64_t begin, int64_t end, int32_t worker) {                 \
    (void)worker;                                                                                      \
    const pool_gradient_job job = *(const pool_gradient_job *)context;                                 \
    int64_t channels = job.plan->window.in_channels, blocks = divide_up(channels, job.channel_block);  \
    for (int64_t task = begin; task < end; task++) {                                                   \
      int64_t channel = task % blocks * job.channel_block;                                             \
      visit_windows(action, &job, task / blocks, channel, min(job.channel_block, channels - channel)); \
    }                                                                                                  \
  }
WINDOW_TASK(spread_evenly_task, SPREAD_EVENLY)
WINDOW_TASK(give_to_largest_task, GIVE_TO_LARGEST)
WINDOW_TASK(take_from_largest_task, TAKE_FROM_LARGEST)
WINDOW_TASK(find_largest_task, FIND_LARGEST)

OUTLINE oprack_status run_on_windows(oprack_call *call, oprack_task task, pool_gradient_job job) {
  job.plan = oprack_state(call), job.out = output_floats(call, 0);
  const window *w = &job.plan->window;
  job.channel_block = round_up(divide_up(w->in_channels, divide_up(oprack_workers(call), w->images)), 32);
  int64_t tasks = w->images * divide_up(w->in_channels, job.channel_block);
  oprack_parallel_for(call, tasks, grain_for(2 * w->z.in * w->y.in * w->x.in * job.channel_block), task, &job);
  return OPRACK_OK;
}

/* `find_largest` holds an offset inside an image in 32 bits. */
static inline oprack_status plan_search(oprack_call *call, const oprack_tensor *pooled) {
  const oprack_tensor *in = oprack_input(call, 0);
  return axes_size(in, 1, in->rank) > INT32_MAX ? OPRACK_DECLINED : plan_pooling(call, in, pooled);
}

static inline oprack_status avg_pool_gradient_prepare(oprack_call *call) {
  return plan_pooling(call, oprack_output(call, 0), oprack_input(call, 1));
}
static inline oprack_status max_pool_gradient_prepare(oprack_call *call) {
  return plan_search(call, oprack_input(call, 1));
}
static inline oprack_status with_argmax_prepare(oprack_call *call) { return plan_search(call, oprack_output(call, 0)); }

static inline oprack_status avg_pool_gradient_run(oprack_call *call) {
  return run_on_windows(call, spread_evenly_task, (pool_gradient_job){.grad = input_floats(call, 1)});
}

static inline oprack_status max_pool_gradient_run(oprack_call *call) {
  pool_gradient_job job = {.in = input_floats(call, 0), .grad = input_floats(call, 2)};
  return run_on_windows(call, give_to_largest_task, job);
}

static inline oprack_status max_pool_second_gradient_run(oprack_call *call) {
  pool_gradient_job job = {.in = input_floats(call, 0), .grad = input_floats(call, 2)};
  return run_on_windows(call, take_from_largest_task, job);
}

static inline oprack_status with_argmax_run(oprack_call *call) {
  pool_gradient_job job = {.in = input_floats(call, 0),
                           .argmax = oprack_output(call, 1),
                           .counts_images = oprack_attr_int(call, "include_batch_in_index")};
  return run_on_windows(call, find_largest_task, job);
}
