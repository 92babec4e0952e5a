/* Conv2D, Conv3D, DepthwiseConv2dNative and their gradients: which algorithm runs each. */
#pragma once

#include "bands.h"
#include "col2im.h"
#include "depthwise.h"
#include "few_outputs.h"
#include "implicit_gemm.h"
#include "winograd.h"
#include "winograd_filter.h"

static inline bool read_convolution(const oprack_call *call, direction d, window *w) {
  return read_window(call, d == INPUT_GRADIENT ? oprack_output(call, 0) : oprack_input(call, 0),
                     d == FORWARD ? oprack_output(call, 0) : oprack_input(call, 2), w);
}

INLINE oprack_status prepare_depthwise(oprack_call *call, direction d) {
  window w;
  if (!read_convolution(call, d, &w)) return OPRACK_DECLINED;
  return d == FILTER_GRADIENT ? plan_depthwise_filter_gradient(call, &w)
                              : plan_depthwise(call, &w, d == INPUT_GRADIENT);
}

INLINE oprack_status prepare_convolution(oprack_call *call, direction d) {
  window w;
  if (!read_convolution(call, d, &w)) return OPRACK_DECLINED;
  int64_t groups = max(1, int_or_zero(call, "groups"));
  if (!is_planar(&w)) return plan_patches(call, &w, groups, d);
  if (groups > 1 && groups == w.in_channels) return prepare_depthwise(call, d);
  if (groups == 1 && suits_winograd(&w, d != FILTER_GRADIENT && input_floats(call, 1)))
    return d == FILTER_GRADIENT ? plan_winograd_filter(call, &w) : plan_winograd(call, &w, d == INPUT_GRADIENT);
  if (groups == 1 && d == INPUT_GRADIENT && suits_spreading(&w)) return plan_spreading(call, &w);
  if (groups == 1 && d == FORWARD && suits_few_outputs(&w)) return plan_few_outputs(call, &w);
  if (groups == 1 && d == FORWARD && suits_bands(&w)) return plan_bands(call, &w);
  return plan_patches(call, &w, groups, d);
}

static inline oprack_status conv_prepare(oprack_call *call) { return prepare_convolution(call, FORWARD); }
static inline oprack_status conv_input_prepare(oprack_call *call) { return prepare_convolution(call, INPUT_GRADIENT); }
static inline oprack_status conv_filter_prepare(oprack_call *call) {
  return prepare_convolution(call, FILTER_GRADIENT);
}

static inline oprack_status depthwise_prepare(oprack_call *call) { return prepare_depthwise(call, FORWARD); }
static inline oprack_status depthwise_input_prepare(oprack_call *call) {
  return prepare_depthwise(call, INPUT_GRADIENT);
}
static inline oprack_status depthwise_filter_prepare(oprack_call *call) {
  return prepare_depthwise(call, FILTER_GRADIENT);
}
