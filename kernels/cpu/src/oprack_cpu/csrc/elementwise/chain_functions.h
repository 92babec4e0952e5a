/* The ops that a chain can run. ../../fusion/chain.py lists the same ones. */
#pragma once

#include "swish.h"
#include "unary.h"
#include "vector_maps.h"

VECTOR_MAP(less, x, y, choose(less(x, y), splat(1), splat(0)))
VECTOR_MAP(less_equal, x, y, choose(less(x, y) | equal(x, y), splat(1), splat(0)))
VECTOR_MAP(equal, x, y, choose(equal(x, y), splat(1), splat(0)))
VECTOR_MAP(not_equal, x, y, choose(equal(x, y), splat(0), splat(1)))
UNARY(logical_negation, 1, 1 - x)
UNARY(nearest, 1, nearest_whole(x))
UNARY(below, 1, choose(less(x, nearest_whole(x)), nearest_whole(x) - 1, nearest_whole(x)))
FLOAT_UNARY(as_float16, 1, from_float16(to_float16(x)))
FLOAT_UNARY(as_bfloat16, 1, from_bfloat16(to_bfloat16(x)))
MAP_LOOP(choose_floats, float32, float32, float32, x != 0 ? y : z)
MAP_LOOP(choose_doubles, float64, float64, float64, x != 0 ? y : z)

typedef struct {
  const char *op;
  oprack_task unary;
  strip_function *binary;
  map_loop *map;
} chain_function;

/* clang-format off */
#define CHAIN_FUNCTIONS(ONE, TWO, MAP)                                                                             \
  ONE(Neg, neg) ONE(Abs, abs) ONE(Sign, sign) ONE(Square, square) ONE(Sqrt, sqrt) ONE(Rsqrt, rsqrt)                \
  ONE(Reciprocal, reciprocal) ONE(Exp, exp) ONE(Log, log) ONE(Tanh, tanh) ONE(Sigmoid, sigmoid) ONE(Relu, relu)    \
  ONE(Relu6, relu6) ONE(Elu, elu) ONE(Softplus, softplus) ONE(Round, nearest) ONE(Floor, below)                    \
  ONE(LogicalNot, logical_negation)                                                                                \
  TWO(AddV2, add) TWO(Sub, subtract) TWO(Mul, multiply) TWO(MulNoNan, multiply_no_nan) TWO(RealDiv, divide)        \
  TWO(Maximum, maximum) TWO(Minimum, minimum) TWO(SquaredDifference, squared_difference)                           \
  TWO(ReluGrad, relu_gradient) MAP(Relu6Grad, relu6_gradient) TWO(TanhGrad, tanh_gradient)                         \
  TWO(SigmoidGrad, sigmoid_gradient) MAP(RsqrtGrad, rsqrt_gradient)                                                \
  MAP(Less, less) MAP(LessEqual, less_equal) MAP(Equal, equal) MAP(NotEqual, not_equal)

#define FLOAT_TASK(op, name) {#op, .unary = name##_task},
#define FLOAT_STRIP(op, name) {#op, .binary = name##_strip},
#define FLOAT_MAP(op, name) {#op, .map = name##_float32},
static const chain_function float_functions[] __attribute__((unused)) = {
    CHAIN_FUNCTIONS(FLOAT_TASK, FLOAT_STRIP, FLOAT_MAP)
    FLOAT_TASK(Erf, erf) FLOAT_TASK(Erfc, erfc) FLOAT_TASK(_Gelu, gelu) FLOAT_TASK(_Swish, swish)
    FLOAT_TASK(AsFloat16, as_float16) FLOAT_TASK(AsBfloat16, as_bfloat16)
    {"SelectV2", .map = choose_floats}, {.op = NULL},
};

#define DOUBLE_TASK(op, name) {#op, .unary = name##_doubles_task},
#define DOUBLE_STRIP(op, name) {#op, .binary = name##_doubles},
#define DOUBLE_MAP(op, name) {#op, .map = name##_float64},
static const chain_function double_functions[] __attribute__((unused)) = {
    CHAIN_FUNCTIONS(DOUBLE_TASK, DOUBLE_STRIP, DOUBLE_MAP)
    DOUBLE_TASK(Sin, sin) DOUBLE_TASK(Cos, cos) DOUBLE_MAP(_TanhSlope, tanh_slope)
    {"SelectV2", .map = choose_doubles}, {.op = NULL},
};
/* clang-format on */
