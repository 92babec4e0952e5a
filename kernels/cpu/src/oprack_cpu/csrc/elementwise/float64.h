/* Exp, Tanh, Sigmoid and Softmax in float64. NumPy has quick exponentials of that type only for AVX-512. */
#pragma once

#include "../reduce/softmax.h"
#include "unary.h"

enum { DOUBLES = LANES / 2 };
typedef int64_t dmask __attribute__((vector_size(4 * LANES)));
typedef uint64_t dbits __attribute__((vector_size(4 * LANES)));

INLINE dvec dsplat(double x) { return x - (dvec){0}; }
INLINE dvec dchoose(dmask m, dvec yes, dvec no) { return (dvec)((m & (dmask)yes) | (~m & (dmask)no)); }
INLINE dvec dabsolute(dvec x) { return (dvec)((dbits)x & (UINT64_MAX >> 1)); }

/* Runs a statement for each vector `x` of `count` doubles at `in`, and stores `x` at `out`. Spare lanes hold -inf. */
#define MAP_DOUBLES(x, out, in, count, ...)                                                  \
  EACH_VECTOR(at, lanes, 2 * (count), {                                                      \
    dvec x = (dvec)load_part((const float *)(in) + at, lanes);                               \
    if (lanes < LANES) x = (dvec)choose(first_lanes(lanes), (vec)x, (vec)dsplat(-INFINITY)); \
    __VA_ARGS__;                                                                             \
    store_part((float *)(out) + at, (vec)x, lanes);                                          \
  })

/* exp(x) = 2^n (1 + small). `n` is in the low bits, with `bias` added. */
typedef struct {
  dbits n;
  dvec small;
} exponential;

INLINE exponential split_exponential(dvec x, double bias) {
  dvec biased = x * 1.4426950408889634 + (0x1.8p52 + bias), n = biased - (0x1.8p52 + bias);
  dvec r = x - n * 0x1.62e42fee00000p-1 - n * 0x1.a39ef35793c76p-33, square = r * r; /* log(2), in two parts. */
  /* Taylor's series, with the even and the odd powers side by side. */
  static const double factorials[] = {2,     6,      24,      120,      720,       5040,
                                      40320, 362880, 3628800, 39916800, 479001600, 6227020800};
  dvec even = dsplat(1 / factorials[10]), odd = dsplat(1 / factorials[11]);
  UNROLLED(i, 5) even = even * square + 1 / factorials[8 - 2 * i], odd = odd * square + 1 / factorials[9 - 2 * i];
  return (exponential){(dbits)biased, r + square * (even + r * odd)};
}

/* Scales in two steps, so that subnormal results are rounded once. */
INLINE dvec double_exp(dvec x) {
  dmask vanishes = x < -746;
  exponential e = split_exponential(dchoose(x > 710, dsplat(710), dchoose(vanishes, dsplat(0), x)), 2046);
  dbits half = e.n >> 1;
  return dchoose(vanishes, dsplat(0), 1 + e.small) * (dvec)(half << 52) * (dvec)((e.n - half) << 52);
}

INLINE dvec double_tanh(dvec x) {
  dvec size = dabsolute(x);
  exponential e = split_exponential(2 * dchoose(size > 20, dsplat(20), size), 1023);
  dvec power = (dvec)(e.n << 52), grown = power * e.small + (power - 1);
  return (dvec)((dbits)(grown / (grown + 2)) | ((dbits)x ^ (dbits)size));
}

INLINE dvec double_sigmoid(dvec x) {
  dvec e = double_exp(-dabsolute(x));
  return dchoose(x < 0, e, dsplat(1)) / (1 + e);
}

/* Defines any_name_run, which leaves the other types to name_run. */
#define DOUBLE_UNARY(name)                                                                          \
  static inline void double_##name##_task(void *call, int64_t begin, int64_t end, int32_t worker) { \
    (void)worker;                                                                                   \
    const double *in = oprack_input(call, 0)->data;                                                 \
    double *out = oprack_output(call, 0)->data;                                                     \
    MAP_DOUBLES(x, out + begin, in + begin, end - begin, x = double_##name(x));                     \
  }                                                                                                 \
  static inline oprack_status any_##name##_run(oprack_call *call) {                                 \
    if (oprack_input(call, 0)->type != OPRACK_FLOAT64) return name##_run(call);                     \
    oprack_parallel_for(call, oprack_input(call, 0)->size, GRAIN / 8, double_##name##_task, call);  \
    return OPRACK_OK;                                                                               \
  }

DOUBLE_UNARY(exp)
DOUBLE_UNARY(tanh)
DOUBLE_UNARY(sigmoid)

static inline void double_softmax_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const int64_t classes = size_from_end(oprack_input(call, 0), 0);
  const double *in = (const double *)oprack_input(call, 0)->data + begin * classes;
  double *out = (double *)oprack_output(call, 0)->data + begin * classes;
  for (int64_t row = begin; row < end; row++, in += classes, out += classes) {
    dvec tops = dsplat(-INFINITY), sums = dsplat(0), lost = sums; /* A NaN reaches the result through the sum. */
    MAP_DOUBLES(x, out, in, classes, tops = dchoose(x > tops, x, tops));
    double top = tops[0], sum = 0;
    UNROLLED(i, DOUBLES) top = tops[i] > top ? tops[i] : top;
    MAP_DOUBLES(x, out, out, classes, {
      x = double_exp(x - top);
      dvec term = x + lost, next = sums + term; /* Kahan's sum. */
      lost = term - (next - sums), sums = next;
    });
    UNROLLED(i, DOUBLES) sum += sums[i];
    MAP_DOUBLES(x, out, out, classes, x *= 1 / sum);
  }
}

static inline oprack_status any_softmax_run(oprack_call *call) {
  const oprack_tensor *logits = oprack_input(call, 0);
  if (logits->type != OPRACK_FLOAT64) return softmax_run(call);
  int64_t classes = size_from_end(logits, 0);
  oprack_parallel_for(call, logits->size / classes, grain_for(8 * (classes + LANES)), double_softmax_task, call);
  return OPRACK_OK;
}
