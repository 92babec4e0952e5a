/* Matches simple regular expressions in time linear in the text. oprack_cpu/strings/_automata.py says which those are,
 * and builds the automata.
 *
 * An item of a pattern matches one character, and is one bit of a set. Earlier items have higher bits. A pass from the
 * end of the text finds, at each character, the items from which a match can be completed. A match then follows the
 * pattern's preferences among those, and never has to go back. */
#pragma once

#include "packed.h"
#include "utf8.h"

typedef struct {
  uint64_t first, first_at_start; /* The items that may begin a match: anywhere, and where the text starts. */
  uint64_t last, last_at_end;     /* Those that may end one. */
  uint64_t heads, skippable;      /* The first item of each alternative, and the others that are optional. */
  uint64_t repeating, lazy, matches_empty;
  uint64_t successors[64];
  uint64_t of_ascii[128];
  uint64_t ranges[][2]; /* For the rest: the first code point of each range, in order, and its items. */
} automaton;

typedef struct {
  const automaton *pattern;
  int64_t range_count;
  uint64_t *live; /* For each byte of the text and for its end, the items from which a match can be completed. */
} matcher;

/* Makes a matcher for the automaton in an input, and for any of the strings in input 0. */
static inline bool begin_matching(matcher *self, oprack_call *call, int32_t input) {
  const oprack_tensor *words = oprack_input(call, input);
  int64_t longest = longest_string(input_strings(call, 0), oprack_input(call, 0)->size);
  *self = (matcher){words->data, (words->size - (int64_t)sizeof(automaton) / 8) / 2,
                    oprack_allocate_temporary(call, (size_t)(longest + 1) * sizeof *self->live)};
  if (self->range_count < 1) oprack_fail(call, OPRACK_INVALID_ARGUMENT, "input %d is no automaton", input);
  return self->live && self->range_count > 0;
}

static inline uint64_t items_matching(const matcher *self, int32_t point) {
  const uint64_t(*range)[2] = self->pattern->ranges;
  for (int64_t count = self->range_count; count > 1; count -= count / 2)
    if (range[count / 2][0] <= (uint64_t)point) range += count / 2;
  return range[0][1];
}

/* Fills `live`. Returns false for overlong forms and the like, of which RE2 matches some and not others. */
OUTLINE bool scan_backwards(const matcher *self, oprack_string text) {
  const automaton *pattern = self->pattern;
  const uint64_t last = pattern->last, inner = ~pattern->heads, skippable = pattern->skippable;
  const uint64_t repeating = pattern->repeating;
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
    /* The carry of the sum runs through the items that may be skipped. */
    uint64_t before = (after & inner) << 1, ending = at + width == text.size ? pattern->last_at_end : last;
    before |= ((before & skippable) + skippable) ^ skippable;
    live[at] = after = items & (before | (after & repeating) | ending);
  }
  return true;
}

INLINE int highest_bit(uint64_t bits) { return 63 - __builtin_clzll(bits); }

/* Finds the first match from `*start` on, after `scan_backwards`. Returns its end, or 0 if there is none.
 * For each character of the match, it leaves in `live` the one item that took it. */
INLINE int64_t next_match(const matcher *self, oprack_string text, int64_t *start) {
  const automaton *pattern = self->pattern;
  int64_t at = *start;
  uint64_t choices = self->live[at] & (at ? pattern->first : pattern->first_at_start);
  while (!choices && at < text.size) choices = self->live[++at] & pattern->first;
  if (!choices) return 0;
  *start = at;
  for (int item = highest_bit(choices);;) {
    uint8_t lead = (uint8_t)text.data[at];
    self->live[at] = 1ull << item;
    at += lead < 0x80 ? 1 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    choices = self->live[at] & pattern->successors[item];
    /* The order of preference: the earliest greedy item, ending the match, and the latest lazy item. */
    if (choices & ~pattern->lazy) item = highest_bit(choices & ~pattern->lazy);
    else if (!choices || pattern->last >> item & 1) return at;
    else item = __builtin_ctzll(choices);
  }
}

/* For a pattern that is anchored at both ends, after `scan_backwards`. */
INLINE bool matches_whole(const matcher *self, oprack_string text) {
  return text.size ? self->live[0] & self->pattern->first_at_start : self->pattern->matches_empty;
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

/* Copies the characters of a match that a group's items took. `taken` has the item at each character's first byte. */
INLINE char *append_group(char *to, oprack_string match, const uint64_t *taken, uint64_t group) {
  int64_t start = 0, end = match.size;
  while (start < end && !(taken[start] & group)) start++;
  for (int64_t at = start; ~group && at < end; at++)
    if (taken[at] & ~group) end = at;
  return append(to, part_of(match, start, end));
}

/* Input 2 has the pieces of the rewrite. Between each two goes a group, whose items input 3 has. */
static inline oprack_status replace_pattern_run(oprack_call *call) {
  const oprack_string *texts = input_strings(call, 0), *pieces = input_strings(call, 2);
  int64_t piece_count = oprack_input(call, 2)->size, added = total_bytes(pieces, piece_count);
  const uint64_t *groups = oprack_input(call, 3)->data;
  int64_t most = oprack_attr_int(call, "replace_global") ? INT64_MAX : 1;
  matcher search;
  token_list matches;
  if (!begin_matching(&search, call, 1) || !begin_tokens(&matches, call)) return NO_MEMORY;
  string_writer writer = writer_for(call, 0);
  for (int64_t i = 0, count = oprack_input(call, 0)->size; i < count; i++, matches.count = 0) {
    oprack_string text = texts[i];
    if (!scan_backwards(&search, text)) return refuse_malformed(call);
    int64_t size = text.size, done = 0;
    for (int64_t start = 0, end; matches.count < most && (end = next_match(&search, text, &start)); start = end)
      add_token(&matches, part_of(text, start, end)), size += added + max(piece_count - 2, 0) * (end - start);
    char *to = begin_string(&writer, size);
    if (!to) return NO_MEMORY;
    for (const oprack_string *match = matches.items; match < matches.items + matches.count; match++) {
      to = append(to, part_of(text, done, match->data - text.data));
      const uint64_t *taken = search.live + (match->data - text.data);
      for (int64_t k = 0; k < piece_count; k++)
        to = append(k ? append_group(to, *match, taken, groups[k - 1]) : to, pieces[k]);
      done = match->data + match->size - text.data;
    }
    end_string(&writer, append(to, part_of(text, done, text.size)));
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
    int64_t done = 0;
    for (int64_t start = 0, end; (end = next_match(&search, text, &start)); start = done = end) {
      oprack_string delimiter = part_of(text, start, end);
      if (start > done) add_token(&list, part_of(text, done, start));
      if (scan_backwards(&kept, delimiter) && matches_whole(&kept, delimiter)) add_token(&list, delimiter);
    }
    if (done < text.size) add_token(&list, part_of(text, done, text.size));
  }
  return write_tokens(&list, 0) && write_offsets(&list, 1, 3) ? OPRACK_OK : NO_MEMORY;
}
