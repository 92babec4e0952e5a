/* A chain of elementwise ops in one pass. All steps run on one block of the output before the next, so what passes
 * between them stays in the first cache. A truth value is 1 or 0. */
#pragma once

#include "binary.h"
#include "unary.h"

enum { CHAIN_BLOCK = 512, MAX_CHAIN = 48 };

BINARY(less, x, y, choose(less(x, y), splat(1), splat(0)))
BINARY(less_equal, x, y, choose(less(x, y) | equal(x, y), splat(1), splat(0)))
BINARY(equal, x, y, choose(equal(x, y), splat(1), splat(0)))

typedef struct {
  const char *op;
  oprack_task unary;
  strip_function *binary;
} chain_function;

/* clang-format off */
static const chain_function chain_functions[] = {
    {"Neg", .unary = neg_task}, {"Abs", .unary = abs_task}, {"Square", .unary = square_task},
    {"Sqrt", .unary = sqrt_task}, {"Rsqrt", .unary = rsqrt_task}, {"Exp", .unary = exp_task},
    {"Log", .unary = log_task}, {"Tanh", .unary = tanh_task}, {"Sigmoid", .unary = sigmoid_task},
    {"Erf", .unary = erf_task}, {"Erfc", .unary = erfc_task}, {"Relu", .unary = relu_task},
    {"Relu6", .unary = relu6_task}, {"Elu", .unary = elu_task}, {"Softplus", .unary = softplus_task},
    {"AddV2", .binary = add_strip}, {"Sub", .binary = subtract_strip}, {"Mul", .binary = multiply_strip},
    {"RealDiv", .binary = divide_strip}, {"Maximum", .binary = maximum_strip}, {"Minimum", .binary = minimum_strip},
    {"SquaredDifference", .binary = squared_difference_strip}, {"ReluGrad", .binary = relu_gradient_strip},
    {"Relu6Grad", .binary = relu6_gradient_strip}, {"TanhGrad", .binary = tanh_gradient_strip},
    {"SigmoidGrad", .binary = sigmoid_gradient_strip}, {"RsqrtGrad", .binary = rsqrt_gradient_strip},
    {"Less", .binary = less_strip}, {"LessEqual", .binary = less_equal_strip}, {"Equal", .binary = equal_strip},
    {.op = "SelectV2"}, {.op = NULL},
};
/* clang-format on */

typedef struct {
  const chain_function *function; /* NULL if it reads an input. */
  int operands[3];                /* Earlier steps. */
  int slot;                       /* The block of scratch for its result. */

  int input;
  int64_t start, period; /* After `period` elements it reads the same again. */
  walk view;
  bool is_bool, in_place;
} chain_step;

typedef struct {
  int64_t size, block, pitch, count;
  chain_step steps[];
} chain_plan;

/* Returns false for an input that the output may overwrite before all of it has been read. */
static inline bool plan_read(const oprack_call *call, chain_step *step, int input) {
  const oprack_tensor *in = oprack_input(call, input), *out = oprack_output(call, 0);
  const int64_t *view = oprack_find_attr(call, "views")->ints + input * (out->rank + 1);
  *step = (chain_step){.input = input, .start = view[0], .view = ONE_POSITION, .is_bool = in->type == OPRACK_BOOL};
  for (int axis = out->rank - 1; axis >= 0; axis--)
    walk_wrap(&step->view, out->shape[axis], (offsets){.a = view[1 + axis]});
  const loop *outer = &step->view.loops[step->view.rank - 1];
  step->period = outer->step.a ? out->size : out->size / outer->size;
  step->in_place = !step->is_bool && step->view.rank == 1 && (outer->step.a == 1 || out->size == 1);
  bool may_alias = !step->is_bool && in->rank == out->rank && in->size == out->size;
  return !step->view.too_deep && (step->in_place || !may_alias);
}

/* Gives each step the first slot that no later step reads. Those of inputs are never reused. Returns their number. */
static inline int assign_slots(chain_plan *plan) {
  int last_use[MAX_CHAIN] = {0}, busy_until[MAX_CHAIN] = {0}, slots = 0;
  for (int i = 0; i < plan->count; i++)
    for (int k = 0; k < 3; k++) last_use[plan->steps[i].operands[k]] = i;
  for (int i = 0; i < plan->count; i++) {
    chain_step *step = &plan->steps[i];
    for (step->slot = step->function ? 0 : slots; step->slot < slots && busy_until[step->slot] > i;) step->slot++;
    busy_until[step->slot] = step->function ? last_use[i] : MAX_CHAIN;
    slots = (int)max(slots, step->slot + 1);
  }
  return slots;
}

OUTLINE oprack_status chain_prepare(oprack_call *call) {
  const oprack_attr *ops = oprack_find_attr(call, "ops");
  const int64_t *operands = oprack_find_attr(call, "operand_table")->ints, size = oprack_output(call, 0)->size;
  if (!size || ops->count > MAX_CHAIN) return OPRACK_DECLINED;
  chain_plan *plan = oprack_allocate_state(call, sizeof *plan + ops->count * sizeof(chain_step));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  int64_t unit = LANES; /* If blocks are whole periods, an input is the same in each. */
  for (int i = 0, inputs = 0; i < ops->count; i++) {
    chain_step *step = &plan->steps[i];
    if (!strcmp(ops->strings[i].data, "Read")) {
      if (!plan_read(call, step, inputs++)) return OPRACK_DECLINED;
      int64_t common = step->period;
      while (common <= 2 * CHAIN_BLOCK && common % unit) common += step->period;
      if (common <= 2 * CHAIN_BLOCK) unit = common;
      continue;
    }
    for (step->function = chain_functions; strcmp(step->function->op, ops->strings[i].data);)
      if (!(++step->function)->op) return OPRACK_DECLINED;
    for (int k = 0; k < 3; k++) step->operands[k] = (int)operands[3 * i + k];
  }
  plan->size = size, plan->count = ops->count, plan->block = max(1, CHAIN_BLOCK / unit) * unit;
  plan->pitch = round_up(plan->block, 32) + 16;
  oprack_reserve_scratch(call, 0, assign_slots(plan) * plan->pitch * sizeof(float));
  return OPRACK_OK;
}

/* Copies `count` elements of an input's view, starting at `position`. */
OUTLINE void read_step(float *to, const chain_step *step, const void *input, int64_t position, int64_t count) {
  const int64_t stride = step->view.loops[0].step.a;
  cursor c = cursor_at(&step->view, position);
  for (int64_t run; count; count -= run, to += run, cursor_advance(&c, run)) {
    const float *floats = (const float *)input + (step->is_bool ? 0 : step->start + c.at.a);
    const uint8_t *bools = (const uint8_t *)input + step->start + c.at.a;
    run = min(cursor_run(&c), count);
    if (!stride) {
      vec same = splat(step->is_bool ? *bools != 0 : *floats);
      EACH_VECTOR(i, lanes, run, store_part(to + i, same, lanes));
    } else if (stride == 1 && !step->is_bool) copy_floats(to, floats, run);
    else {
      int64_t i = 0;
      for (; stride == 1 && i + LANES <= run; i += LANES) store(to + i, load_truths(bools + i));
      for (; i < run; i++) to[i] = step->is_bool ? bools[i * stride] != 0 : floats[i * stride];
    }
  }
}

static inline void run_step(const chain_function *f, const float *a, const float *b, const float *c, float *to,
                            int64_t count) {
  if (f->unary) f->unary(&(unary_job){a, to, 0}, 0, count, 0);
  else if (f->binary) f->binary(&(strip){a, b, to, {count, {1, 1, 1}}, {.size = 1}});
  else
    EACH_VECTOR(i, lanes, count, mask fails = equal(load_part(a + i, lanes), splat(0));
                store_part(to + i, choose(fails, load_part(c + i, lanes), load_part(b + i, lanes)), lanes));
}

static inline void chain_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const oprack_call *call = context;
  const chain_plan *plan = oprack_state(call);
  float *scratch = oprack_worker_scratch(call, worker), *out = output_floats(call, 0);
  const float *inputs[MAX_CHAIN], *results[MAX_CHAIN];
  for (int i = 0, count = oprack_input_count(call); i < count; i++) inputs[i] = input_floats(call, i);
  for (int64_t at = begin; at < end; at += plan->block)
    for (int64_t i = 0, count = min(plan->block, end - at); i < plan->count; i++) {
      const chain_step *step = &plan->steps[i];
      const int *from = step->operands;
      bool is_last = i == plan->count - 1;
      float *to = is_last ? out + at : scratch + step->slot * plan->pitch;
      if (step->function) run_step(step->function, results[from[0]], results[from[1]], results[from[2]], to, count);
      else if (step->in_place && !is_last) {
        to = (float *)inputs[step->input] + step->start + at;
        for (int64_t next = count; next < min(2 * count, end - at); next += 16) __builtin_prefetch(to + next);
      } else if (at == begin || is_last || plan->block % step->period)
        read_step(to, step, inputs[step->input], at, count);
      results[i] = to;
    }
}

static inline oprack_status chain_run(oprack_call *call) {
  const chain_plan *plan = oprack_state(call);
  oprack_parallel_for(call, plan->size, round_up(GRAIN / 2, plan->block), chain_task, call);
  return OPRACK_OK;
}
