/* Kernels that join strings. */
#pragma once

#include "packed.h"

static inline oprack_status join_run(oprack_call *call) {
  int32_t count = oprack_input_count(call);
  oprack_string *parts = oprack_allocate_temporary(call, (size_t)(count + 1) * sizeof *parts);
  const oprack_tensor **inputs = oprack_allocate_temporary(call, (size_t)(count + 1) * sizeof *inputs);
  if (!parts || !inputs) return NO_MEMORY;
  for (int32_t k = 0; k < count; k++) inputs[k] = oprack_input(call, k);
  oprack_string separator = attr_bytes(call, "separator");
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, size = oprack_output(call, 0)->size; i < size; i++) {
    for (int32_t k = 0; k < count; k++) parts[k] = ((const oprack_string *)inputs[k]->data)[inputs[k]->rank ? i : 0];
    if (!write_joined(&writer, parts, count, separator)) return NO_MEMORY;
  }
  return OPRACK_OK;
}

/* The check gives the `order` of the axes, with the joined ones last, and the `rows` that the strings then form. */
static inline oprack_status reduce_join_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0);
  if (!input->size) return OPRACK_OK;
  const int64_t *order = oprack_find_attr(call, "order")->ints;
  int64_t rows = oprack_output(call, 0)->size, width = input->size / rows;
  int64_t sizes[64], strides[64], index[64], at = 0;
  for (int k = 0; k < input->rank; k++)
    sizes[k] = input->shape[order[k]], strides[k] = axes_size(input, order[k] + 1, input->rank), index[k] = 0;
  oprack_string *parts = oprack_allocate_temporary(call, (size_t)width * sizeof *parts);
  if (!parts) return NO_MEMORY;
  oprack_string separator = attr_bytes(call, "separator");
  string_writer writer = writer_for(call, 0);
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < width; i++) {
      parts[i] = ((const oprack_string *)input->data)[at];
      for (int k = input->rank - 1; k >= 0; index[k--] = 0) {
        at += strides[k];
        if (++index[k] < sizes[k]) break;
        at -= sizes[k] * strides[k];
      }
    }
    if (!write_joined(&writer, parts, width, separator)) return NO_MEMORY;
  }
  return OPRACK_OK;
}

/* Measures each result, takes room for all of them, and then lets them grow again. */
static inline oprack_status segment_join_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0), *ids = oprack_input(call, 1), *output = oprack_output(call, 0);
  const oprack_string *texts = input->data, separator = attr_bytes(call, "separator");
  oprack_string *results = output->data;
  int64_t width = axes_size(output, 1, output->rank);
  for (int64_t i = 0; i < ids->size; i++)
    if ((uint64_t)integer_at(ids, i) >= (uint64_t)output->shape[0]) return OPRACK_DECLINED;
  if (!input->size) return OPRACK_OK;
  char *room = oprack_allocate_string(call, 0, 0, total_bytes(texts, input->size) + input->size * (separator.size + 1));
  if (!room) return NO_MEMORY;
  results[0] = (oprack_string){"", 0};
  for (int is_writing = 0; is_writing < 2; is_writing++) {
    for (int64_t i = 0; i < ids->size; i++) {
      oprack_string *result = results + integer_at(ids, i) * width;
      for (const oprack_string *text = texts + i * width; text < texts + (i + 1) * width; text++, result++) {
        oprack_string before = {separator.data, result->size ? separator.size : 0};
        if (is_writing) append(append((char *)result->data + result->size, before), *text);
        result->size += before.size + text->size;
      }
    }
    for (oprack_string *result = results; !is_writing && result < results + output->size; result++) {
      int64_t size = result->size;
      if (size) *result = (oprack_string){room, 0}, room[size] = 0, room += size + 1;
    }
  }
  return OPRACK_OK;
}

enum { WIDEST_NGRAM = 1024 };

static inline oprack_status ngrams_prepare(oprack_call *call) {
  const oprack_attr *widths = oprack_find_attr(call, "ngram_widths");
  for (int64_t k = 0; k < widths->count; k++)
    if (widths->ints[k] > WIDEST_NGRAM) return OPRACK_DECLINED;
  return oprack_attr_int(call, "pad_width") > WIDEST_NGRAM ? OPRACK_DECLINED : OPRACK_OK;
}

static inline oprack_status ngrams_run(oprack_call *call) {
  const oprack_tensor *data = oprack_input(call, 0), *splits = oprack_input(call, 1);
  if (!splits_cover(splits, data->size)) return OPRACK_DECLINED;
  const oprack_tensor *result_splits = oprack_output(call, 1);
  const oprack_attr *widths = oprack_find_attr(call, "ngram_widths");
  const int64_t *pads = oprack_find_attr(call, "pads")->ints, pad_width = oprack_attr_int(call, "pad_width");
  bool keeps_short = oprack_attr_int(call, "preserve_short_sequences");
  int64_t total = 0, longest = 0, margin = max(pad_width, 0);
  for (int64_t k = 0; k < widths->count; k++) margin = max(margin, pads[k]);
  set_integer(result_splits, 0, 0);
  for (int64_t row = 1; row < splits->size; row++) {
    int64_t length = integer_at(splits, row) - integer_at(splits, row - 1), count = 0;
    for (int64_t k = 0; k < widths->count && data->size; k++)
      count += max(length + 2 * pads[k] - widths->ints[k] + 1, 0);
    if (!count && length && keeps_short && pad_width < 0) return OPRACK_DECLINED;
    total += count ? count : length && keeps_short, longest = max(longest, length);
    set_integer(result_splits, row, total);
  }
  if (total > INT32_MAX) return OPRACK_DECLINED;

  /* Each row is copied between two margins of padding. */
  oprack_string *padded = oprack_allocate_temporary(call, (size_t)(longest + 2 * margin + 1) * sizeof *padded);
  if (!padded || !allocate_vector(call, 0, total)) return NO_MEMORY;
  oprack_string separator = attr_bytes(call, "separator"), left = attr_bytes(call, "left_pad");
  oprack_string right = attr_bytes(call, "right_pad"), *tokens = padded + margin;
  for (int64_t i = 0; i < margin; i++) padded[i] = left;
  string_writer writer = writer_for(call, 0);
  for (int64_t row = 1; total && row < splits->size; row++) {
    int64_t start = integer_at(splits, row - 1), length = integer_at(splits, row) - start;
    memcpy(tokens, (const oprack_string *)data->data + start, (size_t)length * sizeof *tokens);
    for (int64_t i = 0; i < margin; i++) tokens[length + i] = right;
    for (int64_t k = 0; k < widths->count; k++)
      for (int64_t at = -pads[k], width = widths->ints[k]; at + width <= length + pads[k]; at++)
        if (!write_joined(&writer, tokens + at, width, separator)) return NO_MEMORY;
    bool is_short = writer.next - writer.first < integer_at(result_splits, row);
    if (is_short && !write_joined(&writer, tokens - pad_width, length + 2 * pad_width, separator)) return NO_MEMORY;
  }
  return OPRACK_OK;
}
