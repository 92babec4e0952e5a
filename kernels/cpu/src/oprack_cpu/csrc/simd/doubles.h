/* Vectors of float64, with the elementary functions, each within 4 ulp. A name is its float32 twin's, after a `d`. */
#pragma once

#include "trig.h"

enum { DOUBLES = LANES / 2 };
typedef int64_t dmask __attribute__((vector_size(4 * LANES)));
typedef uint64_t dbits __attribute__((vector_size(4 * LANES)));

/* In the rest of a block, the names that formulas use mean their twins, so one formula serves both types. */
#define TWIN(name) __attribute__((unused)) __typeof__(d##name) *const name = d##name;
/* clang-format off */
#define IN_DOUBLES                                                                                           \
  TWIN(splat) TWIN(choose) TWIN(less) TWIN(equal) TWIN(absolute) TWIN(with_sign_of) TWIN(square_root)        \
  TWIN(at_least) TWIN(at_most) TWIN(maximum) TWIN(minimum) TWIN(nearest_whole) TWIN(bounded_exp)             \
  TWIN(bounded_expm1) TWIN(positive_log1p) TWIN(vec_exp) TWIN(vec_expm1) TWIN(vec_log) TWIN(vec_log1p)       \
  TWIN(vec_tanh) TWIN(vec_sigmoid) TWIN(vec_sine)
/* clang-format on */

/* For EACH_VECTOR over twice the number of doubles: `i` and `lanes` count halves of them. */
INLINE dvec dload_part(const void *array, int64_t i, int lanes) {
  return (dvec)load_part((const float *)array + i, lanes);
}
INLINE void dstore_part(void *array, int64_t i, dvec v, int lanes) { store_part((float *)array + i, (vec)v, lanes); }

INLINE dvec dsplat(double x) { return x - (dvec){0}; }
INLINE dmask dless(dvec a, dvec b) { return (dmask)(a < b); }
INLINE dmask dequal(dvec a, dvec b) { return (dmask)(a == b); }
INLINE dvec dchoose(dmask m, dvec yes, dvec no) { return (dvec)((m & (dmask)yes) | (~m & (dmask)no)); }
INLINE dvec dabsolute(dvec x) { return (dvec)((dbits)x << 1 >> 1); }
INLINE dvec dwith_sign_of(dvec positive, dvec x) { return (dvec)((dbits)positive | ((dbits)x & (dbits)dsplat(-0.0))); }
INLINE dvec dat_least(dvec x, dvec low) { return dchoose(dless(x, low), low, x); }
INLINE dvec dat_most(dvec x, dvec high) { return dchoose(dless(high, x), high, x); }
INLINE dvec dminimum(dvec a, dvec b) { return (dvec)((dbits)dat_most(a, b) | (dbits)dat_most(b, a)); }
INLINE dvec dmaximum(dvec a, dvec b) { return -dminimum(-a, -b); }

INLINE dvec dsquare_root(dvec x) {
  double roots[DOUBLES];
  UNROLLED(i, DOUBLES) roots[i] = sqrt(x[i]);
  memcpy(&x, roots, sizeof x);
  return x;
}

INLINE dvec dnearest_whole(dvec x) {
  dvec size = dabsolute(x);
  return dchoose(dless(size, dsplat(0x1p52)), dwith_sign_of((size + 0x1p52) - 0x1p52, x), x);
}

/* A power series, lowest power first, with the even and the odd powers side by side. The count is even. */
INLINE dvec series(dvec x, const double *coefficients, int count) {
  dvec square = x * x, even = dsplat(coefficients[count - 2]), odd = dsplat(coefficients[count - 1]);
  UNROLLED(i, count / 2 - 1)
    even = even * square + coefficients[count - 4 - 2 * i], odd = odd * square + coefficients[count - 3 - 2 * i];
  return even + x * odd;
}
#define SERIES(x, ...) series(x, (const double[]){__VA_ARGS__}, sizeof(const double[]){__VA_ARGS__} / sizeof(double))

#define DOUBLE_ROUNDER 0x1.8p52
#define DOUBLE_LOG2_HIGH 0x1.62e42fee00000p-1
#define DOUBLE_LOG2_LOW 0x1.a39ef35793c76p-33

/* exp(x) = 2^n (1 + small). `n` is in the low bits, with `bias` added. */
typedef struct {
  dbits n;
  dvec small;
} exponential;

INLINE exponential split_exponential(dvec x, double bias) {
  dvec biased = x * 1.4426950408889634 + (DOUBLE_ROUNDER + bias), n = biased - (DOUBLE_ROUNDER + bias);
  dvec r = x - n * DOUBLE_LOG2_HIGH - n * DOUBLE_LOG2_LOW;
  dvec rest = SERIES(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320, 1. / 362880, 1. / 3628800,
                     1. / 39916800, 1. / 479001600, 1. / 6227020800);
  return (exponential){(dbits)biased, r + r * r * rest};
}

/* For x up to 710. It scales in two steps, so that subnormal results are rounded once. */
INLINE dvec dbounded_exp(dvec x) {
  dmask vanishes = dless(x, dsplat(-746));
  exponential e = split_exponential(dchoose(vanishes, dsplat(0), x), 2046);
  dbits half = e.n >> 1;
  return dchoose(vanishes, dsplat(0), 1 + e.small) * (dvec)(half << 52) * (dvec)((e.n - half) << 52);
}

INLINE dvec dvec_exp(dvec x) { return dbounded_exp(dat_most(x, dsplat(710))); }

/* For x from -700 to 700. */
INLINE dvec dbounded_expm1(dvec x) {
  exponential e = split_exponential(x, 1023);
  dvec power = (dvec)(e.n << 52);
  return power * e.small + (power - 1);
}

INLINE dvec dvec_expm1(dvec x) {
  exponential e = split_exponential(dat_most(dat_least(x, dsplat(-40)), dsplat(710)), 1022);
  dvec half = (dvec)(e.n << 52); /* The whole power could overflow. */
  dvec y = 2 * (half * e.small + (half - 0.5));
  return dchoose(dless(dabsolute(x), dsplat(0x1p-54)), x, y);
}

/* log(x * 2^shift) for a normal, positive x, from log(1 + f) = 2 atanh(f / (2 + f)). */
INLINE dvec dnormal_log(dvec x, dvec shift) {
  dbits exponent = ((dbits)x + (0x3ff0000000000000 - 0x3fe6a09e667f3bcd)) >> 52; /* With its bias. */
  dvec f = (dvec)((dbits)x - ((exponent - 1023) << 52)) - 1, s = f / (2 + f), z = s * s;
  dvec n = (dvec)(exponent | (dbits)dsplat(0x1p52)) - (0x1p52 + 1023) + shift;
  dvec rest = z * SERIES(z, 2. / 3, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21);
  return n * DOUBLE_LOG2_HIGH + (f + (n * DOUBLE_LOG2_LOW - s * (f - rest)));
}

INLINE dvec dvec_log(dvec x) {
  dmask subnormal = dless(x, dsplat(0x1p-1022));
  dvec y = dnormal_log(dchoose(subnormal, x * 0x1p52, x), dchoose(subnormal, dsplat(-52), dsplat(0)));
  y = dchoose(dless(x, dsplat(INFINITY)), y, x);
  return dchoose(dless(x, dsplat(0)), dsplat(NAN), dchoose(dequal(x, dsplat(0)), dsplat(-INFINITY), y));
}

INLINE dvec dpositive_log1p(dvec x) {
  dvec sum = 1 + x;
  return dnormal_log(sum, dsplat(0)) + (x - (sum - 1)) / sum;
}

INLINE dvec dvec_log1p(dvec x) {
  dvec sum = 1 + x, y = dvec_log(sum);
  return dwith_sign_of(dabsolute(dchoose(dless(dabsolute(y), dsplat(INFINITY)), y + (x - (sum - 1)) / sum, y)), x);
}

INLINE dvec dvec_tanh(dvec x) {
  dvec e = dbounded_expm1(2 * dat_most(dabsolute(x), dsplat(20)));
  return dwith_sign_of(e / (e + 2), x);
}

INLINE dvec dvec_sigmoid(dvec x) {
  dvec e = dbounded_exp(-dabsolute(x));
  return dchoose(dless(x, dsplat(0)), e, dsplat(1)) / (1 + e);
}

OUTLINE dvec dsine_of_large(dvec x, int quarters, dvec others) {
  for (int i = 0; i < DOUBLES; i++)
    if (fabs(x[i]) > MAX_ANGLE) others[i] = quarters ? cos(x[i]) : sin(x[i]);
  return others;
}

/* A quarter turn is taken off in four parts. The first three are so short that their multiples are exact. */
INLINE dvec dvec_sine(dvec x, int quarters) {
  dvec a = dabsolute(x), biased = a * 0.6366197723675814 + DOUBLE_ROUNDER, n = biased - DOUBLE_ROUNDER;
  dvec r = a - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2ep-69 - n * 0x1.b839a252049c1p-104, z = r * r;
  dvec sine = r + r * z *
                      SERIES(z, -1. / 6, 1. / 120, -1. / 5040, 1. / 362880, -1. / 39916800, 1. / 6227020800,
                             -1. / 1307674368000, 1. / 355687428096000);
  dvec cosine = 1 + z * SERIES(z, -1. / 2, 1. / 24, -1. / 720, 1. / 40320, -1. / 3628800, 1. / 479001600,
                               -1. / 87178291200, 1. / 20922789888000);
  dbits turned = (dbits)biased + quarters, sign = (turned >> 1 << 63) ^ (quarters ? (dbits){0} : (dbits)x ^ (dbits)a);
  dvec y = (dvec)((dbits)dchoose((dmask) - (turned & 1), cosine, sine) ^ sign);
  return any_lane((ivec)dless(dsplat(MAX_ANGLE), a)) ? dsine_of_large(x, quarters, y) : y;
}
