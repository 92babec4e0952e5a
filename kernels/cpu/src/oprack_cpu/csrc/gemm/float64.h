/* The product in float64. */
#pragma once

#include "matmul.h"

TILES(float64_tile, AS_FLOAT64)
SWEEP(sweep_float64, AS_FLOAT64)
DOTS(float64_dots, AS_FLOAT64)
ROW_FINISHER(finish_float64_row, AS_FLOAT64)

/* The parts of a split product are small, so one thread adds them. */
OUTLINE void add_float64_parts(oprack_call *call, float *total, const float *parts, int64_t count, int64_t size) {
  (void)call;
  for (const float *part = parts; part < parts + count * size; part += size)
    EACH_VECTOR(
        i, lanes, size,
        store_part(total + i, add_words(AS_FLOAT64, load_part(total + i, lanes), load_part(part + i, lanes)), lanes));
}

static const arithmetic float64_arithmetic = {AS_FLOAT64,    OPRACK_FLOAT64,     float64_tile_table, pack_b,
                                              sweep_float64, finish_float64_row, add_float64_parts};

static inline oprack_status plan_float64_matmul(oprack_call *call) {
  /* An epilogue holds its bounds in float32. */
  double low = float_or_zero(call, "low"), high = float_or_zero(call, "high");
  if ((float)low != low || (float)high != high) return OPRACK_DECLINED;
  matmul_plan plan = read_matmul(call, &float64_arithmetic, float64_dots);
  return keep_matmul(call, &plan, 0);
}
