/* Kinds of element. A slim build may leave out the floats other than float32: the tests for them are then constant, so
 * their code is dropped, and entry_points.h declines the calls that have them. */
#pragma once

#include "common.h"

#if defined(WITHOUT_FLOAT64)
#define HAS_FLOAT64 false
#else
#define HAS_FLOAT64 true
#endif

#if defined(WITHOUT_FLOAT16) && defined(WITHOUT_BFLOAT16)
#define HAS_HALVES false
#else
#define HAS_HALVES true
#endif

/* For a function that is passed on, so that the linker cannot tell that it is never called. */
#define IF_FLOAT64(function) (HAS_FLOAT64 ? function : NULL)
#define IF_HALVES(function) (HAS_HALVES ? function : NULL)

INLINE bool is_double(int32_t type) { return HAS_FLOAT64 && type == OPRACK_FLOAT64; }
INLINE bool is_half(int32_t type) { return HAS_HALVES && (type == OPRACK_FLOAT16 || type == OPRACK_BFLOAT16); }
INLINE bool is_integer(int32_t type) { return type == OPRACK_INT32 || type == OPRACK_INT64; }

INLINE bool is_left_out(int32_t type) {
  return type == OPRACK_FLOAT64 ? !HAS_FLOAT64 : !HAS_HALVES && (type == OPRACK_FLOAT16 || type == OPRACK_BFLOAT16);
}

static inline bool has_all_types(const oprack_call *call) {
  if (HAS_FLOAT64 && HAS_HALVES) return true;
  for (int i = 0; i < oprack_input_count(call); i++)
    if (is_left_out(oprack_input(call, i)->type)) return false;
  for (int i = 0; i < oprack_output_count(call); i++)
    if (is_left_out(oprack_output(call, i)->type)) return false;
  return true;
}
