/* Turns random words into a permutation, by Fisher and Yates's swaps. */
#pragma once

#include "../unplanned.h"

static inline oprack_status permutation_run(oprack_call *call) {
  const uint32_t *words = oprack_input(call, 0)->data;
  int64_t count = oprack_input(call, 0)->size, *order = oprack_output(call, 0)->data;
  for (int64_t i = 0; i < count; i++) order[i] = i;
  for (int64_t i = 0; i < count; i++) {
    int64_t partner = i + words[i] % (uint32_t)(count - i), moved = order[partner];
    order[partner] = order[i], order[i] = moved;
  }
  return OPRACK_OK;
}
