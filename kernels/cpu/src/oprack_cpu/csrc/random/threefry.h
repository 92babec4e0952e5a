/* ThreeFry 2x32-20 (Salmon et al., 2011). Each count of a 64-bit counter gives a pair of 32-bit words. */
#pragma once

#include "../simd/arrays.h"
#include "../unplanned.h"

static inline void threefry_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  static const int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  const oprack_call *call = context;
  uint64_t key = *(const uint64_t *)oprack_input(call, 1)->data,
           counter = *(const uint64_t *)oprack_input(call, 2)->data;
  const uint32_t keys[] = {(uint32_t)key, (uint32_t)(key >> 32), (uint32_t)(key ^ key >> 32) ^ 0x1BD11BDA};
  float *firsts = output_floats(call, 0), *seconds = output_floats(call, 1); /* Only their bits are stored. */
  for (int64_t at = begin; at < end; at += LANES) {
    uint64_t count = counter + (uint64_t)at;
    uvec x0 = (uint32_t)count + (uvec)lane_numbers();
    uvec x1 = (uint32_t)(count >> 32) + keys[1] - (uvec)(x0 < (uint32_t)count); /* A true lane, -1, carries. */
    x0 += keys[0];
    UNROLLED(group, 5) {
      UNROLLED(i, 4) x0 += x1, x1 = (x1 << rotations[group % 2][i] | x1 >> (32 - rotations[group % 2][i])) ^ x0;
      x0 += keys[(group + 1) % 3], x1 += keys[(group + 2) % 3] + (uint32_t)group + 1;
    }
    store_part(firsts + at, (vec)x0, lanes_for(end - at)), store_part(seconds + at, (vec)x1, lanes_for(end - at));
  }
}

static inline oprack_status threefry_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_output(call, 0)->size, grain_for(4), threefry_task, call);
  return OPRACK_OK;
}
