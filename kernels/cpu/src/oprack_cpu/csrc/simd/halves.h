/* The 16-bit floats. A kernel widens them, a vector or a block at a time, and rounds its results once. */
#pragma once

#include "../types.h"
#include "arrays.h"
#include "prefetch.h"

enum { HALF_BLOCK = 1024 }; /* A few of these stay in the first cache. */

INLINE vec from_bfloat16(halves h) { return (vec)as_upper_halves(h); }

/* Rounds to the nearest, and ties to even. */
INLINE halves to_bfloat16(vec x) {
  uvec bits = (uvec)x;
  return upper_halves((uvec)choose(is_nan(x), (vec)(bits | 0x400000), (vec)(bits + 0x7fff + (bits >> 16 & 1))));
}

INLINE vec load_halves(int32_t type, const void *p) {
  halves h;
  memcpy(&h, p, sizeof h);
  return type == OPRACK_FLOAT16 ? from_float16(h) : from_bfloat16(h);
}

INLINE void store_halves(int32_t type, void *p, vec v) {
  halves h = type == OPRACK_FLOAT16 ? to_float16(v) : to_bfloat16(v);
  memcpy(p, &h, sizeof h);
}

OUTLINE vec load_some_halves(int32_t type, const uint16_t *p, int count) {
  uint16_t all[LANES] = {0};
  memcpy(all, p, count * sizeof *p);
  return load_halves(type, all);
}

OUTLINE void store_some_halves(int32_t type, uint16_t *p, vec v, int count) {
  uint16_t all[LANES];
  store_halves(type, all, v);
  memcpy(p, all, count * sizeof *p);
}

/* `load_part` and `store_part`, at element `i` of an array of float32 or of a 16-bit type. */
INLINE vec load_as(int32_t type, const void *array, int64_t i, int lanes) {
  if (!is_half(type)) return load_part((const float *)array + i, lanes);
  const uint16_t *p = (const uint16_t *)array + i;
  return lanes == LANES ? load_halves(type, p) : load_some_halves(type, p, lanes);
}

INLINE void store_as(int32_t type, void *array, int64_t i, vec v, int lanes) {
  if (!is_half(type)) store_part((float *)array + i, v, lanes);
  else if (lanes == LANES) store_halves(type, (uint16_t *)array + i, v);
  else store_some_halves(type, (uint16_t *)array + i, v, lanes);
}

INLINE float first_as(int32_t type, const void *array) {
  return is_half(type) ? load_some_halves(type, array, 1)[0] : *(const float *)array;
}

INLINE void convert(int32_t to_type, void *to, int32_t from_type, const void *from, int64_t count) {
  int64_t done = 0;
  for (; done + 4 * LANES <= count; done += 4 * LANES) {
    prefetch_ahead((const uint16_t *)(is_half(to_type) ? to : from) + done, 4 * sizeof(halves));
    UNROLLED(v, 4) store_as(to_type, to, done + v * LANES, load_as(from_type, from, done + v * LANES, LANES), LANES);
  }
  EACH_VECTOR(i, lanes, count - done,
              store_as(to_type, to, done + i, load_as(from_type, from, done + i, lanes), lanes));
}

OUTLINE void widen_halves(float *to, int32_t type, const void *from, int64_t count) {
  if (type == OPRACK_FLOAT16) convert(OPRACK_FLOAT32, to, OPRACK_FLOAT16, from, count);
  else convert(OPRACK_FLOAT32, to, OPRACK_BFLOAT16, from, count);
}

/* Reads `count` elements of a 16-bit tensor, starting with number `at`. */
INLINE void read_halves(const oprack_tensor *tensor, int64_t at, float *to, int64_t count) {
  widen_halves(to, tensor->type, (const uint16_t *)tensor->data + at, count);
}

OUTLINE void write_halves(const oprack_tensor *tensor, int64_t at, const float *from, int64_t count) {
  uint16_t *to = (uint16_t *)tensor->data + at;
  if (tensor->type == OPRACK_FLOAT16) convert(OPRACK_FLOAT16, to, OPRACK_FLOAT32, from, count);
  else convert(OPRACK_BFLOAT16, to, OPRACK_FLOAT32, from, count);
}
