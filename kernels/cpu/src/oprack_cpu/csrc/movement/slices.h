/* Reading and writing slices, whose bounds are static or, in XLA's ops, data. */
#pragma once

#include "indices.h"
#include "strided.h"

enum { MAX_SLICE_RANK = 32 };

/* A part of a tensor. The offsets are in bytes. */
typedef struct {
  int64_t first, rank;
  struct {
    int64_t size, step;
  } axes[2 * MAX_SLICE_RANK];
} region;

static inline void add_axis(region *r, int64_t size, int64_t step) {
  r->axes[r->rank].size = size, r->axes[r->rank++].step = step;
}

INLINE int64_t clamped(int64_t x, int64_t low, int64_t high) { return min(max(x, low), high); }

/* Adds the axis that Python's `start:stop:step` selects from `size` items, which lie `pitch` bytes apart. */
static inline void add_range(region *r, int64_t start, int64_t stop, int64_t step, int64_t size, int64_t pitch) {
  int64_t low = step > 0 ? 0 : -1, high = low + size;
  start = clamped(start < 0 ? start + size : start, low, high);
  stop = clamped(stop < 0 ? stop + size : stop, low, high);
  int64_t length = step > 0 ? (stop > start ? (stop - start - 1) / step + 1 : 0)
                            : (stop < start ? (stop - start + 1) / step + 1 : 0);
  r->first += start * pitch;
  add_axis(r, length, length > 1 ? step * pitch : 0);
}

/* Decodes inputs 1 to 3 and the masks of a strided slice, which the op's check has accepted. */
OUTLINE bool strided_region(const oprack_call *call, const oprack_tensor *whole, region *r) {
  const oprack_tensor *begin = oprack_input(call, 1), *end = oprack_input(call, 2), *strides = oprack_input(call, 3);
  if (begin->size > MAX_SLICE_RANK || whole->rank > MAX_SLICE_RANK) return false;
  int64_t open_begin = oprack_attr_int(call, "begin_mask"), open_end = oprack_attr_int(call, "end_mask");
  int64_t ellipsis = oprack_attr_int(call, "ellipsis_mask"), fresh = oprack_attr_int(call, "new_axis_mask");
  int64_t shrunk = oprack_attr_int(call, "shrink_axis_mask"), axis = 0, skipped = whole->rank;
  for (int i = 0; i < begin->size; i++) skipped -= !((ellipsis | fresh) >> i & 1);
  r->first = r->rank = 0;
  for (int i = 0; i <= begin->size; i++) {
    if (i == begin->size || ellipsis >> i & 1) {
      for (; skipped; skipped--, axis++) add_axis(r, whole->shape[axis], bytes_from(whole, axis + 1));
    } else if (fresh >> i & 1) {
      add_axis(r, 1, 0);
    } else {
      int64_t start = index_at(begin, i), stop = index_at(end, i), step = index_at(strides, i);
      int64_t size = whole->shape[axis], pitch = bytes_from(whole, ++axis), far = step > 0 ? INT64_MAX : INT64_MIN;
      if (shrunk >> i & 1) r->first += (start < 0 ? start + size : start) * pitch;
      else add_range(r, open_begin >> i & 1 ? ~far : start, open_end >> i & 1 ? far : stop, step, size, pitch);
    }
  }
  return true;
}

/* The copy from a region to a tensor of its own. */
OUTLINE strided_copy copy_from_region(const oprack_tensor *whole, const region *r) {
  strided_copy copy = copy_of_elements(whole);
  copy.first.a = r->first;
  for (int64_t axis = r->rank - 1; axis >= 0; axis--) wrap_source(&copy, r->axes[axis].size, r->axes[axis].step);
  return copy;
}

/* The same for a block that has the shape of `part`, and starts at the first element. */
OUTLINE strided_copy copy_from_block(const oprack_tensor *whole, const oprack_tensor *part) {
  strided_copy copy = copy_of_elements(whole);
  for (int axis = whole->rank - 1; axis >= 0; axis--)
    wrap_source(&copy, part->shape[axis], bytes_from(whole, axis + 1));
  return copy;
}

/* The offset of a block, moved as far as it takes to fit. */
OUTLINE int64_t block_start(const oprack_tensor *whole, const oprack_tensor *part, const oprack_tensor *start) {
  int64_t offset = 0;
  for (int axis = 0; axis < whole->rank; axis++)
    offset = offset * whole->shape[axis] + clamped(index_at(start, axis), 0, whole->shape[axis] - part->shape[axis]);
  return offset * element_bytes(whole);
}

static inline oprack_status keep_slice(oprack_call *call, strided_copy *copy) {
  bool is_one_piece = copy->walk.rank == 1 && copy->walk.loops[0].step.a == copy->size;
  return is_one_piece && is_worth_a_view(copy->walk.count * copy->size) ? OPRACK_DECLINED : keep_copy(call, copy);
}

static inline oprack_status slice_prepare(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  strided_copy copy = copy_from_block(in, out);
  copy.first.a = block_start(in, out, oprack_input(call, 1));
  return keep_slice(call, &copy);
}

static inline oprack_status strided_slice_prepare(oprack_call *call) {
  region r;
  if (!strided_region(call, oprack_input(call, 0), &r)) return OPRACK_DECLINED;
  strided_copy copy = copy_from_region(oprack_input(call, 0), &r);
  return keep_slice(call, &copy);
}

static inline oprack_status slice_gradient_prepare(oprack_call *call) {
  region r;
  if (!strided_region(call, oprack_output(call, 0), &r)) return OPRACK_DECLINED;
  strided_copy copy = copy_from_region(oprack_output(call, 0), &r);
  swap_sides(&copy);
  return keep_copy(call, &copy);
}

static inline oprack_status slice_gradient_run(oprack_call *call) {
  const oprack_tensor *out = oprack_output(call, 0);
  fill_tensor(call, out, NULL, 1);
  return run_copy(call, oprack_state(call), out->data, oprack_input(call, 4)->data);
}

static inline oprack_status slice_update_prepare(oprack_call *call) {
  const oprack_tensor *out = oprack_output(call, 0), *value = oprack_input(call, 4);
  region r;
  if (!strided_region(call, out, &r)) return OPRACK_DECLINED;
  strided_copy copy = copy_of_elements(out);
  copy.first.c = r.first;
  for (int64_t i = 0, pitch = copy.size; i < r.rank; pitch *= size_from_end(value, i++)) {
    offsets step = {.a = size_from_end(value, i) > 1 ? pitch : 0, .c = r.axes[r.rank - 1 - i].step};
    walk_wrap(&copy.walk, r.axes[r.rank - 1 - i].size, step);
  }
  return keep_copy(call, &copy);
}

/* Runs the plan's copy from `update` into the first input's next value, `offset` bytes in. */
OUTLINE oprack_status update_part(oprack_call *call, const oprack_tensor *update, int64_t offset) {
  const oprack_tensor *out = oprack_output(call, 0);
  const char *from;
  if (!keep_apart(call, update, &from)) return OPRACK_RESOURCE_EXHAUSTED;
  copy_tensor(call, out, oprack_input(call, 0));
  return run_copy(call, oprack_state(call), (char *)out->data + offset, from);
}

static inline oprack_status slice_update_run(oprack_call *call) { return update_part(call, oprack_input(call, 4), 0); }

static inline oprack_status dynamic_slice_prepare(oprack_call *call) {
  strided_copy copy = copy_from_block(oprack_input(call, 0), oprack_output(call, 0));
  return keep_copy(call, &copy);
}

static inline oprack_status dynamic_slice_run(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0), *out = oprack_output(call, 0);
  const char *from = (const char *)in->data + block_start(in, out, oprack_input(call, 1));
  return run_copy(call, oprack_state(call), out->data, from);
}

static inline oprack_status dynamic_update_prepare(oprack_call *call) {
  strided_copy copy = copy_from_block(oprack_input(call, 0), oprack_input(call, 1));
  swap_sides(&copy);
  return keep_copy(call, &copy);
}

static inline oprack_status dynamic_update_run(oprack_call *call) {
  const oprack_tensor *update = oprack_input(call, 1);
  return update_part(call, update, block_start(oprack_input(call, 0), update, oprack_input(call, 2)));
}
