/* The gradients of pooling whose windows come as data: positions of maxima, or the edges of cells. */
#pragma once

#include "../movement/indices.h"

static inline oprack_status scattering_prepare(oprack_call *call) {
  return oprack_output(call, 0)->size && oprack_input(call, 1)->size ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status argmax_gradient_run(oprack_call *call) {
  const oprack_tensor argmax = *oprack_input(call, 2), *out = oprack_output(call, 0);
  const float *grad = input_floats(call, 1);
  const int64_t images = oprack_attr_int(call, "include_batch_in_index") ? 1 : out->shape[0];
  const int64_t limit = out->size / images, count = argmax.size / images;
  float *image = memset(out->data, 0, out->size * sizeof(float));
  for (int64_t i = 0; i < argmax.size; image += limit)
    for (int64_t end = i + count; i < end; i++) {
      const int64_t at = index_at(&argmax, i);
      if ((uint64_t)at >= (uint64_t)limit) return refuse_index(call, "argmax", oprack_input(call, 2), i, limit);
      image[at] += grad[i];
    }
  return OPRACK_OK;
}

/* Returns a checked copy of the edges along an axis of the output. On NULL the failure is recorded. */
static inline const int64_t *read_edges(oprack_call *call, int axis, const char *name) {
  const oprack_tensor *given = oprack_input(call, 1 + axis);
  const int64_t side = oprack_output(call, 0)->shape[axis];
  int64_t *edges = temporary_indices(call, given->size);
  for (int64_t i = 0; edges && i < given->size; i++)
    if ((edges[i] = index_at(given, i)) > side || edges[i] <= (i ? edges[i - 1] : -1)) {
      listing all = list_of(given, 0, given->size);
      oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s must rise within [0, %lld], but is %s", name, (long long)side,
                  all.text);
      return NULL;
    }
  return edges;
}

static inline oprack_status fractional_average_gradient_run(oprack_call *call) {
  const oprack_tensor *cells = oprack_input(call, 1), *out = oprack_output(call, 0);
  const int64_t *rows = read_edges(call, 1, "row_pooling_sequence");
  const int64_t *columns = rows ? read_edges(call, 2, "col_pooling_sequence") : NULL;
  if (!columns) return OPRACK_OK; /* The failure is recorded. */
  const int64_t height = out->shape[1], width = out->shape[2], channels = out->shape[3];
  const bool overlap = oprack_attr_int(call, "overlapping");
  const float *grad = cells->data;
  float *image = memset(out->data, 0, out->size * sizeof(float));
  for (int64_t n = 0; n < out->shape[0]; n++, image += height * width * channels)
    for (int64_t r = 0; r < cells->shape[1]; r++)
      for (int64_t c = 0; c < cells->shape[2]; c++, grad += channels) {
        const int64_t bottom = min(rows[r + 1] + overlap, height), right = min(columns[c + 1] + overlap, width);
        const float count = (float)((bottom - rows[r]) * (right - columns[c]));
        for (int64_t y = rows[r]; y < bottom; y++)
          for (int64_t x = columns[c]; x < right; x++)
            for (int64_t k = 0; k < channels; k++) image[(y * width + x) * channels + k] += grad[k] / count;
      }
  return OPRACK_OK;
}
