/* Chooses a product's kernel by its types. Each op reaches only the types that it takes. */
#pragma once

#include "float64.h"
#include "halves.h"
#include "int8.h"

static inline oprack_status matmul_layer_prepare(oprack_call *call) {
  return is_double(oprack_input(call, 0)->type) ? plan_float64_matmul(call) : plan_float32_matmul(call);
}

static inline oprack_status matmul_prepare(oprack_call *call) {
  return is_half(oprack_input(call, 0)->type) ? plan_half_matmul(call) : matmul_layer_prepare(call);
}

static inline oprack_status mixed_matmul_prepare(oprack_call *call) {
  const oprack_type type = oprack_input(call, 0)->type, result = oprack_output(call, 0)->type;
  if (oprack_input(call, 1)->type != type || result != (type == OPRACK_INT8 ? OPRACK_INT32 : type))
    return OPRACK_DECLINED;
  return type == OPRACK_INT8 ? plan_int8_matmul(call) : matmul_prepare(call);
}
