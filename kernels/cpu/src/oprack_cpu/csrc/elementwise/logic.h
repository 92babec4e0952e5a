/* Comparisons, logic, selection, rounding and counts of bits. */
#pragma once

#include "map.h"

#define COMPARISON(name, expression)                                                                                \
  MAP_LOOP(name##_uint8, uint8, uint8, uint8, expression)                                                           \
  MAP_LOOP(name##_int32, uint8, int32, int32, expression)                                                           \
  MAP_LOOP(name##_int64, uint8, int64, int64, expression)                                                           \
  MAP_LOOP(name##_float32, uint8, float32, float32, expression)                                                     \
  MAP_LOOP(name##_float64, uint8, float64, float64, expression)                                                     \
  static inline oprack_status name##_run(oprack_call *call) {                                                       \
    oprack_type type = first_type(call);                                                                            \
    return run_map(call, FOR_TYPE(type, name##_uint8, name##_int32, name##_int64, name##_float32, name##_float64)); \
  }

COMPARISON(is_less, x < y)
COMPARISON(is_less_equal, x <= y)
COMPARISON(is_greater, x > y)
COMPARISON(is_greater_equal, x >= y)
COMPARISON(is_equal, x == y)
COMPARISON(is_not_equal, x != y)

static inline oprack_status equality_prepare(oprack_call *call) {
  return oprack_attr_int(call, "comparable") ? map_prepare(call) : OPRACK_DECLINED;
}

static inline oprack_status tolerance_prepare(oprack_call *call) {
  double tolerance = oprack_attr_float(call, "tolerance");
  return keep_plan(call, &tolerance, sizeof tolerance);
}

#define NEARNESS_TASK(T, magnitude)                                                                 \
  AUTOVECTORIZED void nearness_##T(void *call, int64_t begin, int64_t end, int32_t worker) {        \
    (void)worker;                                                                                   \
    const T *x = oprack_input(call, 0)->data, *y = oprack_input(call, 1)->data;                     \
    const T tolerance = (T)((const double *)oprack_state(call))[0];                                 \
    uint8 *out = oprack_output(call, 0)->data;                                                      \
    INDEPENDENT for (int64_t i = begin; i < end; i++) out[i] = magnitude(x[i] - y[i]) <= tolerance; \
  }
NEARNESS_TASK(float32, fabsf)
NEARNESS_TASK(float64, fabs)

static inline oprack_status approximate_equal_run(oprack_call *call) {
  oprack_task task = is_double(first_type(call)) ? nearness_float64 : nearness_float32;
  oprack_parallel_for(call, oprack_output(call, 0)->size, GRAIN, task, call);
  return OPRACK_OK;
}

#define LOGICAL(name, expression)                        \
  MAP_LOOP(name##_loop, uint8, uint8, uint8, expression) \
  static inline oprack_status name##_run(oprack_call *call) { return run_map(call, name##_loop); }

LOGICAL(logical_and, x &y)
LOGICAL(logical_or, x | y)
LOGICAL(logical_not, !x)

#define OF_FLOATS(name, Out32, Out64, expression)                                        \
  MAP_LOOP(name##_float32, Out32, float32, float32, expression)                          \
  MAP_LOOP(name##_float64, Out64, float64, float64, expression)                          \
  static inline oprack_status name##_run(oprack_call *call) {                            \
    return run_map(call, is_double(first_type(call)) ? name##_float64 : name##_float32); \
  }
#define FROM_LIBRARY(function, x) _Generic(x, float : function##f, double : function)(x)

OF_FLOATS(is_not_a_number, uint8, uint8, x != x)
OF_FLOATS(is_infinite, uint8, uint8, FROM_LIBRARY(fabs, x) == INFINITY)
OF_FLOATS(is_finite, uint8, uint8, FROM_LIBRARY(fabs, x) < INFINITY)
OF_FLOATS(floor, float32, float64, FROM_LIBRARY(floor, x))
OF_FLOATS(ceil, float32, float64, FROM_LIBRARY(ceil, x))
OF_FLOATS(rint, float32, float64, FROM_LIBRARY(rint, x))

#define CLIP(T)                                                                             \
  INLINE T clipped_##T(T x, T low, T high) { return x = SMALLER(x, high), LARGER(x, low); } \
  MAP_LOOP(clip_##T, T, T, T, clipped_##T(x, y, z))
CLIP(int32)
CLIP(int64)
CLIP(float32)
CLIP(float64)

static inline oprack_status clip_run(oprack_call *call) {
  oprack_type type = first_type(call);
  return run_map(call, FOR_TYPE(type, NULL, clip_int32, clip_int64, clip_float32, clip_float64));
}

/* Selection only moves bits, and does so without a branch, which a mask with no pattern would mislead. */
#define SELECT(T) MAP_LOOP(select_##T, T, uint8, T, z ^ ((y ^ z) & -(T)(x != 0)))
SELECT(uint8)
SELECT(uint16)
SELECT(uint32)
SELECT(uint64)

static inline oprack_status select_rows_prepare(oprack_call *call) { return plan_map(call, true); }

static inline oprack_status select_run(oprack_call *call) {
  static map_loop *const by_size[] = {
      [1] = select_uint8, [2] = select_uint16, [4] = select_uint32, [8] = select_uint64};
  return run_map(call, by_size[oprack_type_size(oprack_output(call, 0)->type)]);
}

/* Bits are counted in pairs, then in fours, then in bytes, which a product adds up in the top one. */
#define COUNT_BITS(T)                                                       \
  INLINE T bits_in_##T(T x) {                                               \
    const T ones = (T)-1 / 255;                                             \
    x -= x >> 1 & 0x55 * ones;                                              \
    x = (x & 0x33 * ones) + (x >> 2 & 0x33 * ones);                         \
    return (T)(((x + (x >> 4)) & 15 * ones) * ones) >> (8 * sizeof(T) - 8); \
  }                                                                         \
  MAP_LOOP(count_bits_##T, uint8, T, T, bits_in_##T(x))
COUNT_BITS(uint8)
COUNT_BITS(uint16)
COUNT_BITS(uint32)
COUNT_BITS(uint64)

static inline oprack_status population_count_run(oprack_call *call) {
  static map_loop *const by_size[] = {
      [1] = count_bits_uint8, [2] = count_bits_uint16, [4] = count_bits_uint32, [8] = count_bits_uint64};
  return run_map(call, by_size[oprack_type_size(first_type(call))]);
}
