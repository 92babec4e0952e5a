/* Winograd's F(2x2, 3x3): a square of four outputs from 16 multiplications instead of 36.
 *
 * Squares of 4 by 4 inputs and the filter are each transformed into 16 points. Every point is a matrix product over
 * the channels, and the results are transformed back. Larger squares would save more, but with this size an output
 * depends on no input outside its window, and small whole numbers stay exact. */
#pragma once

#include <stdatomic.h>

#include "implicit_gemm.h"
#include "winograd_tiles.h"

enum { FILTER_ROWS = 16 };

typedef struct {
  runner run;
  window window; /* For the input's gradient, the convolution that computes it. */
  int source;    /* The input that it slides over. */
  int64_t first_tap, tap_step;
  gemm point; /* A block of squares times the filter. The points are its batch. */
  int64_t squares, blocks;
  frame frame;
  gemm direct; /* The transforms turn infinities into NaN, so then the plain product decides. */
} winograd_plan;

typedef struct {
  oprack_call *call;
  const winograd_plan *plan;
  const float *in, *filter;
  float *out, *filter_points;
  epilogue epilogue;
  atomic_bool not_finite;
} winograd_job;

INLINE void filter_to_points(vec *v, int step) {
  vec ends = v[0] + v[2 * step], middle = v[step];
  v[3 * step] = v[2 * step], v[step] = (ends + middle) * 0.5f, v[2 * step] = (ends - middle) * 0.5f;
}
INLINE void points_to_output(vec *v, int step) {
  v[0] += v[step] + v[2 * step], v[step] = v[step] - v[2 * step] - v[3 * step];
}

/* An item is FILTER_ROWS rows of one panel. */
static inline void transform_filter_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const winograd_job *job = context;
  const gemm *g = &job->plan->point;
  int64_t panels = divide_up(g->columns, g->panel), point_size = packed_b_size(g);
  float packed[9][FILTER_ROWS * TILE_VECTORS * LANES] __attribute__((aligned(64)));
  for (int64_t item = begin; item < end; item++) {
    int64_t column = item % panels * g->panel, width = min(g->panel, g->columns - column),
            pitch = round_up(width, LANES);
    int64_t k = item / panels * FILTER_ROWS;
    span rows = {.b = k * g->depth.loops[0].step.b + column * g->b_column_step,
                 .length = min(FILTER_ROWS, g->depth.count - k)};
    for (int tap = 0; tap < 9; tap++)
      pack_b(g, packed[tap], 0, job->filter + job->plan->first_tap + tap * job->plan->tap_step, width, &rows,
             &rows + 1);
    float *to = job->filter_points + column * g->depth.count + k * pitch;
    for (int64_t i = 0; i < rows.length * pitch; i += LANES) {
      vec v[POINTS];
      UNROLLED(tap, 9) v[tap / 3 * 4 + tap % 3] = load(packed[tap] + i);
      UNROLLED(x, 3) filter_to_points(v + x, 4);
      UNROLLED(y, 4) filter_to_points(v + 4 * y, 1);
      UNROLLED(p, POINTS) store(to + p * point_size + i, v[p]);
    }
  }
}

static inline int64_t filter_items(const gemm *g) {
  return divide_up(g->columns, g->panel) * divide_up(g->depth.count, FILTER_ROWS);
}

static inline void transform_constant_filter(void *context, void *buffer) {
  winograd_job *job = context;
  job->filter_points = buffer;
  transform_filter_task(job, 0, filter_items(&job->plan->point), 0);
}

/* Returns a sum of the outputs, before the epilogue, that is not finite if any of them is not. */
static inline vec transform_output(const winograd_job *job, square s, const float *points, int64_t column,
                                   int64_t columns) {
  const window *w = &job->plan->window;
  const epilogue finish = job->epilogue;
  const int64_t pitch = job->plan->point.column_block,
                at = ((s.image * w->y.out + s.y) * w->x.out + s.x) * w->out_channels;
  /* An output past the edge takes the place of its neighbour, which is then stored over it. */
  const int64_t right = s.x + 1 < w->x.out ? w->out_channels : 0,
                below = s.y + 1 < w->y.out ? w->x.out * w->out_channels : 0;
  const int64_t row_at[BLOCK_ROWS] = {at + below + right, at + below, at + right, at};
  vec total = splat(0);
  EACH_VECTOR(c, lanes, columns, {
    vec v[POINTS];
    UNROLLED(x, 4) {
      UNROLLED(y, 4) v[4 * y + x] = load_part(points + (4 * y + x) * pitch + c, lanes);
      points_to_output(v + x, 4);
    }
    UNROLLED(y, 2) points_to_output(v + 4 * y, 1);
    register_block sums;
    sums[0][0] = v[5], sums[1][0] = v[4], sums[2][0] = v[1], sums[3][0] = v[0];
    total += (v[0] + v[1]) + (v[4] + v[5]);
    finish_block(sums, 4, 1, lanes, &finish, job->out, row_at, column + c);
  });
  return total;
}

/* With few channels, setting up the general tile takes as long as its sums. These are the same sums, for whole tiles.
 */
OUTLINE void multiply_shallow(const float *a, float *c, offsets step, int64_t tiles, const panels *b, int64_t depth) {
  const int rows = TILE_ROWS, vectors = TILE_VECTORS, width = TILE_VECTORS * LANES;
  for (; tiles; tiles--, a += rows * step.a, c += rows * step.c)
    for (int64_t column = 0; column < b->columns; column += width) {
      register_block sums;
      const float *weights = b->first + column * depth;
      EACH_SUM(r, v) sums[r][v] = splat(0);
#pragma GCC unroll 4
      for (int64_t k = 0; k < depth; k++, weights += width)
        EACH_SUM(r, v) sums[r][v] = multiply_add(splat(a[r * step.a + k]), load(weights + v * LANES), sums[r][v]);
      EACH_SUM(r, v) store(c + r * step.c + column + v * LANES, sums[r][v]);
    }
}

static inline void winograd_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  winograd_job *job = context;
  const winograd_plan *plan = job->plan;
  gemm g = plan->point;
  g.packed_b = job->filter_points;
  const offsets square_step = g.rows.loops[0].step, point_step = g.batch.loops[0].step;
  float *zeros = oprack_worker_scratch(job->call, worker), *inputs = zeros + point_step.a;
  const span depth = {.length = g.depth.count};
  tile t = {.a_step = 1, .spans = &depth, .spans_end = &depth + 1, .c = inputs + g.rows.count * square_step.a};
  const bool is_shallow = g.depth.count * g.columns <= MAX_B_BLOCK / POINTS, is_wide = g.panel == TILE_VECTORS * LANES;
  term_list terms;
  list_terms(&terms, &g, is_shallow && !is_wide && g.depth.count <= MAX_DEPTH);
  pixel_run run = {&terms, .c = t.c, .a_step = square_step.a, .c_step = square_step.c};
  memset(zeros, 0, point_step.a * sizeof(float));
  for (int64_t task = begin; task < end; task++) {
    int64_t first = task / g.column_blocks * g.row_block, count = min(g.row_block, plan->squares - first);
    int64_t column = task % g.column_blocks * g.column_block, columns = min(g.column_block, g.columns - column);
    square s = square_at(&plan->window, first);
    if (task == begin || !column)
      for (int64_t i = 0; i < count; i++, next_square(&plan->window, &s))
        transform_input(&plan->window, job->in, g.depth.count, s, inputs + i * square_step.a, point_step.a, zeros);
    const int64_t done = is_shallow && is_wide && columns % g.panel == 0 ? count - count % TILE_ROWS : 0;
    for (int p = 0; p < POINTS; p++) {
      panels b = find_panels(&g, NULL, p, 0, column, columns, NULL, NULL, NULL);
      b.next = p + 1 < POINTS ? packed_b_size(&g) : g.column_block * g.depth.count - p * packed_b_size(&g);
      b.depth = g.depth.count;
      const float *a = inputs + p * point_step.a;
      run.a = a, run.b = b.first, run.c_at = p * point_step.c;
      if (terms.depth && multiply_pixels(run, count, g.panel, columns) == columns) continue;
      if (done) multiply_shallow(a, t.c + p * point_step.c, square_step, done / TILE_ROWS, &b, g.depth.count);
      if (done == count) continue;
      cursor row = cursor_at(&g.rows, done);
      multiply_rows(&t, a, 0, &row, count - done, p * point_step.c, &b, g.panel);
    }
    vec total = splat(0);
    s = square_at(&plan->window, first);
    for (int64_t i = 0; i < count; i++, next_square(&plan->window, &s))
      total += transform_output(job, s, t.c + i * square_step.c, column, columns);
    if (!isfinite(fold_lanes(total, add))) job->not_finite = true;
  }
}

static inline oprack_status run_winograd(oprack_call *call) {
  const winograd_plan *plan = oprack_state(call);
  const gemm *g = &plan->point;
  float *scratch = oprack_scratch(call);
  winograd_job job = {call,
                      plan,
                      input_floats(call, plan->source),
                      input_floats(call, 1),
                      output_floats(call, 0),
                      g->packed_b ? (float *)g->packed_b : scratch,
                      bind_epilogue(call, &plan->direct.epilogue),
                      false};
  if (!g->packed_b)
    oprack_parallel_for(call, filter_items(g), grain_for(POINTS * FILTER_ROWS * g->panel), transform_filter_task, &job);
  oprack_parallel_for(call, plan->blocks * g->column_blocks, g->grain, winograd_task, &job);
  if (job.not_finite) run_framed(call, &plan->frame, &plan->direct, 1, job.in, job.filter);
  if (job.not_finite && plan->source) mend_input_gradient(call, &plan->frame, &plan->direct, 1);
  return OPRACK_OK;
}

/* Blocks of squares whose points stay in the second cache, and enough of them to share out. */
static inline void plan_points(winograd_plan *plan, int64_t workers) {
  gemm *g = &plan->point;
  int64_t depth = round_up(g->depth.count, LANES), tiles = divide_up(plan->squares, TILE_ROWS);
  g->panel = panel_for(g->columns);
  int64_t panels = divide_up(g->columns, g->panel);
  int64_t most = min(max(MAX_B_BLOCK / (POINTS * TILE_ROWS * (depth + g->columns)), depth >= 256 ? 9 : 6), 12);
  plan->blocks = divide_up(tiles, most);
  if (plan->blocks > workers) plan->blocks = round_up(plan->blocks, workers);
  g->row_block = divide_up(tiles, plan->blocks) * TILE_ROWS;
  plan->blocks = divide_up(plan->squares, g->row_block);
  int64_t parts = divide_up(workers, plan->blocks);
  g->column_block = even_block(panels, min(divide_up(panels, parts), divide_up(128, g->panel))) * g->panel;
  g->column_blocks = divide_up(g->columns, g->column_block);
  g->grain = divide_up(g->column_blocks, parts);

  /* The extra line keeps the squares from evicting each other. */
  walk_wrap(&g->batch, POINTS, (offsets){.a = depth, .c = g->column_block});
  offsets step = {.a = POINTS * depth + 16, .c = POINTS * g->column_block + 16};
  walk_wrap(&g->rows, g->row_block, step);
  g->worker_bytes = (depth + g->row_block * (step.a + step.c)) * sizeof(float);
}

/* The input's gradient is a convolution too: of the output's gradient, with the filter mirrored and transposed. */
static inline window_axis reversed(window_axis a) { return (window_axis){a.out, a.in, 3, 1, 1, 2 - a.pad}; }

OUTLINE oprack_status plan_winograd(oprack_call *call, const window *w, bool backward) {
  int64_t tap = w->in_channels * w->out_channels;
  winograd_plan plan = {run_winograd, *w, .source = 0, .first_tap = 0, .tap_step = tap};
  plan.frame = backward ? frame_for_outputs(w) : frame_for_inputs(w);
  if (frame_is_wasteful(&plan.frame)) return OPRACK_DECLINED;
  plan.direct =
      backward ? describe_phase(w, &plan.frame, 1, 0, 0, 0) : describe_patches(call, w, &plan.frame, 1, false);
  plan_gemm(call, &plan.direct, NO_CONSTANT);
  if (backward) {
    plan.window = (window){w->images, w->out_channels, w->in_channels, w->z, reversed(w->y), reversed(w->x)};
    plan.source = 2, plan.first_tap = 8 * tap, plan.tap_step = -tap;
  }
  plan.squares = count_squares(&plan.window);

  gemm *g = &plan.point;
  *g = new_gemm(plan.window.out_channels, backward ? w->out_channels : 1);
  walk_wrap(&g->depth, plan.window.in_channels, (offsets){.a = 1, .b = backward ? 1 : w->out_channels});
  plan_points(&plan, oprack_workers(call));
  size_t bytes = POINTS * packed_b_size(g) * sizeof(float);
  winograd_job job = {.plan = &plan, .filter = input_floats(call, 1)};
  if (job.filter) {
    char key[64];
    snprintf(key, sizeof key, "points %d %d %d %d", LANES, (int)g->panel, (int)g->columns, backward);
    if (!(g->packed_b = oprack_share(call, 1, key, bytes, transform_constant_filter, &job)))
      return OPRACK_RESOURCE_EXHAUSTED;
  }
  oprack_reserve_scratch(call, max(g->packed_b ? 0 : bytes, frame_bytes(&plan.frame) + product_bytes(&plan.direct)),
                         max(g->worker_bytes, plan.direct.worker_bytes));
  return keep_plan(call, &plan, sizeof plan);
}
