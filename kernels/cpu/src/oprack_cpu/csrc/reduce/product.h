/* Prod of float32. Products are kept in float64, with their exponents apart, so none leaves the range on the way. */
#pragma once

#include "../walk.h"

typedef struct {
  double fraction;
  int64_t exponent;
} scaled_product;

/* The plan is a walk over the input, a, and the output, c. */
static inline oprack_status product_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0);
  const oprack_attr *axes = oprack_find_attr(call, "axes");
  walk w = ONE_POSITION;
  for (int64_t axis = in->rank - 1, kept = 1; axis >= 0; axis--) {
    bool is_reduced = false;
    for (int64_t i = 0; i < axes->count; i++) is_reduced |= axes->ints[i] == axis;
    walk_wrap(&w, in->shape[axis], (offsets){.a = w.count, .c = is_reduced ? 0 : kept});
    if (!is_reduced) kept *= in->shape[axis];
  }
  if (!in->size || w.too_deep) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, oprack_output(call, 0)->size * sizeof(scaled_product), 0);
  return keep_plan(call, &w, sizeof w);
}

/* The factor is a product of up to four floats. Zero, infinity and NaN are scaled too, and stay as they are. */
INLINE scaled_product times(scaled_product p, double factor) {
  const double fraction = p.fraction * factor;
  if (__builtin_expect(fabs(fraction) < 0x1p-400, 0)) return (scaled_product){fraction * 0x1p600, p.exponent - 600};
  if (__builtin_expect(fabs(fraction) > 0x1p400, 0)) return (scaled_product){fraction * 0x1p-600, p.exponent + 600};
  return (scaled_product){fraction, p.exponent};
}

static inline oprack_status product_run(oprack_call *call) {
  const walk *w = oprack_state(call);
  const int64_t size = oprack_output(call, 0)->size, run = w->loops[0].size;
  const float *in = input_floats(call, 0);
  scaled_product *products = oprack_scratch(call);
  for (int64_t i = 0; i < size; i++) products[i] = (scaled_product){1, 0};
  cursor at = cursor_at(w, 0);
  for (int64_t done = 0; done < w->count; done += run, in += run, cursor_advance(&at, run)) {
    scaled_product *to = products + at.at.c, p = *to;
    int64_t i = 0;
    if (w->loops[0].step.c) {
      for (; i < run; i++) to[i] = times(to[i], in[i]);
      continue;
    }
    for (; i + 4 <= run; i += 4) p = times(p, ((double)in[i] * in[i + 1]) * ((double)in[i + 2] * in[i + 3]));
    for (; i < run; i++) p = times(p, in[i]);
    *to = p;
  }
  float *out = output_floats(call, 0);
  for (int64_t i = 0; i < size; i++) {
    const scaled_product p = products[i];
    out[i] = (float)(p.exponent ? ldexp(p.fraction, (int)max(-1200, min(p.exponent, 1200))) : p.fraction);
  }
  return OPRACK_OK;
}
