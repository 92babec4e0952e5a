/* The squares of 2 by 2 outputs that Winograd's method works on, and the transform of their 4 by 4 inputs. */
#pragma once

#include <stdatomic.h>
#include <stdlib.h>

#include "../simd/arrays.h"
#include "window.h"

enum { POINTS = 16 };

typedef struct {
  int64_t image, y, x; /* Of its first output. */
} square;

static inline int64_t count_squares(const window *w) {
  return w->images * divide_up(w->y.out, 2) * divide_up(w->x.out, 2);
}

static inline square square_at(const window *w, int64_t index) {
  int64_t down = divide_up(w->y.out, 2), across = divide_up(w->x.out, 2);
  return (square){index / across / down, index / across % down * 2, index % across * 2};
}

static inline void next_square(const window *w, square *s) {
  if ((s->x += 2) < w->x.out) return;
  s->x = 0;
  if ((s->y += 2) >= w->y.out) s->y = 0, s->image++;
}

/* The setting is read once, so that all plans agree. */
static inline bool allows_fast_algorithms(void) {
  static atomic_int allows = -1;
  if (allows < 0) {
    const char *value = getenv("OPRACK_NO_FAST_ALGORITHMS");
    allows = !value || !*value || !strcmp(value, "0");
  }
  return allows;
}

/* In rows of a product: the transforms add about a sixth, and the filter's costs as much as 20 squares. A constant
 * filter is transformed only once, but its points take as long to come from memory as LANES squares take to multiply.
 */
static inline bool suits_winograd(const window *w, bool has_constant_filter) {
  int64_t squares = count_squares(w), rows = squares + squares / 6;
  rows = has_constant_filter ? max(rows, rows / 2 + LANES + 4) : rows + 20;
  return w->y.taps == 3 && w->x.taps == 3 && w->y.step == 1 && w->x.step == 1 && w->y.rate == 1 && w->x.rate == 1 &&
         min(w->in_channels, w->out_channels) >= min(2 * LANES, 16) && max(w->in_channels, w->out_channels) <= 2048 &&
         POINTS * rows < 9 * w->images * w->y.out * w->x.out && allows_fast_algorithms();
}

/* Each transform is one of these along the columns, and again along the rows. */
INLINE void input_to_points(vec *v, int step) {
  vec a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
  v[0] = a - c, v[step] = b + c, v[2 * step] = c - b, v[3 * step] = b - d;
}

INLINE void store_points(float *points, int64_t pitch, const vec *first, const vec *second, float sign) {
  UNROLLED(x, 4) store(points + x * pitch, sign > 0 ? first[x] + second[x] : first[x] - second[x]);
}

/* The middle rows come first, so that few vectors are alive at a time. */
INLINE void transform_pixels(const float *const pixels[POINTS], int64_t channels, float *points, int64_t pitch) {
  EACH_VECTOR(c, lanes, channels, {
    vec v[4][4];
    UNROLLED(i, 4) {
      const int y = i < 3 ? (i + 1) % 3 : 3;
      UNROLLED(x, 4) v[y][x] = load_part(pixels[4 * y + x] + c, lanes);
      input_to_points(v[y], 1);
      if (y == 2) store_points(points + 4 * pitch + c, pitch, v[1], v[2], 1);
      if (y == 2) store_points(points + 8 * pitch + c, pitch, v[2], v[1], -1);
      if (y == 0) store_points(points + c, pitch, v[0], v[2], -1);
      if (y == 3) store_points(points + 12 * pitch + c, pitch, v[1], v[3], -1);
    }
  });
}

/* Transforms the first `channels` of one square into points that are `pitch` apart. `zeros` stands for padding. */
OUTLINE void transform_input(const window *w, const float *in, int64_t channels, square s, float *points, int64_t pitch,
                             const float *zeros) {
  const int64_t top = s.y - w->y.pad, left = s.x - w->x.pad, pixel = w->in_channels, row = w->x.in * pixel;
  const int64_t corner = (s.image * w->y.in + top) * row + left * pixel;
  const float *pixels[POINTS];
  if (top >= 0 && left >= 0 && top + 4 <= w->y.in && left + 4 <= w->x.in)
    UNROLLED(p, POINTS) pixels[p] = in + corner + p / 4 * row + p % 4 * pixel;
  else
    UNROLLED(p, POINTS) {
      bool inside = (uint64_t)(top + p / 4) < (uint64_t)w->y.in && (uint64_t)(left + p % 4) < (uint64_t)w->x.in;
      pixels[p] = inside ? in + (corner + p / 4 * row + p % 4 * pixel) : zeros;
    }
  transform_pixels(pixels, channels, points, pitch);
}
