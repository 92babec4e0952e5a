/* DrawBoundingBoxes. */
#pragma once

#include "../unplanned.h"

/* Fills the pixels of a rectangle that are in the image. */
static inline void paint(float *image, const int64_t *shape, int64_t top, int64_t left, int64_t bottom, int64_t right,
                         const float *color) {
  for (int64_t y = max(top, 0); y <= min(bottom, shape[1] - 1); y++)
    for (int64_t x = max(left, 0); x <= min(right, shape[2] - 1); x++)
      for (int64_t c = 0; c < shape[3]; c++) image[(y * shape[2] + x) * shape[3] + c] = color[c];
}

static inline oprack_status draw_boxes_run(oprack_call *call) {
  static const float palette[][4] = {{1, 1, 0, 1},     {0, 0, 1, 1},   {1, 0, 0, 1},   {0, 1, 0, 1}, {.5f, 0, .5f, 1},
                                     {.5f, .5f, 0, 1}, {.5f, 0, 0, 1}, {0, 0, .5f, 1}, {0, 1, 1, 1}, {1, 0, 1, 1}};
  const oprack_tensor *images = oprack_input(call, 0), *boxes = oprack_input(call, 1), *given = oprack_input(call, 2);
  if (!images->size) return OPRACK_OK;
  bool has_colors = given && given->size;
  const float *colors = has_colors ? given->data : (const float *)palette, *box = boxes->data;
  int64_t turns = has_colors ? given->shape[0] : 10, stride = has_colors ? given->shape[1] : 4;
  float *image = memcpy(output_floats(call, 0), images->data, sizeof(float) * (size_t)images->size);
  for (int64_t n = 0; n < images->shape[0]; n++, image += axes_size(images, 1, 4))
    for (int64_t b = 0; b < boxes->shape[1]; b++, box += 4) {
      int64_t at[4];
      bool has_nan = false;
      for (int i = 0; i < 4; i++) {
        float edge = box[i] * (float)(images->shape[1 + i % 2] - 1);
        has_nan |= edge != edge;
        at[i] = edge > 0x1p31f ? 1ll << 31 : edge > -1 ? (int64_t)edge : -1;
      }
      if (has_nan || at[0] > at[2] || at[1] > at[3]) continue;
      const float *color = colors + b % turns * stride;
      for (int side = 0; side < 4; side += 2) {
        paint(image, images->shape, at[side], at[1], at[side], at[3], color);
        paint(image, images->shape, at[0], at[side + 1], at[2], at[side + 1], color);
      }
    }
  return OPRACK_OK;
}
