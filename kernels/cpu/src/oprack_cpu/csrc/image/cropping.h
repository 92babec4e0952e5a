/* CropAndResize, and its gradients for the images and for the boxes. */
#pragma once

#include "bilinear.h"

typedef struct {
  oprack_call *call;
  const oprack_tensor *crops, *images; /* Either may be a gradient. */
  const float *boxes;
  const int32_t *owners;
  bool nearest;
  double *totals;
} crop_job;

static inline oprack_status reserve_grid(oprack_call *call, const oprack_tensor *crops) {
  if (!crops->size) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, 0, sizeof(grid_line) * (size_t)(crops->shape[1] + crops->shape[2]));
  return OPRACK_OK;
}

static inline oprack_status crop_prepare(oprack_call *call) { return reserve_grid(call, oprack_output(call, 0)); }
static inline oprack_status crop_gradient_prepare(oprack_call *call) {
  return reserve_grid(call, oprack_input(call, 0));
}

/* Writes a box's rows, and then its columns. Rounding must not push a line of a box that is in the image out of it. */
UNFUSED OUTLINE void crop_lines(const crop_job *job, int64_t box, grid_line *lines) {
  UNFUSED_BODY
  for (int axis = 1; axis <= 2; axis++) {
    float start = job->boxes[4 * box + axis - 1], stop = job->boxes[4 * box + axis + 1];
    int64_t count = job->crops->shape[axis];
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
      *lines = (grid_line){low, low + (fraction > 0), fraction};
    }
  }
}

OUTLINE oprack_status crop_start(oprack_call *call, crop_job *job, const oprack_tensor *crops,
                                 const oprack_tensor *images, int boxes_at) {
  *job = (crop_job){call,
                    crops,
                    images,
                    input_floats(call, boxes_at),
                    oprack_input(call, boxes_at + 1)->data,
                    !strcmp(oprack_attr_string(call, "method"), "nearest"),
                    NULL};
  for (int64_t box = 0; box < job->crops->shape[0]; box++)
    if (job->owners[box] < 0 || job->owners[box] >= images->shape[0])
      return oprack_fail(call, OPRACK_OUT_OF_RANGE, "box_ind has %d, which is not in [0, %lld)", job->owners[box],
                         (long long)images->shape[0]);
  if (all_finite(job->boxes, 4 * job->crops->shape[0])) return OPRACK_OK;
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "boxes must be finite, but has an infinity or a NaN");
}

static inline void crop_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const crop_job *job = context;
  const int64_t *crops = job->crops->shape, channels = crops[3], stride = axes_size(job->images, 2, 4);
  grid_line *rows = oprack_worker_scratch(job->call, worker), *columns = rows + crops[1];
  float fill = (float)oprack_attr_float(job->call, "extrapolation_value");
  float *out = (float *)job->crops->data + begin * axes_size(job->crops, 1, 4);
  for (int64_t box = begin; box < end; box++) {
    crop_lines(job, box, rows);
    const float *image = (const float *)job->images->data + job->owners[box] * job->images->shape[1] * stride;
    for (const grid_line *y = rows; y < columns; y++, out += crops[2] * channels) {
      if (!job->nearest || y->low < 0) {
        sample_row(out, image, stride, channels, *y, columns, crops[2], fill);
        continue;
      }
      for (int64_t x = 0; x < crops[2]; x++)
        if (columns[x].low >= 0)
          copy_floats(out + x * channels, image + y->low * stride + columns[x].low * channels, channels);
        else EACH_VECTOR(c, lanes, channels, store_part(out + x * channels + c, splat(fill), lanes));
    }
  }
}

static inline oprack_status crop_run(oprack_call *call) {
  crop_job job;
  oprack_status status = crop_start(call, &job, oprack_output(call, 0), oprack_input(call, 0), 1);
  if (!status)
    oprack_parallel_for(call, job.crops->shape[0], grain_for(2 * axes_size(job.crops, 1, 4)), crop_task, &job);
  return status;
}

/* Each task has some channels of every pixel, so that no two add to one total. A weight of 0 masks even a NaN. */
UNFUSED OUTLINE void crop_image_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const crop_job *job = context;
  const int64_t *crops = job->crops->shape, *shape = job->images->shape, channels = shape[3];
  grid_line *rows = oprack_worker_scratch(job->call, worker), *columns = rows + crops[1];
  const float *grad = job->crops->data;
  for (int64_t box = 0; box < crops[0]; box++) {
    crop_lines(job, box, rows);
    double *image = job->totals + job->owners[box] * shape[1] * shape[2] * channels;
    for (const grid_line *y = rows; y < columns; y++)
      for (const grid_line *x = columns; x < columns + crops[2]; x++, grad += channels)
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
  oprack_status status = crop_start(call, &job, oprack_input(call, 0), out, 1);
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
  const int64_t *crops = job->crops->shape, *shape = job->images->shape, channels = shape[3];
  grid_line *rows = oprack_worker_scratch(job->call, worker), *columns = rows + crops[1];
  float *out = output_floats(job->call, 0);
  for (int64_t box = begin; box < end; box++) {
    crop_lines(job, box, rows);
    const float *image = (const float *)job->images->data + job->owners[box] * shape[1] * shape[2] * channels;
    const float *grad = (const float *)job->crops->data + box * crops[1] * crops[2] * channels;
    double edges[4] = {0};
    for (int64_t r = 0; r < crops[1]; r++)
      for (int64_t c = 0; c < crops[2]; c++, grad += channels) {
        grid_line y = rows[r], x = columns[c];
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
  oprack_status status = crop_start(call, &job, oprack_input(call, 0), oprack_input(call, 1), 2);
  if (!status)
    oprack_parallel_for(call, job.crops->shape[0], grain_for(4 * axes_size(job.crops, 1, 4)), crop_boxes_task, &job);
  return status;
}
