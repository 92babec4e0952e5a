/* Windows that keep channels apart: pooling, depthwise convolution and its input's gradient. Vectors run along
 * the channels. A row of results is cut into stretches, in each of which every pixel has the same taps. */
#pragma once

#include "../gemm/epilogue.h"
#include "window.h"

typedef enum { WEIGHTED, THREE_WEIGHTS, LARGEST, AVERAGE } stencil_kind;

typedef struct {
  int64_t first, count;
  taps taps; /* Of the first pixel. */
} stretch;

typedef struct {
  runner run;
  window window;
  bool backward; /* From the window's outputs to its inputs. */
  epilogue_plan epilogue;
  int64_t count;
  stretch stretches[];
} stencil_plan;

static inline taps ascending(taps t) {
  return (taps){t.count, t.first + (t.count - 1) * t.step, -t.step, t.source + (t.count - 1) * t.source_step,
                -t.source_step};
}

static inline taps taps_inside(const window_axis *axis, bool backward, int64_t at) {
  return backward ? clip_taps(ascending(backward_taps(axis, at)), axis->out)
                  : clip_taps(forward_taps(axis, at), axis->in);
}

/* Returns the number of stretches, and lists them unless `list` is NULL. */
static inline int64_t list_stretches(stretch *list, const window_axis *axis, bool backward) {
  int64_t size = backward ? axis->in : axis->out, spacing = backward ? axis->step : 1, count = 0;
  for (int64_t phase = 0; phase < min(spacing, size); phase++) {
    taps last = {.count = -1};
    for (int64_t at = phase; at < size; at += spacing) {
      taps t = taps_inside(axis, backward, at);
      if (t.count != last.count || t.first != last.first) {
        if (list) list[count] = (stretch){at, 0, t};
        count++, last = t;
      }
      if (list) list[count - 1].count++;
    }
  }
  return count;
}

OUTLINE oprack_status plan_stencil(oprack_call *call, const window *w, bool backward, runner run) {
  int64_t count = list_stretches(NULL, &w->x, backward);
  stencil_plan *plan = oprack_allocate_state(call, sizeof *plan + count * sizeof(stretch));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  plan->run = run, plan->window = *w, plan->backward = backward, plan->epilogue = plan_epilogue(call);
  plan->count = list_stretches(plan->stretches, &w->x, backward);
  return OPRACK_OK;
}

typedef struct {
  int64_t count, in_step, filter_step;
} tap_loop;

/* One stretch of one row, as addresses. */
typedef struct {
  const float *in, *filter;
  float *out;
  int64_t out_at, pixels, channels, in_step, out_step;
  tap_loop z, y, x; /* Only pooling has several planes. */
  const epilogue *epilogue;
} stencil;

/* Takes in one row of the window. */
INLINE void add_taps(stencil_kind kind, register_block sums, const stencil *s, const float *in, const float *filter,
                     int rows, int vectors, int lanes) {
  for (int64_t x = 0; x < s->x.count; x++)
    EACH_SUM(r, v) {
      vec value = load_part(in + x * s->x.in_step + r * s->in_step + v * LANES, LANES_OF(v)), *sum = &sums[r][v];
      if (kind == WEIGHTED)
        *sum = multiply_add(value, load_part(filter + x * s->x.filter_step + v * LANES, LANES_OF(v)), *sum);
      else *sum = kind == LARGEST ? maximum(*sum, value) : *sum + value;
    }
}

/* The same for three taps that are as far apart as the pixels, so that one load serves three sums. */
INLINE void add_three_taps(register_block sums, const stencil *s, const float *in, const float *filter, int rows,
                           int vectors, int lanes) {
  UNROLLED(v, vectors) {
    vec weights[3];
    UNROLLED(x, 3) weights[x] = load_part(filter + x * s->x.filter_step + v * LANES, LANES_OF(v));
    UNROLLED(pixel, rows + 2) {
      vec value = load_once(in + pixel * s->in_step + v * LANES, LANES_OF(v));
      UNROLLED(x, 3)
        if (pixel >= x && pixel - x < rows) sums[pixel - x][v] = multiply_add(value, weights[x], sums[pixel - x][v]);
    }
  }
}

/* Computes `rows` pixels by `vectors` of channels. The result is NaN if an average's sum was not finite. */
INLINE vec stencil_block(stencil_kind kind, const stencil *s, int64_t pixel, int64_t channel, int rows, int vectors,
                         int lanes) {
  register_block sums;
  EACH_SUM(r, v) sums[r][v] = splat(kind == LARGEST ? -INFINITY : 0);
  const bool pools = kind == LARGEST || kind == AVERAGE;
  for (int64_t z = 0; z < (pools ? s->z.count : 1); z++)
    for (int64_t y = 0; y < s->y.count; y++) {
      const float *in = s->in + pixel * s->in_step + z * s->z.in_step + y * s->y.in_step + channel;
      const float *filter = !pools ? s->filter + y * s->y.filter_step + channel : NULL;
      if (kind == THREE_WEIGHTS) add_three_taps(sums, s, in, filter, rows, vectors, lanes);
      else add_taps(kind, sums, s, in, filter, rows, vectors, lanes);
    }
  vec total = splat(0);
  if (kind == AVERAGE)
    EACH_SUM(r, v) total += sums[r][v], sums[r][v] /= (float)(s->z.count * s->y.count * s->x.count);
  int64_t row_at[BLOCK_ROWS];
  UNROLLED(r, rows) row_at[r] = s->out_at + (pixel + r) * s->out_step;
  finish_block(sums, rows, vectors, lanes, pools ? NULL : s->epilogue, s->out, row_at, channel);
  return total - total;
}

INLINE vec stencil_pixels(stencil_kind kind, const stencil *s, int64_t pixel, int rows, int vectors) {
  vec check = splat(0);
  int64_t c = 0;
  for (; c + vectors * LANES <= s->channels; c += vectors * LANES)
    check += stencil_block(kind, s, pixel, c, rows, vectors, LANES);
  for (; c < s->channels; c += LANES) check += stencil_block(kind, s, pixel, c, rows, 1, lanes_for(s->channels - c));
  return check;
}

/* Returns false if an average's sum was not finite. */
INLINE bool apply_stencil(stencil_kind kind, const stencil *shared) {
  const stencil copy = *shared, *s = &copy; /* Which no store can change, so that it stays in registers. */
  vec check = splat(0);
  int64_t pixel = 0;
  /* Pooling has no weights for pixels to share. One at a time, it reads in order, which memory does best. */
  bool in_order = (kind == LARGEST || kind == AVERAGE) && s->channels % (4 * LANES) == 0;
  for (; !in_order && pixel + 4 <= s->pixels; pixel += 4) check += stencil_pixels(kind, s, pixel, 4, 2);
  for (; pixel < s->pixels; pixel++) check += stencil_pixels(kind, s, pixel, 1, 4);
  return kind != AVERAGE || fold_lanes(check, add) == 0;
}

typedef struct {
  const stencil_plan *plan;
  void (*apply)(const stencil *);
  const float *in, *filter;
  float *out;
  epilogue epilogue;
} stencil_job;

static inline void stencil_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const stencil_job *job = context;
  const stencil_plan *plan = job->plan;
  const window *w = &plan->window;
  bool backward = plan->backward;
  int64_t channels = w->out_channels, height = backward ? w->y.in : w->y.out, in_height = backward ? w->y.out : w->y.in;
  int64_t in_row = (backward ? w->x.out : w->x.in) * channels, out_row = (backward ? w->x.in : w->x.out) * channels;
  stencil s = {.out = job->out,
               .channels = channels,
               .in_step = (backward ? 1 : w->x.step) * channels,
               .out_step = (backward ? w->x.step : 1) * channels,
               .epilogue = has_epilogue(&plan->epilogue) ? &job->epilogue : NULL};
  for (int64_t row = begin; row < end; row++) {
    taps y = taps_inside(&w->y, backward, row % height);
    int64_t plane = row / height;
    taps z = w->z.in > 1 ? taps_inside(&w->z, false, plane % w->z.out) : (taps){.count = 1};
    const float *in = job->in + ((plane / w->z.out * w->z.in + z.source) * in_height + y.source) * in_row;
    s.z = (tap_loop){z.count, in_height * in_row, 0};
    s.y = (tap_loop){y.count, y.source_step * in_row, y.step * w->x.taps * channels};
    for (const stretch *part = plan->stretches; part < plan->stretches + plan->count; part++) {
      taps x = part->taps;
      s.x = (tap_loop){x.count, x.source_step * channels, x.step * channels};
      s.in = in + x.source * channels;
      if (job->filter) s.filter = job->filter + (y.first * w->x.taps + x.first) * channels;
      s.out_at = row * out_row + part->first * channels, s.pixels = part->count;
      job->apply(&s);
    }
  }
}

OUTLINE void run_stencil(oprack_call *call, void (*apply)(const stencil *), const float *in, const float *filter,
                         float *out) {
  const stencil_plan *plan = oprack_state(call);
  const window *w = &plan->window;
  stencil_job job = {plan, apply, in, filter, out, bind_epilogue(call, &plan->epilogue)};
  int64_t row_cost = w->x.out * max(w->out_channels, LANES) * min(w->y.taps, w->y.in) * min(w->x.taps, w->x.in) / 4;
  int64_t rows = w->images * w->z.out * (plan->backward ? w->y.in : w->y.out);
  oprack_parallel_for(call, rows, grain_for(row_cost * min(w->z.taps, w->z.in)), stencil_task, &job);
}
