/* A chain of elementwise ops in one pass. All steps run on one block of the output before the next, so what passes
 * between them stays in the first cache. They all work in float32, or all in float64. A truth value is 1 or 0. */
#pragma once

#include "cast.h"
#include "chain_functions.h"
#include "view.h"

enum { CHAIN_BYTES = 2048, MAX_CHAIN = 64 };

typedef struct {
  const chain_function *function; /* NULL if it reads an input. */
  int operands[3];                /* Earlier steps. */
  int slot;                       /* The block of scratch for its result. */

  int input;
  input_view view;
  cast_loop *cast; /* If the input has another type. */
} chain_step;

typedef struct {
  int64_t size, block, pitch, count, bytes;
  chain_step steps[];
} chain_plan;

/* Returns false for an input that the output may overwrite before all of it has been read. */
static inline bool plan_read(const oprack_call *call, chain_step *step, int input, cast_loop *cast_from(oprack_type)) {
  const oprack_tensor *in = oprack_input(call, input), *out = oprack_output(call, 0);
  const int64_t *view = oprack_find_attr(call, "views")->ints + input * (out->rank + 1);
  walk positions = ONE_POSITION;
  for (int axis = out->rank - 1; axis >= 0; axis--)
    walk_wrap(&positions, out->shape[axis], (offsets){.a = view[1 + axis]});
  *step = (chain_step){.input = input, .view = view_along(&positions, view[0]), .cast = cast_from(in->type)};
  bool may_alias = in->type == out->type && in->rank == out->rank && in->size == out->size;
  return !positions.too_deep && (step->view.is_contiguous || !may_alias);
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

OUTLINE oprack_status plan_chain(oprack_call *call, int64_t bytes, const chain_function *functions,
                                 cast_loop *cast_from(oprack_type)) {
  const oprack_attr *ops = oprack_find_attr(call, "ops");
  const int64_t *operands = oprack_find_attr(call, "operand_table")->ints, size = oprack_output(call, 0)->size;
  if (!size || ops->count > MAX_CHAIN) return OPRACK_DECLINED;
  chain_plan *plan = oprack_allocate_state(call, sizeof *plan + ops->count * sizeof(chain_step));
  if (!plan) return OPRACK_RESOURCE_EXHAUSTED;
  int64_t unit = sizeof(vec) / bytes, usual = CHAIN_BYTES / bytes;
  for (int i = 0, inputs = 0; i < ops->count; i++) {
    chain_step *step = &plan->steps[i];
    if (!strcmp(ops->strings[i].data, "Read")) {
      if (!plan_read(call, step, inputs++, cast_from)) return OPRACK_DECLINED;
      unit = unit_with_period(unit, step->view.period, 2 * usual);
      continue;
    }
    for (step->function = functions; strcmp(step->function->op, ops->strings[i].data);)
      if (!(++step->function)->op) return OPRACK_DECLINED;
    for (int k = 0; k < 3; k++) step->operands[k] = (int)operands[3 * i + k];
  }
  plan->size = size, plan->count = ops->count, plan->bytes = bytes, plan->block = max(1, usual / unit) * unit;
  plan->pitch = round_up(plan->block * bytes, 128) + 64;
  oprack_reserve_scratch(call, 0, assign_slots(plan) * plan->pitch);
  return OPRACK_OK;
}

static inline void float16_to_float32(void *to, const void *from, int64_t count) {
  widen_halves(to, OPRACK_FLOAT16, from, count);
}
static inline void bfloat16_to_float32(void *to, const void *from, int64_t count) {
  widen_halves(to, OPRACK_BFLOAT16, from, count);
}

static inline cast_loop *cast_to_float32(oprack_type type) {
  if (is_half(type)) return type == OPRACK_FLOAT16 ? float16_to_float32 : bfloat16_to_float32;
  switch (type) {
  case OPRACK_FLOAT32: return NULL;
  case OPRACK_INT32: return int32_to_float32;
  case OPRACK_INT8: return int8_to_float32;
  default: return uint8_to_float32;
  }
}

static inline cast_loop *cast_to_float64(oprack_type type) {
  return type == OPRACK_FLOAT64 ? NULL : type == OPRACK_FLOAT32 ? float32_to_float64 : uint8_to_float64;
}

static inline oprack_status chain_prepare(oprack_call *call) {
  return plan_chain(call, sizeof(float), float_functions, cast_to_float32);
}
static inline oprack_status double_chain_prepare(oprack_call *call) {
  return plan_chain(call, sizeof(double), double_functions, cast_to_float64);
}

/* Returns a block of an input: where it lies if that will do, and otherwise at `to`. */
INLINE const void *read_step(void *to, const chain_step *step, const oprack_tensor *input, int64_t at, int64_t count) {
  _Alignas(64) char room[2 * CHAIN_BYTES];
  const char *block = view_block(step->cast ? room : to, &step->view, input, at, count);
  return step->cast ? step->cast(to, block, count), to : block;
}

/* An array that a chain reads or writes in order. */
typedef struct {
  const char *data;
  int64_t bytes; /* Of an element. */
} stream;

INLINE void prefetch_streams(const stream *streams, int count, int64_t begin, int64_t end) {
  for (const stream *s = streams; s < streams + count; s++)
    for (int64_t at = begin * s->bytes; at < end * s->bytes; at += CACHE_LINE) __builtin_prefetch(s->data + at);
}

static inline void chain_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const oprack_call *call = context;
  const chain_plan *plan = oprack_state(call);
  const oprack_tensor *inputs[MAX_CHAIN], *output = oprack_output(call, 0);
  char *scratch = oprack_worker_scratch(call, worker);
  const void *results[MAX_CHAIN];
  for (int i = 0, count = oprack_input_count(call); i < count; i++) inputs[i] = oprack_input(call, i);

  /* Each op prefetches a share of the next block. All at once, the CPU would wait for them. */
  stream streams[MAX_CHAIN + 1];
  streams[0] = (stream){output->data, oprack_type_size(output->type)};
  int stream_count = 1;
  for (const chain_step *step = plan->steps; plan->size > GRAIN && step < plan->steps + plan->count; step++) {
    if (step->function || !step->view.is_contiguous) continue;
    const int64_t bytes = oprack_type_size(inputs[step->input]->type);
    streams[stream_count++] = (stream){(const char *)inputs[step->input]->data + step->view.start * bytes, bytes};
  }
  const int64_t ops = max(plan->count - oprack_input_count(call), 1), share = round_up(divide_up(plan->block, ops), 16);

  for (int64_t at = begin; at < end; at += plan->block) {
    const int64_t count = min(plan->block, end - at), last = plan->count - 1;
    void *out = is_half(output->type) ? NULL : (char *)output->data + at * plan->bytes;
    const int64_t next_end = plan->size > GRAIN ? min(at + 2 * plan->block, end) : 0;
    for (int64_t i = 0, next = at + count; i <= last; i++) {
      const chain_step *step = &plan->steps[i];
      const chain_function *f = step->function;
      const int *from = step->operands;
      void *to = i == last && out ? out : scratch + step->slot * plan->pitch;
      if (!f) {
        if (at == begin || plan->block % step->view.period)
          results[i] = read_step(to, step, inputs[step->input], at, count);
        continue;
      }
      if (next < next_end) prefetch_streams(streams, stream_count, next, min(next + share, next_end)), next += share;
      if (f->unary) f->unary(&(unary_job){results[from[0]], to, 0}, 0, count, 0);
      else if (f->binary)
        f->binary(&(strip){results[from[0]], results[from[1]], to, {count, {1, 1, 1}}, {.size = 1}, 0, false});
      else f->map(to, (const void *[]){results[from[0]], results[from[1]], results[from[2]]}, count);
      results[i] = to;
    }
    if (!out) write_halves(output, at, results[last], count);
    else if (results[last] != out) memmove(out, results[last], count * plan->bytes);
  }
}

static inline oprack_status chain_run(oprack_call *call) {
  const chain_plan *plan = oprack_state(call);
  oprack_parallel_for(call, plan->size, round_up(2 * GRAIN / plan->bytes, plan->block), chain_task, call);
  return OPRACK_OK;
}
