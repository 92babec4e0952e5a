/* The incomplete gamma functions and their derivatives, Zeta and Polygamma: of float32, computed in float64.
 *
 * Each element takes only as many terms as it needs. A call with a pole, an infinity, a NaN or another extreme among
 * its elements is declined, so that the rules for those are written once. */
#pragma once

#include "../common.h"

#define GAMMA_TOLERANCE 1e-10
#define DECLINED_RESULT (-HUGE_VAL) /* No function here gives it, in float64, where it is taken. */

enum { STIRLING_FROM = 10, MOST_POLYGAMMA_ORDER = 30 };

/* Moves x up to where Stirling's series holds. Gives the product of the values passed, and its derivative. */
INLINE double gamma_shift(double x, double *product, double *slope) {
  for (*product = 1, *slope = 0; x < STIRLING_FROM; x++) *slope = *slope * x + *product, *product *= x;
  return x;
}

/* The C library's `lgamma` writes to a global. */
static inline double log_gamma(double x) {
  double product, slope, y = gamma_shift(x, &product, &slope), r = 1 / (y * y);
  double rest = 1. / 12 - r * (1. / 360 - r * (1. / 1260 - r * (1. / 1680 - r * (1. / 1188 - r * (691. / 360360)))));
  return (y - 0.5) * log(y) - y + 0.91893853320467274 + rest / y - log(product);
}

static inline double digamma(double x) {
  double product, slope, y = gamma_shift(x, &product, &slope), r = 1 / (y * y);
  double rest = 1. / 252 - r * (1. / 240 - r * (1. / 132 - r * (691. / 32760 - r * (1. / 12))));
  return log(y) - 0.5 / y - r * (1. / 12 - r * (1. / 120 - r * rest)) - slope / product;
}

/* A tail of the gamma distribution, over x^a exp(-x) / Gamma(a), and the derivative of that ratio by a. */
typedef struct {
  double value, slope;
} gamma_tail;

/* The sum of x^n / (a (a + 1) ... (a + n)). A small `a` needs more digits, since the upper tail is 1 minus this one. */
INLINE gamma_tail lower_tail(double a, double x) {
  double term = 1 / a, harmonic = term, tolerance = GAMMA_TOLERANCE * (a < 1 ? a : 1);
  gamma_tail tail = {term, -term * harmonic};
  for (double next = a + 1; term > tolerance * tail.value;) /* Several terms a turn make the end easier to predict. */
    UNROLLED(i, 4) {
      double inverse = 1 / next++;
      term *= x * inverse, harmonic += inverse;
      tail.value += term, tail.slope -= term * harmonic;
    }
  return tail;
}

/* Legendre's continued fraction, as a sum of the steps between its convergents (Steed's method). */
static inline gamma_tail upper_tail(double a, double x) {
  double b = x + 1 - a, d = 1 / b, d_slope = d * d;
  gamma_tail tail = {d, d_slope}, step = tail;
  for (double n = 1; fabs(step.value) + fabs(step.slope) > GAMMA_TOLERANCE * tail.value; n++) {
    double part = n * (a - n) * d, part_slope = n * (d + (a - n) * d_slope);
    b += 2, d = 1 / (b + part), d_slope = d * d * (1 - part_slope);
    step.slope = -step.slope * (part * d) - step.value * (part_slope * d + part * d_slope), step.value *= -part * d;
    tail.value += step.value, tail.slope += step.slope;
  }
  return tail;
}

typedef enum { LOWER_GAMMA, UPPER_GAMMA, LOWER_GAMMA_SLOPE, SAMPLE_SLOPE, ZETA, POLYGAMMA } gamma_function;

/* What depends on `a` alone is kept, since that is often the same for many elements. */
typedef struct {
  double a, log_gamma, digamma;
} gamma_memo;

INLINE double incomplete_gamma(gamma_function function, bool is_slope, double a, double x, gamma_memo *memo) {
  if (!(a >= 1e-3 && a <= 1e4 && x >= 0 && x < INFINITY)) return DECLINED_RESULT;
  if (x == 0) return function == UPPER_GAMMA;
  bool is_lower = x < a + 1;
  if (a != memo->a) *memo = (gamma_memo){a, function == SAMPLE_SLOPE ? 0 : log_gamma(a), is_slope ? digamma(a) : 0};
  gamma_tail tail = is_lower ? lower_tail(a, x) : upper_tail(a, x);
  double log_x = log(x), slope = (tail.value * (log_x - memo->digamma) + tail.slope) * (is_lower ? 1 : -1);
  if (function == SAMPLE_SLOPE) return -x * slope; /* The sample keeps its quantile as `a` moves. */
  double factor = exp(a * log_x - x - memo->log_gamma);
  if (is_slope) return factor * slope;
  return is_lower == (function == LOWER_GAMMA) ? factor * tail.value : 1 - factor * tail.value;
}

/* The first terms of the sum, and the Euler-Maclaurin formula for the rest. */
static inline double hurwitz_zeta(double x, double q) {
  static const double weights[] = {
      /* The Bernoulli numbers B(2k), over (2k)!. */
      1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160, -691. / 1307674368000, 1. / 74724249600};
  if (!(x > 1 && x < INFINITY && q > 0 && q < INFINITY)) return DECLINED_RESULT;
  double total = 0, term = pow(q, -x);
  for (; q < x + 4; term = pow(++q, -x)) {
    total += term;
    if (term * q <= GAMMA_TOLERANCE * total * (x - 1)) return total;
  }
  total += term * (q / (x - 1) + 0.5);
  double inverse = 1 / q;
  term *= x * inverse;
  for (int k = 0; k < 7; k++)
    total += weights[k] * term, term *= (x + 2 * k + 1) * inverse * ((x + 2 * k + 2) * inverse);
  return total;
}

static inline double polygamma(double order, double x) {
  if (!(order <= MOST_POLYGAMMA_ORDER && x > 1e-6 && x < INFINITY)) return DECLINED_RESULT;
  if (order < 0 || order != (int)order) return NAN;
  if (order == 0) return digamma(x);
  double factor = -1;
  for (int k = 1; k <= order; k++) factor *= -k;
  return factor * hurwitz_zeta(order + 1, x);
}

typedef struct {
  const oprack_call *call;
  gamma_function function;
  _Atomic bool is_declined;
} gamma_job;

/* Only a single element is broadcast. */
static inline oprack_status gamma_prepare(oprack_call *call) {
  for (int at = 0; at < 2; at++)
    if (oprack_input(call, at)->size != 1 && oprack_input(call, at)->size != oprack_output(call, 0)->size)
      return OPRACK_DECLINED;
  return OPRACK_OK;
}

static inline void gamma_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  gamma_job *job = context;
  const oprack_tensor *first = oprack_input(job->call, 0), *second = oprack_input(job->call, 1);
  float *out = output_floats(job->call, 0);
  gamma_memo memo = {0};
  for (int64_t i = begin; i < end && !job->is_declined; i++) {
    double a = ((const float *)first->data)[first->size > 1 ? i : 0];
    double x = ((const float *)second->data)[second->size > 1 ? i : 0];
    double y = job->function == ZETA          ? hurwitz_zeta(a, x)
               : job->function == POLYGAMMA   ? polygamma(a, x)
               : job->function <= UPPER_GAMMA ? incomplete_gamma(job->function, false, a, x, &memo)
                                              : incomplete_gamma(job->function, true, a, x, &memo);
    if (y == DECLINED_RESULT) job->is_declined = true;
    out[i] = (float)y;
  }
}

OUTLINE oprack_status gamma_run(oprack_call *call, gamma_function function) {
  gamma_job job = {call, function, false};
  oprack_parallel_for(call, oprack_output(call, 0)->size, grain_for(64), gamma_task, &job);
  return job.is_declined ? OPRACK_DECLINED : OPRACK_OK;
}

static inline oprack_status igamma_run(oprack_call *call) { return gamma_run(call, LOWER_GAMMA); }
static inline oprack_status igammac_run(oprack_call *call) { return gamma_run(call, UPPER_GAMMA); }
static inline oprack_status igamma_slope_run(oprack_call *call) { return gamma_run(call, LOWER_GAMMA_SLOPE); }
static inline oprack_status sample_slope_run(oprack_call *call) { return gamma_run(call, SAMPLE_SLOPE); }
static inline oprack_status zeta_run(oprack_call *call) { return gamma_run(call, ZETA); }
static inline oprack_status polygamma_run(oprack_call *call) { return gamma_run(call, POLYGAMMA); }
