/* URL-safe base64. */
#pragma once

#include "packed.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"

static inline oprack_status encode_base64_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  bool is_padded = oprack_attr_int(call, "pad");
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++) {
    const uint8_t *from = (const uint8_t *)texts[i].data;
    int64_t left = texts[i].size;
    char *to = begin_string(&writer, divide_up(left, 3) * 4);
    if (!to) return NO_MEMORY;
    for (; left > 0; left -= 3, from += 3, to += 4) { /* The zero after the string stands in for a second byte. */
      uint32_t bits = (uint32_t)(from[0] << 16 | from[1] << 8 | (left > 2 ? from[2] : 0));
      UNROLLED(k, 4) to[k] = BASE64_DIGITS[bits >> (18 - 6 * k) & 63];
    }
    for (int64_t k = left; k < 0; k++) to[k] = '=';
    end_string(&writer, is_padded ? to : to + left);
  }
  return OPRACK_OK;
}

static inline oprack_status decode_base64_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  uint8_t values[256];
  memset(values, 64, sizeof values);
  for (uint8_t value = 0; value < 64; value++) values[(uint8_t)BASE64_DIGITS[value]] = value;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++) {
    const uint8_t *from = (const uint8_t *)texts[i].data;
    int64_t size = texts[i].size;
    if (size && size % 4 == 0 && from[size - 1] == '=') size -= 1 + (from[size - 2] == '=');
    char *start = begin_string(&writer, divide_up(size, 4) * 3), *to = start;
    if (!to) return NO_MEMORY;
    uint32_t seen = 0;
    for (int64_t at = 0; at < size; at += 4, to += 3) {
      uint32_t bits = 0;
      UNROLLED(k, 4) {
        uint32_t value = at + k < size ? values[from[at + k]] : 0;
        bits = bits << 6 | value, seen |= value;
      }
      UNROLLED(k, 3) to[k] = (char)(bits >> (16 - 8 * k));
    }
    if (seen >= 64 || size % 4 == 1) return OPRACK_DECLINED;
    end_string(&writer, start + size * 3 / 4);
  }
  return OPRACK_OK;
}
