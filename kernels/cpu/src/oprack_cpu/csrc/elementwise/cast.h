/* Cast between booleans, integers and real floats. The 16-bit floats meet the others in float32. */
#pragma once

#include "../simd/halves.h"
#include "loops.h"

typedef void cast_loop(void *to, const void *from, int64_t count);

#define CAST_LOOP(name, To, From, expression)                           \
  AUTOVECTORIZED void name(void *to, const void *from, int64_t count) { \
    INDEPENDENT for (int64_t i = 0; i < count; i++) {                   \
      const From x = ((const From *)from)[i];                           \
      ((To *)to)[i] = (To)(expression);                                 \
    }                                                                   \
  }

/* The loops from one type. */
typedef struct {
  cast_loop *to_bool, *to_float32, *to_float64, *to_bytes[9];
} cast_loops;

/* The bits of an integer do not depend on whether it has a sign, so there is one loop for each size. A float that
 * is NaN or out of range becomes what the CPU's conversion to int32 or int64 makes of it, as in NumPy. */
#define CASTS_FROM(T, up_to_int32)                           \
  CAST_LOOP(T##_to_bool, uint8, T, x != 0)                   \
  CAST_LOOP(T##_to_float32, float32, T, x)                   \
  CAST_LOOP(T##_to_float64, float64, T, x)                   \
  CAST_LOOP(T##_to_int8, uint8, T, (up_to_int32)x)           \
  CAST_LOOP(T##_to_int16, uint16, T, (up_to_int32)x)         \
  CAST_LOOP(T##_to_int32, int32, T, x)                       \
  CAST_LOOP(T##_to_int64, int64, T, x)                       \
  static const cast_loops T##_casts                          \
      __attribute__((unused)) = {T##_to_bool,                \
                                 T##_to_float32,             \
                                 IF_FLOAT64(T##_to_float64), \
                                 {[1] = T##_to_int8, [2] = T##_to_int16, [4] = T##_to_int32, [8] = T##_to_int64}};

CASTS_FROM(int8, int8)
CASTS_FROM(uint8, uint8)
CASTS_FROM(int16, int16)
CASTS_FROM(uint16, uint16)
CASTS_FROM(int32, int32)
CASTS_FROM(uint32, uint32)
CASTS_FROM(int64, int64)
CASTS_FROM(uint64, uint64)
CASTS_FROM(float32, int32)
CASTS_FROM(float64, int32)

/* A float with its last bit set where it is inexact, so that rounding it again sees no false tie. */
INLINE uint32 rounded_to_odd(double x) {
  union {
    float number;
    uint32 bits;
  } near = {(float)x};
  return (near.bits - (fabs(near.number) > fabs(x))) | (near.number != x);
}
CAST_LOOP(float64_to_odd, uint32, float64, rounded_to_odd(x))

static inline const cast_loops *casts_from(oprack_type type) {
  switch (type) {
  case OPRACK_INT8: return &int8_casts;
  case OPRACK_BOOL:
  case OPRACK_UINT8: return &uint8_casts;
  case OPRACK_INT16: return &int16_casts;
  case OPRACK_UINT16: return &uint16_casts;
  case OPRACK_INT32: return &int32_casts;
  case OPRACK_UINT32: return &uint32_casts;
  case OPRACK_INT64: return &int64_casts;
  case OPRACK_UINT64: return &uint64_casts;
  default: return is_double(type) ? &float64_casts : &float32_casts;
  }
}

INLINE bool is_float(oprack_type type) { return type == OPRACK_FLOAT32 || type == OPRACK_FLOAT64 || is_half(type); }

/* Says whether NumPy's answer is another: it depends on the CPU for floats that an unsigned type cannot hold, and on
 * more bits than a float32 has for a long integer that becomes a bfloat16. */
static inline bool is_delicate_cast(oprack_type from, oprack_type to) {
  if (!is_float(from)) return to == OPRACK_BFLOAT16 && oprack_type_size(from) > 2;
#if !defined(__x86_64__)
  if (oprack_type_size(to) < 4 && !is_float(to) && to != OPRACK_BOOL) return true;
#endif
  return to == OPRACK_UINT32 || to == OPRACK_UINT64;
}

/* The state is the loop, or NULL between float32 and 16-bit floats. */
static inline oprack_status cast_prepare(oprack_call *call) {
  const oprack_type from = oprack_input(call, 0)->type, to = oprack_output(call, 0)->type;
  if (from == to || int_or_zero(call, "dropped_bits") || is_delicate_cast(from, to)) return OPRACK_DECLINED;
  const cast_loops *loops = casts_from(from);
  cast_loop *loop = to == OPRACK_BOOL                       ? loops->to_bool
                    : to == OPRACK_FLOAT64                  ? loops->to_float64
                    : !is_float(to)                         ? loops->to_bytes[oprack_type_size(to)]
                    : loops == &float32_casts               ? NULL
                    : from == OPRACK_FLOAT64 && is_half(to) ? float64_to_odd
                                                            : loops->to_float32;
  return keep_plan(call, &loop, sizeof loop);
}

static inline void cast_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_tensor *x = oprack_input(call, 0), *y = oprack_output(call, 0);
  cast_loop *loop = *(cast_loop **)oprack_state(call);
  _Alignas(64) float floats[HALF_BLOCK];
  const int64_t block = is_half(x->type) || is_half(y->type) ? HALF_BLOCK : end - begin;
  for (int64_t count; begin < end; begin += count) {
    const void *from = (const char *)x->data + begin * oprack_type_size(x->type);
    void *to = (char *)y->data + begin * oprack_type_size(y->type);
    count = min(block, end - begin);
    if (is_half(x->type)) {
      widen_halves(y->type == OPRACK_FLOAT32 ? to : floats, x->type, from, count);
      from = floats;
    }
    if (loop) loop(is_half(y->type) ? floats : to, from, count);
    if (is_half(y->type)) write_halves(y, begin, loop ? floats : from, count);
  }
}

static inline oprack_status cast_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, GRAIN, cast_task, call);
  return OPRACK_OK;
}
