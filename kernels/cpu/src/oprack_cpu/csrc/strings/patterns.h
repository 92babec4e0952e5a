/* Matches simple regular expressions in time linear in the text. oprack_cpu/strings/_automata.py says which those are,
 * and builds the automata.
 *
 * An item of a pattern matches one character, and is one bit of a set. A pass from the end of the text finds, at each
 * character, the items from which a match can be completed. A match then takes the first edge that leads to one of
 * those, and never has to go back. */
#pragma once

#include "packed.h"
#include "utf8.h"

enum { ITEM_COUNT = 64, ENTRANCE = ITEM_COUNT, EXIT = ITEM_COUNT, MARK_COUNT = 20 };
enum { AT_WORD_EDGE = 1, AT_END = 2, AT_START = 4 }; /* The context of a place is the sum of those that hold there. */

typedef struct {
  uint64_t chunks; /* The bytes in a set of items. */
  uint64_t sees_words, may_be_empty;
  uint64_t first, last[AT_START];       /* The items that may begin a match, and that may end one in each context. */
  uint64_t edge_starts[ITEM_COUNT + 2]; /* For each item, and for the entrance. */
  uint64_t of_ascii[128];
  uint64_t predecessors[][256]; /* For each byte of a set, the items that lead to it. Again for the edge of a word. */
} automaton;

typedef struct {
  const automaton *pattern;
  const uint64_t *edges;       /* From the low end: a byte for the target, one for the contexts, and the marks. */
  const uint64_t (*ranges)[2]; /* Beyond ASCII: the first code point of each range, in order, and its items. */
  int64_t range_count;
  uint64_t *live; /* For each byte of the text and for its end, the items from which a match can be completed. */
} matcher;

/* Whether the tables of an automaton lie within a number of words, and leave room for a range. */
static inline bool is_automaton(const automaton *pattern, int64_t size) {
  size -= (int64_t)sizeof *pattern / 8 + 2;
  if (size < 0 || pattern->chunks - 1 >= 8 || (size -= 2 * 256 * (int64_t)pattern->chunks) < 0) return false;
  for (int i = 0; i <= ENTRANCE + 1; i++)
    if (pattern->edge_starts[i] > (uint64_t)size) return false;
  return true;
}

/* Makes a matcher for the automaton in an input, and for any of the strings in input 0. */
OUTLINE bool begin_matching(matcher *self, oprack_call *call, int32_t input) {
  const oprack_tensor *words = oprack_input(call, input);
  const automaton *pattern = words->data;
  if (!is_automaton(pattern, words->size))
    return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "input %d is no automaton", input), false;
  const uint64_t *edges = pattern->predecessors[2 * pattern->chunks],
                 *ranges = edges + pattern->edge_starts[ENTRANCE + 1];
  int64_t longest = longest_string(input_strings(call, 0), oprack_input(call, 0)->size);
  *self = (matcher){pattern, edges, (const uint64_t(*)[2])ranges,
                    ((const uint64_t *)words->data + words->size - ranges) / 2,
                    oprack_allocate_temporary(call, (size_t)(longest + 1) * sizeof *self->live)};
  return self->live != NULL;
}

INLINE bool is_word_byte(char byte) {
  return ((uint8_t)((byte | 0x20) - 'a') < 26) | ((uint8_t)(byte - '0') < 10) | (byte == '_');
}

INLINE int context_at(bool sees_words, oprack_string text, int64_t at) {
  bool is_edge =
      sees_words && (at && is_word_byte(text.data[at - 1])) != (at < text.size && is_word_byte(text.data[at]));
  return is_edge * AT_WORD_EDGE + (at == text.size) * AT_END + !at * AT_START;
}

static inline uint64_t items_matching(const matcher *self, int32_t point) {
  const uint64_t(*range)[2] = self->ranges;
  for (int64_t count = self->range_count; count > 1; count -= count / 2)
    if (range[count / 2][0] <= (uint64_t)point) range += count / 2;
  return range[0][1];
}

INLINE bool scan_with(const matcher *self, oprack_string text, uint64_t chunks, bool sees_words) {
  const automaton *pattern = self->pattern;
  uint64_t *live = self->live, after = live[text.size] = 0;
  for (int64_t at = text.size - 1; at >= 0; at--) {
    uint64_t items = 0;
    int32_t point = (uint8_t)text.data[at], width = 1;
    if (point < 0x80) items = pattern->of_ascii[point];
    else if (point >= 0xc0 && at + 1 < text.size && is_continuation(text.data[at + 1])) {
      width = read_character(text.data + at, &point);
      if (point == MALFORMED || at + width > text.size) return false;
      items = items_matching(self, point), after = live[at + width];
    }
    int context = context_at(sees_words, text, at + width) & ~AT_START;
    uint64_t leading = pattern->last[context];
    for (uint64_t k = 0; k < chunks; k++)
      leading |= pattern->predecessors[(context & AT_WORD_EDGE ? chunks : 0) + k][after >> 8 * k & 255];
    live[at] = after = items & leading;
  }
  return true;
}

/* Fills `live`. Returns false for overlong forms and the like, of which RE2 matches some and not others. */
OUTLINE bool scan_backwards(const matcher *self, oprack_string text) {
  const automaton *pattern = self->pattern;
  if (pattern->chunks == 1 && !pattern->sees_words) return scan_with(self, text, 1, false);
  return scan_with(self, text, pattern->chunks, pattern->sees_words);
}

/* The rest is for after `scan_backwards`. Returns the best edge by which a match goes on from an item, or NULL. */
INLINE const uint64_t *edge_from(const matcher *self, int item, oprack_string text, int64_t at) {
  const uint64_t *starts = self->pattern->edge_starts + item, live = self->live[at];
  int context = context_at(self->pattern->sees_words, text, at);
  for (const uint64_t *edge = self->edges + starts[0]; edge < self->edges + starts[1]; edge++)
    if ((*edge >> (8 + context)) & (*edge / EXIT | live >> *edge % ITEM_COUNT) & 1) return edge;
  return NULL;
}

/* Finds the first match from `at` on. The two marks of each group, and first of the match, get its start and its end.
 * A group that has no part in the match leaves its marks as they were. */
INLINE bool next_match(const matcher *self, oprack_string text, int64_t at, int64_t marks[MARK_COUNT]) {
  const uint64_t *edge, *live = self->live, first = self->pattern->first;
  for (bool may_be_empty = self->pattern->may_be_empty;; at++) {
    while (!may_be_empty && at < text.size && !(live[at] & first)) at++;
    if (at > text.size) return false;
    if ((edge = edge_from(self, ENTRANCE, text, at))) break;
  }
  for (marks[0] = at; edge; edge = edge_from(self, *edge % ITEM_COUNT, text, at)) {
    for (uint64_t bits = *edge >> 16 & ((1 << MARK_COUNT) - 4); bits; bits &= bits - 1)
      marks[__builtin_ctzll(bits)] = at;
    if (*edge & EXIT) break;
    uint8_t lead = (uint8_t)text.data[at];
    at += lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  }
  marks[1] = at;
  return true;
}

/* For a pattern that is anchored at its end. */
INLINE bool matches_whole(const matcher *self, oprack_string text) {
  return edge_from(self, ENTRANCE, text, 0) != NULL;
}

static inline oprack_status refuse_malformed(oprack_call *call) {
  return oprack_fail(call, OPRACK_UNIMPLEMENTED, "a string has malformed UTF-8");
}

static inline oprack_status match_pattern_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  bool *results = oprack_output(call, 0)->data;
  matcher whole;
  if (!begin_matching(&whole, call, 1)) return NO_MEMORY;
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++) {
    if (!scan_backwards(&whole, texts[i])) return refuse_malformed(call);
    results[i] = matches_whole(&whole, texts[i]);
  }
  return OPRACK_OK;
}

/* Input 2 has the pieces of the rewrite. Between each two goes a group, whose number input 3 has. */
static inline oprack_status replace_pattern_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0), *pieces = input_strings(call, 2);
  const uint64_t *groups = oprack_input(call, 3)->data;
  int64_t group_count = oprack_input(call, 3)->size, marks[MARK_COUNT];
  bool is_global = oprack_attr_int(call, "replace_global");
  matcher search;
  token_list parts;
  if (!begin_matching(&search, call, 1) || !begin_tokens(&parts, call)) return NO_MEMORY;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++, parts.count = 0) {
    oprack_string text = texts[i];
    if (!scan_backwards(&search, text)) return refuse_malformed(call);
    int64_t done = 0;
    for (int64_t at = 0; at <= text.size && (is_global || !parts.count);) {
      if (group_count) memset(marks, 0, sizeof marks);
      if (!next_match(&search, text, at, marks)) break;
      if (parts.count && marks[1] == done) { /* An empty match may not touch the one before. */
        at += read_character(text.data + at, &(int32_t){0});
        continue;
      }
      add_token(&parts, part_of(text, done, marks[0]));
      if (pieces[0].size) add_token(&parts, pieces[0]);
      for (int64_t k = 0; k < group_count; k++) {
        const int64_t *ends = marks + groups[k] * 2 % MARK_COUNT;
        add_token(&parts, part_of(text, ends[0], max(ends[0], ends[1]))), add_token(&parts, pieces[k + 1]);
      }
      at = done = marks[1];
    }
    add_token(&parts, part_of(text, done, text.size));
    if (!write_joined(&writer, parts.items, parts.count, (oprack_string){"", 0})) return NO_MEMORY;
  }
  return OPRACK_OK;
}

/* Input 1 finds the delimiters. Those that input 2 matches whole are tokens too. */
static inline oprack_status split_pattern_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0);
  matcher search, kept;
  token_list list;
  if (!begin_matching(&search, call, 1) || !begin_matching(&kept, call, 2) || !begin_tokens(&list, call))
    return NO_MEMORY;
  for (int64_t row = 0, rows = oprack_input(call, 0)->size; row < rows; row++, end_row(&list)) {
    oprack_string text = texts[row];
    if (!scan_backwards(&search, text)) return refuse_malformed(call);
    int64_t done = 0, marks[MARK_COUNT];
    for (; next_match(&search, text, done, marks) && marks[1] > done; done = marks[1]) {
      oprack_string delimiter = part_of(text, marks[0], marks[1]);
      if (marks[0] > done) add_token(&list, part_of(text, done, marks[0]));
      if (scan_backwards(&kept, delimiter) && matches_whole(&kept, delimiter)) add_token(&list, delimiter);
    }
    if (done < text.size) add_token(&list, part_of(text, done, text.size));
  }
  return write_tokens(&list, 0) && write_offsets(&list, 1, 3) ? OPRACK_OK : NO_MEMORY;
}
