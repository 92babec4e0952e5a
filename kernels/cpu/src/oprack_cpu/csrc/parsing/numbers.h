/* Reads numbers that are written in the usual ways. The NumPy kernels read the rare forms, and word the errors. */
#pragma once

#include <stdlib.h>

#include "../strings/packed.h"

INLINE bool is_decimal_digit(char byte) { return (uint8_t)(byte - '0') < 10; }

/* Steps over a sign, and says whether it was a minus. */
INLINE bool read_sign(const char **at, const char *end) {
  return *at < end && (**at == '-' || **at == '+') && *(*at)++ == '-';
}

/* Appends digits to a number, which wraps past 19 of them, and returns their count. */
INLINE int64_t read_digits(const char **at, const char *end, uint64_t *number) {
  const char *start = *at;
  for (; *at < end && is_decimal_digit(**at); ++*at) *number = *number * 10 + (uint64_t)(**at - '0');
  return *at - start;
}

static inline bool parse_integer(oprack_string text, const oprack_tensor *output, int64_t index) {
  const char *at = text.data, *end = at + text.size;
  bool is_negative = read_sign(&at, end), is_signed = output->type == OPRACK_INT32 || output->type == OPRACK_INT64;
  uint64_t number = 0, most = UINT64_MAX >> (64 - 8 * oprack_type_size(output->type) + is_signed);
  int64_t digits = read_digits(&at, end, &number);
  if (!digits || digits > 19 || at < end || (is_negative && !is_signed) || number > most + is_negative) return false;
  if (is_negative) number = -number;
  if (oprack_type_size(output->type) == 4) ((uint32_t *)output->data)[index] = (uint32_t)number;
  else ((uint64_t *)output->data)[index] = number;
  return true;
}

static inline bool is_word(const char *at, const char *end, const char *word) {
  while (at < end && *word && (*at | 0x20) == *word) at++, word++;
  return at == end && !*word;
}

/* The C library rounds any decimal rightly. In a locale with a decimal comma it stops early, and this gives false. */
OUTLINE bool parse_long_real(oprack_string text, const oprack_tensor *output, int64_t index) {
  char copy[64], *end;
  if (text.size >= (int64_t)sizeof copy) return false;
  *append(copy, text) = 0;
  if (output->type == OPRACK_FLOAT32) ((float *)output->data)[index] = strtof(copy, &end);
  else ((double *)output->data)[index] = strtod(copy, &end);
  return !*end;
}

static inline bool parse_real(oprack_string text, const oprack_tensor *output, int64_t index) {
  static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                  1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  const char *at = text.data, *end = at + text.size;
  bool is_negative = read_sign(&at, end);
  double value;
  if (is_word(at, end, "nan")) value = NAN;
  else if (is_word(at, end, "inf") || is_word(at, end, "infinity")) value = INFINITY;
  else {
    uint64_t number = 0, written = 0;
    int64_t digits = read_digits(&at, end, &number), exponent = 0;
    if (at < end && *at == '.') at++, exponent = -read_digits(&at, end, &number), digits -= exponent;
    if (at < end && (*at | 0x20) == 'e') {
      at++;
      bool is_small = read_sign(&at, end);
      int64_t count = read_digits(&at, end, &written);
      if (!count || count > 6) return false;
      exponent += is_small ? -(int64_t)written : (int64_t)written;
    }
    if (!digits || at < end) return false;
    if (digits > 19 || number >> 53 || exponent < -22 || exponent > 22) return parse_long_real(text, output, index);
    /* Both operands are exact, so this rounds once. Narrowing goes wrong only from halfway between two floats. */
    value = exponent < 0 ? (double)number / powers[-exponent] : (double)number * powers[exponent];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (output->type == OPRACK_FLOAT32 && (bits & 0x1fffffff) == 0x10000000)
      return parse_long_real(text, output, index);
  }
  if (is_negative) value = -value;
  if (output->type == OPRACK_FLOAT32) ((float *)output->data)[index] = (float)value;
  else ((double *)output->data)[index] = value;
  return true;
}

/* Sets one element of an output of 32 or 64 bits, or returns false. */
OUTLINE bool parse_number(oprack_string text, const oprack_tensor *output, int64_t index) {
  bool is_real = output->type == OPRACK_FLOAT32 || output->type == OPRACK_FLOAT64;
  return is_real ? parse_real(stripped(text), output, index) : parse_integer(stripped(text), output, index);
}

static inline oprack_status to_number_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  const oprack_tensor *output = oprack_output(call, 0);
  for (int64_t i = 0; i < output->size; i++)
    if (!parse_number(texts[i], output, i)) return OPRACK_DECLINED;
  return OPRACK_OK;
}
