/* Tensors of int32 or int64 indices, whose values are a kernel's to check. */
#pragma once

#include "../common.h"

INLINE int64_t index_at(const oprack_tensor *indices, int64_t i) {
  return indices->type == OPRACK_INT64 ? ((const int64_t *)indices->data)[i] : ((const int32_t *)indices->data)[i];
}

/* An index that was checked. Another of the caller's threads could have written to it since, so it is bounded again. */
INLINE int64_t checked_index_at(const oprack_tensor *indices, int64_t i, int64_t limit) {
  int64_t index = index_at(indices, i);
  return (uint64_t)index < (uint64_t)limit ? index : 0;
}

/* Refuses the first index outside of 0 to `limit`, in the words of the NumPy kernels. */
OUTLINE oprack_status check_indices(oprack_call *call, const char *name, const oprack_tensor *indices, int64_t limit) {
  int64_t i = 0;
  while (i < indices->size && (uint64_t)index_at(indices, i) < (uint64_t)limit) i++;
  if (i == indices->size) return OPRACK_OK;
  char place[256] = "";
  for (int axis = 0, length = 0; axis < indices->rank && length < (int)sizeof place; axis++) {
    long long at = i / axes_size(indices, axis + 1, indices->rank) % indices->shape[axis];
    length += snprintf(place + length, sizeof place - length, "%s%lld%s", axis ? ", " : "[", at,
                       axis + 1 < indices->rank ? "" : "]");
  }
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s%s = %lld is not in [0, %lld)", name, place,
                     (long long)index_at(indices, i), (long long)limit);
}
