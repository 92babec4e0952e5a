/* Plain loops that the compiler vectorizes, for the types that the SIMD layer has no vectors of. */
#pragma once

#include "../types.h"

/* At -O2 GCC takes only loops that leave no remainder, and -O3 would unroll each remainder whole.
 * A loop that is INDEPENDENT may write where it reads, but no element depends on another. */
#if defined(__clang__)
#define AUTOVECTORIZED OUTLINE
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#define FOUR_VECTORS INDEPENDENT
#else
#define AUTOVECTORIZED \
  __attribute__((optimize("tree-vectorize", "vect-cost-model=dynamic", "no-trapping-math"))) OUTLINE
#define INDEPENDENT _Pragma("GCC ivdep")
#define FOUR_VECTORS INDEPENDENT _Pragma("GCC unroll 4") /* Unrolled, they stay in registers. */
#endif

/* Short names, which macros join into those of functions. Integers wrap, so they are added as `unsigned_`. */
typedef uint8_t uint8;
typedef uint16_t uint16;
typedef uint32_t uint32, unsigned_int32;
typedef uint64_t uint64, unsigned_int64;
typedef int8_t int8;
typedef int16_t int16;
typedef int32_t int32;
typedef int64_t int64;
typedef float float32;
typedef double float64;

/* The one of five functions that serves a type. A bool is a uint8, and a 16-bit float is widened. */
#define FOR_TYPE(type, of_uint8, of_int32, of_int64, of_float32, of_float64) \
  (oprack_type_size(type) == 1 ? of_uint8                                    \
   : (type) == OPRACK_INT32    ? of_int32                                    \
   : (type) == OPRACK_INT64    ? of_int64                                    \
   : is_double(type)           ? of_float64                                  \
                               : of_float32)

/* The smaller and the larger of two floats, as in IEEE 754: NaN if either is, and -0 is below 0. */
#define FLOAT_EXTREMES(T, bits_type)                               \
  INLINE T smaller_##T(T a, T b) {                                 \
    union {                                                        \
      T number;                                                    \
      bits_type bits;                                              \
    } one = {a < b ? a : b}, other = {b < a ? b : a};              \
    one.bits |= other.bits; /* They differ only in those cases. */ \
    return one.number;                                             \
  }                                                                \
  INLINE T larger_##T(T a, T b) { return -smaller_##T(-a, -b); }
FLOAT_EXTREMES(float32, uint32)
FLOAT_EXTREMES(float64, uint64)

#define SMALLER(a, b) \
  _Generic(a, float : smaller_float32(a, b), double : smaller_float64(a, b), default : a < b ? a : b)
#define LARGER(a, b) _Generic(a, float : larger_float32(a, b), double : larger_float64(a, b), default : a > b ? a : b)
