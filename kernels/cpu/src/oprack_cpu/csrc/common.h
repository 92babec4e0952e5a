/* Small helpers that every kernel uses. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include "oprack.h"

/* A template: always inlined, so that constant arguments unroll its loops and drop its branches. */
#define INLINE static inline __attribute__((always_inline))
#define OUTLINE static __attribute__((noinline, unused))

/* A loop with a constant count, unrolled so that the arrays it indexes live in registers. */
#if defined(__clang__)
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") for (int i = 0; i < (count); i++)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
#endif

/* How many floats are worth moving on another thread. Heavier work divides it by its cost. */
enum { GRAIN = 32768 };

INLINE int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
INLINE int64_t max(int64_t a, int64_t b) { return a > b ? a : b; }
INLINE int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
INLINE int64_t round_up(int64_t a, int64_t multiple) { return divide_up(a, multiple) * multiple; }

/* The number of items, of `cost` floats each, in one piece of a parallel loop. */
INLINE int64_t grain_for(int64_t cost) { return divide_up(GRAIN, max(cost, 1)); }

/* The size of the fewest equal blocks, of at most about `limit`, that cover `total`. Never 0. */
INLINE int64_t even_block(int64_t total, int64_t limit) {
  return total > 0 ? divide_up(total, divide_up(total, limit)) : 1;
}

INLINE const float *input_floats(const oprack_call *call, int index) { return oprack_input(call, index)->data; }
INLINE float *output_floats(const oprack_call *call, int index) { return oprack_output(call, index)->data; }

/* For code that serves several ops, of which only some have the attr. */
static inline int64_t int_or_zero(const oprack_call *call, const char *name) {
  return oprack_find_attr(call, name) ? oprack_attr_int(call, name) : 0;
}
static inline double float_or_zero(const oprack_call *call, const char *name) {
  return oprack_find_attr(call, name) ? oprack_attr_float(call, name) : 0;
}

/* The number of elements in the axes from `begin` up to `end`. */
static inline int64_t axes_size(const oprack_tensor *tensor, int64_t begin, int64_t end) {
  int64_t size = 1;
  for (int64_t axis = begin; axis < end; axis++) size *= tensor->shape[axis];
  return size;
}

/* The size of an axis counted from the last, as broadcasting sees it. */
static inline int64_t size_from_end(const oprack_tensor *tensor, int axis) {
  return axis < tensor->rank ? tensor->shape[tensor->rank - 1 - axis] : 1;
}

/* A kernel with several algorithms starts each one's plan with the function that runs it. */
typedef oprack_status (*runner)(oprack_call *);
static inline oprack_status chosen_run(oprack_call *call) { return (*(const runner *)oprack_state(call))(call); }

/* Ends a `prepare` by saving its plan as the state. */
static inline oprack_status keep_plan(oprack_call *call, const void *plan, size_t bytes) {
  void *state = oprack_allocate_state(call, bytes);
  if (!state) return OPRACK_RESOURCE_EXHAUSTED;
  memcpy(state, plan, bytes);
  return OPRACK_OK;
}
