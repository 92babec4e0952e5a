/* The ops that hash strings. Trained models depend on every bit. */
#pragma once

#include "farmhash.h"
#include "packed.h"

INLINE uint64_t fingerprint_of(oprack_string text) {
  return farm_fingerprint((const unsigned char *)text.data, (uint64_t)text.size);
}

/* The last 0 to 7 bytes, which fill no word. */
INLINE uint64_t tail_word(oprack_string text) {
  const unsigned char *end = (const unsigned char *)text.data + text.size;
  uint64_t word = 0;
  for (int64_t i = 1; i <= text.size % 8; i++) word = word << 8 | end[-i];
  return word;
}

/* MurmurHash64A, with the seed that TensorFlow's models have. */
static inline uint64_t murmur_hash(oprack_string text) {
  const uint64_t factor = 0xc6a4a7935bd1e995u;
  uint64_t state = 0xdecafcaffeu ^ (uint64_t)text.size * factor;
  for (int64_t at = 0; at + 8 <= text.size; at += 8)
    state = (state ^ farm_mix(farm_word((const unsigned char *)text.data + at) * factor) * factor) * factor;
  if (text.size % 8) state = (state ^ tail_word(text)) * factor;
  return farm_mix(farm_mix(state) * factor);
}

INLINE void sip_rounds(int count, uint64_t v[4]) {
  UNROLLED(i, count) {
    v[0] += v[1], v[2] += v[3];
    v[1] = farm_rotate(v[1], 64 - 13) ^ v[0], v[3] = farm_rotate(v[3], 64 - 16) ^ v[2];
    v[0] = farm_rotate(v[0], 32) + v[3], v[2] += v[1];
    v[1] = farm_rotate(v[1], 64 - 17) ^ v[2], v[3] = farm_rotate(v[3], 64 - 21) ^ v[0];
    v[2] = farm_rotate(v[2], 32);
  }
}

/* SipHash-2-4. */
static inline uint64_t sip_hash(uint64_t k0, uint64_t k1, oprack_string text) {
  uint64_t v[4] = {k0 ^ 0x736f6d6570736575u, k1 ^ 0x646f72616e646f6du, k0 ^ 0x6c7967656e657261u,
                   k1 ^ 0x7465646279746573u};
  for (int64_t at = 0; at <= text.size; at += 8) {
    uint64_t word = at + 8 <= text.size ? farm_word((const unsigned char *)text.data + at)
                                        : tail_word(text) | (uint64_t)text.size << 56;
    v[3] ^= word, sip_rounds(2, v), v[0] ^= word;
  }
  v[2] ^= 0xff, sip_rounds(4, v);
  return v[0] ^ v[1] ^ v[2] ^ v[3];
}

#define HASH_BUCKETS(call, hash_of_text)                                                                    \
  const oprack_string *texts = input_strings(call, 0);                                                      \
  uint64_t *buckets = oprack_output(call, 0)->data, count = (uint64_t)oprack_attr_int(call, "num_buckets"); \
  for (int64_t i = 0, size = oprack_input(call, 0)->size; i < size; i++) {                                  \
    oprack_string text = texts[i];                                                                          \
    buckets[i] = (hash_of_text) % count;                                                                    \
  }                                                                                                         \
  return OPRACK_OK;

static inline oprack_status farm_buckets_run(oprack_call *call) { HASH_BUCKETS(call, fingerprint_of(text)) }
static inline oprack_status murmur_buckets_run(oprack_call *call) { HASH_BUCKETS(call, murmur_hash(text)) }

static inline oprack_status sip_buckets_run(oprack_call *call) {
  const int64_t *key = oprack_find_attr(call, "key")->ints;
  HASH_BUCKETS(call, sip_hash((uint64_t)key[0], (uint64_t)key[1], text))
}

/* An item of several strings has the fingerprint of their fingerprints. */
static inline oprack_status fingerprint_run(oprack_call *call) {
  const oprack_tensor *data = oprack_input(call, 0);
  if (!same_string(*input_strings(call, 1), (oprack_string){"farmhash64", 10})) return OPRACK_DECLINED;
  bool has_strings = data->type == OPRACK_STRING;
  int64_t count = axes_size(data, 1, data->rank);
  int64_t bytes = count * (has_strings ? 8 : (int64_t)oprack_type_size(data->type));
  uint64_t *parts = has_strings ? oprack_allocate_temporary(call, (size_t)bytes + 8) : NULL;
  if (has_strings && !parts) return NO_MEMORY;
  char *results = oprack_output(call, 0)->data;
  for (int64_t item = 0; item < data->shape[0]; item++) {
    for (int64_t i = 0; has_strings && i < count; i++)
      parts[i] = fingerprint_of(((const oprack_string *)data->data)[item * count + i]);
    oprack_string whole = {has_strings ? (const char *)parts
                           : bytes     ? (const char *)data->data + item * bytes
                                       : "",
                           bytes};
    uint64_t result = has_strings && count == 1 ? parts[0] : fingerprint_of(whole);
    memcpy(results + 8 * item, &result, 8);
  }
  return OPRACK_OK;
}
