/* HSVToRGB and AdjustContrastv2. */
#pragma once

#include "../simd/arrays.h"
#include "../unfused.h"
#include "../unplanned.h"

/* Takes a block of pixels apart into planes, and puts them together again. */
UNFUSED OUTLINE void hsv_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  UNFUSED_BODY(void) worker;
  enum { PIXELS = 256 };
  const float *in = input_floats(context, 0);
  float *out = output_floats(context, 0), planes[3][PIXELS];
  for (int64_t at = begin; at < end; at += PIXELS) {
    int64_t count = min(end - at, PIXELS);
    for (int64_t i = 0; i < count; i++)
      UNROLLED(c, 3) planes[c][i] = in[3 * (at + i) + c];
    EACH_VECTOR(
        i, lanes, count, vec hue = load_part(planes[0] + i, lanes) * 6;
        vec saturation = load_part(planes[1] + i, lanes), value = load_part(planes[2] + i, lanes);
        vec pure[] = {absolute(hue - 3) - 1, 2 - absolute(hue - 2), 2 - absolute(hue - 4)}; UNROLLED(c, 3) {
          vec share = at_most(at_least(pure[c], splat(0)), splat(1));
          store_part(planes[c] + i, (1 - saturation + saturation * share) * value, lanes);
        });
    for (int64_t i = 0; i < count; i++)
      UNROLLED(c, 3) out[3 * (at + i) + c] = planes[c][i];
  }
}

static inline oprack_status hsv_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size / 3, grain_for(3), hsv_task, call);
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
