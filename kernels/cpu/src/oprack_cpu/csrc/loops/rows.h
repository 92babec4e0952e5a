/* _ListRow: an element of a tensor list, inside a loop that runs in C. */
#pragma once

#include "../common.h"

static inline oprack_status list_row_prepare(oprack_call *call) {
  (void)call;
  return OPRACK_OK;
}

static inline oprack_status list_row_run(oprack_call *call) {
  const oprack_tensor *rows = oprack_input(call, 0), *item = oprack_output(call, 0);
  const uint8_t *is_set = oprack_input(call, 1)->data, *has_shape = oprack_input(call, 2)->data;
  int32_t length = *(const int32_t *)oprack_input(call, 3)->data, index = *(const int32_t *)oprack_input(call, 4)->data;
  if (index < 0 || index >= length)
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "index %d is outside a list of %d elements", index, length);
  size_t bytes = (size_t)item->size * oprack_type_size(item->type);
  if (index < rows->shape[0] && is_set[index]) memcpy(item->data, (const char *)rows->data + index * bytes, bytes);
  else if (*has_shape || oprack_attr_int(call, "is_shape_given") || memchr(is_set, true, min(length, rows->shape[0])))
    memset(item->data, 0, bytes);
  else return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "no element is set, and their shape is unknown");
  return OPRACK_OK;
}
