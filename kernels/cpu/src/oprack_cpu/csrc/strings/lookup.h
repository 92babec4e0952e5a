/* A hash index over a vector of distinct keys, and lookups through it. The index is an ordinary tensor. */
#pragma once

#include "hashing.h"

/* A slot is 0, or has the high half of a key's hash above the key's position plus 1. Probing is linear. */
typedef struct {
  const uint64_t *slots;
  uint64_t mask;
  const oprack_tensor *keys;
} key_index;

/* The index that is input `first`, over the keys that follow it. Its size is a power of 2. */
static inline key_index index_from(const oprack_call *call, int32_t first) {
  const oprack_tensor *slots = oprack_input(call, first);
  return (key_index){slots->data, (uint64_t)slots->size - 1, oprack_input(call, first + 1)};
}

INLINE uint64_t integer_hash(int64_t key) {
  uint64_t hash = (uint64_t)key * FARM_K0;
  hash = (hash ^ hash >> 32) * FARM_K1;
  return hash ^ hash >> 32;
}

/* Returns the position of `text`, or of `number` if that is NULL, or -1. */
INLINE int64_t find_key(const key_index *index, const oprack_string *text, int64_t number) {
  uint64_t hash = text ? fingerprint_of(*text) : integer_hash(number);
  for (uint64_t probe = 0, slot; probe <= index->mask && (slot = index->slots[(hash + probe) & index->mask]); probe++) {
    int64_t at = (uint32_t)(slot - 1);
    if ((slot ^ hash) >> 32 || at >= index->keys->size) continue;
    if (text ? same_string(*text, ((const oprack_string *)index->keys->data)[at])
             : number == integer_at(index->keys, at))
      return at;
  }
  return -1;
}

static inline oprack_status index_keys_run(oprack_call *call) {
  const oprack_tensor *keys = oprack_input(call, 0), *output = oprack_output(call, 0);
  uint64_t *slots = memset(output->data, 0, (size_t)output->size * sizeof *slots), mask = (uint64_t)output->size - 1;
  for (int64_t i = 0; i < keys->size; i++) {
    uint64_t hash = keys->type == OPRACK_STRING ? fingerprint_of(((const oprack_string *)keys->data)[i])
                                                : integer_hash(integer_at(keys, i));
    uint64_t at = hash;
    while (slots[at & mask]) at++;
    slots[at & mask] = hash >> 32 << 32 | (uint64_t)(i + 1);
  }
  return OPRACK_OK;
}

/* The inputs are the keys, the default for one of them or for each, the index, and the table's keys and values. */
static inline oprack_status find_keys_run(oprack_call *call) {
  const oprack_tensor *keys = oprack_input(call, 0), *defaults = oprack_input(call, 1), *values = oprack_input(call, 4);
  const oprack_tensor *output = oprack_output(call, 0);
  if (!output->size) return OPRACK_OK;
  const key_index index = index_from(call, 2);
  int64_t width = output->size / keys->size, bytes = width * (int64_t)oprack_type_size(values->type);
  int64_t default_step = defaults->size == width ? 0 : bytes;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0; i < keys->size; i++) {
    int64_t at = keys->type == OPRACK_STRING ? find_key(&index, (const oprack_string *)keys->data + i, 0)
                                             : find_key(&index, NULL, integer_at(keys, i));
    const void *value = at < 0 ? (char *)defaults->data + i * default_step : (char *)values->data + at * bytes;
    if (values->type != OPRACK_STRING) append((char *)output->data + i * bytes, (oprack_string){value, bytes});
    else
      for (int64_t k = 0; k < width; k++)
        if (!write_string(&writer, ((const oprack_string *)value)[k])) return NO_MEMORY;
  }
  return OPRACK_OK;
}
