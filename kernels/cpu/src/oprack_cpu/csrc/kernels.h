/* Every kernel, for the instruction set TARGET, whose SIMD layer is already included. Only these entry points are
 * visible outside the file, so a kernel that leaves kernels.def leaves the library. */
#pragma once

#include "conv/bottleneck.h"
#include "conv/convolution.h"
#include "conv/pooling.h"
#include "elementwise/add_n.h"
#include "elementwise/binary.h"
#include "elementwise/cast.h"
#include "elementwise/chain.h"
#include "elementwise/float64.h"
#include "elementwise/unary.h"
#include "elementwise/updates.h"
#include "gemm/matmul.h"
#include "image/chroma.h"
#include "image/resize.h"
#include "movement/concat_pad.h"
#include "movement/gather.h"
#include "movement/transpose.h"
#include "parsing/examples.h"
#include "strings/farmhash.h"
#include "reduce/layer_norm.h"
#include "reduce/reduction.h"
#include "reduce/softmax.h"
#include "strings/fast_bert.h"

/* Planning is rare, so `cold` lets the compiler make it small. */
#define JOIN(op, callback, target) op##_##callback##_##target
#define ENTRY(op, callback, target) JOIN(op, callback, target)
#define KERNEL(op, types, flags, prepare_function, run_function)                       \
  __attribute__((cold)) oprack_status ENTRY(op, prepare, TARGET)(oprack_call * call) { \
    return prepare_function(call);                                                     \
  }                                                                                    \
  oprack_status ENTRY(op, run, TARGET)(oprack_call * call) { return run_function(call); }
#include "kernels.def"
