/* Functions of two tensors of floats that seldom broadcast, such as most gradients of activations. Each needs one loop
 * for float32 and one for float64, since map.h does the rest. */
#pragma once

#include "binary.h"
#include "map.h"

/* Defines a `map_loop` from an expression in two vectors of a type, whose lanes are each `words` floats wide. */
#define VECTOR_LOOP(name, type, words, scope, left, right, expression)                          \
  INLINE type name##_lanes(type left, type right) { scope return expression; }                  \
  static inline void name(void *out, const void *const *inputs, int64_t count) {                \
    const float *a = inputs[0], *b = inputs[1];                                                 \
    EACH_VECTOR(i, lanes, words *count, {                                                       \
      type result = name##_lanes((type)load_part(a + i, lanes), (type)load_part(b + i, lanes)); \
      store_part((float *)out + i, (vec)result, lanes);                                         \
    });                                                                                         \
  }

#define VECTOR_MAP(name, ...)                                                            \
  VECTOR_LOOP(name##_float32, vec, 1, , __VA_ARGS__)                                     \
  VECTOR_LOOP(name##_float64, dvec, 2, IN_DOUBLES, __VA_ARGS__)                          \
  static inline oprack_status name##_run(oprack_call *call) {                            \
    return run_map(call, is_double(first_type(call)) ? name##_float64 : name##_float32); \
  }

/* The same without float64. */
#define FLOAT_VECTOR_MAP(name, ...)                  \
  VECTOR_LOOP(name##_float32, vec, 1, , __VA_ARGS__) \
  static inline oprack_status name##_run(oprack_call *call) { return run_map(call, name##_float32); }

FLOAT_VECTOR_MAP(atan2, y, x, vec_atan2(y, x))

VECTOR_MAP(relu6_gradient, grad, x, choose(less(splat(0), x) & less(x, splat(6)), grad, splat(0)))
VECTOR_MAP(elu_gradient, grad, y, grad *(at_most(y, splat(0)) + 1))
VECTOR_MAP(selu_gradient, grad, y, grad *choose(less(y, splat(0)), y + SELU_FLOOR, SELU_SCALE))
VECTOR_MAP(softsign_gradient, grad, x, grad / (1 + absolute(x)) / (1 + absolute(x)))
VECTOR_MAP(softplus_gradient, grad, x, grad *vec_sigmoid(x))
VECTOR_MAP(reciprocal_gradient, y, grad, UNLESS_ZERO(grad, (-grad * y * y)))
VECTOR_MAP(sqrt_gradient, y, grad, UNLESS_ZERO(grad, grad / (y + y)))
VECTOR_MAP(rsqrt_gradient, y, grad, UNLESS_ZERO(grad, -0.5f * y * grad * y * y))

/* 1 - y^2 for y = tanh(x), which would cancel, is e (1 + |y|)^2 with e = exp(-2 |x|). */
VECTOR_MAP(tanh_slope, x, y, bounded_exp(-2 * absolute(x)) * (1 + absolute(y) * (2 + absolute(y))))
