/* The geometry that convolutions and pooling share: a window that slides over images or volumes, channels last. */
#pragma once

#include "../common.h"

/* Along one axis, tap t of output o reads input o * step + t * rate - pad. */
typedef struct {
  int64_t in, out, taps, step, rate, pad;
} window_axis;

/* An image is a volume of one plane. */
#define ONE_PLANE ((window_axis){1, 1, 1, 1, 1, 0})

typedef struct {
  int64_t images, in_channels, out_channels;
  window_axis z, y, x;
} window;

static inline bool is_planar(const window *w) { return w->z.in == 1 && w->z.out == 1 && w->z.taps == 1 && !w->z.pad; }

typedef enum { FORWARD, INPUT_GRADIENT, FILTER_GRADIENT } direction;

/* Reads the attrs that the op's check derived. `in` and `out` have the shapes of the forward op's input and output.
 * Returns false for a layout that is left to the NumPy kernel. */
OUTLINE bool read_window(const oprack_call *call, const oprack_tensor *in, const oprack_tensor *out, window *w) {
  const oprack_attr *taps = oprack_find_attr(call, "window"), *steps = oprack_find_attr(call, "steps");
  const oprack_attr *rates = oprack_find_attr(call, "rates"), *pads = oprack_find_attr(call, "pads");
  bool across_channels = oprack_find_attr(call, "spatial") && !int_or_zero(call, "spatial");
  if (across_channels || int_or_zero(call, "channels_first") || !in->size || !out->size) return false;
  if (!taps || !steps || !rates || !pads || taps->count < 2 || taps->count > 3 || in->rank <= taps->count) return false;
  int count = (int)taps->count;
  *w = (window){axes_size(in, 0, in->rank - count - 1), size_from_end(in, 0), size_from_end(out, 0), .z = ONE_PLANE};
  window_axis *axes[] = {&w->x, &w->y, &w->z};
  for (int i = 0; i < count; i++) {
    if (!taps->ints[i]) return false;
    *axes[count - 1 - i] = (window_axis){size_from_end(in, count - i),
                                         size_from_end(out, count - i),
                                         taps->ints[i],
                                         steps->ints[i],
                                         rates->ints[i],
                                         pads->ints[2 * i]};
  }
  return true;
}

/* Evenly spaced taps: the i-th is number `first + i * step`, and reads position `source + i * source_step`. */
typedef struct {
  int64_t count, first, step, source, source_step;
} taps;

/* Drops the taps that read outside of 0 to `size`. Their sources must ascend. */
OUTLINE taps clip_taps(taps t, int64_t size) {
  int64_t skipped = t.source < 0 ? divide_up(-t.source, t.source_step) : 0;
  int64_t end = t.source < size ? min(t.count, divide_up(size - t.source, t.source_step)) : 0;
  if (end <= skipped) return (taps){0, 0, t.step, 0, t.source_step};
  return (taps){end - skipped, t.first + skipped * t.step, t.step, t.source + skipped * t.source_step, t.source_step};
}

/* The taps of one output, and the inputs that they read. */
static inline taps forward_taps(const window_axis *axis, int64_t out) {
  return (taps){axis->taps, 0, 1, out * axis->step - axis->pad, axis->rate};
}

/* The taps that read one input, and the outputs for which they do. */
OUTLINE taps backward_taps(const window_axis *axis, int64_t in) {
  int64_t divisor = axis->step;
  for (int64_t rest = axis->rate, next; rest; divisor = rest, rest = next) next = divisor % rest;
  taps t = {.step = axis->step / divisor, .source_step = -axis->rate / divisor};
  for (int64_t tap = 0; tap < min(axis->taps, t.step); tap++) {
    int64_t distance = in + axis->pad - tap * axis->rate;
    if (distance % axis->step == 0)
      return (taps){divide_up(axis->taps - tap, t.step), tap, t.step, distance / axis->step, t.source_step};
  }
  return t;
}
