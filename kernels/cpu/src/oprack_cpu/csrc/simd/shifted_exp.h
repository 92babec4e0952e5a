/* A quicker exponential for formulas that scale it afterwards, such as a softmax. */
#pragma once

#include "functions.h"

/* exp(x) * 2^shift, which must be a normal number. A caller picks the shift to keep it so over its range of x, and
 * then needs no care for subnormals until its last multiplication. */
INLINE vec shifted_exp(vec x, int shift) {
  const float rounder = ROUNDER + (float)(127 + shift);
  vec biased = x * 1.44269504f + rounder, n = biased - rounder, r = x - n * LOG2_HIGH - n * LOG2_LOW;
  return POLYNOMIAL(r, 1, 1, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.0013870646f) *
         (vec)((uvec)biased << 23);
}
