/* For code whose result is truncated or rounded to levels, and so must round at each step as TensorFlow's does: no
 * multiply is fused with an add. A function starts with UNFUSED, and its body with UNFUSED_BODY. */
#pragma once

#if defined(__clang__)
#define UNFUSED
#define UNFUSED_BODY _Pragma("clang fp contract(off)")
#else
#define UNFUSED __attribute__((optimize("O3", "fp-contract=off", "no-math-errno")))
#define UNFUSED_BODY
#endif
