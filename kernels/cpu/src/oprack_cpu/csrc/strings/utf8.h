/* Reading and writing UTF-8. */
#pragma once

#include "../common.h"

enum { MALFORMED = -1, REPLACEMENT_CHARACTER = 0xfffd, LAST_CODE_POINT = 0x10ffff };

INLINE bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

INLINE bool is_unicode_character(int32_t point) { return (uint32_t)point <= LAST_CODE_POINT && point >> 11 != 0x1b; }

/* Reads the character at `text`, which a zero ends, and returns its width. One that is MALFORMED is as wide as the
 * part of it that was right, or one byte. */
INLINE int read_character(const char *text, int32_t *point) {
  const uint8_t *bytes = (const uint8_t *)text;
  if ((*point = bytes[0]) < 0x80) return 1;
  int width = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
  int32_t value = bytes[0] & (0x7f >> width);
  *point = MALFORMED;
  /* The second byte tells overlong forms, surrogates, and what is past the last code point. */
  int lowest = bytes[0] == 0xe0 ? 0xa0 : bytes[0] == 0xf0 ? 0x90 : 0x80;
  int highest = bytes[0] == 0xed ? 0x9f : bytes[0] == 0xf4 ? 0x8f : 0xbf;
  if (bytes[0] < 0xc2 || bytes[0] > 0xf4 || bytes[1] < lowest || bytes[1] > highest) return 1;
  for (int i = 1; i < width; i++) {
    if (!is_continuation(text[i])) return i;
    value = value << 6 | (bytes[i] & 0x3f);
  }
  *point = value;
  return width;
}

/* Returns the end of what it wrote. */
INLINE char *write_utf8(char *to, int32_t point) {
  if (point < 0x80) return *to = (char)point, to + 1;
  int width = point < 0x800 ? 2 : point < 0x10000 ? 3 : 4;
  for (int i = width - 1; i > 0; i--, point >>= 6) to[i] = (char)(0x80 | (point & 0x3f));
  to[0] = (char)(0xf00 >> width | point);
  return to + width;
}
