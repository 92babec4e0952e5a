/* Bilinear sampling of a float32 image on a grid, which resizing and cropping share. */
#pragma once

#include "../simd/arrays.h"
#include "../unfused.h"
#include "careful_blend.h"

/* A line of a grid, between two lines of the image. `low` is -1 if it is outside. */
typedef struct {
  int64_t low, high;
  float fraction;
} grid_line;

#define LERP(low, high, fraction) (((high) - (low)) * (fraction) + (low))

/* Writes the `width` pixels of the grid's row `y`. Those outside the image get `fill`. */
UNFUSED OUTLINE void sample_row(float *out, const float *image, int64_t stride, int64_t channels, grid_line y,
                                const grid_line *columns, int64_t width, float fill) {
  UNFUSED_BODY
  const float *top = image + max(y.low, 0) * stride, *bottom = image + (y.low < 0 ? 0 : y.high) * stride;
  for (int64_t i = 0; i < width; i++) {
    const grid_line x = columns[i];
    float *pixel = out + i * channels;
    if ((y.low | x.low) < 0) {
      EACH_VECTOR(c, lanes, channels, store_part(pixel + c, splat(fill), lanes));
    } else if (channels == 1) {
      float upper = LERP(top[x.low], top[x.high], x.fraction), lower = LERP(bottom[x.low], bottom[x.high], x.fraction);
      *pixel = LERP(upper, lower, y.fraction);
    } else {
      int64_t left = x.low * channels, right = x.high * channels;
      EACH_VECTOR(c, lanes, channels, {
        vec a = load_part(top + left + c, lanes), b = load_part(bottom + left + c, lanes);
        vec upper = LERP(a, load_part(top + right + c, lanes), x.fraction);
        vec lower = LERP(b, load_part(bottom + right + c, lanes), x.fraction);
        store_part(pixel + c, LERP(upper, lower, y.fraction), lanes);
      });
    }
  }
  if (y.low < 0 || all_finite(out, width * channels)) return;
  for (const grid_line *x = columns; x < columns + width; x++, out += channels)
    for (int64_t c = 0; x->low >= 0 && c < channels; c++) {
      if (isfinite(out[c])) continue;
      int64_t left = x->low * channels + c, right = x->high * channels + c;
      out[c] = blend_carefully((float[]){top[left], top[right], bottom[left], bottom[right]}, y.fraction, x->fraction);
    }
}

#undef LERP
