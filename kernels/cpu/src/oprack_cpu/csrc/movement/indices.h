/* Tensors of int32 or int64 indices, whose values are a kernel's to check. */
#pragma once

#include "../common.h"

enum { ROWS_AHEAD = 8 }; /* How far ahead to prefetch the rows that indices name. */

INLINE int64_t index_at(const oprack_tensor *indices, int64_t i) {
  return indices->type == OPRACK_INT64 ? ((const int64_t *)indices->data)[i] : ((const int32_t *)indices->data)[i];
}

/* Runs a statement with `array` pointing at the indices in their own type, so that its loops need not ask for that. */
#define WITH_INDICES(array, indices, ...)     \
  do {                                        \
    if ((indices)->type == OPRACK_INT64) {    \
      const int64_t *array = (indices)->data; \
      __VA_ARGS__;                            \
    } else {                                  \
      const int32_t *array = (indices)->data; \
      __VA_ARGS__;                            \
    }                                         \
  } while (0)

/* Picks `name_float32`, `name_float64`, `name_int32` or `name_int64`. */
#define BY_TYPE(type, name)                    \
  ((type) == OPRACK_FLOAT32   ? name##_float32 \
   : (type) == OPRACK_FLOAT64 ? name##_float64 \
   : (type) == OPRACK_INT32   ? name##_int32   \
                              : name##_int64)

/* An element of float32, float64, int32 or int64. */
INLINE double number_at(const oprack_tensor *x, int64_t i) {
  switch (x->type) {
  case OPRACK_FLOAT32: return ((const float *)x->data)[i];
  case OPRACK_FLOAT64: return ((const double *)x->data)[i];
  case OPRACK_INT32: return ((const int32_t *)x->data)[i];
  default: return (double)((const int64_t *)x->data)[i];
  }
}

/* An index that was checked. Another of the caller's threads could have written to it since, so it is bounded again. */
INLINE int64_t checked_index_at(const oprack_tensor *indices, int64_t i, int64_t limit) {
  int64_t index = index_at(indices, i);
  return (uint64_t)index < (uint64_t)limit ? index : 0;
}

INLINE void set_index(const oprack_tensor *indices, int64_t i, int64_t value) {
  if (indices->type == OPRACK_INT64) ((int64_t *)indices->data)[i] = value;
  else ((int32_t *)indices->data)[i] = (int32_t)value;
}

/* A list of numbers for a message, as Python prints it. */
typedef struct {
  char text[256];
} listing;

OUTLINE listing list_of(const oprack_tensor *numbers, int64_t first, int64_t count) {
  listing list = {"["};
  int length = 1, room = sizeof list.text;
  for (int64_t i = 0; i < count && length < room - 24; i++)
    length +=
        snprintf(list.text + length, room - length, "%s%lld", i ? ", " : "", (long long)index_at(numbers, first + i));
  list.text[length] = ']';
  return list;
}

static inline listing list_of_sizes(const int64_t *sizes, int64_t count) {
  return list_of(&(oprack_tensor){.data = (void *)sizes, .type = OPRACK_INT64}, 0, count);
}

/* The coordinates of a position in the first `rank` axes of a tensor, or nothing for a scalar. */
OUTLINE listing place_in(const oprack_tensor *tensor, int rank, int64_t position) {
  int64_t coordinates[64];
  for (int axis = rank - 1; axis >= 0; position /= tensor->shape[axis--])
    coordinates[axis] = position % tensor->shape[axis];
  return rank ? list_of_sizes(coordinates, rank) : (listing){""};
}

/* In the words of the NumPy kernels. */
OUTLINE oprack_status refuse_index(oprack_call *call, const char *name, const oprack_tensor *indices, int64_t i,
                                   int64_t limit) {
  listing place = place_in(indices, indices->rank, i);
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s%s = %lld is not in [0, %lld)", name, place.text,
                     (long long)index_at(indices, i), (long long)limit);
}

/* Refuses the first index outside of 0 to `limit`. */
OUTLINE oprack_status check_indices(oprack_call *call, const char *name, const oprack_tensor *indices, int64_t limit) {
  for (int64_t i = 0; i < indices->size; i++)
    if ((uint64_t)index_at(indices, i) >= (uint64_t)limit) return refuse_index(call, name, indices, i, limit);
  return OPRACK_OK;
}

/* The same, and copies the indices to `rows`, where no other thread can change them. */
OUTLINE oprack_status read_indices(oprack_call *call, const char *name, const oprack_tensor *indices, int64_t limit,
                                   int64_t *restrict rows) {
  uint64_t signs = 0; /* Of each index, and of its distance from the last that is allowed. */
  WITH_INDICES(
      from, indices, for (int64_t i = 0, count = indices->size; i < count; i++) {
        uint64_t row = rows[i] = from[i];
        signs |= row | (limit - 1 - row);
      });
  for (int64_t i = 0; signs >> 63; i++)
    if ((uint64_t)rows[i] >= (uint64_t)limit) return refuse_index(call, name, indices, i, limit);
  return OPRACK_OK;
}

/* Room for `count` indices until the callback returns. On NULL the failure is recorded. */
static inline int64_t *temporary_indices(oprack_call *call, int64_t count) {
  return oprack_allocate_temporary(call, (min(count, INT64_MAX / 16) + 1) * sizeof(int64_t));
}

/* The result of an op whose shape may depend on the data. On NULL the failure is recorded. */
static inline const oprack_tensor *output_of_shape(oprack_call *call, int index, int rank, const int64_t *shape) {
  const oprack_tensor *out = oprack_output(call, index);
  return out->rank < 0 ? oprack_allocate_output(call, index, rank, shape) : out;
}

/* The same for `count` rows like those of `like`. */
static inline const oprack_tensor *output_of_rows(oprack_call *call, int index, int64_t count,
                                                  const oprack_tensor *like) {
  int64_t shape[64] = {count};
  for (int axis = 1; axis < like->rank; axis++) shape[axis] = like->shape[axis];
  return output_of_shape(call, index, like->rank, shape);
}
