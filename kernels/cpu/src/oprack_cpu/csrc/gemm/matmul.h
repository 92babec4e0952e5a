/* MatMul and BatchMatMul. */
#pragma once

#include "dots.h"
#include "gemm.h"

typedef struct {
  gemm gemm;
  bool swapped; /* The first input is B, and the second A. */
  bool dots;
} matmul_plan;

/* An axis of a stack of matrices. */
typedef struct {
  int64_t size, step;
} stack_axis;

/* Counts from the last axis. `order`, unless it is NULL or empty, transposes the tensor first. */
OUTLINE stack_axis read_axis(const oprack_tensor *tensor, const oprack_attr *order, int from_end) {
  if (from_end >= tensor->rank) return (stack_axis){1, 0};
  int64_t axis = tensor->rank - 1 - from_end;
  if (order && order->count) axis = order->ints[axis];
  return (stack_axis){tensor->shape[axis], axes_size(tensor, axis + 1, tensor->rank)};
}

typedef struct {
  const oprack_tensor *tensor;
  const oprack_attr *order;
  stack_axis lines, depth; /* Its lines are rows of A or columns of B. */
} factor;

static inline factor read_factor(const oprack_tensor *tensor, const oprack_attr *order, bool depth_is_last) {
  return (factor){tensor, order, read_axis(tensor, order, depth_is_last), read_axis(tensor, order, !depth_is_last)};
}

/* The product is the output `c` transposed by `order`, which keeps the last axis last. */
static inline gemm describe_matmul(factor a, factor b, const oprack_tensor *c, const oprack_attr *order) {
  gemm g = new_gemm(b.lines.size, b.lines.step);
  g.fills_c = true;
  walk_wrap(&g.depth, a.depth.size, (offsets){.a = a.depth.step, .b = b.depth.step});
  walk_wrap(&g.rows, a.lines.size, (offsets){.a = a.lines.step, .c = read_axis(c, order, 1).step});
  for (int axis = 2; axis < c->rank; axis++) {
    stack_axis x = read_axis(a.tensor, a.order, axis), y = read_axis(b.tensor, b.order, axis);
    stack_axis z = read_axis(c, order, axis);
    /* Batches that share their B are just more rows. */
    walk_wrap(y.size == 1 ? &g.rows : &g.batch, z.size,
              (offsets){x.size == 1 ? 0 : x.step, y.size == 1 ? 0 : y.step, z.step});
  }
  return g;
}

static inline oprack_status matmul_prepare(oprack_call *call) {
  bool transpose_a = int_or_zero(call, "transpose_a") || int_or_zero(call, "adj_x");
  bool transpose_b = int_or_zero(call, "transpose_b") || int_or_zero(call, "adj_y");
  factor a = read_factor(oprack_input(call, 0), oprack_find_attr(call, "a_order"), !transpose_a);
  factor b = read_factor(oprack_input(call, 1), oprack_find_attr(call, "b_order"), transpose_b);
  const oprack_attr *order = oprack_find_attr(call, "product_order");

  /* A single column is also a single row, which lets the vectors run along the lines of a transposed A. Only
   * a fused op has an order, and its epilogue needs the columns as they are. */
  matmul_plan plan = {.swapped = b.lines.size == 1 && a.lines.size > 1 && transpose_a && !order};
  gemm *g = &plan.gemm;
  *g = describe_matmul(plan.swapped ? b : a, plan.swapped ? a : b, oprack_output(call, 0), order);
  g->epilogue = plan_epilogue(call);
  plan.dots = suits_dots(g) && !g->batch.too_deep;
  oprack_status status = plan.dots ? OPRACK_OK : plan_gemm(call, g, !plan.swapped);
  if (status != OPRACK_OK) return status;
  oprack_reserve_scratch(call, g->shared_bytes, g->worker_bytes);
  return keep_plan(call, &plan, sizeof plan);
}

static inline oprack_status matmul_run(oprack_call *call) {
  const matmul_plan *plan = oprack_state(call);
  const float *a = input_floats(call, plan->swapped), *b = input_floats(call, !plan->swapped);
  if (plan->dots) run_dots(call, &plan->gemm, a, b, output_floats(call, 0));
  else run_gemm(call, &plan->gemm, a, b, output_floats(call, 0), oprack_scratch(call));
  return OPRACK_OK;
}
