/* ResizeBilinear of uint8 and float32 images. */
#pragma once

#include "bilinear.h"

typedef struct {
  oprack_call *call;
  const oprack_tensor *in, *out;
  const grid_line *taps; /* For each new row, and then for each new column. */
} resize_job;

UNFUSED OUTLINE void resize_taps(grid_line *taps, int64_t old, int64_t count, bool aligned, bool centered) {
  UNFUSED_BODY
  float step = aligned && count > 1 ? (float)(old - 1) / (float)(count - 1) : (float)old / (float)count;
  float offset = centered ? 0.5f : 0;
  for (int64_t i = 0; i < count; i++) {
    float at = ((float)i + offset) * step - offset, low = floorf(at);
    taps[i] = (grid_line){min(max((int64_t)low, 0), old - 1), min(max((int64_t)ceilf(at), 0), old - 1), at - low};
  }
}

static inline oprack_status resize_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  if (!in->size || !out->size) return OPRACK_DECLINED;
  grid_line *taps = oprack_allocate_state(call, (size_t)(out->shape[1] + out->shape[2]) * sizeof *taps);
  if (!taps) return OPRACK_RESOURCE_EXHAUSTED;
  bool aligned = oprack_attr_int(call, "align_corners"), centered = oprack_attr_int(call, "half_pixel_centers");
  resize_taps(taps, in->shape[1], out->shape[1], aligned, centered);
  resize_taps(taps + out->shape[1], in->shape[2], out->shape[2], aligned, centered);
  if (in->type == OPRACK_UINT8) oprack_reserve_scratch(call, 0, (sizeof(float) + 4) * (size_t)axes_size(out, 2, 4));
  return OPRACK_OK;
}

/* Lays each new pixel's left and right neighbours out side by side, so that the arithmetic runs over plain arrays. */
INLINE void resize_gather(uint8_t *restrict left, uint8_t *restrict right, const uint8_t *restrict row,
                          const grid_line *columns, int64_t width, int64_t channels) {
  int64_t x = 0;
  /* One move of four bytes is quicker than moving three, wherever both rows have another pixel. */
  for (; channels == 3 && x + 1 < width && columns[x].high < columns[width - 1].high; x++)
    memcpy(left + 3 * x, row + 3 * columns[x].low, 4), memcpy(right + 3 * x, row + 3 * columns[x].high, 4);
  for (; x < width; x++) {
    memcpy(left + x * channels, row + columns[x].low * channels, (size_t)channels);
    memcpy(right + x * channels, row + columns[x].high * channels, (size_t)channels);
  }
}

UNFUSED OUTLINE void resize_blend(float *restrict out, const uint8_t *restrict corners, const float *restrict across,
                                  float down, int64_t count) {
  UNFUSED_BODY
  for (int64_t i = 0; i < count; i++) {
    float top = corners[i] + (float)(corners[count + i] - corners[i]) * across[i];
    float bottom = corners[2 * count + i] + (float)(corners[3 * count + i] - corners[2 * count + i]) * across[i];
    out[i] = top + (bottom - top) * down;
  }
}

static inline void resize_bytes_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const resize_job *job = context;
  int64_t height = job->out->shape[1], width = job->out->shape[2], channels = job->out->shape[3];
  int64_t count = width * channels, stride = axes_size(job->in, 2, 4);
  const grid_line *columns = job->taps + height;
  float *across = oprack_worker_scratch(job->call, worker);
  uint8_t *corners = (uint8_t *)(across + count);
  for (int64_t x = 0; x < width; x++)
    for (int64_t c = 0; c < channels; c++) across[x * channels + c] = columns[x].fraction;
  for (int64_t line = begin; line < end; line++) {
    grid_line row = job->taps[line % height];
    const uint8_t *image = (const uint8_t *)job->in->data + line / height * job->in->shape[1] * stride;
    for (int side = 0; side < 2; side++) {
      const uint8_t *source = image + (side ? row.high : row.low) * stride;
      uint8_t *left = corners + 2 * side * count;
      if (channels == 3) resize_gather(left, left + count, source, columns, width, 3);
      else if (channels == 1) resize_gather(left, left + count, source, columns, width, 1);
      else resize_gather(left, left + count, source, columns, width, channels);
    }
    resize_blend((float *)job->out->data + line * count, corners, across, row.fraction, count);
  }
}

static inline void resize_floats_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const resize_job *job = context;
  const int64_t *shape = job->out->shape, stride = axes_size(job->in, 2, 4);
  for (int64_t line = begin; line < end; line++)
    sample_row((float *)job->out->data + line * shape[2] * shape[3],
               (const float *)job->in->data + line / shape[1] * job->in->shape[1] * stride, stride, shape[3],
               job->taps[line % shape[1]], job->taps + shape[1], shape[2], 0);
}

static inline oprack_status resize_run(oprack_call *call) {
  resize_job job = {call, oprack_input(call, 0), oprack_output(call, 0), oprack_state(call)};
  oprack_parallel_for(call, axes_size(job.out, 0, 2), 8 * grain_for(axes_size(job.out, 2, 4)),
                      job.in->type == OPRACK_UINT8 ? resize_bytes_task : resize_floats_task, &job);
  return OPRACK_OK;
}
