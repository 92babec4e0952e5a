/* HSVToRGB, AdjustHue and AdjustContrastv2. */
#pragma once

#include "../simd/arrays.h"
#include "../unfused.h"
#include "../unplanned.h"

/* One channel of the fully saturated colour, for a hue in sixths of a turn. */
INLINE vec pure_channel(vec hue, int channel) {
  vec share = channel ? 2 - absolute(hue - (float)(2 * channel)) : absolute(hue - 3) - 1;
  return at_most(at_least(share, splat(0)), splat(1));
}

INLINE void hsv_to_rgb(vec pixel[3]) {
  UNFUSED_BODY
  vec hue = pixel[0] * 6, saturation = pixel[1], value = pixel[2];
  UNROLLED(c, 3) pixel[c] = (1 - saturation + saturation * pure_channel(hue, c)) * value;
}

/* `turn` is in sixths. A pixel that is not finite becomes NaN. */
INLINE void turn_hue(vec pixel[3], float turn) {
  UNFUSED_BODY
  vec red = pixel[0], green = pixel[1], blue = pixel[2];
  vec top = at_least(at_least(red, green), blue), bottom = at_most(at_most(red, green), blue), spread = top - bottom;
  vec slope = choose(equal(red, top), green - blue, choose(equal(green, top), blue - red, red - green));
  vec base = choose(equal(red, top), splat(0), choose(equal(green, top), splat(2), splat(4)));
  vec hue = slope / choose(equal(spread, splat(0)), splat(1), spread) + base + turn;
  vec below = choose(less(hue, splat(-6)), splat(12), splat(6)),
      above = choose(less(hue, splat(6)), splat(0), splat(-6));
  hue += choose(less(hue, splat(0)), below, above);
  vec spoilt = (red - red) + (green - green) + (blue - blue);
  UNROLLED(c, 3) pixel[c] = bottom + spread * pure_channel(hue, c) + spoilt;
}

/* Takes a block of pixels apart into planes, and puts them together again. AdjustHue is the op with a second input. */
UNFUSED OUTLINE void color_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  UNFUSED_BODY(void) worker;
  enum { PIXELS = 256 };
  const float *in = input_floats(context, 0);
  const bool turns = oprack_input(context, 1);
  const float turn = turns ? fmodf(*input_floats(context, 1), 1) * 6 : 0;
  float *out = output_floats(context, 0), planes[3][PIXELS];
  for (int64_t at = begin; at < end; at += PIXELS) {
    int64_t count = min(end - at, PIXELS);
    for (int64_t i = 0; i < count; i++)
      UNROLLED(c, 3) planes[c][i] = in[3 * (at + i) + c];
    EACH_VECTOR(i, lanes, count, {
      vec pixel[3];
      UNROLLED(c, 3) pixel[c] = load_part(planes[c] + i, lanes);
      if (turns) turn_hue(pixel, turn);
      else hsv_to_rgb(pixel);
      UNROLLED(c, 3) store_part(planes[c] + i, pixel[c], lanes);
    });
    for (int64_t i = 0; i < count; i++)
      UNROLLED(c, 3) out[3 * (at + i) + c] = planes[c][i];
  }
}

static inline oprack_status color_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size / 3, grain_for(3), color_task, call);
  return OPRACK_OK;
}

/* An image is read in strips of whole pixels and whole vectors, so that each lane keeps to one channel. */
INLINE int64_t contrast_strip(const oprack_call *call) {
  int64_t channels = size_from_end(oprack_input(call, 0), 0);
  return round_up(128, channels % LANES ? channels * LANES : channels);
}

static inline oprack_status contrast_prepare(oprack_call *call) {
  if (!oprack_input(call, 0)->size) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, 0, (sizeof(double) + sizeof(float)) * (size_t)contrast_strip(call));
  return OPRACK_OK;
}

UNFUSED OUTLINE void contrast_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  UNFUSED_BODY
  const oprack_tensor *images = oprack_input(context, 0);
  int64_t channels = size_from_end(images, 0), size = axes_size(images, images->rank - 3, images->rank);
  int64_t strip = min(contrast_strip(context), size);
  double *totals = oprack_worker_scratch(context, worker);
  float *means = (float *)(totals + strip), factor = *input_floats(context, 1);
  for (int64_t image = begin; image < end; image++) {
    const float *x = (const float *)images->data + image * size;
    float *y = output_floats(context, 0) + image * size;
    memset(totals, 0, sizeof *totals * (size_t)strip);
    for (int64_t at = 0; at < size; at += strip)
      for (int64_t i = 0, count = min(strip, size - at); i < count; i++) totals[i] += x[at + i];
    for (int64_t c = 0; c < channels; c++) {
      double total = 0;
      for (int64_t i = c; i < strip; i += channels) total += totals[i];
      for (int64_t i = c; i < strip; i += channels) means[i] = (float)(total / (double)(size / channels));
    }
    for (int64_t at = 0; at < size; at += strip)
      EACH_VECTOR(i, lanes, min(strip, size - at), vec mean = load_part(means + i, lanes);
                  store_part(y + at + i, (load_part(x + at + i, lanes) - mean) * factor + mean, lanes));
  }
}

static inline oprack_status contrast_run(oprack_call *call) {
  const oprack_tensor *images = oprack_input(call, 0);
  int64_t count = axes_size(images, 0, images->rank - 3);
  oprack_parallel_for(call, count, grain_for(images->size / count), contrast_task, call);
  return OPRACK_OK;
}
