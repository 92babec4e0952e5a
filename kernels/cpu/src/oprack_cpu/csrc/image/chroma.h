/* _JpegToRgb, for colour that is stored at half the width, and perhaps half the height. */
#pragma once

#include "../common.h"

/* These loops are left to the compiler, and GCC vectorizes them only at -O3. */
#if defined(__clang__)
#define VECTORIZED OUTLINE
#else
#define VECTORIZED __attribute__((optimize("O3"))) OUTLINE
#endif

static inline oprack_status chroma_prepare(oprack_call *call) {
  const int64_t *down = oprack_find_attr(call, "down")->ints, *across = oprack_find_attr(call, "across")->ints;
  bool is_usual = down[0] == 1 && across[0] == 1 && down[1] == down[2] && across[1] == 2 && across[2] == 2;
  if (!is_usual || !oprack_input(call, 0)->size) return OPRACK_DECLINED;
  oprack_reserve_scratch(call, (size_t)(6 * oprack_input(call, 0)->shape[1] + 16) * sizeof(int16_t), 0);
  return keep_plan(call, &down[1], sizeof *down);
}

/* Takes the stored samples of one row of a plane from among their repetitions. */
static inline void take_samples(int16_t *restrict samples, const uint8_t *restrict row, int64_t count) {
  for (int64_t x = 0; x < count; x++) samples[x] = row[6 * x];
}

/* Redoes one row of a plane that was enlarged by repetition: three parts of the nearest sample, one of the next. */
VECTORIZED void smooth_row(int16_t *restrict out, int16_t *restrict sums, const int16_t *near, const int16_t *far,
                           int64_t samples, bool is_tall) {
  for (int64_t x = 0; x < samples; x++) sums[x + 1] = (int16_t)(3 * near[x] + far[x]);
  sums[0] = sums[1], sums[samples + 1] = sums[samples];
  int16_t even = is_tall ? 8 : 4, odd = is_tall ? 7 : 8; /* The biases with which libjpeg rounds. */
  for (int64_t x = 0; x < samples; x++) {
    out[2 * x] = (int16_t)(((3 * sums[x + 1] + sums[x] + even) >> 4) - 128);
    out[2 * x + 1] = (int16_t)(((3 * sums[x + 1] + sums[x + 2] + odd) >> 4) - 128);
  }
}

INLINE uint8_t saturated(int32_t value) { return (uint8_t)(value < 0 ? 0 : value > 255 ? 255 : value); }

VECTORIZED void row_to_rgb(uint8_t *restrict out, const uint8_t *restrict in, const int16_t *restrict blue,
                           const int16_t *restrict red, int64_t width) {
  for (int64_t x = 0; x < width; x++) {
    int32_t base = (in[3 * x] << 16) + 32768;
    out[3 * x] = saturated((base + 91881 * red[x]) >> 16);
    out[3 * x + 1] = saturated((base - 22554 * blue[x] - 46802 * red[x]) >> 16);
    out[3 * x + 2] = saturated((base + 116130 * blue[x]) >> 16);
  }
}

static inline oprack_status chroma_run(oprack_call *call) {
  const oprack_tensor *planes = oprack_input(call, 0);
  const uint8_t *in = planes->data;
  uint8_t *out = oprack_output(call, 0)->data;
  int64_t height = planes->shape[0], width = planes->shape[1], samples = divide_up(width, 2), stride = 3 * width;
  bool is_tall = *(const int64_t *)oprack_state(call) == 2;
  int16_t *blue = oprack_scratch(call), *red = blue + 2 * samples, *sums = red + 2 * samples;
  int16_t *ring = sums + samples + 2; /* The samples of the last three stored rows, blue and then red. */
  for (int64_t y = 0, taken = 0; y < height; y++) {
    int64_t near = y >> is_tall, far = !is_tall ? near : y % 2 ? near + 1 : near - 1;
    if (far < 0 || far << is_tall >= height) far = near;
    for (; taken <= max(near, far); taken++)
      UNROLLED(c, 2)
        take_samples(ring + (taken % 3 * 2 + c) * samples, in + (taken << is_tall) * stride + 1 + c, samples);
    const int16_t *nearest = ring + near % 3 * 2 * samples, *next = ring + far % 3 * 2 * samples;
    smooth_row(blue, sums, nearest, next, samples, is_tall);
    smooth_row(red, sums, nearest + samples, next + samples, samples, is_tall);
    row_to_rgb(out + y * stride, in + y * stride, blue, red, width);
  }
  return OPRACK_OK;
}
