/* InTopK. A target that is out of range or not finite is a miss, as is a row with NaN or +inf. */
#pragma once

#include "../simd/arrays.h"
#include "../unplanned.h"

INLINE bool is_in_top_k(const float *row, int64_t classes, int64_t target, int64_t k) {
  if (target < 0 || target >= classes || !isfinite(row[target])) return false;
  vec own = splat(row[target]);
  for (int64_t at = 0; at < classes && k > 0; at += 256) {
    vec larger = splat(0), spoilt = larger;
    EACH_VECTOR(i, lanes, min(classes - at, 256), vec x = filled(load_part(row + at + i, lanes), lanes, -INFINITY);
                larger += choose(less(own, x), splat(1), splat(0));
                spoilt = choose(less(x, splat(INFINITY)), spoilt, splat(NAN)));
    float count = fold_lanes(larger + spoilt, add);
    if (count != count) return false;
    k -= (int64_t)count;
  }
  return k > 0;
}

static inline void in_top_k_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const oprack_tensor *predictions = oprack_input(call, 0), *targets = oprack_input(call, 1);
  int64_t classes = predictions->shape[1], k = oprack_attr_int(call, "k");
  bool *hits = oprack_output(call, 0)->data;
  for (int64_t row = begin; row < end; row++) {
    int64_t target =
        targets->type == OPRACK_INT32 ? ((const int32_t *)targets->data)[row] : ((const int64_t *)targets->data)[row];
    hits[row] = is_in_top_k((const float *)predictions->data + row * classes, classes, target, k);
  }
}

static inline oprack_status in_top_k_run(oprack_call *call) {
  const int64_t *shape = oprack_input(call, 0)->shape;
  oprack_parallel_for(call, shape[0], 4 * grain_for(shape[1]), in_top_k_task, call);
  return OPRACK_OK;
}
