/* The fast WordPiece tokenizer, its reverse, and FastBertNormalize. oprack_text/fast_bert.py describes their models. */
#pragma once

#include "model.h"
#include "packed.h"

enum { CHARACTER_IN_WORD, CHARACTER_SPACE, CHARACTER_ALONE };

typedef struct {
  int64_t start, end;
  int32_t id, is_suffix;
} word_piece;

typedef struct {
  flat_vector trie, suffix, bare_suffix;
  int32_t suffix_root, max_bytes, unknown_id;
} vocabulary;

static inline int64_t *allocate_int64s(oprack_call *call, int32_t output, int64_t count) {
  const oprack_tensor *tensor = oprack_allocate_output(call, output, 1, &count);
  static int64_t none;
  return !tensor ? NULL : count ? tensor->data : &none;
}

/* Appends the pieces of one word, and returns their end. */
OUTLINE word_piece *cut_word(const vocabulary *words, const uint8_t *text, int64_t start, int64_t end,
                             word_piece *first) {
  word_piece *next = first;
  bool is_bare = words->bare_suffix.count == 1 && end - start == words->suffix.count &&
                 !memcmp(text + start, words->suffix.data, (size_t)(end - start));
  for (int64_t at = start, size; at < end; at += size) {
    uint32_t value = is_bare ? flat_unit(words->bare_suffix, 0) : 0,
             node = at > start ? (uint32_t)words->suffix_root : 0;
    size = is_bare ? end - at : trie_longest(words->trie, node, text + at, end - at, &value);
    if (!size || end - start > words->max_bytes) {
      *first = (word_piece){start, end, words->unknown_id, false};
      return first + 1;
    }
    *next++ = (word_piece){at, at + size, (int32_t)(value >> 8 & 0x3fffff), at > start};
  }
  return next;
}

static inline word_piece *cut_text(const vocabulary *words, oprack_string classes, oprack_string text,
                                   word_piece *next) {
  const uint8_t *bytes = (const uint8_t *)text.data;
  int64_t start = 0;
  for (int64_t at = 0, width; at < text.size; at += width) {
    uint32_t point;
    width = next_character(bytes + at, &point);
    int kind = point < classes.size ? classes.data[point] : CHARACTER_IN_WORD;
    if (kind == CHARACTER_IN_WORD) continue;
    next = cut_word(words, bytes, start, at, next);
    if (kind == CHARACTER_ALONE) next = cut_word(words, bytes, at, at + width, next);
    start = at + width;
  }
  return cut_word(words, bytes, start, text.size, next);
}

static inline oprack_status wordpiece_run(oprack_call *call) {
  flat_table model = flat_root(oprack_input(call, 1));
  vocabulary words = {flat_items(&model, 0, 4),  flat_items(&model, 5, 1),  flat_items(&model, 8, 4),
                      flat_number(&model, 3, 4), flat_number(&model, 4, 4), flat_number(&model, 7, 4)};
  flat_vector unknown = flat_items(&model, 6, 1);
  bool splits_words = flat_number(&model, 10, 1);
  if (model.is_damaged) return refuse_model(call, "wp_model");

  const oprack_string *texts = oprack_input(call, 0)->data, classes = oprack_find_attr(call, "classes")->strings[0];
  int64_t rows = oprack_input(call, 0)->size, bytes = 0, *splits = oprack_output(call, 2)->data;
  for (int64_t row = 0; row < rows; row++) bytes += texts[row].size;
  word_piece *pieces = oprack_allocate_temporary(call, (size_t)(bytes + 1) * sizeof *pieces), *next = pieces;
  if (!pieces) return OPRACK_RESOURCE_EXHAUSTED;
  splits[0] = 0;
  for (int64_t row = 0; row < rows; row++) {
    next = splits_words ? cut_text(&words, classes, texts[row], next)
                        : cut_word(&words, (const uint8_t *)texts[row].data, 0, texts[row].size, next);
    splits[row + 1] = next - pieces;
  }

  int64_t count = next - pieces, *ids = allocate_int64s(call, 1, count);
  int64_t *starts = allocate_int64s(call, 3, count), *ends = allocate_int64s(call, 4, count);
  if (!ids || !starts || !ends || !oprack_allocate_output(call, 0, 1, &count)) return OPRACK_RESOURCE_EXHAUSTED;
  for (int64_t row = 0, at = 0; row < rows; row++)
    for (; at < splits[row + 1]; at++) {
      word_piece piece = pieces[at];
      ids[at] = piece.id, starts[at] = piece.start, ends[at] = piece.end;
      bool is_known = piece.id != words.unknown_id;
      flat_vector own = {(const uint8_t *)texts[row].data + piece.start, piece.end - piece.start};
      flat_vector body = is_known ? own : unknown;
      int64_t prefix = is_known && piece.is_suffix ? words.suffix.count : 0;
      char *room = oprack_allocate_string(call, 0, at, prefix + body.count);
      if (!room) return OPRACK_RESOURCE_EXHAUSTED;
      if (prefix) memcpy(room, words.suffix.data, (size_t)prefix);
      memcpy(room + prefix, body.data, (size_t)body.count);
    }
  return OPRACK_OK;
}

/* Inputs 0 and 1 are rows of ids. A piece that is no suffix starts a word, and a suffix that starts a row is marked. */
static inline oprack_status join_pieces_run(oprack_call *call) {
  const oprack_tensor *splits = oprack_input(call, 1);
  const int32_t *ids = oprack_input(call, 0)->data;
  flat_table model = flat_root(oprack_input(call, 2));
  flat_vector marker = flat_items(&model, 5, 1), pieces = flat_items(&model, 12, 4);
  flat_vector is_suffix = flat_items(&model, 13, 1);
  if (!flat_number(&model, 11, 1) || model.is_damaged) return refuse_model(call, "wp_model");
  if (!splits_cover(splits, oprack_input(call, 0)->size))
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "row_splits do not cover the ids");
  string_writer writer = writer_for(call, 0);
  for (int64_t row = 1; row < splits->size; row++) {
    int64_t first = integer_at(splits, row - 1), end = integer_at(splits, row), size = marker.count;
    for (int64_t i = first; i < end; i++) {
      if (ids[i] < 0 || ids[i] >= min(pieces.count, is_suffix.count))
        return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "there is no piece %d", ids[i]);
      size += 1 + flat_string(&model, pieces, ids[i]).size;
    }
    if (model.is_damaged) return refuse_model(call, "wp_model");
    char *to = begin_string(&writer, size);
    if (!to) return NO_MEMORY;
    if (first < end && is_suffix.data[ids[first]]) to = append(to, (oprack_string){(char *)marker.data, marker.count});
    for (int64_t i = first; i < end; i++) {
      *to = ' ';
      to = append(to + (i > first && !is_suffix.data[ids[i]]), flat_string(&model, pieces, ids[i]));
    }
    end_string(&writer, to);
  }
  return OPRACK_OK;
}

typedef struct {
  flat_vector trie, replacements;
  uint32_t value_of_nul;
} normalizer;

/* Returns the size of the normalised text, or -1 for a damaged model. It fills `out` and `offsets` unless NULL. */
OUTLINE int64_t normalize_text(const normalizer *rules, oprack_string text, char *out, int64_t *offsets) {
  int64_t size = 0;
  for (int64_t at = 0, width; at < text.size; at += width) {
    const uint8_t *from = (const uint8_t *)text.data + at;
    uint32_t point, value = rules->value_of_nul;
    int64_t count = width = next_character(from, &point);
    bool changes = (!point || trie_longest(rules->trie, 0, from, width, &value) == width) && value >> 30 & 1;
    if (changes) {
      int64_t start = value >> 6 & 0xffffff;
      if (start + (count = value & 63) > rules->replacements.count) return -1;
      from = rules->replacements.data + start;
    }
    for (int64_t i = 0; out && i < count; i++) out[size + i] = (char)from[i];
    for (int64_t i = 0; offsets && i < count; i++) offsets[size + i] = changes ? at : at + i;
    size += count;
  }
  if (offsets) offsets[size] = text.size;
  return size;
}

static inline oprack_status bert_normalize_run(oprack_call *call) {
  flat_table model = flat_root(oprack_input(call, 1));
  normalizer rules = {flat_items(&model, 1, 4), flat_items(&model, 3, 1), (uint32_t)flat_number(&model, 2, 4)};
  if (model.is_damaged) return refuse_model(call, "fast_bert_normalizer_model");
  const oprack_string *texts = oprack_input(call, 0)->data;
  int64_t rows = oprack_input(call, 0)->size, *splits = oprack_output(call, 2)->data;
  bool has_offsets = oprack_attr_int(call, "get_offsets");
  if (has_offsets) splits[0] = 0;
  for (int64_t row = 0; row < rows; row++) {
    int64_t size = normalize_text(&rules, texts[row], NULL, NULL);
    if (size < 0) return refuse_model(call, "fast_bert_normalizer_model");
    char *room = oprack_allocate_string(call, 0, row, size);
    if (!room) return OPRACK_RESOURCE_EXHAUSTED;
    normalize_text(&rules, texts[row], room, NULL);
    if (has_offsets) splits[row + 1] = splits[row] + size + 1;
  }
  int64_t *offsets = allocate_int64s(call, 1, has_offsets ? splits[rows] : 0);
  if (!offsets) return OPRACK_RESOURCE_EXHAUSTED;
  for (int64_t row = 0; has_offsets && row < rows; row++)
    normalize_text(&rules, texts[row], NULL, offsets + splits[row]);
  return OPRACK_OK;
}
