/* Cast between float32 and the 16-bit floats. */
#pragma once

#include "../simd/halves.h"

static inline void cast_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_tensor *x = oprack_input(context, 0), *y = oprack_output(context, 0);
  if (is_half(x->type)) read_halves(x, begin, (float *)y->data + begin, end - begin);
  else write_halves(y, begin, (const float *)x->data + begin, end - begin);
}

static inline oprack_status cast_prepare(oprack_call *call) {
  bool has_one_wide_side = is_half(oprack_input(call, 0)->type) != is_half(oprack_output(call, 0)->type);
  return has_one_wide_side && !int_or_zero(call, "dropped_bits") ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status cast_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, GRAIN, cast_task, call);
  return OPRACK_OK;
}
