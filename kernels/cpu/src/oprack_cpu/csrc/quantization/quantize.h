/* QuantizeV2, Dequantize, and the ops that do both. */
#pragma once

#include <float.h>

#include "levels.h"

INLINE bool attr_is(const oprack_call *call, const char *name, const char *value) {
  return oprack_find_attr(call, name) && !strcmp(oprack_attr_string(call, name), value);
}

/* The largest factor that keeps one end of a range within the levels. */
INLINE float side_scale(float level, float end) { return level * end > 0 ? level / end : FLT_MAX; }

INLINE oprack_status refuse_range(oprack_call *call, const char *names, float low, float high) {
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s must be in order, not %g and %g", names, low, high);
}

static inline void level_limits(int32_t type, float *lowest, float *highest) {
  int bits = 8 * (int)oprack_type_size(type);
  *lowest = type == OPRACK_QINT8 || type == OPRACK_QINT16 ? -(float)(1 << (bits - 1)) : 0;
  *highest = *lowest + (float)((1 << bits) - 1);
}

UNFUSED OUTLINE oprack_status quantize_run(oprack_call *call) {
  UNFUSED_BODY
  level_job job = {.in = oprack_input(call, 0), .out = oprack_output(call, 0)};
  if (!level_start(call, &job, oprack_attr_int(call, "axis"))) return OPRACK_OK;
  job.mode = attr_is(call, "round_mode", "HALF_TO_EVEN") ? HALF_TO_EVEN : HALF_AWAY;
  bool is_scaled = attr_is(call, "mode", "SCALED"), is_min_first = attr_is(call, "mode", "MIN_FIRST");
  float lowest, highest, share = (float)oprack_attr_float(call, "ensure_minimum_range");
  level_limits(job.out->type, &lowest, &highest);
  float first = lowest + (is_scaled && oprack_attr_int(call, "narrow_range"));
  for (int64_t c = 0; c < job.channels; c++) {
    float low = input_floats(call, 1)[c], high = input_floats(call, 2)[c];
    if (low > high) return refuse_range(call, "min_range and max_range", low, high);
    float least_width = larger_of(1, larger_of(fabsf(low), fabsf(high))) * share;
    low = smaller_of(low, 0), high = larger_of(0, larger_of(high, low + least_width));
    float scale = (float)((double)(highest - first) / (high - low));
    if (is_scaled) {
      scale = smaller_of(side_scale(first, low), side_scale(highest, high));
      low = first / scale, high = highest / scale;
      level_set(&job, c, (level_formula){low, high, 0, scale, 0, 1, 0});
    } else if (is_min_first) {
      level_set(&job, c, (level_formula){-INFINITY, INFINITY, 0, scale, 0, 1, lowest - roundf(low * scale)});
    } else {
      level_set(&job, c, (level_formula){low, high, low, scale, lowest, 1, 0});
    }
    output_floats(call, 1)[c] = low, output_floats(call, 2)[c] = high;
  }
  job.lowest = first, job.highest = highest;
  return level_finish(call, &job);
}

UNFUSED OUTLINE oprack_status dequantize_run(oprack_call *call) {
  UNFUSED_BODY
  level_job job = {.in = oprack_input(call, 0), .out = oprack_output(call, 0), .mode = UNROUNDED};
  if (!level_start(call, &job, oprack_attr_int(call, "axis"))) return OPRACK_OK;
  bool is_scaled = attr_is(call, "mode", "SCALED"), is_min_first = attr_is(call, "mode", "MIN_FIRST");
  float lowest, highest, narrow = (float)oprack_attr_int(call, "narrow_range");
  level_limits(job.in->type, &lowest, &highest);
  for (int64_t c = 0; c < job.channels; c++) {
    float low = input_floats(call, 1)[c], high = input_floats(call, 2)[c], step = (high - low) / (highest - lowest);
    level_formula formula = {-INFINITY, INFINITY, 0, 1, 0, step, -0.0f};
    if (is_scaled) formula.step = lowest ? larger_of(low / (lowest + narrow), high / highest) : high / highest;
    else if (is_min_first) formula.offset = (step == 0 ? low : roundf(low / step) * step) - lowest * step;
    else formula.origin = lowest, formula.offset = low;
    level_set(&job, c, formula);
  }
  return level_finish(call, &job);
}

/* Finding a range for each channel is left to NumPy. */
static inline oprack_status round_trip_prepare(oprack_call *call) {
  bool takes = oprack_attr_int(call, "range_given") || oprack_attr_int(call, "axis") < 0;
  return takes ? level_prepare(call) : OPRACK_DECLINED;
}

OUTLINE void range_of(const float *x, int64_t count, float *low, float *high) {
  vec least = splat(x[0]), negated_most = -least;
  EACH_VECTOR(i, lanes, count, vec v = filled(load_part(x + i, lanes), lanes, x[0]); least = minimum(least, v);
              negated_most = minimum(negated_most, -v));
  *low = fold_lanes(least, minimum), *high = -fold_lanes(negated_most, minimum);
}

UNFUSED OUTLINE oprack_status round_trip_run(oprack_call *call) {
  UNFUSED_BODY
  level_job job = {.in = oprack_input(call, 0), .out = oprack_output(call, 0)};
  if (!level_start(call, &job, oprack_attr_int(call, "axis"))) return OPRACK_OK;
  job.mode = attr_is(call, "round_mode", "HALF_UP") ? HALF_UP : HALF_TO_EVEN;
  const int64_t *levels = oprack_find_attr(call, "levels")->ints;
  float lowest = (float)levels[0], highest = (float)levels[1], low, high;
  bool is_given = oprack_attr_int(call, "range_given");
  for (int64_t c = 0; c < job.channels; c++) {
    if (is_given) low = input_floats(call, 1)[c], high = input_floats(call, 2)[c];
    else range_of(job.in->data, job.in->size, &low, &high);
    if (low > high) return refuse_range(call, "input_min and input_max", low, high);
    float from_low = side_scale(lowest, low), from_high = side_scale(highest, high);
    float step = from_low < from_high ? low / lowest : high / highest;
    if (!is_given) low = -INFINITY, high = INFINITY;
    else if (from_low < from_high) high = highest * step;
    else low = lowest * step;
    level_set(&job, c, (level_formula){low, high, 0, smaller_of(from_low, from_high), -0.0f, step, -0.0f});
  }
  return level_finish(call, &job);
}

static inline oprack_status round_trip_gradient_run(oprack_call *call) {
  level_job job = {
      .in = oprack_input(call, 1), .out = oprack_output(call, 0), .gradients = input_floats(call, 0), .mode = MASKED};
  if (!level_start(call, &job, oprack_attr_int(call, "axis"))) return OPRACK_OK;
  for (int64_t c = 0; c < job.channels; c++) {
    level_set(&job, c, (level_formula){.low = input_floats(call, 2)[c], .high = input_floats(call, 3)[c]});
    output_floats(call, 1)[c] = output_floats(call, 2)[c] = 0;
  }
  return level_finish(call, &job);
}
