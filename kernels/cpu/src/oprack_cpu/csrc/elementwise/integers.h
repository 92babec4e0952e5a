/* Arithmetic on int32 and int64, which wraps. */
#pragma once

#include "binary.h"
#include "map.h"
#include "unary.h"

/* Defines integer_name_run from an expression in x and y. In it, T is their type and U its unsigned twin. */
#define INTEGER_LOOP(name, type, expression)           \
  INLINE type name##_of_##type(type x, type y) {       \
    typedef type T __attribute__((unused));            \
    typedef unsigned_##type U __attribute__((unused)); \
    return (void)y, (T)(expression);                   \
  }                                                    \
  MAP_LOOP(name##_##type, type, type, type, name##_of_##type(x, y))
#define INTEGER(name, expression)                                                         \
  INTEGER_LOOP(name, int32, expression)                                                   \
  INTEGER_LOOP(name, int64, expression)                                                   \
  static inline oprack_status integer_##name##_run(oprack_call *call) {                   \
    return run_map(call, first_type(call) == OPRACK_INT32 ? name##_int32 : name##_int64); \
  }

/* The same, and any_name_run, which leaves floats to name_run. */
#define ALSO_INTEGER(name, expression)                                                   \
  INTEGER(name, expression)                                                              \
  static inline oprack_status any_##name##_run(oprack_call *call) {                      \
    return is_integer(first_type(call)) ? integer_##name##_run(call) : name##_run(call); \
  }

static inline oprack_status any_unary_prepare(oprack_call *call) {
  return is_integer(first_type(call)) ? map_prepare(call) : unary_prepare(call);
}
static inline oprack_status any_binary_prepare(oprack_call *call) {
  return is_integer(first_type(call)) ? map_prepare(call) : binary_prepare(call);
}

ALSO_INTEGER(add, (U)x + (U)y)
ALSO_INTEGER(subtract, (U)x - (U)y)
ALSO_INTEGER(multiply, (U)x *(U)y)
ALSO_INTEGER(maximum, LARGER(x, y))
ALSO_INTEGER(minimum, SMALLER(x, y))
ALSO_INTEGER(squared_difference, ((U)x - (U)y) * ((U)x - (U)y))
ALSO_INTEGER(neg, -(U)x)
ALSO_INTEGER(abs, x < 0 ? -(U)x : (U)x)
ALSO_INTEGER(sign, (x > 0) - (x < 0))
ALSO_INTEGER(square, (U)x *(U)x)

/* Quotients, rounded toward zero. Dividing by -1 could trap, and so could a 0 that was written since it was checked.
 * Doubles divide in vectors, and never round a quotient of int32 up to a whole number. */
INLINE int32 quotient_int32(int32 x, int32 y) {
  uint32 negates = -(uint32)(y == -1);
  return (int32)(((uint32)(int32)((double)x / (y + (y == 0) + 2 * (y == -1))) ^ negates) - negates);
}
INLINE int64 quotient_int64(int64 x, int64 y) { return y == -1 || y == 0 ? (int64)(0 - (uint64)x) : x / y; }

#define QUOTIENT ((U) _Generic(x, int32 : quotient_int32, int64 : quotient_int64)(x, y))
#define REMAINDER ((T)((U)x - QUOTIENT * (U)y))
#define ROUNDED_UP ((U)((REMAINDER != 0) & ((REMAINDER ^ y) < 0)))

AUTOVECTORIZED bool has_zero(const oprack_tensor *y) {
  int zeros = 0;
  if (y->type == OPRACK_INT32)
    for (int64_t i = 0; i < y->size; i++) zeros |= !((const int32 *)y->data)[i];
  else
    for (int64_t i = 0; i < y->size; i++) zeros |= !((const int64 *)y->data)[i];
  return zeros;
}

#define DIVISION(name, expression)                                                                 \
  INTEGER(name, expression)                                                                        \
  static inline oprack_status name##_run(oprack_call *call) {                                      \
    if (oprack_input(call, 0)->size && has_zero(oprack_input(call, 1)))                            \
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "y contains 0: integer division by zero"); \
    return integer_##name##_run(call);                                                             \
  }

DIVISION(truncate_div, QUOTIENT)
DIVISION(truncate_mod, REMAINDER)
DIVISION(floor_div, QUOTIENT - ROUNDED_UP)
DIVISION(floor_mod, (U)REMAINDER + (-ROUNDED_UP & (U)y))

static inline oprack_status any_divide_run(oprack_call *call) {
  return is_integer(first_type(call)) ? truncate_div_run(call) : divide_run(call);
}

/* NumPy divides many numbers by one more quickly, since it multiplies by the inverse. */
static inline oprack_status floor_div_prepare(oprack_call *call) {
  return oprack_input(call, 1)->size == 1 && oprack_input(call, 0)->size > 8192 ? OPRACK_DECLINED : map_prepare(call);
}
