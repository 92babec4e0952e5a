/* FusedBatchNorm and its gradient, with channels last. Each takes one pass for its sums, in double precision, and one
 * for its result. Few channels are taken several pixels at a time: a row here is `width` floats, whole pixels. */
#pragma once

#include "../simd/arrays.h"

typedef struct {
  int64_t size, channels, width, rows, part_rows, parts;
  double epsilon, rate;
  bool is_training;
} batch_norm_plan;

/* The tensors are x and `other`: x again, or in a gradient dy. The vectors have a number for each column of a row. */
typedef struct {
  const batch_norm_plan *plan;
  const float *x, *other;
  float *out, *centre, *other_centre, *slope, *factor, *offset;
  double *sums; /* For each part, three rows: of the centred x, of the centred other, and of their product. */
} batch_norm_job;

static inline oprack_status batch_norm_prepare(oprack_call *call) {
  const oprack_tensor *x = oprack_input(call, 0);
  if (!x->size || oprack_attr_string(call, "data_format")[1] == 'C') return OPRACK_DECLINED;
  batch_norm_plan plan = {x->size, size_from_end(x, 0), .epsilon = oprack_attr_float(call, "epsilon"),
                          .rate = float_or_zero(call, "exponential_avg_factor"),
                          .is_training = oprack_attr_int(call, "is_training")};
  plan.width = plan.channels * (plan.channels < 4 * LANES ? LANES : 1);
  plan.rows = divide_up(plan.size, plan.width);
  plan.part_rows = even_block(plan.rows, max(max(32, grain_for(2 * plan.width)), plan.rows / 64));
  plan.parts = divide_up(plan.rows, plan.part_rows);
  oprack_reserve_scratch(call, plan.width * (3 * plan.parts * sizeof(double) + 5 * sizeof(float)), 0);
  return keep_plan(call, &plan, sizeof plan);
}

static inline batch_norm_job new_batch_norm_job(oprack_call *call, const float *x, const float *other) {
  const batch_norm_plan *plan = oprack_state(call);
  double *sums = oprack_scratch(call);
  const int64_t n = plan->width;
  float *v = (float *)(sums + 3 * plan->parts * n);
  return (batch_norm_job){plan, x, other, output_floats(call, 0), v, v + n, v + 2 * n, v + 3 * n, v + 4 * n, sums};
}

/* Repeats the channels of the five vectors along the row. */
static inline void fill_rows(const batch_norm_job *job) {
  const int64_t width = job->plan->width, channels = job->plan->channels;
  for (float *v = job->centre; v <= job->offset; v += width)
    for (int64_t i = channels; i < width; i++) v[i] = v[i - channels];
}

INLINE wide wide_difference(vec a, wide b) { return wide_add(widen(a), (wide){-b.low, -b.high}); }

/* Adds `rows` rows of one vector of columns to a part's sums. */
INLINE void add_moments(const batch_norm_job *job, double *sums, int64_t row, int64_t rows, int64_t column, int lanes) {
  const int64_t width = job->plan->width;
  const wide centre = widen(load_part(job->centre + column, lanes));
  const wide other_centre = widen(load_part(job->other_centre + column, lanes));
  wide totals[3] = {0};
  for (int64_t at = row * width + column; rows; rows--, at += width) {
    wide a = wide_difference(load_part(job->x + at, lanes), centre);
    wide b = wide_difference(load_part(job->other + at, lanes), other_centre);
    totals[0] = wide_add(totals[0], a), totals[1] = wide_add(totals[1], b);
    totals[2] = wide_add(totals[2], (wide){a.low * b.low, a.high * b.high});
  }
  UNROLLED(k, 3) {
    double numbers[LANES];
    memcpy(numbers, &totals[k], sizeof numbers);
    for (int i = 0; i < lanes; i++) sums[k * width + column + i] += numbers[i];
  }
}

static inline void moments_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  enum { ROWS = 32 }; /* Read side by side. */
  const batch_norm_job *job = context;
  const int64_t width = job->plan->width, whole = job->plan->size / width, part_rows = job->plan->part_rows;
  for (int64_t part = begin; part < end; part++) {
    double *sums = memset(job->sums + 3 * part * width, 0, 3 * width * sizeof(double));
    const int64_t stop = min((part + 1) * part_rows, job->plan->rows);
    for (int64_t row = part * part_rows, rows; row < stop; row += rows) {
      rows = max(1, min(ROWS, min(stop, whole) - row));
      EACH_VECTOR(c, lanes, min(width, job->plan->size - row * width), add_moments(job, sums, row, rows, c, lanes));
    }
  }
}

/* Leaves each channel's three sums in the first part. */
OUTLINE void sum_moments(oprack_call *call, batch_norm_job *job) {
  const int64_t width = job->plan->width, channels = job->plan->channels;
  fill_rows(job);
  oprack_parallel_for(call, job->plan->parts, 1, moments_task, job);
  for (int64_t row = 0; row < 3 * job->plan->parts; row++)
    for (int64_t start = row < 3 ? channels : 0; start < width; start += channels)
      for (int64_t c = 0; c < channels; c++) job->sums[row % 3 * width + c] += job->sums[row * width + start + c];
}

/* (x - centre) * factor + offset; or, given an `other`, (other - offset - (x - centre) * slope) * factor. */
static inline void normalise_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const batch_norm_job job = *(const batch_norm_job *)context;
  for (int64_t width = job.plan->width, at = begin * width; at < end * width; at += width)
    EACH_VECTOR(c, lanes, min(width, job.plan->size - at), {
      vec x = load_part(job.x + at + c, lanes) - load_part(job.centre + c, lanes);
      vec factor = load_part(job.factor + c, lanes), offset = load_part(job.offset + c, lanes);
      if (job.other) x = (load_part(job.other + at + c, lanes) - offset - x * load_part(job.slope + c, lanes)) * factor;
      else x = multiply_add(x, factor, offset);
      store_part(job.out + at + c, x, lanes);
    });
}

OUTLINE oprack_status normalise(oprack_call *call, batch_norm_job *job) {
  fill_rows(job);
  oprack_parallel_for(call, job->plan->rows, grain_for(job->plan->width), normalise_task, job);
  return OPRACK_OK;
}

static inline oprack_status batch_norm_run(oprack_call *call) {
  const float *x = input_floats(call, 0), *scale = input_floats(call, 1), *offset = input_floats(call, 2);
  batch_norm_job job = new_batch_norm_job(call, x, x);
  const batch_norm_plan *plan = job.plan;
  const double samples = (double)(plan->size / plan->channels), bessel = samples / (samples > 1 ? samples - 1 : 1);
  if (plan->is_training) { /* Little cancels in moments about one of the samples. */
    for (int64_t c = 0; c < plan->channels; c++) job.centre[c] = job.other_centre[c] = isfinite(x[c]) ? x[c] : 0;
    sum_moments(call, &job);
  }
  for (int64_t c = 0; c < plan->channels; c++) {
    double used[2];
    if (plan->is_training) {
      double shift = job.sums[c] / samples, spread = job.sums[2 * plan->width + c] / samples - shift * shift;
      used[0] = job.centre[c] + shift, used[1] = spread < 0 ? 0 : spread;
    }
    for (int i = 0; i < 2; i++) { /* The mean, and the variance. */
      if (!plan->is_training) used[i] = input_floats(call, 3 + i)[c];
      double running = plan->is_training && i ? used[i] * bessel : used[i];
      if (plan->is_training && plan->rate != 1)
        running = (1 - plan->rate) * input_floats(call, 3 + i)[c] + plan->rate * running;
      output_floats(call, 1 + i)[c] = (float)running, output_floats(call, 3 + i)[c] = (float)used[i];
    }
    const double factor = scale[c] / sqrt(used[1] + plan->epsilon);
    job.centre[c] = (float)used[0], job.factor[c] = (float)factor;
    /* The offset makes up for rounding the mean. */
    job.offset[c] = plan->is_training ? (float)(offset[c] - (used[0] - job.centre[c]) * factor) : offset[c];
  }
  if (oprack_output(call, 5)) *output_floats(call, 5) = 0;
  job.other = NULL;
  return normalise(call, &job);
}

static inline oprack_status batch_norm_gradient_run(oprack_call *call) {
  const float *scale = input_floats(call, 2), *mean = input_floats(call, 3), *variance = input_floats(call, 4);
  float *d_scale = output_floats(call, 1), *d_offset = output_floats(call, 2);
  batch_norm_job job = new_batch_norm_job(call, input_floats(call, 1), input_floats(call, 0));
  const batch_norm_plan *plan = job.plan;
  const double samples = (double)(plan->size / plan->channels);
  for (int64_t c = 0; c < plan->channels; c++) job.centre[c] = mean[c], job.other_centre[c] = 0;
  sum_moments(call, &job);
  for (int64_t c = 0; c < plan->channels; c++) {
    const double inverse = 1 / sqrt(variance[c] + plan->epsilon), total = job.sums[plan->width + c];
    /* What is left of the mean counts only if it comes from rounding that to float32, and makes no NaN. */
    double residue = job.sums[c] / samples;
    if (!plan->is_training || !isfinite(total) || !(fabs(residue) <= fabs(mean[c]) * 0x1p-23)) residue = 0;
    const double along = (job.sums[2 * plan->width + c] - (residue ? residue * total : 0)) * inverse;
    const double slope = along * inverse / samples;
    d_scale[c] = (float)along, d_offset[c] = (float)total, job.factor[c] = (float)(scale[c] * inverse);
    job.slope[c] = (float)slope, job.offset[c] = (float)(total / samples - (residue ? residue * slope : 0));
    if (!plan->is_training) job.centre[c] = 0, job.offset[c] = -0.0f;
  }
  if (!plan->is_training) job.x = job.other, job.other = NULL; /* Then dy is only scaled. */
  return normalise(call, &job);
}
