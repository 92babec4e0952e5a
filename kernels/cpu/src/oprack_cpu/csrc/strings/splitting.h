/* Kernels that split strings into tokens. */
#pragma once

#include "packed.h"
#include "utf8.h"

/* Writes the outputs of a split: the indices, values and shape of a sparse matrix. */
OUTLINE oprack_status write_token_matrix(const token_list *list) {
  const oprack_tensor *output = oprack_allocate_output(list->call, 0, 2, (int64_t[]){list->count, 2});
  if (!output || !write_tokens(list, 1)) return NO_MEMORY;
  int64_t *indices = output->data, *shape = oprack_output(list->call, 2)->data, widest = 0;
  for (int64_t row = 0; row < list->rows; row++) {
    int64_t length = list->splits[row + 1] - list->splits[row];
    for (int64_t i = 0; i < length; i++) *indices++ = row, *indices++ = i;
    widest = max(widest, length);
  }
  shape[0] = list->rows, shape[1] = widest;
  return OPRACK_OK;
}

static inline void split_at_marks(token_list *list, oprack_string text, const bool is_mark[256], bool skips_empty) {
  for (int64_t start = 0, end; text.size && start <= text.size; start = end + 1) {
    for (end = start; end < text.size && !is_mark[(uint8_t)text.data[end]];) end++;
    if (end > start || !skips_empty) add_token(list, part_of(text, start, end));
  }
}

static inline oprack_status split_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0), marks = *input_strings(call, 1);
  bool is_mark[256] = {false}, skips_empty = oprack_attr_int(call, "skip_empty");
  for (int64_t i = 0; i < marks.size; i++) is_mark[(uint8_t)marks.data[i]] = true;
  token_list list;
  if (!begin_tokens(&list, call)) return NO_MEMORY;
  for (int64_t row = 0, rows = oprack_input(call, 0)->size; row < rows; row++, end_row(&list)) {
    if (marks.size) split_at_marks(&list, texts[row], is_mark, skips_empty);
    else
      for (int64_t at = 0; at < texts[row].size; at++) add_token(&list, part_of(texts[row], at, at + 1));
  }
  return write_token_matrix(&list);
}

/* In these two, `cuts` is the most that they may make, or negative. */
static inline void split_at_spaces(token_list *list, oprack_string text, int64_t cuts) {
  for (int64_t start = 0, end;; start = end, cuts -= cuts > 0) {
    while (is_ascii_space(text.data[start])) start++;
    if (!cuts) add_token(list, part_of(text, start, text.size));
    if (!cuts || start == text.size) return;
    for (end = start + 1; end < text.size && !is_ascii_space(text.data[end]);) end++;
    add_token(list, part_of(text, start, end));
  }
}

static inline void split_at_separator(token_list *list, oprack_string text, oprack_string separator, int64_t cuts) {
  int64_t start = 0;
  for (int64_t at = 0; cuts && at + separator.size <= text.size; at++) {
    if (text.data[at] != separator.data[0]) continue;
    if (separator.size > 1 && memcmp(text.data + at, separator.data, (size_t)separator.size)) continue;
    add_token(list, part_of(text, start, at));
    start = at + separator.size, at = start - 1, cuts -= cuts > 0;
  }
  add_token(list, part_of(text, start, text.size));
}

static inline oprack_status split_v2_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0), separator = *input_strings(call, 1);
  int64_t cuts = oprack_attr_int(call, "maxsplit");
  token_list list;
  if (!begin_tokens(&list, call)) return NO_MEMORY;
  for (int64_t row = 0, rows = oprack_input(call, 0)->size; row < rows; row++, end_row(&list)) {
    if (separator.size || !cuts) split_at_separator(&list, texts[row], separator, cuts);
    else split_at_spaces(&list, texts[row], cuts);
  }
  return write_token_matrix(&list);
}

/* TensorFlow Text's whitespace tokenizer. Input 1 has a bit for each code point, which is set for a space. */
static inline oprack_status whitespace_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0), bits = *input_strings(call, 1);
  token_list list;
  if (!begin_tokens(&list, call)) return NO_MEMORY;
  for (int64_t row = 0, rows = oprack_input(call, 0)->size; row < rows; row++, end_row(&list)) {
    const oprack_string text = texts[row];
    int64_t start = 0;
    for (int64_t at = 0, width; at < text.size; at += width) {
      int32_t point;
      width = read_character(text.data + at, &point);
      if (point == MALFORMED || point >> 3 >= bits.size || !(bits.data[point >> 3] >> (point & 7) & 1)) continue;
      /* As in the tokens that vocabularies hold, a word keeps all but the last byte of a wide space. */
      if (at > start) add_token(&list, part_of(text, start, at + width - 1));
      start = at + width;
    }
    if (start < text.size) add_token(&list, part_of(text, start, text.size));
  }
  return write_tokens(&list, 0) && write_offsets(&list, 2, 1) ? OPRACK_OK : NO_MEMORY;
}
