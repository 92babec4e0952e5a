/* The gradient of a 3x3 filter by Winograd's method: the steps of winograd.h, transposed. At each point, the
 * inputs times the output's gradient are summed over the squares. The sums are then transformed into taps. */
#pragma once

#include <stdatomic.h>

#include "implicit_gemm.h"
#include "winograd_tiles.h"

/* A task owns up to SIDE input channels by SIDE output channels, and takes SIDE squares at a time. */
enum { SIDE = 64, SQUARE_PITCH = POINTS * SIDE + 16, POINT_PITCH = SIDE * SIDE + 16 };

typedef struct {
  runner run;
  window window;
  int64_t in_block, out_block, in_blocks, out_blocks, split_size, splits;
  frame frame;
  gemm direct; /* For results that are not finite. */
} winograd_filter_plan;

typedef struct {
  float zeros[SIDE];
  float inputs[SIDE][SQUARE_PITCH]; /* By square, point and channel. */
  float grads[POINTS][POINT_PITCH]; /* By point, square and channel. */
  float sums[POINTS][POINT_PITCH];  /* By point, input channel and output channel. */
} winograd_filter_scratch;

typedef struct {
  oprack_call *call;
  const winograd_filter_plan *plan;
  const float *in, *grad;
  float *out, *partials;
  atomic_bool not_finite;
} winograd_filter_job;

INLINE void gradient_to_points(vec *v, int step) {
  vec a = v[0], b = v[step];
  v[step] = a + b, v[2 * step] = a - b, v[3 * step] = -b;
}
INLINE void points_to_taps(vec *v, int step) {
  vec sum = (v[step] + v[2 * step]) * 0.5f;
  v[0] += sum, v[step] = (v[step] - v[2 * step]) * 0.5f, v[2 * step] = sum + v[3 * step];
}

static inline void transform_gradient(const window *w, const float *grad, int64_t channels, square s, float *points,
                                      const float *zeros) {
  const float *pixels[4];
  UNROLLED(p, 4) {
    int64_t y = s.y + p / 2, x = s.x + p % 2;
    pixels[p] =
        y < w->y.out && x < w->x.out ? grad + ((s.image * w->y.out + y) * w->x.out + x) * w->out_channels : zeros;
  }
  EACH_VECTOR(c, lanes, channels, {
    vec v[POINTS];
    UNROLLED(p, 4) v[p / 2 * 4 + p % 2] = load_part(pixels[p] + c, lanes);
    UNROLLED(x, 2) gradient_to_points(v + x, 4);
    UNROLLED(y, 4) gradient_to_points(v + 4 * y, 1);
    UNROLLED(p, POINTS) store(points + p * POINT_PITCH + c, v[p]);
  });
}

/* Returns whether all the taps are finite. */
static inline bool store_taps(const window *w, const winograd_filter_scratch *scratch, float *out, int64_t rows,
                              int64_t columns) {
  const int64_t pitch = w->out_channels, tap_pitch = w->in_channels * pitch;
  vec total = splat(0);
  for (int64_t row = 0; row < rows; row++)
    EACH_VECTOR(c, lanes, columns, {
      vec v[POINTS];
      UNROLLED(p, POINTS) v[p] = load_part(scratch->sums[p] + row * SIDE + c, lanes);
      UNROLLED(x, 4) points_to_taps(v + x, 4);
      UNROLLED(y, 3) points_to_taps(v + 4 * y, 1);
      UNROLLED(tap, 9) {
        store_part(out + tap * tap_pitch + row * pitch + c, v[tap / 3 * 4 + tap % 3], lanes);
        total += v[tap / 3 * 4 + tap % 3];
      }
    });
  return isfinite(fold_lanes(total, add));
}

static inline void winograd_filter_block(winograd_filter_job *job, int64_t task, winograd_filter_scratch *scratch) {
  const winograd_filter_plan *plan = job->plan;
  const window *w = &plan->window;
  int64_t column = task % plan->out_blocks * plan->out_block, columns = min(plan->out_block, w->out_channels - column);
  int64_t row = task / plan->out_blocks % plan->in_blocks * plan->in_block,
          rows = min(plan->in_block, w->in_channels - row);
  int64_t split = task / plan->out_blocks / plan->in_blocks, panel = panel_for(columns);
  int64_t left = min(plan->split_size, count_squares(w) - split * plan->split_size);
  walk channels = ONE_POSITION;
  walk_wrap(&channels, rows, (offsets){.a = 1, .c = SIDE});
  cursor channel = cursor_at(&channels, 0);
  span depth = {.length = even_block(left, SIDE)};
  tile t = {.a_step = SQUARE_PITCH, .spans = &depth, .spans_end = &depth + 1};
  for (square s = square_at(w, split * plan->split_size); left; left -= depth.length, t.accumulate = true) {
    depth.length = min(depth.length, left);
    for (int64_t i = 0; i < depth.length; i++, next_square(w, &s)) {
      transform_input(w, job->in + row, rows, s, scratch->inputs[i], SIDE, scratch->zeros);
      transform_gradient(w, job->grad + column, columns, s, (float *)scratch->grads + i * SIDE, scratch->zeros);
    }
    for (int p = 0; p < POINTS; p++) {
      panels b = {scratch->grads[p], scratch->grads[p] + columns / panel * panel, SIDE, SIDE, panel, columns, 0, 0};
      t.c = scratch->sums[p];
      multiply_rows(&t, (const float *)scratch->inputs + p * SIDE, 0, &channel, rows, 0, &b, panel);
    }
  }
  float *out = split ? job->partials + (split - 1) * c_size(&plan->direct) : job->out;
  if (!store_taps(w, scratch, out + row * w->out_channels + column, rows, columns)) job->not_finite = true;
}

static inline void winograd_filter_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  winograd_filter_job *job = context;
  winograd_filter_scratch *scratch = oprack_worker_scratch(job->call, worker);
  memset(scratch->zeros, 0, sizeof scratch->zeros);
  for (int64_t task = begin; task < end; task++) winograd_filter_block(job, task, scratch);
}

static inline oprack_status run_winograd_filter(oprack_call *call) {
  const winograd_filter_plan *plan = oprack_state(call);
  winograd_filter_job job = {
      call, plan, input_floats(call, 0), input_floats(call, 2), output_floats(call, 0), oprack_scratch(call), false};
  oprack_parallel_for(call, plan->splits * plan->in_blocks * plan->out_blocks, 1, winograd_filter_task, &job);
  if (job.not_finite) run_framed(call, &plan->frame, &plan->direct, 1, job.in, job.grad);
  else add_partial_sums(call, job.out, job.partials, plan->splits - 1, c_size(&plan->direct));
  return OPRACK_OK;
}

OUTLINE oprack_status plan_winograd_filter(oprack_call *call, const window *w) {
  winograd_filter_plan plan = {run_winograd_filter, *w, .frame = frame_for_inputs(w)};
  if (frame_is_wasteful(&plan.frame)) return OPRACK_DECLINED;
  plan.direct = describe_patches(call, w, &plan.frame, 1, true);
  plan_gemm(call, &plan.direct, NO_CONSTANT);
  plan.in_block = round_up(even_block(w->in_channels, SIDE), LANES);
  plan.out_block = round_up(even_block(w->out_channels, SIDE), LANES);
  plan.in_blocks = divide_up(w->in_channels, plan.in_block),
  plan.out_blocks = divide_up(w->out_channels, plan.out_block);
  int64_t squares = count_squares(w), wanted = divide_up(32, plan.in_blocks * plan.out_blocks);
  plan.split_size = even_block(squares, max(2 * SIDE, divide_up(squares, wanted)));
  plan.splits = divide_up(squares, plan.split_size);
  size_t partials = (plan.splits - 1) * c_size(&plan.direct) * sizeof(float);
  oprack_reserve_scratch(call, max(partials, frame_bytes(&plan.frame) + product_bytes(&plan.direct)),
                         max(sizeof(winograd_filter_scratch), plan.direct.worker_bytes));
  return keep_plan(call, &plan, sizeof plan);
}
