/* ImageProjectiveTransformV2 and V3, of float32 and uint8. */
#pragma once

#include "../common.h"
#include "../unfused.h"
#include "careful_blend.h"

typedef struct {
  const oprack_tensor *in, *out, *transforms;
  float fill;
  char mode; /* The first letter of CONSTANT, NEAREST, REFLECT or WRAP. */
  bool nearest;
} warp_job;

/* Brings a coordinate into the image, or onto a border of the fill value, one pixel wide. No image is at infinity. */
INLINE float warp_inside(float at, float length, char mode) {
  UNFUSED_BODY
  if (at >= 0 && at <= length - 1) return at;
  if (!isfinite(at)) return -1;
  if (mode == 'C') return at < -1 ? -1 : at > length ? length : at;
  if (mode == 'R') {
    at -= 2 * length * truncf(at / (2 * length));
    at = at < -length ? at + 2 * length : at < 0 ? -at - 1 : at < length ? at : 2 * length - at - 1;
  } else if (mode == 'W') {
    float turns = truncf(fabsf(at) / (length > 1 ? length - 1 : 1));
    at = at < 0 ? at + length * (turns + 1) : at - length * turns;
  }
  return at != at ? -1 : at < 0 ? 0 : at > length - 1 ? length - 1 : at;
}

INLINE void warp_line(const warp_job *job, int64_t line, bool is_float, bool nearest) {
  UNFUSED_BODY
  const int64_t *old = job->in->shape, *shape = job->out->shape, channels = old[3], image = line / shape[1];
  const float *t = (const float *)job->transforms->data + (job->transforms->shape[0] > 1 ? 8 * image : 0);
  const void *in = job->in->data;
  void *out = job->out->data;
  float y = (float)(line % shape[1]), fill = job->fill;
  for (int64_t column = 0; column < shape[2]; column++) {
    float x = (float)column, depth = t[6] * x + t[7] * y + 1, fractions[2];
    float at[] = {(t[3] * x + t[4] * y + t[5]) / depth, (t[0] * x + t[1] * y + t[2]) / depth};
    int64_t sides[2][2], starts[4], first = (line * shape[2] + column) * channels;
    UNROLLED(axis, 2) {
      float inside = warp_inside(at[axis], (float)old[1 + axis], job->mode);
      int64_t low = inside < 0 ? -1 : (int64_t)inside;
      fractions[axis] = inside - (float)low;
      if (nearest) low += inside < 0 ? inside > -0.5f : fractions[axis] >= 0.5f;
      sides[axis][0] = low, sides[axis][1] = low + (inside > (float)low);
    }
    UNROLLED(i, 4) {
      int64_t row = sides[0][i / 2], pixel = sides[1][i % 2];
      bool exists = (uint64_t)row < (uint64_t)old[1] && (uint64_t)pixel < (uint64_t)old[2];
      starts[i] = exists ? ((image * old[1] + row) * old[2] + pixel) * channels : -1;
    }
#define CORNER(i) \
  (starts[i] < 0 ? fill : is_float ? ((const float *)in)[starts[i] + c] : ((const uint8_t *)in)[starts[i] + c])
    for (int64_t c = 0; c < channels; c++) {
      float value = CORNER(0);
      if (!nearest) {
        float a = value, b = CORNER(1), d = CORNER(2), e = CORNER(3);
        float top = (b - a) * fractions[1] + a, bottom = (e - d) * fractions[1] + d;
        value = (bottom - top) * fractions[0] + top;
        if (is_float && !isfinite(value)) value = blend_carefully((float[]){a, b, d, e}, fractions[0], fractions[1]);
      }
      if (is_float) ((float *)out)[first + c] = value;
      else ((uint8_t *)out)[first + c] = (uint8_t)value;
    }
#undef CORNER
  }
}

UNFUSED OUTLINE void warp_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const warp_job job = *(const warp_job *)context;
  for (int64_t line = begin; line < end; line++)
    if (job.nearest) warp_line(&job, line, job.in->type == OPRACK_FLOAT32, true);
    else if (job.in->type == OPRACK_FLOAT32) warp_line(&job, line, true, false);
    else warp_line(&job, line, false, false);
}

static inline oprack_status warp_prepare(oprack_call *call) {
  return oprack_input(call, 0)->size ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status warp_run(oprack_call *call) {
  warp_job job = {oprack_input(call, 0),
                  oprack_output(call, 0),
                  oprack_input(call, 1),
                  oprack_input_count(call) > 3 ? *input_floats(call, 3) : 0,
                  *oprack_attr_string(call, "fill_mode"),
                  *oprack_attr_string(call, "interpolation") == 'N'};
  if (job.in->type == OPRACK_UINT8) job.fill = fabsf(job.fill) < 0x1p31f ? (uint8_t)(int32_t)job.fill : 0;
  oprack_parallel_for(call, axes_size(job.out, 0, 2), grain_for(8 * axes_size(job.out, 2, 4)), warp_task, &job);
  return OPRACK_OK;
}
