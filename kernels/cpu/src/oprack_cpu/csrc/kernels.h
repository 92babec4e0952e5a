/* Every kernel that uses vectors, for the instruction set TARGET, whose SIMD layer is already included. */
#pragma once

#include "attention/attention.h"
#include "conv/bottleneck.h"
#include "conv/convolution.h"
#include "conv/pooling_gradients.h"
#include "elementwise/add_n.h"
#include "elementwise/binary.h"
#include "elementwise/cast.h"
#include "elementwise/chain.h"
#include "elementwise/integers.h"
#include "elementwise/logic.h"
#include "elementwise/unary.h"
#include "elementwise/updates.h"
#include "gemm/products.h"
#include "image/chroma.h"
#include "image/resize.h"
#include "movement/transpose.h"
#include "random/uniform.h"
#include "reduce/arg_extremes.h"
#include "reduce/folds.h"
#include "reduce/layer_norm.h"
#include "reduce/reduction.h"
#include "reduce/softmax.h"
#include "reduce/softmax_float64.h"

/* Last, since it calls them all. */
#include "entry_points.h"
