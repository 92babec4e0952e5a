/* The models of the fast tokenizers: a FlatBuffers table that holds a trie. They come from files, so every read is
 * checked. oprack_text/_flatbuffer.py is the same in Python. */
#pragma once

#include "utf8.h"

typedef struct {
  const uint8_t *data;
  int64_t count;
} flat_vector;

typedef struct {
  const uint8_t *data;
  int64_t size, table, vtable;
  bool is_damaged;
} flat_table;

static inline uint32_t flat_read(flat_table *model, int64_t at, int bytes) {
  uint32_t value = 0;
  if (at < 0 || at > model->size - bytes) model->is_damaged = true;
  else memcpy(&value, model->data + at, (size_t)bytes);
  return value;
}

static inline flat_table flat_root(const oprack_tensor *tensor) {
  flat_table model = {tensor->data, tensor->size, 0, 0, false};
  model.table = flat_read(&model, 0, 4);
  model.vtable = model.table - (int32_t)flat_read(&model, model.table, 4);
  return model;
}

/* Where a field is, or 0 if it has its default. */
static inline int64_t flat_place(flat_table *model, int field) {
  uint32_t slot = 4 + 2 * (uint32_t)field;
  uint32_t offset = slot < flat_read(model, model->vtable, 2) ? flat_read(model, model->vtable + slot, 2) : 0;
  return offset ? model->table + offset : 0;
}

static inline int32_t flat_number(flat_table *model, int field, int bytes) {
  int64_t at = flat_place(model, field);
  return at ? (int32_t)flat_read(model, at, bytes) : 0;
}

/* The vector to which the offset at a place leads. */
static inline flat_vector flat_items_at(flat_table *model, int64_t at, int item_size) {
  int64_t start = at ? at + flat_read(model, at, 4) + 4 : 0;
  int64_t count = at ? flat_read(model, start - 4, 4) : 0;
  if (start + count * item_size <= model->size) return (flat_vector){model->data + start, count};
  model->is_damaged = true;
  return (flat_vector){model->data, 0};
}

static inline flat_vector flat_items(flat_table *model, int field, int item_size) {
  return flat_items_at(model, flat_place(model, field), item_size);
}

/* An element of a vector of strings. */
static inline oprack_string flat_string(flat_table *model, flat_vector strings, int64_t index) {
  flat_vector bytes = flat_items_at(model, strings.data - model->data + 4 * index, 1);
  return (oprack_string){(const char *)bytes.data, bytes.count};
}

static inline oprack_status refuse_model(oprack_call *call, const char *name) {
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "%s is damaged, or is not a model for this op", name);
}

INLINE uint32_t flat_unit(flat_vector units, uint32_t index) {
  uint32_t unit;
  memcpy(&unit, units.data + 4 * (size_t)index, 4);
  return unit;
}

/* The size of the longest key below `node` with which `text` begins, or 0. The layout is that of darts-clone. */
static inline int64_t trie_longest(flat_vector trie, uint32_t node, const uint8_t *text, int64_t size,
                                   uint32_t *value) {
  if (node >= trie.count) return 0;
  uint32_t unit = flat_unit(trie, node);
  int64_t found = 0;
  node ^= unit >> 10 << (unit >> 6 & 8);
  for (int64_t at = 0; at < size && text[at]; at++) {
    node ^= text[at];
    if (node >= trie.count || ((unit = flat_unit(trie, node)) & 0x800000ff) != text[at]) break;
    node ^= unit >> 10 << (unit >> 6 & 8);
    if (unit & 0x100 && node < trie.count) found = at + 1, *value = flat_unit(trie, node) & 0x7fffffff;
  }
  return found;
}

/* The width of the character at `text`, which a zero ends. A byte that starts none counts as one U+FFFD. */
static inline int next_character(const uint8_t *text, uint32_t *point) {
  int32_t value;
  int width = read_character((const char *)text, &value);
  *point = value == MALFORMED ? REPLACEMENT_CHARACTER : (uint32_t)value;
  return value == MALFORMED ? 1 : width;
}
