/* Transpose. */
#pragma once

#include "../simd/arrays.h"
#include "../walk.h"
#include "bytes.h"

/* A side that leaves most lanes idle is quicker element by element. */
enum { NARROW = LANES == 16 ? 3 : 1 };

/* Any transpose is a batch of matrix transposes, whose elements are the runs that stay contiguous. */
typedef struct {
  int64_t bytes;      /* Of an element. */
  walk batch;         /* a is the input and c the output, in bytes. */
  loop rows, columns; /* Contiguous in the output, and in the input. */
  int64_t row_block, column_block;
  bool prefetches; /* The output is too large for the cache, and is written in more streams than the CPU follows. */
} transpose_plan;

typedef struct {
  const transpose_plan *plan;
  const char *in;
  char *out;
} transpose_job;

static inline oprack_status transpose_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0);
  const oprack_attr *order = oprack_find_attr(call, "order");
  if (!in->size || !order) return OPRACK_DECLINED;
  transpose_plan plan = {.bytes = oprack_type_size(in->type), .batch = ONE_POSITION};
  walk *w = &plan.batch;
  for (int axis = in->rank - 1; axis >= 0; axis--) {
    int64_t from = order->ints[axis];
    walk_wrap(w, in->shape[from],
              (offsets){.a = axes_size(in, from + 1, in->rank) * plan.bytes, .c = w->count * plan.bytes});
  }
  if (w->too_deep) return OPRACK_DECLINED;
  if (w->loops[0].step.a == plan.bytes) plan.bytes *= walk_remove(w, 0).size;
  plan.rows = walk_remove(w, 0);
  int contiguous = w->rank - 1;
  while (contiguous && w->loops[contiguous].step.a != plan.bytes) contiguous--;
  plan.columns = walk_remove(w, contiguous);
  int64_t area = divide_up(plan.bytes == 4 ? 65536 : 16384, plan.bytes);
  plan.column_block = min(plan.columns.size, max(plan.bytes > 64 ? 8 : 64, round_up(area / plan.rows.size, 16)));
  plan.row_block = round_up(divide_up(area, plan.column_block), 16);
  plan.prefetches = plan.bytes == 4 && tensor_bytes(in) > 1 << 20 && min(plan.rows.size, plan.columns.size) >= 64;
  return keep_plan(call, &plan, sizeof plan);
}

INLINE void transpose_elements(int64_t size, char *to, int64_t to_step, const char *from, int64_t from_step,
                               int64_t rows, int64_t columns) {
  loop inner = {rows, {.a = from_step, .c = size}}, outer = {columns, {.a = size, .c = to_step}};
  if (rows < 8 && size <= 8) { /* Too short to be the inner loop. */
    loop swapped = inner;
    inner = outer, outer = swapped;
  }
  for (int64_t i = 0; i < outer.size; i++, to += outer.step.c, from += outer.step.a)
    for (int64_t j = 0; j < inner.size; j++) copy_bytes(to + j * inner.step.c, from + j * inner.step.a, size);
}

static inline void transpose_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const transpose_job *job = context;
  const transpose_plan *plan = job->plan;
  int64_t down = divide_up(plan->rows.size, plan->row_block),
          across = divide_up(plan->columns.size, plan->column_block);
  int64_t row = begin % down * plan->row_block, column = begin / down % across * plan->column_block;
  int64_t from_step = plan->rows.step.a, to_step = plan->columns.step.c;
  cursor batch = cursor_at(&plan->batch, begin / down / across);
  for (int64_t task = begin; task < end; task++) {
    offsets at = moved(moved(batch.at, plan->rows.step, row), plan->columns.step, column);
    int64_t rows = min(plan->row_block, plan->rows.size - row),
            columns = min(plan->column_block, plan->columns.size - column);
    const char *from = job->in + at.a;
    char *to = job->out + at.c;
    for (int64_t i = 0; plan->prefetches && i < columns; i++)
      for (int64_t j = 0; j < rows * 4; j += 64) __builtin_prefetch(to + i * to_step + j, 1, 2);
    if (plan->bytes == 4 && rows * columns >= 2 * LANES && min(rows, columns) > NARROW)
      transpose_floats((float *)to, to_step / 4, (const float *)from, from_step / 4, rows, columns);
    else WITH_SIZE(plan->bytes, transpose_elements, to, to_step, from, from_step, rows, columns)
    if ((row += plan->row_block) < plan->rows.size) continue;
    row = 0;
    if ((column += plan->column_block) >= plan->columns.size) column = 0, cursor_advance(&batch, 1);
  }
}

static inline oprack_status transpose_run(oprack_call *call) {
  const transpose_plan *plan = oprack_state(call);
  const oprack_tensor *in = oprack_input(call, 0);
  transpose_job job = {plan, in->data, oprack_output(call, 0)->data};
  int64_t tasks = plan->batch.count * divide_up(plan->rows.size, plan->row_block) *
                  divide_up(plan->columns.size, plan->column_block);
  oprack_parallel_for(call, tasks, grain_for(tensor_bytes(in) / 4 / tasks), transpose_task, &job);
  return OPRACK_OK;
}
