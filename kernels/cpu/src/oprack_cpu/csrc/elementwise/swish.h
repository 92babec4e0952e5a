/* x times its sigmoid, in about half the steps of the separate ops. */
#pragma once

#include "../simd/shifted_exp.h"
#include "unary.h"

/* Past these limits, the sigmoid rounds to 1 and to 0. */
INLINE vec quick_sigmoid(vec x) {
  return 0x1p-32f / (0x1p-32f + shifted_exp(at_most(at_least(-x, splat(-20)), splat(105)), -32));
}

FLOAT_UNARY(swish, 3, x *quick_sigmoid(x))
