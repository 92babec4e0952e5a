/* Kernels that decode UTF-8, and that encode code points. Errors are left to the NumPy kernels, which word them. */
#pragma once

#include "packed.h"
#include "utf8.h"

/* What becomes of a character that is malformed or unwanted. */
typedef struct {
  bool is_strict, is_ignored;
  int32_t lowest, replacement;
} mending;

static inline mending mending_of(const oprack_call *call) {
  return (mending){attr_is(call, "errors", "strict"), attr_is(call, "errors", "ignore"),
                   int_or_zero(call, "replace_control_characters") ? 0x20 : 0,
                   (int32_t)oprack_attr_int(call, "replacement_char")};
}

static inline oprack_status from_utf8_prepare(oprack_call *call) {
  return attr_is(call, "codec", "utf-8") ? OPRACK_OK : OPRACK_DECLINED;
}

/* Counts the characters into the row splits, and then writes them. */
static inline oprack_status unicode_decode_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  const oprack_tensor *splits = oprack_output(call, 0);
  const mending mend = mending_of(call);
  int32_t *points = NULL, point;
  int64_t *starts = NULL;
  set_integer(splits, 0, 0);
  UNROLLED(is_writing, 2) {
    int64_t count = 0;
    for (int64_t row = 0; row < splits->size - 1; row++) {
      const oprack_string text = texts[row];
      for (int64_t at = 0, width; at < text.size; at += width) {
        width = read_character(text.data + at, &point);
        if (point < mend.lowest) {
          if (mend.is_strict && point == MALFORMED) return OPRACK_DECLINED;
          if (mend.is_ignored) continue;
          point = mend.replacement;
        }
        if (is_writing) points[count] = point;
        if (is_writing && starts) starts[count] = at;
        count++;
      }
      set_integer(splits, row + 1, count);
    }
    for (int32_t output = 1; !is_writing && output < oprack_output_count(call); output++) {
      const oprack_tensor *tensor = allocate_vector(call, output, count);
      if (!tensor) return NO_MEMORY;
      if (output == 1) points = tensor->data;
      else starts = tensor->data;
    }
  }
  return OPRACK_OK;
}

/* The bytes in one unit of the output's encoding. */
static inline int unit_size(const oprack_call *call) {
  return attr_is(call, "output_encoding", "UTF-8") ? 1 : attr_is(call, "output_encoding", "UTF-16-BE") ? 2 : 4;
}

INLINE char *write_16_bits(char *to, int32_t bits) { return to[0] = (char)(bits >> 8), to[1] = (char)bits, to + 2; }

INLINE char *write_character(char *to, int32_t point, int unit) {
  if (unit == 1) return write_utf8(to, point);
  if (unit == 4) return write_16_bits(write_16_bits(to, point >> 16), point);
  if (point < 0x10000) return write_16_bits(to, point);
  return write_16_bits(write_16_bits(to, 0xd800 | (point - 0x10000) >> 10), 0xdc00 | (point & 0x3ff));
}

INLINE char *write_mended(char *to, const mending *mend, int unit) {
  if (mend->is_ignored) return to;
  return write_character(to, is_unicode_character(mend->replacement) ? mend->replacement : REPLACEMENT_CHARACTER, unit);
}

static inline oprack_status unicode_encode_run(oprack_call *call) {
  const oprack_tensor *values = oprack_input(call, 0), *splits = oprack_input(call, 1);
  if (!splits_cover(splits, values->size)) return OPRACK_DECLINED;
  const int32_t *points = values->data;
  const mending mend = mending_of(call);
  int unit = unit_size(call);
  string_writer writer = writer_for(call, 0);
  for (int64_t row = 1, at = 0; row < splits->size; row++) {
    int64_t end = integer_at(splits, row);
    char *to = begin_string(&writer, 4 * (end - at));
    if (!to) return NO_MEMORY;
    for (; at < end; at++) {
      if (is_unicode_character(points[at])) to = write_character(to, points[at], unit);
      else if (mend.is_strict) return OPRACK_DECLINED;
      else to = write_mended(to, &mend, unit);
    }
    end_string(&writer, to);
  }
  return OPRACK_OK;
}

static inline oprack_status transcode_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  const mending mend = mending_of(call);
  int unit = unit_size(call);
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++) {
    char *to = begin_string(&writer, 4 * texts[i].size);
    if (!to) return NO_MEMORY;
    for (const char *at = texts[i].data, *end = at + texts[i].size; at < end;) {
      int32_t point;
      at += read_character(at, &point);
      if (point >= mend.lowest) to = write_character(to, point, unit);
      else if (mend.is_strict) return OPRACK_DECLINED;
      else to = write_mended(to, &mend, unit);
    }
    end_string(&writer, to);
  }
  return OPRACK_OK;
}
