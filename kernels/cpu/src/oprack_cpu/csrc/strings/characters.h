/* Replaces each character by what a table says, for case and normal forms. oprack_cpu/strings/characters.py fills it.
 */
#pragma once

#include "packed.h"
#include "utf8.h"

/* What a code point becomes: `size` bytes at `offset` of the replacements, which begin and end with these combining
 * classes. A class that is not 0 may not follow a higher one. */
typedef struct {
  uint32_t offset;
  uint8_t size, first_class, last_class, is_known;
} character_entry;

/* Returns the size of what a string becomes, or -1 if the table cannot say. */
static inline int64_t mapped_size(oprack_string text, const oprack_tensor *table, int64_t replacement_bytes) {
  int64_t size = 0;
  uint8_t last_class = 0;
  for (int64_t at = 0; at < text.size;) {
    int32_t point;
    at += read_character(text.data + at, &point);
    if (point == MALFORMED || point >= table->size) return -1;
    character_entry entry = ((const character_entry *)table->data)[point];
    if (!entry.is_known || (entry.first_class && entry.first_class < last_class)) return -1;
    if ((int64_t)entry.offset + entry.size > replacement_bytes) return -1;
    size += entry.size, last_class = entry.size ? entry.last_class : last_class;
  }
  return size;
}

enum { NOT_ASCII = 0x80 };

/* Finds the ASCII characters that become one ASCII character. All other bytes get NOT_ASCII. */
static inline void map_ascii(uint8_t of_byte[256], const oprack_tensor *table, oprack_string replacements) {
  memset(of_byte, NOT_ASCII, 256);
  for (int64_t point = 0; point < min(table->size, NOT_ASCII); point++) {
    character_entry entry = ((const character_entry *)table->data)[point];
    if (entry.is_known && entry.size == 1 && entry.offset < replacements.size)
      of_byte[point] = (uint8_t)replacements.data[entry.offset];
  }
}

/* Returns false if the string has another byte, so that what it wrote is of no use. */
INLINE bool write_mapped_ascii(char *to, oprack_string text, const uint8_t of_byte[256]) {
  for (int64_t at = 0; at < text.size; at++)
    if ((to[at] = (char)of_byte[(uint8_t)text.data[at]]) & NOT_ASCII) return false;
  return true;
}

/* The strings that the table cannot do are copied, and output 1 lists them. */
static inline oprack_status map_characters_run(oprack_call *call) {
  const oprack_tensor *input = oprack_input(call, 0), *table = oprack_input(call, 1);
  const oprack_string *texts = input->data, replacements = *input_strings(call, 2);
  int64_t *left = oprack_allocate_temporary(call, (size_t)(input->size + 1) * sizeof *left), left_count = 0;
  if (!left) return NO_MEMORY;
  string_writer writer = writer_for(call, 0);
  uint8_t of_byte[256];
  map_ascii(of_byte, table, replacements);
  for (int64_t i = 0; i < input->size; i++) {
    oprack_string text = texts[i];
    char *to = begin_string(&writer, text.size);
    if (to && write_mapped_ascii(to, text, of_byte)) {
      end_string(&writer, to + text.size);
      continue;
    }
    int64_t size = mapped_size(text, table, replacements.size);
    if (!to || !(to = begin_string(&writer, max(size, text.size)))) return NO_MEMORY;
    if (size < 0) left[left_count++] = i, to = append(to, text);
    for (int64_t at = 0; size >= 0 && at < text.size;) {
      int32_t point;
      at += read_character(text.data + at, &point);
      character_entry entry = ((const character_entry *)table->data)[point];
      if (entry.size == 1) *to++ = replacements.data[entry.offset];
      else to = append(to, (oprack_string){replacements.data + entry.offset, entry.size});
    }
    end_string(&writer, to);
  }
  const oprack_tensor *output = allocate_vector(call, 1, left_count);
  if (!output) return NO_MEMORY;
  if (left_count) memcpy(output->data, left, (size_t)left_count * sizeof *left);
  return OPRACK_OK;
}
