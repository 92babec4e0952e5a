/* AsString for integers, and for reals with a fixed number of decimals. The digits are exact, whatever the locale. */
#pragma once

#include "packed.h"

enum { MOST_DECIMALS = 18, MOST_DIGITS = 20 };

static inline oprack_status as_string_prepare(oprack_call *call) {
  bool is_fixed = !oprack_attr_int(call, "scientific") && !oprack_attr_int(call, "shortest");
  bool is_plain = attr_is(call, "fill", "") || attr_is(call, "fill", "0");
  return is_fixed && is_plain && oprack_attr_int(call, "precision") <= MOST_DECIMALS ? OPRACK_OK : OPRACK_DECLINED;
}

/* Rounds |value| * scale to the nearest integer, ties to even. Returns false if it is too large, or not a number. */
static inline bool scale_exactly(double value, uint64_t scale, uint64_t *result) {
  uint64_t bits;
  memcpy(&bits, &value, sizeof bits);
  int shift = 1075 - (int)(bits >> 52 & 0x7ff);
  if (shift < 1) return false;
  if (shift > 120) return *result = 0, true; /* The product has at most 113 bits. */
  __extension__ unsigned __int128 product = (bits & 0xfffffffffffff) | 1ull << 52, one = 1;
  product *= scale;
  product = (product + (one << (shift - 1)) - 1 + (product >> shift & 1)) >> shift;
  *result = (uint64_t)product;
  return !(product >> 64);
}

static inline oprack_status as_string_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0);
  bool is_real = input->type == OPRACK_FLOAT32 || input->type == OPRACK_FLOAT64;
  bool fills_with_zeros = attr_is(call, "fill", "0");
  int64_t width = oprack_attr_int(call, "width"), precision = oprack_attr_int(call, "precision");
  int64_t decimals = !is_real ? 0 : precision < 0 ? 6 : precision;
  uint64_t scale = 1, number;
  for (int64_t k = 0; k < decimals; k++) scale *= 10;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0; i < input->size; i++) {
    bool is_negative;
    if (is_real) {
      double value = input->type == OPRACK_FLOAT32 ? ((const float *)input->data)[i] : ((const double *)input->data)[i];
      if (!scale_exactly(value, scale, &number)) return OPRACK_DECLINED;
      is_negative = signbit(value);
    } else {
      int64_t value = integer_at(input, i);
      is_negative = value < 0, number = is_negative ? -(uint64_t)value : (uint64_t)value;
    }
    char digits[MOST_DIGITS + 2], *end = digits + sizeof digits, *first = end;
    for (int64_t k = 0; number || k <= decimals; k++, number /= 10) {
      if (k && k == decimals) *--first = '.';
      *--first = (char)('0' + number % 10);
    }
    int64_t size = end - first + is_negative, padding = max(width, size) - size;
    char *to = begin_string(&writer, size + padding);
    if (!to) return NO_MEMORY;
    if (padding) memset(to, fills_with_zeros ? '0' : ' ', (size_t)padding + 1);
    if (is_negative) to[fills_with_zeros ? 0 : padding] = '-';
    end_string(&writer, append(to + padding + is_negative, (oprack_string){first, end - first}));
  }
  return OPRACK_OK;
}
