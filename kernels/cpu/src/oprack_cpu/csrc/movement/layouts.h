/* Ops that repeat a tensor, reverse it, move its blocks between axes, or keep a band of it. */
#pragma once

#include "indices.h"
#include "strided.h"

static inline oprack_status fill_run(oprack_call *call) {
  const oprack_tensor *value = oprack_input(call, 1);
  fill_tensor(call, oprack_output(call, 0), value->data, element_bytes(value));
  return OPRACK_OK;
}

/* Tile and BroadcastTo. */
static inline oprack_status tile_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  if (in->size == out->size && is_worth_a_view(tensor_bytes(in))) return OPRACK_DECLINED;
  strided_copy copy = copy_of_elements(in);
  for (int64_t i = 0, pitch = copy.size; i < out->rank; pitch *= size_from_end(in, i++)) {
    wrap_source(&copy, size_from_end(in, i), pitch);
    wrap_source(&copy, size_from_end(out, i) / max(size_from_end(in, i), 1), 0);
  }
  return keep_copy(call, &copy);
}

static inline oprack_status reverse_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0);
  const oprack_attr *axes = oprack_find_attr(call, "axes");
  if (!axes) return OPRACK_DECLINED;
  strided_copy copy = copy_of_elements(in);
  for (int axis = in->rank - 1; axis >= 0; axis--) {
    int64_t step = bytes_from(in, axis + 1);
    for (int i = 0; i < axes->count; i++)
      if (axes->ints[i] == axis) copy.first.a += (in->shape[axis] - 1) * step, step = -step;
    wrap_source(&copy, in->shape[axis], step);
  }
  return keep_copy(call, &copy);
}

/* With the channels last, SpaceToDepth and DepthToSpace both swap axes 2 and 3 of a shape that has six. */
static inline oprack_status depth_prepare(oprack_call *call) {
  const oprack_attr *split = oprack_find_attr(call, "split");
  if (!split || strcmp(oprack_attr_string(call, "data_format"), "NHWC")) return OPRACK_DECLINED;
  strided_copy copy = copy_of_elements(oprack_input(call, 0));
  const int64_t *sizes = split->ints, run = sizes[4] * sizes[5] * copy.size;
  wrap_source(&copy, sizes[4] * sizes[5], copy.size);
  wrap_source(&copy, sizes[2], sizes[3] * run);
  wrap_source(&copy, sizes[3], run);
  wrap_source(&copy, sizes[0] * sizes[1], sizes[2] * sizes[3] * run);
  return keep_copy(call, &copy);
}

static inline oprack_status batch_blocks_prepare(oprack_call *call) {
  const oprack_attr *block = oprack_find_attr(call, "block");
  bool is_empty = !oprack_input(call, 0)->size || !oprack_output(call, 0)->size;
  return !block || block->count > MAX_LOOPS - 2 || is_empty ? OPRACK_DECLINED : OPRACK_OK;
}

/* SpaceToBatch and its inverse: one copy for each position within a block. The margins are the last input. */
OUTLINE oprack_status move_batch_blocks(oprack_call *call, bool to_batch) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  const oprack_tensor *space = to_batch ? in : out, *batch = to_batch ? out : in;
  const oprack_tensor *margins = oprack_input(call, oprack_input_count(call) - 1);
  const oprack_attr *block = oprack_find_attr(call, "block");
  if (out->size > in->size) fill_tensor(call, out, NULL, 1);
  for (int64_t position = 0; position < batch->shape[0] / space->shape[0]; position++) {
    strided_copy copy = copy_of_elements(in);
    copy.first.c = position * space->shape[0] * bytes_from(batch, 1);
    wrap_source(&copy, axes_size(in, block->count + 1, in->rank), copy.size);
    for (int64_t axis = block->count, rest = position; axis > 0; rest /= block->ints[--axis]) {
      /* Block i has the element `i * size + shift` of the space, if there is one. */
      int64_t size = block->ints[axis - 1], shift = rest % size - index_at(margins, 2 * axis - 2);
      int64_t first = divide_up(max(-shift, 0), size), last = divide_up(max(space->shape[axis] - shift, 0), size);
      offsets step = {.a = bytes_from(space, axis + 1), .c = bytes_from(batch, axis + 1)};
      copy.first.a += (first * size + shift) * step.a, copy.first.c += first * step.c;
      walk_wrap(&copy.walk, last - first, (offsets){.a = size * step.a, .c = step.c});
    }
    walk_wrap(&copy.walk, space->shape[0], (offsets){.a = bytes_from(space, 1), .c = bytes_from(batch, 1)});
    if (!to_batch) swap_sides(&copy);
    settle_copy(&copy);
    run_copy(call, &copy, out->data, in->data);
  }
  return OPRACK_OK;
}

static inline oprack_status space_to_batch_run(oprack_call *call) { return move_batch_blocks(call, true); }
static inline oprack_status batch_to_space_run(oprack_call *call) { return move_batch_blocks(call, false); }

static inline void band_task(void *call, int64_t begin, int64_t end, int32_t worker) {
  const oprack_tensor *in = ((void)worker, oprack_input(call, 0));
  const int64_t height = size_from_end(in, 1), width = size_from_end(in, 0), size = element_bytes(in);
  const int64_t below = oprack_attr_int(call, "below"), above = oprack_attr_int(call, "above");
  char *to = (char *)oprack_output(call, 0)->data + begin * width * size;
  const char *from = (const char *)in->data + begin * width * size;
  memset(to, 0, (end - begin) * width * size);
  for (int64_t row = begin % height; begin < end; begin++, row = row + 1 < height ? row + 1 : 0) {
    int64_t first = max(row - below, 0), count = min(row + above + 1, width) - first;
    if (count > 0) copy_bytes(to + first * size, from + first * size, count * size);
    to += width * size, from += width * size;
  }
}

static inline oprack_status band_part_run(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0);
  const int64_t width = size_from_end(in, 0);
  if (in->size) oprack_parallel_for(call, in->size / width, grain_for(width + 4), band_task, call);
  return OPRACK_OK;
}
