/* Kernels that measure, trim, recase, cut, compare and pick strings. */
#pragma once

#include "packed.h"
#include "utf8.h"

static inline oprack_status string_length_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  const oprack_tensor *output = oprack_output(call, 0);
  bool in_bytes = attr_is(call, "unit", "BYTE");
  for (int64_t i = 0; i < output->size; i++) {
    int64_t length = texts[i].size;
    for (int64_t at = 0; !in_bytes && at < texts[i].size; at++) length -= is_continuation(texts[i].data[at]);
    ((int32_t *)output->data)[i] = (int32_t)length;
  }
  return OPRACK_OK;
}

static inline oprack_status strip_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++)
    if (!write_string(&writer, stripped(texts[i]))) return NO_MEMORY;
  return OPRACK_OK;
}

static inline oprack_status ascii_case_prepare(oprack_call *call) {
  return attr_is(call, "encoding", "") ? OPRACK_OK : OPRACK_DECLINED;
}

/* Flips the case of the 26 letters from `first` on. */
OUTLINE oprack_status flip_case(oprack_call *call, uint8_t first) {
  const oprack_string *texts = input_strings(call, 0);
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++) {
    const char *restrict from = texts[i].data;
    int64_t size = texts[i].size;
    char *restrict to = begin_string(&writer, size);
    if (!to) return NO_MEMORY;
    for (int64_t at = 0; at < size; at++) to[at] = (char)(from[at] ^ ((uint8_t)(from[at] - first) < 26 ? 0x20 : 0));
    end_string(&writer, to + size);
  }
  return OPRACK_OK;
}

static inline oprack_status lower_run(oprack_call *call) { return flip_case(call, 'A'); }
static inline oprack_status upper_run(oprack_call *call) { return flip_case(call, 'a'); }

/* Takes two inputs of which each is one element, or has as many as the output. */
static inline oprack_status unbroadcast_prepare(oprack_call *call) {
  for (int i = 0; i < 2; i++) {
    int64_t size = oprack_input(call, i)->size;
    if (size != 1 && size != oprack_output(call, 0)->size) return OPRACK_DECLINED;
  }
  return OPRACK_OK;
}

/* Moves on by at most `*count` characters, and subtracts those that it passed. Any byte may begin one. */
static inline int64_t skip_characters(oprack_string text, int64_t at, int64_t *count) {
  for (; *count > 0 && at < text.size; --*count)
    for (at++; is_continuation(text.data[at]);) at++;
  return at;
}

/* Each of these returns false if the op refuses the position. */
static inline bool cut_bytes(oprack_string *text, int64_t start, int64_t count) {
  if (start > text->size || start < -text->size) return false;
  if (start < 0) start += text->size;
  *text = part_of(*text, start, count < 0 ? text->size : start + min(count, text->size - start));
  return true;
}

static inline bool cut_characters(oprack_string *text, int64_t start, int64_t count) {
  if (start < 0) {
    int64_t left = text->size;
    skip_characters(*text, 0, &left);
    if (count < 0 || (start += text->size - left) < 0) return false;
  }
  int64_t first = skip_characters(*text, 0, &start);
  *text = part_of(*text, first, skip_characters(*text, first, &count));
  return !start;
}

static inline oprack_status substr_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0), *starts = oprack_input(call, 1), *counts = oprack_input(call, 2);
  bool in_bytes = attr_is(call, "unit", "BYTE");
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, size = oprack_output(call, 0)->size; i < size; i++) {
    oprack_string text = ((const oprack_string *)input->data)[input->size > 1 ? i : 0];
    int64_t at = starts->size > 1 ? i : 0, start = integer_at(starts, at), count = integer_at(counts, at);
    if (!(in_bytes ? cut_bytes(&text, start, count) : cut_characters(&text, start, count))) return OPRACK_DECLINED;
    if (!write_string(&writer, text)) return NO_MEMORY;
  }
  return OPRACK_OK;
}

OUTLINE oprack_status compare_strings(oprack_call *call, bool if_equal) {
  const oprack_string *x = input_strings(call, 0), *y = input_strings(call, 1);
  int64_t x_step = oprack_input(call, 0)->size > 1, y_step = oprack_input(call, 1)->size > 1;
  bool *results = oprack_output(call, 0)->data;
  for (int64_t i = 0, size = oprack_output(call, 0)->size; i < size; i++)
    results[i] = same_string(x[i * x_step], y[i * y_step]) == if_equal;
  return OPRACK_OK;
}

static inline oprack_status same_strings_run(oprack_call *call) { return compare_strings(call, true); }
static inline oprack_status different_strings_run(oprack_call *call) { return compare_strings(call, false); }

/* Input 0 has positions in the other inputs, which count from 1 through all of them. 0 is the empty string. */
static inline oprack_status take_strings_run(oprack_call *call) {
  const oprack_tensor *positions = oprack_input(call, 0);
  int32_t sources = oprack_input_count(call) - 1;
  int64_t *firsts = oprack_allocate_temporary(call, (size_t)(sources + 1) * sizeof *firsts);
  if (!firsts) return NO_MEMORY;
  firsts[0] = 1;
  for (int32_t i = 0; i < sources; i++) firsts[i + 1] = firsts[i] + oprack_input(call, i + 1)->size;
  const oprack_string *source = NULL;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, first = 0, end = 0; i < positions->size; i++) {
    int64_t at = ((const int64_t *)positions->data)[i];
    if (at && (at < first || at >= end)) {
      if (at < 0 || at >= firsts[sources])
        return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "there is no string at position %lld", (long long)at);
      int32_t low = 0;
      for (int32_t high = sources; high - low > 1;) {
        int32_t middle = (low + high) / 2;
        if (firsts[middle] <= at) low = middle;
        else high = middle;
      }
      source = input_strings(call, low + 1), first = firsts[low], end = firsts[low + 1];
    }
    if (!write_string(&writer, at ? source[at - first] : (oprack_string){"", 0})) return NO_MEMORY;
  }
  return OPRACK_OK;
}
