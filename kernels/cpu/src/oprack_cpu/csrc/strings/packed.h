/* What the kernels on packed strings share: writing string outputs, and lists of tokens. */
#pragma once

#include "../common.h"

/* For kernels that plan nothing. */
static inline oprack_status text_prepare(oprack_call *call) {
  (void)call;
  return OPRACK_OK;
}

/* What to return after the host has given NULL. It has recorded the cause already. */
#define NO_MEMORY OPRACK_RESOURCE_EXHAUSTED

INLINE const oprack_string *input_strings(const oprack_call *call, int index) {
  return oprack_input(call, index)->data;
}

/* An attr that may hold zeros. */
static inline oprack_string attr_bytes(const oprack_call *call, const char *name) {
  return oprack_find_attr(call, name)->strings[0];
}

static inline bool attr_is(const oprack_call *call, const char *name, const char *value) {
  return !strcmp(oprack_attr_string(call, name), value);
}

/* An element of a tensor of int32 or int64. */
INLINE int64_t integer_at(const oprack_tensor *tensor, int64_t at) {
  return tensor->type == OPRACK_INT32 ? ((const int32_t *)tensor->data)[at] : ((const int64_t *)tensor->data)[at];
}

INLINE void set_integer(const oprack_tensor *tensor, int64_t at, int64_t value) {
  if (tensor->type == OPRACK_INT32) ((int32_t *)tensor->data)[at] = (int32_t)value;
  else ((int64_t *)tensor->data)[at] = value;
}

static inline const oprack_tensor *allocate_vector(oprack_call *call, int32_t output, int64_t count) {
  return oprack_allocate_output(call, output, 1, &count);
}

/* Whether row splits rise from 0 to `size`. */
static inline bool splits_cover(const oprack_tensor *splits, int64_t size) {
  for (int64_t i = 1; i < splits->size; i++)
    if (integer_at(splits, i) < integer_at(splits, i - 1)) return false;
  return splits->size && integer_at(splits, 0) == 0 && integer_at(splits, splits->size - 1) == size;
}

static inline int64_t total_bytes(const oprack_string *texts, int64_t count) {
  int64_t total = 0;
  for (int64_t i = 0; i < count; i++) total += texts[i].size;
  return total;
}

static inline int64_t longest_string(const oprack_string *texts, int64_t count) {
  int64_t longest = 0;
  for (int64_t i = 0; i < count; i++) longest = max(longest, texts[i].size);
  return longest;
}

INLINE bool is_ascii_space(char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); }

INLINE oprack_string part_of(oprack_string text, int64_t start, int64_t end) {
  return (oprack_string){text.data + start, end - start};
}

INLINE oprack_string stripped(oprack_string text) {
  while (text.size && is_ascii_space(text.data[0])) text.data++, text.size--;
  while (text.size && is_ascii_space(text.data[text.size - 1])) text.size--;
  return text;
}

INLINE bool same_string(oprack_string a, oprack_string b) {
  return a.size == b.size && (!a.size || (a.data[0] == b.data[0] && !memcmp(a.data, b.data, (size_t)a.size)));
}

/* Copies a string, and returns the end of the copy. Most are words, for which a call would cost more than the copy. */
INLINE char *append(char *to, oprack_string text) {
  const char *from = text.data;
  int64_t size = text.size;
  if (size > 16) memcpy(to, from, (size_t)size);
  else if (size >= 8) memcpy(to, from, 8), memcpy(to + size - 8, from + size - 8, 8);
  else if (size >= 4) memcpy(to, from, 4), memcpy(to + size - 4, from + size - 4, 4);
  else if (size) to[0] = from[0], to[size / 2] = from[size / 2], to[size - 1] = from[size - 1];
  return to + size;
}

/* Fills a string output in order, and takes room from the host for many strings at once. */
typedef struct {
  oprack_call *call;
  int32_t output;
  oprack_string *first, *next;
  char *at;
  int64_t left, block;
} string_writer;

/* The output must have its shape by now. */
static inline string_writer writer_for(oprack_call *call, int32_t output) {
  const oprack_tensor *tensor = oprack_output(call, output);
  return (string_writer){call, output, tensor->data, tensor->data, NULL, 0, min(16 * tensor->size, 1 << 15)};
}

/* Returns where to write the next string, of at most `size` bytes, or NULL. */
INLINE char *begin_string(string_writer *writer, int64_t size) {
  if (__builtin_expect(size >= writer->left, 0)) {
    int64_t room = max(size, writer->block);
    writer->at = oprack_allocate_string(writer->call, writer->output, writer->next - writer->first, room);
    writer->left = room + 1, writer->block = min(2 * writer->block, 1 << 15);
  }
  return writer->at;
}

INLINE void end_string(string_writer *writer, char *end) {
  int64_t size = end - writer->at;
  *end = 0;
  *writer->next++ = (oprack_string){writer->at, size};
  writer->at = end + 1, writer->left -= size + 1;
}

INLINE bool write_string(string_writer *writer, oprack_string text) {
  char *room = begin_string(writer, text.size);
  if (room) end_string(writer, append(room, text));
  return room != NULL;
}

INLINE bool write_joined(string_writer *writer, const oprack_string *parts, int64_t count, oprack_string separator) {
  char *to = begin_string(writer, total_bytes(parts, count) + count * separator.size);
  if (!to) return false;
  for (int64_t i = 0; i < count; i++) to = append(i ? append(to, separator) : to, parts[i]);
  end_string(writer, to);
  return true;
}

/* Parts of the strings of input 0, in a row for each. */
typedef struct {
  oprack_call *call;
  oprack_string *items;
  int64_t count, capacity, rows;
  int64_t *splits;
} token_list;

static inline bool begin_tokens(token_list *list, oprack_call *call) {
  int64_t rows = oprack_input(call, 0)->size;
  int64_t capacity = 16 + rows + min(total_bytes(input_strings(call, 0), rows) / 4, 1 << 20);
  *list = (token_list){call, oprack_allocate_temporary(call, (size_t)capacity * sizeof *list->items),   0, capacity,
                       0,    oprack_allocate_temporary(call, (size_t)(rows + 1) * sizeof *list->splits)};
  if (list->splits) list->splits[0] = 0;
  return list->items && list->splits;
}

OUTLINE bool grow_tokens(token_list *list) {
  oprack_string *items = oprack_allocate_temporary(list->call, 3 * (size_t)list->capacity * sizeof *items);
  if (items) list->items = memcpy(items, list->items, (size_t)list->count * sizeof *items), list->capacity *= 3;
  return items != NULL;
}

/* Without memory the token is lost, but then the call has failed. */
INLINE void add_token(token_list *list, oprack_string token) {
  if (__builtin_expect(list->count < list->capacity, 1) || grow_tokens(list)) list->items[list->count++] = token;
}

INLINE void end_row(token_list *list) { list->splits[++list->rows] = list->count; }

OUTLINE bool write_tokens(const token_list *list, int32_t output) {
  if (!allocate_vector(list->call, output, list->count)) return false;
  string_writer writer = writer_for(list->call, output);
  for (int64_t i = 0; i < list->count; i++)
    if (!write_string(&writer, list->items[i])) return false;
  return true;
}

/* Writes where each token starts in its string, where it ends into the next output, and the row splits. */
OUTLINE bool write_offsets(const token_list *list, int32_t starts_output, int32_t splits_output) {
  const oprack_tensor *starts = allocate_vector(list->call, starts_output, list->count);
  const oprack_tensor *ends = allocate_vector(list->call, starts_output + 1, list->count);
  if (!starts || !ends) return false;
  const oprack_string *texts = input_strings(list->call, 0);
  for (int64_t row = 0, i = 0; row < list->rows; row++) {
    for (; i < list->splits[row + 1]; i++) {
      int64_t start = list->items[i].data - texts[row].data;
      set_integer(starts, i, start), set_integer(ends, i, start + list->items[i].size);
    }
  }
  memcpy(oprack_output(list->call, splits_output)->data, list->splits, (size_t)(list->rows + 1) * sizeof(int64_t));
  return true;
}
