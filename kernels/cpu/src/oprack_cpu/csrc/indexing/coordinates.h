/* Ops that read, write or find elements by their coordinates: GatherNd, the scatters, stitches and Where. */
#pragma once

#include "folds.h"

/* `count` vectors of `depth` coordinates, which each name a row of a tensor whose first `depth` axes are one. */
typedef struct {
  const char *name, *fault; /* For the message. */
  const oprack_tensor *tensor;
  int64_t count, depth;
  bool skips_bad;
} coordinates;

/* The coordinates along the last axis of the indices of GatherNd or a scatter. */
static inline coordinates coordinates_in(const oprack_call *call, const oprack_tensor *indices) {
  bool skips_bad = !strcmp(oprack_attr_string(call, "bad_indices_policy"), "IGNORE");
  return (coordinates){
      "indices", "does not index into", indices, axes_size(indices, 0, indices->rank - 1), size_from_end(indices, 0),
      skips_bad};
}

/* The indices of a sparse tensor. */
static inline coordinates entries_in(const char *name, const oprack_tensor *indices) {
  return (coordinates){
      name, "is outside", indices, indices->rank ? indices->shape[0] : 1, indices->rank > 1 ? indices->shape[1] : 1,
      false};
}

/* Sets each row, or -1 for a vector that is out of bounds. Returns a negative number if there was one. */
INLINE int64_t find_rows(coordinates c, int64_t depth, const int64_t *restrict shape, int64_t *restrict rows) {
  int64_t signs = 0;
  WITH_INDICES(
      vector, c.tensor, for (int64_t i = 0; i < c.count; i++, vector += depth) {
        uint64_t row = 0, is_bad = false;
        for (int64_t axis = 0; axis < depth; axis++) {
          const uint64_t index = vector[axis];
          is_bad |= index >= (uint64_t)shape[axis], row = row * shape[axis] + index;
        }
        signs |= rows[i] = row | -is_bad;
      });
  return signs;
}

/* Returns the row of `target` that each vector names, or -1 if it is skipped. On NULL the failure is recorded. */
OUTLINE int64_t *locate(oprack_call *call, coordinates c, const oprack_tensor *target) {
  int64_t *rows = temporary_indices(call, c.count), i = 0;
  if (!rows) return NULL;
  const int64_t *shape = target->shape;
  int64_t signs = c.depth == 1   ? find_rows(c, 1, shape, rows)
                  : c.depth == 2 ? find_rows(c, 2, shape, rows)
                                 : find_rows(c, c.depth, shape, rows);
  if (signs >= 0 || c.skips_bad) return rows;
  while (rows[i] >= 0) i++;
  listing place = place_in(c.tensor, c.tensor->rank - (c.tensor->rank && size_from_end(c.tensor, 0) == c.depth), i);
  listing vector = list_of(c.tensor, i * c.depth, c.depth), sizes = list_of_sizes(shape, target->rank);
  oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s%s = %s %s the shape %s", c.name, place.text, vector.text, c.fault,
              sizes.text);
  return NULL;
}

typedef struct {
  char *out;
  const char *in;
  const int64_t *rows;
  int64_t bytes;
} pick_job;

INLINE void pick_sized(int64_t size, const pick_job job, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; i++) {
    const int64_t next = i + copies_ahead(size);
    if (size > 64 && next < end) prefetch_copy(job.out + next * size, job.in + max(job.rows[next], 0) * size, size);
    if (job.rows[i] < 0) memset(job.out + i * size, 0, size);
    else copy_bytes(job.out + i * size, job.in + job.rows[i] * size, size);
  }
}

static inline void pick_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const pick_job *job = context;
  (void)worker;
  WITH_SIZE(job->bytes, pick_sized, *job, begin, end)
}

/* Copies `count` rows of `bytes` each. A negative row gives zeros. */
static inline void pick_rows(oprack_call *call, void *out, const void *in, const int64_t *rows, int64_t count,
                             int64_t bytes) {
  pick_job job = {out, in, rows, bytes};
  if (bytes) oprack_parallel_for(call, count, grain_for(bytes / 4 + 4), pick_task, &job);
}

static inline oprack_status gather_nd_run(oprack_call *call) {
  const oprack_tensor *params = oprack_input(call, 0);
  coordinates c = coordinates_in(call, oprack_input(call, 1));
  const int64_t *rows = locate(call, c, params);
  if (rows) pick_rows(call, oprack_output(call, 0)->data, params->data, rows, c.count, bytes_from(params, c.depth));
  return OPRACK_OK;
}

/* Folds updates into a copy of `start`, or into zeros if that is NULL. A bad index is found before anything changes. */
OUTLINE oprack_status scatter_by(oprack_call *call, const oprack_tensor *start, coordinates c,
                                 const oprack_tensor *updates, folder combine) {
  const oprack_tensor *out = oprack_output(call, 0);
  fold f = fold_into(out, c.depth, NULL);
  f.routes = (routes){c.count, locate(call, c, out), NULL};
  if (!f.routes.targets || !keep_apart(call, updates, &f.in)) return OPRACK_OK;
  if (start) copy_tensor(call, out, start);
  else fill_tensor(call, out, NULL, 1);
  return combine(call, f);
}

static inline oprack_status scatter_nd_run(oprack_call *call) {
  return scatter_by(call, NULL, coordinates_in(call, oprack_input(call, 0)), oprack_input(call, 1), add_rows);
}

#define TENSOR_SCATTER(name)                                                               \
  static inline oprack_status tensor_##name##_run(oprack_call *call) {                     \
    coordinates c = coordinates_in(call, oprack_input(call, 1));                           \
    return scatter_by(call, oprack_input(call, 0), c, oprack_input(call, 2), name##_rows); \
  }

TENSOR_SCATTER(replace)
TENSOR_SCATTER(add)
TENSOR_SCATTER(subtract)
TENSOR_SCATTER(min)
TENSOR_SCATTER(max)

static inline oprack_status sparse_dense_add_run(oprack_call *call) {
  coordinates c = entries_in("a_indices", oprack_input(call, 0));
  return scatter_by(call, oprack_input(call, 3), c, oprack_input(call, 1), add_rows);
}

static inline oprack_status sparse_to_dense_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 2), *out = oprack_output(call, 0);
  coordinates c = entries_in("sparse_indices", oprack_input(call, 0));
  const int64_t *cells = locate(call, c, out);
  if (!cells) return OPRACK_OK;
  for (int64_t i = oprack_attr_int(call, "validate_indices") ? 1 : c.count; i < c.count; i++) {
    if (cells[i] > cells[i - 1]) continue;
    listing vector = list_of(c.tensor, i * c.depth, c.depth);
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "sparse_indices[%lld] = %s is %s", (long long)i, vector.text,
                       cells[i] == cells[i - 1] ? "repeated" : "out of order; SparseReorder sorts indices");
  }
  fill_tensor(call, out, oprack_input(call, 3)->data, element_bytes(out));
  fold f = fold_into(out, out->rank, values->data);
  f.pitch = values->rank, f.routes = (routes){c.count, cells, NULL};
  return replace_rows(call, f);
}

/* DynamicStitch. The inputs are the indices of each part, and then the parts. */
static inline oprack_status stitch_run(oprack_call *call) {
  const int count = oprack_input_count(call) / 2;
  const oprack_tensor *like = oprack_input(call, count);
  const int outer = oprack_input(call, 0)->rank, rank = like->rank - outer + 1;
  int64_t shape[65] = {0}, longest = 0;
  for (int n = 0; n < count; n++) {
    const oprack_tensor *indices = oprack_input(call, n);
    const int32_t *rows = indices->data;
    int32_t highest = -1;
    for (int64_t i = 0, size = indices->size; i < size; i++) highest = rows[i] > highest ? rows[i] : highest;
    shape[0] = max(shape[0], (int64_t)highest + 1), longest = max(longest, indices->size);
  }
  for (int axis = 1; axis < rank; axis++) shape[axis] = like->shape[outer + axis - 1];
  const oprack_tensor *out = oprack_allocate_output(call, 0, rank, shape);
  int64_t *rows = temporary_indices(call, longest);
  if (!out || !rows) return OPRACK_OK;
  fill_tensor(call, out, NULL, 1);
  for (int n = 0; n < count; n++) {
    char name[32];
    snprintf(name, sizeof name, "indices[%d]", n);
    if (read_indices(call, name, oprack_input(call, n), shape[0], rows)) break;
    fold f = fold_into(out, 1, oprack_input(call, count + n)->data);
    f.routes = (routes){oprack_input(call, n)->size, rows, NULL};
    replace_rows(call, f);
  }
  return OPRACK_OK;
}

static inline oprack_status where_prepare(oprack_call *call) {
  return oprack_input(call, 0)->rank ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status where_run(oprack_call *call) {
  const oprack_tensor condition = *oprack_input(call, 0);
  const uint8_t *truths = condition.data;
  const int64_t rank = condition.rank, last = rank - 1, width = condition.shape[last];
  int64_t count = 0, outer[64] = {0};
  for (int64_t i = 0; i < condition.size; i += 255) {
    uint8_t some = 0;
    for (int64_t j = i; j < min(i + 255, condition.size); j++) some += truths[j] != 0;
    count += some;
  }
  const oprack_tensor *out = oprack_allocate_output(call, 0, 2, (int64_t[]){count, rank});
  if (!out) return OPRACK_OK;
  int64_t *restrict next = out->data, *const end = next + count * rank;
  for (int64_t at = 0; at < condition.size && next < end; at += width) {
    int64_t *first = next;
    for (int64_t j = 0; j < width && next < end;) {
      uint64_t eight = 1;
      if (j + 8 <= width) memcpy(&eight, truths + at + j, 8);
      if (!eight) j += 8;
      else /* Each is written, and kept if it is true, since a branch would be mispredicted. */
        for (int64_t stop = min(j + 8, width); j < stop && next < end; j++)
          next[last] = j, next += rank & -(int64_t)(truths[at + j] != 0);
    }
    for (int64_t axis = 0; axis < last; axis++)
      for (int64_t *found = first; found < next; found += rank) found[axis] = outer[axis];
    for (int64_t axis = last - 1; axis >= 0 && ++outer[axis] == condition.shape[axis]; axis--) outer[axis] = 0;
  }
  return OPRACK_OK;
}
