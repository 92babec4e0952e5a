/* The usual depthwise windows: squares of 3 or 5, with a stride of 1 or 2. A vector of channels moves along a row.
 * Each column of inputs is loaded once, and added to the sums of all the windows that hold it. */
#pragma once

#include "../gemm/epilogue.h"
#include "window.h"

enum { MAX_SIDE = 5 };

static inline bool can_slide(const window *w) {
  int64_t side = w->x.taps;
  return w->y.taps == side && w->y.rate == 1 && w->x.rate == 1 && w->x.step <= 2 &&
         (side == 3 || (side == 5 && w->out_channels % LANES == 0));
}

/* A row of the output, and the rows of the input above it. Those in the padding are NULL. */
typedef struct {
  const float *in[MAX_SIDE], *filter;
  float *out;
} sliding_rows;

typedef struct {
  const float *in[MAX_SIDE];
  int64_t steps[MAX_SIDE], x, width;
  vec sums[MAX_SIDE +
           1]; /* Of the windows that have that many columns so far. The compiler drops those never stored. */
} slider;

INLINE void take_column(slider *s, vec weights[][MAX_SIDE], int side, int lanes) {
  vec column[MAX_SIDE];
  if (__builtin_expect((uint64_t)s->x++ < (uint64_t)s->width, 1))
    UNROLLED(y, side) column[y] = load_once(s->in[y], lanes), s->in[y] += s->steps[y];
  else
    UNROLLED(y, side) column[y] = splat(0);
  UNROLLED(x, side) s->sums[side - x] = s->sums[side - x - 1];
  UNROLLED(y, side)
    UNROLLED(x, side) s->sums[x + 1] = multiply_add(column[y], weights[y][x], s->sums[x + 1]);
}

INLINE void slide_channels(const window *w, const sliding_rows *r, const epilogue *e, int64_t channel, int side,
                           int step, int lanes) {
  static const float zeros[LANES];
  const int64_t pitch = w->out_channels;
  const vec low = splat(e->clamps ? e->low : -INFINITY), high = splat(e->clamps ? e->high : INFINITY);
  const vec scale = e->scale ? load_part(e->scale + channel, lanes) : splat(1);
  const vec bias = e->bias ? load_part(e->bias + channel, lanes) : splat(-0.0f);
  vec weights[MAX_SIDE][MAX_SIDE];
  slider s = {.x = -w->x.pad, .width = w->x.in};
  UNROLLED(y, side) {
    UNROLLED(x, side) weights[y][x] = load_part(r->filter + (y * side + x) * pitch + channel, lanes);
    s.in[y] = r->in[y] ? r->in[y] + channel : zeros, s.steps[y] = r->in[y] ? pitch : 0;
  }
  UNROLLED(i, side - step) take_column(&s, weights, side, lanes);
  for (float *out = r->out + channel, *end = out + w->x.out * pitch; out != end; out += pitch) {
    UNROLLED(i, step) take_column(&s, weights, side, lanes);
    store_part(out, at_most(at_least(multiply_add(s.sums[side], scale, bias), low), high), lanes);
  }
}

INLINE void slide_row(const window *w, const sliding_rows *r, const epilogue *e, int side, int step) {
  const int64_t whole = w->out_channels / LANES * LANES;
  for (int64_t c = 0; c < whole; c += LANES) slide_channels(w, r, e, c, side, step, LANES);
  if (side == 3 && whole < w->out_channels) slide_channels(w, r, e, whole, side, step, w->out_channels & (LANES - 1));
}

/* The epilogue has no residual. */
OUTLINE void slide_window(const window *w, const sliding_rows *r, const epilogue *e) {
  if (w->x.taps == 5 && w->x.step == 1) slide_row(w, r, e, 5, 1);
  else if (w->x.taps == 5) slide_row(w, r, e, 5, 2);
  else if (w->x.step == 1) slide_row(w, r, e, 3, 1);
  else slide_row(w, r, e, 3, 2);
}

/* The row of all images' inputs that a tap reads for a row of all images' outputs, or -1 in the padding. */
static inline int64_t source_row(const window *w, int64_t row, int tap) {
  int64_t y = row % w->y.out * w->y.step - w->y.pad + tap;
  return y >= 0 && y < w->y.in ? row / w->y.out * w->y.in + y : -1;
}
