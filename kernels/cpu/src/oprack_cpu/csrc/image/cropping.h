/* The gradients of CropAndResize, for the images and for the boxes. */
#pragma once

#include "../simd/arrays.h"
#include "../unfused.h"

/* A line of a box's grid, between two lines of the image. `low` is -1 if it is outside. */
typedef struct {
  int64_t low, high;
  float fraction;
} crop_line;

typedef struct {
  oprack_call *call;
  const oprack_tensor *grads, *images; /* The latter gives only its shape, for the images' gradient. */
  const float *boxes;
  const int32_t *owners;
  bool nearest;
  double *totals;
} crop_job;

static inline oprack_status crop_gradient_prepare(oprack_call *call) {
  const oprack_tensor *grads = oprack_input(call, 0);
  if (!grads->size) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, 0, sizeof(crop_line) * (size_t)(grads->shape[1] + grads->shape[2]));
  return OPRACK_OK;
}

/* Writes a box's rows, and then its columns. Rounding must not push a line of a box that is in the image out of it. */
UNFUSED OUTLINE void crop_lines(const crop_job *job, int64_t box, crop_line *lines) {
  UNFUSED_BODY
  for (int axis = 1; axis <= 2; axis++) {
    float start = job->boxes[4 * box + axis - 1], stop = job->boxes[4 * box + axis + 1];
    int64_t count = job->grads->shape[axis];
    float last = (float)(job->images->shape[axis] - 1),
          step = count > 1 ? (stop - start) * last / (float)(count - 1) : 0;
    bool is_inside = start >= 0 && stop >= 0 && start <= 1 && stop <= 1;
    for (int64_t i = 0; i < count; i++, lines++) {
      float at = count > 1 ? start * last + (float)i * step : (start + stop) * 0.5f * last;
      lines->low = -1;
      if (!is_inside && !(at >= 0 && at <= last)) continue;
      at = at < 0 ? 0 : at > last ? last : at;
      int64_t low = (int64_t)at;
      float fraction = at - (float)low;
      if (job->nearest) low += fraction >= 0.5f, fraction = 0;
      *lines = (crop_line){low, low + (fraction > 0), fraction};
    }
  }
}

OUTLINE oprack_status crop_start(oprack_call *call, crop_job *job, const oprack_tensor *images, int boxes_at) {
  *job = (crop_job){call,
                    oprack_input(call, 0),
                    images,
                    input_floats(call, boxes_at),
                    oprack_input(call, boxes_at + 1)->data,
                    !strcmp(oprack_attr_string(call, "method"), "nearest"),
                    NULL};
  for (int64_t box = 0; box < job->grads->shape[0]; box++)
    if (job->owners[box] < 0 || job->owners[box] >= images->shape[0])
      return oprack_fail(call, OPRACK_OUT_OF_RANGE, "box_ind has %d, which is not in [0, %lld)", job->owners[box],
                         (long long)images->shape[0]);
  if (all_finite(job->boxes, 4 * job->grads->shape[0])) return OPRACK_OK;
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "boxes must be finite, but has an infinity or a NaN");
}

/* Each task has some channels of every pixel, so that no two add to one total. A weight of 0 masks even a NaN. */
UNFUSED OUTLINE void crop_image_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const crop_job *job = context;
  const int64_t *crops = job->grads->shape, *shape = job->images->shape, channels = shape[3];
  crop_line *rows = oprack_worker_scratch(job->call, worker), *columns = rows + crops[1];
  const float *grad = job->grads->data;
  for (int64_t box = 0; box < crops[0]; box++) {
    crop_lines(job, box, rows);
    double *image = job->totals + job->owners[box] * shape[1] * shape[2] * channels;
    for (const crop_line *y = rows; y < columns; y++)
      for (const crop_line *x = columns; x < columns + crops[2]; x++, grad += channels)
        for (int64_t row = y->low; row >= 0 && row <= y->high; row++)
          for (int64_t column = x->low; column >= 0 && column <= x->high; column++) {
            double weight =
                (row > y->low ? y->fraction : 1.0 - y->fraction) * (column > x->low ? x->fraction : 1.0 - x->fraction);
            double *pixel = image + (row * shape[2] + column) * channels;
            for (int64_t c = begin; c < end; c++) pixel[c] += weight * grad[c];
          }
  }
}

UNFUSED OUTLINE oprack_status crop_image_gradient_run(oprack_call *call) {
  crop_job job;
  const oprack_tensor *out = oprack_output(call, 0);
  oprack_status status = crop_start(call, &job, out, 1);
  if (status || !(job.totals = oprack_allocate_temporary(call, sizeof(double) * (size_t)out->size))) return status;
  memset(job.totals, 0, sizeof(double) * (size_t)out->size);
  oprack_parallel_for(call, out->shape[3], 128, crop_image_task, &job);
  for (int64_t i = 0; i < out->size; i++) ((float *)out->data)[i] = (float)job.totals[i];
  return OPRACK_OK;
}

/* The gradient times the step along each side of a cell, summed over channels: left, right, top and bottom. */
INLINE void crop_sides(float sides[4], const float *grad, const float *const corners[4], int64_t channels) {
  static const int from[] = {0, 1, 0, 2}, to[] = {2, 3, 1, 3};
  vec sums[4] = {0};
  int64_t c = 0;
  for (; c + LANES <= channels; c += LANES)
    UNROLLED(i, 4) sums[i] += load(grad + c) * (load(corners[to[i]] + c) - load(corners[from[i]] + c));
  UNROLLED(i, 4) sides[i] = c ? fold_lanes(sums[i], add) : 0;
  for (; c < channels; c++)
    UNROLLED(i, 4) sides[i] += grad[c] * (corners[to[i]][c] - corners[from[i]][c]);
}

static inline void crop_boxes_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const crop_job *job = context;
  const int64_t *crops = job->grads->shape, *shape = job->images->shape, channels = shape[3];
  crop_line *rows = oprack_worker_scratch(job->call, worker), *columns = rows + crops[1];
  float *out = output_floats(job->call, 0);
  for (int64_t box = begin; box < end; box++) {
    crop_lines(job, box, rows);
    const float *image = (const float *)job->images->data + job->owners[box] * shape[1] * shape[2] * channels;
    const float *grad = (const float *)job->grads->data + box * crops[1] * crops[2] * channels;
    double edges[4] = {0};
    for (int64_t r = 0; r < crops[1]; r++)
      for (int64_t c = 0; c < crops[2]; c++, grad += channels) {
        crop_line y = rows[r], x = columns[c];
        if (y.low < 0 || x.low < 0) continue;
        const float *top = image + y.low * shape[2] * channels, *bottom = image + y.high * shape[2] * channels;
        int64_t left = x.low * channels, right = x.high * channels;
        const float *corners[] = {top + left, top + right, bottom + left, bottom + right};
        float sides[4];
        crop_sides(sides, grad, corners, channels);
        double slopes[] = {sides[0] + (sides[1] - sides[0]) * x.fraction,
                           sides[2] + (sides[3] - sides[2]) * y.fraction};
        /* A line moves with each edge by its share of the way from the other. */
        double shares[] = {crops[1] > 1 ? (double)r / (double)(crops[1] - 1) : 0.5,
                           crops[2] > 1 ? (double)c / (double)(crops[2] - 1) : 0.5};
        UNROLLED(axis, 2)
          edges[axis] += slopes[axis] * (1 - shares[axis]), edges[2 + axis] += slopes[axis] * shares[axis];
      }
    UNROLLED(i, 4) out[4 * box + i] = (float)(edges[i] * (double)(shape[1 + i % 2] - 1));
  }
}

static inline oprack_status crop_boxes_gradient_run(oprack_call *call) {
  crop_job job;
  oprack_status status = crop_start(call, &job, oprack_input(call, 1), 2);
  if (!status)
    oprack_parallel_for(call, job.grads->shape[0], grain_for(4 * axes_size(job.grads, 1, 4)), crop_boxes_task, &job);
  return status;
}
