/* The usual depthwise window, 3 by 3 with a stride of 1 or 2. A vector of channels moves along a row with its nine
 * weights in registers, and each input is loaded once. */
#pragma once

#include "../gemm/epilogue.h"
#include "window.h"

static inline bool is_three_by_three(const window *w) {
  return w->y.taps == 3 && w->x.taps == 3 && w->y.rate == 1 && w->x.rate == 1 && w->x.step <= 2;
}

/* A row of the output, and the rows of the input above it. Those in the padding are NULL. */
typedef struct {
  const float *in[3], *filter;
  float *out;
} three_rows;

typedef struct {
  vec v[3];
} column;

INLINE vec add_column(vec sum, column c, const vec *weights) {
  UNROLLED(y, 3) sum = multiply_add(c.v[y], weights[3 * y], sum);
  return sum;
}

INLINE void slide_channels(const window *w, const three_rows *r, const epilogue *e, int64_t channel, int step,
                           int lanes) {
  static const float zeros[LANES];
  const int64_t pitch = w->out_channels, width = w->x.in, count = w->x.out;
  const vec zero = splat(0), low = splat(e->clamps ? e->low : -INFINITY), high = splat(e->clamps ? e->high : INFINITY);
  const vec scale = e->scale ? load_part(e->scale + channel, lanes) : splat(1);
  const vec bias = e->bias ? load_part(e->bias + channel, lanes) : -zero;
  vec weights[9];
  UNROLLED(i, 9) weights[i] = load_part(r->filter + i * pitch + channel, lanes);
  const float *in[3];
  int64_t steps[3], x = -w->x.pad;
  UNROLLED(y, 3) in[y] = r->in[y] ? r->in[y] + channel : zeros, steps[y] = r->in[y] ? pitch : 0;
#define NEXT_COLUMN(c)                                                  \
  if (__builtin_expect((uint64_t)x++ < (uint64_t)width, 1))             \
    UNROLLED(y, 3) c.v[y] = load_once(in[y], lanes), in[y] += steps[y]; \
  else c = (column) {                                                   \
      { zero, zero, zero }                                              \
    }

  column c;
  NEXT_COLUMN(c);
  vec first = add_column(zero, c, weights), second = zero; /* The sums that have one column, and two. */
  if (step == 1) {
    NEXT_COLUMN(c);
    second = add_column(first, c, weights + 1), first = add_column(zero, c, weights);
  }
  for (float *out = r->out + channel, *end = out + count * pitch; out != end; out += pitch) {
    if (step == 2) {
      NEXT_COLUMN(c);
      second = add_column(first, c, weights + 1);
    }
    NEXT_COLUMN(c);
    vec sum = multiply_add(add_column(second, c, weights + 2), scale, bias);
    store_part(out, at_most(at_least(sum, low), high), lanes);
    second = add_column(first, c, weights + 1), first = add_column(zero, c, weights);
  }
#undef NEXT_COLUMN
}

/* The epilogue has no residual. */
OUTLINE void slide_three_by_three(const window *w, const three_rows *r, const epilogue *e) {
  if (w->x.step == 1) EACH_VECTOR(c, lanes, w->out_channels, slide_channels(w, r, e, c, 1, lanes));
  else EACH_VECTOR(c, lanes, w->out_channels, slide_channels(w, r, e, c, 2, lanes));
}

/* The row of all images' inputs that a tap reads for a row of all images' outputs, or -1 in the padding. */
static inline int64_t source_row(const window *w, int64_t row, int tap) {
  int64_t y = row % w->y.out * w->y.step - w->y.pad + tap;
  return y >= 0 && y < w->y.in ? row / w->y.out * w->y.in + y : -1;
}
