/* MaxPool and AvgPool, of images and of volumes. */
#pragma once

#include "stencil.h"

/* A window that holds only padding has no maximum or average; the NumPy kernel says what happens then. */
static inline bool always_sees_input(const window_axis *a) {
  return a->rate == 1 && taps_inside(a, false, 0).count && taps_inside(a, false, a->out - 1).count;
}

OUTLINE oprack_status plan_pooling(oprack_call *call, const oprack_tensor *in, const oprack_tensor *out) {
  window w;
  if (!read_window(call, in, out, &w) || w.in_channels != w.out_channels) return OPRACK_DECLINED;
  if (!always_sees_input(&w.z) || !always_sees_input(&w.y) || !always_sees_input(&w.x)) return OPRACK_DECLINED;
  return plan_stencil(call, &w, false, NULL);
}

static inline oprack_status pool_prepare(oprack_call *call) {
  return plan_pooling(call, oprack_input(call, 0), oprack_output(call, 0));
}

static inline void largest_stencil(const stencil *s) { apply_stencil(LARGEST, s); }

/* Sums in float32, unless the window is large or that overflows. */
static inline void average_stencil(const stencil *s) {
  double count = (double)(s->z.count * s->y.count * s->x.count);
  if (count <= 64 && apply_stencil(AVERAGE, s)) return;
  for (int64_t pixel = 0; pixel < s->pixels; pixel++)
    EACH_VECTOR(c, lanes, s->channels, {
      const float *in = s->in + pixel * s->in_step + c;
      wide sum = widen(splat(0));
      for (int64_t z = 0; z < s->z.count; z++, in += s->z.in_step)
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
