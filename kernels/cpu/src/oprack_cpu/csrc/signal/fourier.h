/* Fourier transforms of complex64, one axis at a time, by Stockham's algorithm. Each lane has a line of its own. */
#pragma once

#include "../simd/arrays.h"

/* SciPy takes longer lines, which would not stay in the cache, and larger primes, which need another algorithm. */
enum { FOURIER_LONGEST = 2048, FOURIER_LARGEST_PRIME = 127, FOURIER_FEWEST_LINES = 8 };

typedef struct {
  vec re, im;
} cvec;

typedef struct {
  float re, im;
} cfloat;

typedef struct {
  oprack_call *call;
  const float *in;
  float *out;
  const cfloat *roots;          /* roots[k] is exp(-2 pi i k / length), or its conjugate for the inverse. */
  int64_t length, inner, outer; /* The tensor is [outer, length, inner]. */
  float scale;
} fourier_job;

INLINE cvec cvec_sum(cvec a, cvec b) { return (cvec){a.re + b.re, a.im + b.im}; }
INLINE cvec cvec_difference(cvec a, cvec b) { return (cvec){a.re - b.re, a.im - b.im}; }
INLINE cvec cvec_times_i(cvec a) { return (cvec){-a.im, a.re}; }
INLINE cvec cvec_turned(cvec a, cfloat w) { return (cvec){a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re}; }

static inline int64_t fourier_radix(int64_t length) {
  int64_t radix = length % 4 ? 2 : 4;
  while (length % radix) radix++;
  return radix;
}

/* Transforms x[k * apart] into y[k * step], and turns each result by roots[k * turn]. */
INLINE void fourier_butterfly(cvec *y, int64_t step, const cvec *x, int64_t apart, const cfloat *roots, int64_t turn,
                              int64_t radix) {
  if (radix == 2) {
    y[0] = cvec_sum(x[0], x[apart]), y[step] = cvec_turned(cvec_difference(x[0], x[apart]), roots[turn]);
  } else if (radix == 4) {
    cvec a = cvec_sum(x[0], x[2 * apart]), b = cvec_difference(x[0], x[2 * apart]);
    cvec c = cvec_sum(x[apart], x[3 * apart]), d = cvec_times_i(cvec_difference(x[apart], x[3 * apart]));
    d.re *= roots[apart].im, d.im *= roots[apart].im; /* A quarter turn, one way or the other. */
    y[0] = cvec_sum(a, c), y[2 * step] = cvec_turned(cvec_difference(a, c), roots[2 * turn]);
    y[step] = cvec_turned(cvec_sum(b, d), roots[turn]);
    y[3 * step] = cvec_turned(cvec_difference(b, d), roots[3 * turn]);
  } else { /* An odd prime. Mirrored terms, and mirrored results, share their cosines and sines. */
    cvec sums[FOURIER_LARGEST_PRIME / 2 + 1], differences[FOURIER_LARGEST_PRIME / 2 + 1], total = x[0];
    for (int64_t t = 1; 2 * t < radix; t++) {
      cvec a = x[t * apart], b = x[(radix - t) * apart];
      sums[t] = cvec_sum(a, b), differences[t] = cvec_times_i(cvec_difference(a, b)), total = cvec_sum(total, sums[t]);
    }
    y[0] = total;
    for (int64_t k = 1, length = radix * apart; 2 * k < radix; k++) {
      cvec even = x[0], odd = {splat(0), splat(0)};
      for (int64_t t = 1, at = 0; 2 * t < radix; t++) {
        at += k * apart, at -= at < length ? 0 : length;
        even.re += sums[t].re * roots[at].re, even.im += sums[t].im * roots[at].re;
        odd.re += differences[t].re * roots[at].im, odd.im += differences[t].im * roots[at].im;
      }
      y[k * step] = cvec_turned(cvec_sum(even, odd), roots[k * turn]);
      y[(radix - k) * step] = cvec_turned(cvec_difference(even, odd), roots[(radix - k) * turn]);
    }
  }
}

/* Goes back and forth between two buffers, and returns the one that has the result. */
OUTLINE cvec *fourier_passes(cvec *x, cvec *y, const cfloat *roots, int64_t length) {
  for (int64_t done = 1, radix; done < length; done *= radix) {
    radix = fourier_radix(length / done);
    for (int64_t turn = 0, apart = length / radix; turn < apart; turn += done)
      for (int64_t i = 0; i < done; i++)
        fourier_butterfly(y + radix * turn + i, done, x + turn + i, apart, roots, turn, radix);
    cvec *result = y;
    y = x, x = result;
  }
  return x;
}

/* Along the last axis, a task takes a line for each lane, and transposes them. */
static inline void fourier_rows_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const fourier_job job = *(const fourier_job *)context;
  cvec *x = oprack_worker_scratch(job.call, worker);
  int64_t width = 2 * job.length;
  for (int64_t row = begin * LANES; row < end * LANES; row += LANES) {
    int lanes = lanes_for(job.outer - row);
    if (lanes < LANES) memset(x, 0, sizeof *x * (size_t)job.length);
    transpose_floats((float *)x, LANES, job.in + row * width, width, lanes, width);
    cvec *y = fourier_passes(x, x + job.length, job.roots, job.length);
    if (job.scale != 1)
      for (int64_t i = 0; i < job.length; i++) y[i].re *= job.scale, y[i].im *= job.scale;
    transpose_floats(job.out + row * width, width, (const float *)y, LANES, width, lanes);
  }
}

/* Turns two vectors of complex numbers into one of real parts and one of imaginary parts, or back again. */
INLINE cvec fourier_unzip(vec a, vec b) {
  ivec is_odd = -(lane_numbers() & 1);
  return (cvec){(vec)(((ivec)a & ~is_odd) | ((ivec)swap_lanes(b, 1) & is_odd)),
                (vec)(((ivec)swap_lanes(a, 1) & ~is_odd) | ((ivec)b & is_odd))};
}

/* Along any other axis, the lines lie side by side. */
static inline void fourier_columns_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const fourier_job job = *(const fourier_job *)context;
  cvec *x = oprack_worker_scratch(job.call, worker);
  int64_t strips = divide_up(job.inner, LANES), width = 2 * job.inner;
  for (int64_t strip = begin; strip < end; strip++) {
    int64_t column = strip % strips * 2 * LANES, start = strip / strips * job.length * width + column;
    int first = lanes_for(width - column), second = lanes_for(width - column - first);
    for (int64_t i = 0, at = start; i < job.length; i++, at += width)
      x[i] = fourier_unzip(load_part(job.in + at, first), second ? load_part(job.in + at + LANES, second) : splat(0));
    cvec *y = fourier_passes(x, x + job.length, job.roots, job.length);
    for (int64_t i = 0, at = start; i < job.length; i++, at += width) {
      cvec pair = fourier_unzip(y[i].re, y[i].im);
      store_part(job.out + at, pair.re, first);
      if (second) store_part(job.out + at + LANES, pair.im, second);
    }
  }
}

/* The state holds the roots of unity for each axis, from the last one back. */
OUTLINE oprack_status fourier_prepare(oprack_call *call, double direction) {
  const oprack_tensor *in = oprack_input(call, 0);
  int64_t axes = oprack_attr_int(call, "rank"), total = 0, longest = 0;
  if (axes > 1 && size_from_end(in, 0) < FOURIER_FEWEST_LINES) return OPRACK_DECLINED;
  for (int axis = 0; axis < axes; axis++) {
    int64_t length = size_from_end(in, axis);
    if (!in->size || length > FOURIER_LONGEST || in->size / length < FOURIER_FEWEST_LINES) return OPRACK_DECLINED;
    for (int64_t rest = length; rest > 1; rest /= fourier_radix(rest))
      if (fourier_radix(rest) > FOURIER_LARGEST_PRIME) return OPRACK_DECLINED;
    total += length, longest = max(longest, length);
  }
  cfloat *root = oprack_allocate_state(call, sizeof *root * (size_t)total);
  if (!root) return OPRACK_RESOURCE_EXHAUSTED;
  for (int axis = 0; axis < axes; axis++)
    for (int64_t k = 0, length = size_from_end(in, axis); k < length; k++) {
      double angle = direction * 6.283185307179586 * (double)k / (double)length;
      double re = cos(angle), im = sin(angle);
      *root++ = 4 * k % length ? (cfloat){(float)re, (float)im} : (cfloat){(float)rint(re), (float)rint(im)};
    }
  oprack_reserve_scratch(call, 0, 2 * sizeof(cvec) * (size_t)longest);
  return OPRACK_OK;
}

/* Which results an infinity turns into NaN depends on the algorithm, so those calls are declined. */
OUTLINE oprack_status fourier_run(oprack_call *call, bool is_inverse) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  int64_t axes = oprack_attr_int(call, "rank");
  fourier_job job = {call, in->data, out->data, oprack_state(call), .inner = 1};
  job.scale = is_inverse ? 1 / (float)axes_size(in, in->rank - axes, in->rank) : 1;
  for (int axis = 0; axis < axes; axis++) {
    job.length = size_from_end(in, axis), job.outer = in->size / job.length / job.inner;
    int64_t grain = grain_for(4 * LANES * job.length);
    if (axis) oprack_parallel_for(call, job.outer * divide_up(job.inner, LANES), grain, fourier_columns_task, &job);
    else oprack_parallel_for(call, divide_up(job.outer, LANES), grain, fourier_rows_task, &job);
    job.in = job.out, job.roots += job.length, job.inner *= job.length;
  }
  return all_finite(out->data, 2 * out->size) ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status fft_prepare(oprack_call *call) { return fourier_prepare(call, -1); }
static inline oprack_status ifft_prepare(oprack_call *call) { return fourier_prepare(call, 1); }
static inline oprack_status fft_run(oprack_call *call) { return fourier_run(call, false); }
static inline oprack_status ifft_run(oprack_call *call) { return fourier_run(call, true); }
