/* DecodeRaw and DecodePaddedRaw, for numbers that are stored as this machine stores them. */
#pragma once

#include "../strings/packed.h"

static inline oprack_status raw_prepare(oprack_call *call) {
  bool is_ordered = oprack_attr_int(call, "little_endian") || oprack_type_size(oprack_output(call, 0)->type) == 1;
  return is_ordered && oprack_input(call, 0)->size && oprack_input(call, 0)->rank < 64 ? OPRACK_OK : OPRACK_DECLINED;
}

/* Each string is cut, or padded with zeros, to fill its row of the output. */
static inline oprack_status padded_raw_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0), *output = oprack_output(call, 0);
  const oprack_string *texts = input->data;
  int64_t length = output->shape[input->rank] * (int64_t)oprack_type_size(output->type);
  for (int64_t i = 0; length && i < input->size; i++) {
    int64_t size = min(texts[i].size, length);
    char *end = append((char *)output->data + i * length, part_of(texts[i], 0, size));
    if (size < length) memset(end, 0, (size_t)(length - size));
  }
  return OPRACK_OK;
}

static inline oprack_status raw_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0);
  const oprack_string *texts = input->data;
  int64_t shape[64], size = (int64_t)oprack_type_size(oprack_output(call, 0)->type);
  for (int64_t i = 0; i < input->size; i++)
    if (texts[i].size != texts[0].size) return OPRACK_DECLINED;
  if (texts[0].size % size) return OPRACK_DECLINED;
  for (int axis = 0; axis < input->rank; axis++) shape[axis] = input->shape[axis];
  shape[input->rank] = texts[0].size / size;
  return oprack_allocate_output(call, 0, input->rank + 1, shape) ? padded_raw_run(call) : NO_MEMORY;
}
