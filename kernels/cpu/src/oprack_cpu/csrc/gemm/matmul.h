/* MatMul and BatchMatMul as products, and their kernel for float32. */
#pragma once

#include "dots.h"
#include "gemm.h"

typedef struct {
  runner run;
  gemm gemm;
  bool swapped;     /* The first input is B, and the second A. */
  oprack_task dots; /* NULL if the tile does the work. */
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

/* Input 0 is the left factor, and 1 the right one. */
static inline factor read_input_factor(const oprack_call *call, int input) {
  bool transposed =
      int_or_zero(call, input ? "transpose_b" : "transpose_a") || int_or_zero(call, input ? "adj_y" : "adj_x");
  return read_factor(oprack_input(call, input), oprack_find_attr(call, input ? "b_order" : "a_order"),
                     transposed == input);
}

/* The product is the output `c` transposed by `order`, which keeps the last axis last. */
OUTLINE gemm describe_matmul(const arithmetic *m, factor a, factor b, const oprack_tensor *c,
                             const oprack_attr *order) {
  const int words = words_in(m->kind);
  gemm g = new_gemm(b.lines.size * words, b.lines.step);
  g.arithmetic = m, g.fills_c = true;
  walk_wrap(&g.depth, a.depth.size, (offsets){.a = a.depth.step * words, .b = b.depth.step * words});
  walk_wrap(&g.rows, a.lines.size, (offsets){.a = a.lines.step * words, .c = read_axis(c, order, 1).step * words});
  for (int axis = 2; axis < c->rank; axis++) {
    stack_axis x = read_axis(a.tensor, a.order, axis), y = read_axis(b.tensor, b.order, axis);
    stack_axis z = read_axis(c, order, axis);
    /* Batches that share their B are just more rows. */
    walk_wrap(y.size == 1 ? &g.rows : &g.batch, z.size,
              (offsets){x.size == 1 ? 0 : x.step * words, y.size == 1 ? 0 : y.step * words, z.step * words});
  }
  return g;
}

static inline oprack_status run_matmul(oprack_call *call) {
  const matmul_plan *plan = oprack_state(call);
  const float *a = input_floats(call, plan->swapped), *b = input_floats(call, !plan->swapped);
  if (plan->dots) run_dots(call, &plan->gemm, plan->dots, a, b, output_floats(call, 0));
  else run_gemm(call, &plan->gemm, a, b, output_floats(call, 0), oprack_scratch(call));
  return OPRACK_OK;
}

/* Reads the call, and chooses between the dots and the tile. */
OUTLINE matmul_plan read_matmul(const oprack_call *call, const arithmetic *m, oprack_task dots) {
  factor a = read_input_factor(call, 0), b = read_input_factor(call, 1);
  const oprack_attr *order = oprack_find_attr(call, "product_order");

  /* A single column is also a single row, which lets the vectors run along the lines of a transposed A. Only
   * a fused op has an order, and its epilogue needs the columns as they are. */
  matmul_plan plan = {.run = run_matmul,
                      .swapped = b.lines.size == 1 && a.lines.size > 1 && a.lines.step == 1 && !order};
  plan.gemm = describe_matmul(m, plan.swapped ? b : a, plan.swapped ? a : b, oprack_output(call, 0), order);
  plan.gemm.epilogue = plan_epilogue(call);
  plan.dots = suits_dots(&plan.gemm) ? dots : NULL;
  return plan;
}

/* `extra_bytes` of scratch follow those that the product needs. */
OUTLINE oprack_status keep_matmul(oprack_call *call, matmul_plan *plan, size_t extra_bytes) {
  gemm *g = &plan->gemm;
  oprack_status status = plan->dots ? OPRACK_OK : plan_gemm(call, g, !plan->swapped);
  if (status != OPRACK_OK) return status;
  oprack_reserve_scratch(call, g->shared_bytes + extra_bytes, g->worker_bytes);
  return keep_plan(call, plan, sizeof *plan);
}

DOTS(float32_dots, AS_FLOAT32)

static inline oprack_status plan_float32_matmul(oprack_call *call) {
  matmul_plan plan = read_matmul(call, &float32_arithmetic, float32_dots);
  return keep_matmul(call, &plan, 0);
}
