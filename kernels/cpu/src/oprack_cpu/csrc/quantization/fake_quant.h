/* The FakeQuant ops, whose range is moved a little so that zero is one of its levels. */
#pragma once

#include "levels.h"

/* The range is two attrs, or the inputs from `at` on. */
INLINE float fake_quant_end(const oprack_call *call, int at, int end, int64_t channel) {
  if (at >= oprack_input_count(call)) return (float)oprack_attr_float(call, end ? "max" : "min");
  return input_floats(call, at + end)[channel];
}

/* A range of 0 to 0 is unset: it belongs to a model that has seen no data. */
UNFUSED OUTLINE bool fake_quant_start(oprack_call *call, level_job *job, int at, bool *has_unset) {
  UNFUSED_BODY
  bool per_channel = at < oprack_input_count(call) && oprack_input(call, at)->rank;
  if (!level_start(call, job, per_channel ? job->in->rank - 1 : -1)) return false;
  float lowest = (float)oprack_attr_int(call, "narrow_range");
  float highest = (float)((1 << oprack_attr_int(call, "num_bits")) - 1);
  for (int64_t c = 0; c < job->channels; c++) {
    float least = fake_quant_end(call, at, 0, c), most = fake_quant_end(call, at, 1, c);
    float step = (most - least) / (highest - lowest), density = (highest - lowest) / (most - least);
    float zero = roundf(smaller_of(larger_of(lowest - least / step, lowest), highest));
    float low = (lowest - zero) * step, high = (highest - zero) * step;
    bool is_unset = least == 0 && most == 0;
    *has_unset |= is_unset;
    float origin = job->mode == MASKED ? is_unset : low;
    level_set(job, c, (level_formula){low, high, origin, density, -floorf(0.5f - low * density), step, -0.0f});
  }
  return true;
}

static inline oprack_status fake_quant_run(oprack_call *call) {
  level_job job = {.in = oprack_input(call, 0), .out = oprack_output(call, 0), .mode = HALF_UP};
  bool has_unset = false;
  if (!fake_quant_start(call, &job, 1, &has_unset)) return OPRACK_OK;
  level_finish(call, &job);
  if (!has_unset) return OPRACK_OK;
  const float *least = input_floats(call, 1), *most = input_floats(call, 2);
  for (float *row = job.out->data, *end = row + job.out->size; row < end; row += job.channels)
    EACH_VECTOR(i, lanes, job.channels,
                vec width = absolute(load_part(least + i, lanes)) + absolute(load_part(most + i, lanes));
                store_part(row + i, choose(equal(width, splat(0)), splat(0), load_part(row + i, lanes)), lanes));
  return OPRACK_OK;
}

typedef struct {
  level_job levels;
  double (*totals)[2]; /* For each piece, the gradients of the inputs below the range, and of those above it. */
} clipped_job;

static inline void clipped_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  clipped_job *job = context;
  const float *x = (const float *)job->levels.in->data + begin, *gradients = job->levels.gradients + begin;
  const float *table = job->levels.table;
  vec low = splat(table[LEVEL_LOW * job->levels.width]), high = splat(table[LEVEL_HIGH * job->levels.width]);
  wide below = widen(splat(0)), above = below;
  EACH_VECTOR(i, lanes, end - begin, vec v = load_part(x + i, lanes), g = load_part(gradients + i, lanes);
              below = wide_add(below, widen(choose(less(v, low), g, splat(0))));
              above = wide_add(above, widen(choose(less(high, v), g, splat(0)))));
  job->totals[begin / GRAIN][0] = wide_total(below), job->totals[begin / GRAIN][1] = wide_total(above);
  level_task(&job->levels, begin, end, worker);
}

static inline oprack_status fake_quant_gradient_run(oprack_call *call) {
  clipped_job job = {
      {.in = oprack_input(call, 1), .out = oprack_output(call, 0), .gradients = input_floats(call, 0), .mode = MASKED},
      NULL};
  bool has_unset = false;
  if (!fake_quant_start(call, &job.levels, 2, &has_unset)) return OPRACK_OK;
  if (oprack_output_count(call) == 1) return level_finish(call, &job.levels);
  int64_t pieces = divide_up(job.levels.in->size, GRAIN);
  if (!(job.totals = oprack_allocate_temporary(call, (size_t)pieces * sizeof *job.totals))) return OPRACK_OK;
  oprack_parallel_for(call, job.levels.in->size, GRAIN, clipped_task, &job);
  for (int end = 0; end < 2; end++) {
    double total = 0;
    for (int64_t piece = 0; piece < pieces; piece++) total += job.totals[piece][end];
    *output_floats(call, 1 + end) = (float)total;
  }
  return OPRACK_OK;
}
