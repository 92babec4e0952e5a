/* LowerBound and UpperBound, which sort NaN as the largest, and HistogramFixedWidth. */
#pragma once

#include "../elementwise/loops.h"
#include "../movement/indices.h"
#include "../unplanned.h"

enum { SEARCHES = 8 }; /* So many run side by side, since each step of one waits for the last. */

#define PRECEDES(a, b) (((a) < (b)) | (((b) != +(b)) & ((a) == +(a))))

/* The task's items are the values. */
#define BOUND_TASK(name, T, passes)                                                                 \
  static inline void name(void *call, int64_t begin, int64_t end, int32_t worker) {                 \
    const oprack_tensor *sorted = oprack_input(call, 0), *values = oprack_input(call, 1);           \
    const oprack_tensor out = *oprack_output(call, 0);                                              \
    const int64_t length = sorted->shape[1], width = ((void)worker, values->shape[1]);              \
    for (int64_t count; begin < end; begin += count) {                                              \
      const T *row = (const T *)sorted->data + begin / width * length;                              \
      int64_t found[SEARCHES] = {0};                                                                \
      T wanted[SEARCHES];                                                                           \
      count = min(SEARCHES, min(end - begin, width - begin % width));                               \
      UNROLLED(i, SEARCHES) wanted[i] = ((const T *)values->data)[begin + min(i, count - 1)];       \
      for (int64_t left = length, step = (left + 1) / 2; left; left -= step, step = (left + 1) / 2) \
        UNROLLED(i, SEARCHES) {                                                                     \
          const T probe = row[found[i] + step - 1], value = wanted[i];                              \
          found[i] += step & -(int64_t)(passes);                                                    \
        }                                                                                           \
      for (int i = 0; i < count; i++) set_index(&out, begin + i, found[i]);                         \
    }                                                                                               \
  }

#define BOUND(name, passes)                                                                 \
  BOUND_TASK(name##_float32, float, passes)                                                 \
  BOUND_TASK(name##_float64, double, passes)                                                \
  BOUND_TASK(name##_int32, int32_t, passes)                                                 \
  BOUND_TASK(name##_int64, int64_t, passes)                                                 \
  static inline oprack_status name##_run(oprack_call *call) {                               \
    const oprack_tensor *values = oprack_input(call, 1);                                    \
    oprack_parallel_for(call, values->size, GRAIN / 16, BY_TYPE(values->type, name), call); \
    return OPRACK_OK;                                                                       \
  }

BOUND(lower_bound, PRECEDES(probe, value))
BOUND(upper_bound, !PRECEDES(value, probe))

/* Says whether there is a NaN, whose bin is 0. */
AUTOVECTORIZED bool find_bins(int32_t *restrict bins, const float *values, int64_t count, double low, double width,
                              double last) {
  int32_t has_nan = 0;
  for (int64_t i = 0; i < count; i++) {
    double place = (values[i] - low) / width;
    place = place > 0 ? place : 0;
    bins[i] = (int32_t)(place < last ? place : last), has_nan |= values[i] != values[i];
  }
  return has_nan;
}

/* For float32, whose range cannot overflow a double. */
static inline oprack_status histogram_run(oprack_call *call) {
  const oprack_tensor out = *oprack_output(call, 0);
  const float *values = input_floats(call, 0);
  const double low = input_floats(call, 1)[0], high = input_floats(call, 1)[1], width = (high - low) / out.size;
  if (!(-INFINITY < low && low < high && high < INFINITY))
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "value_range must be finite and increasing, not [%g, %g]", low,
                       high);
  memset(out.data, 0, out.size * oprack_type_size(out.type));
  enum { BLOCK = 1024 };
  int32_t bins[BLOCK];
  for (int64_t left = oprack_input(call, 0)->size; left > 0; left -= BLOCK, values += BLOCK) {
    const int64_t count = min(left, BLOCK);
    if (find_bins(bins, values, count, low, width, out.size - 1))
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "values contains NaN");
    for (int64_t i = 0; i < count; i++) set_index(&out, bins[i], index_at(&out, bins[i]) + 1);
  }
  return OPRACK_OK;
}
