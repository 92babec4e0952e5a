/* WordPiece over the index of a lookup table. oprack_text/wordpiece.py is the same in Python. */
#pragma once

#include "lookup.h"
#include "utf8.h"

typedef struct {
  key_index index;
  const int64_t *ids;
  oprack_string suffix;
  int64_t max_characters;
  char *candidate; /* Has room for the suffix indicator, with which it starts, and for any word. */
  int64_t *ends;
} piece_finder;

/* Returns the size of the longest piece of the table at `start`, or minus that of one character if there is none. */
static inline int64_t longest_piece(const piece_finder *finder, oprack_string word, int64_t start) {
  int64_t count = 0, skipped = start ? finder->suffix.size : 0;
  int32_t point;
  for (int64_t at = start; at < word.size && count < finder->max_characters;)
    at += read_character(word.data + at, &point), finder->ends[count++] = at - start;
  if (start) append(finder->candidate + skipped, part_of(word, start, start + finder->ends[count - 1]));
  while (count--) {
    oprack_string candidate = {start ? finder->candidate : word.data, skipped + finder->ends[count]};
    int64_t at = find_key(&finder->index, &candidate, 0);
    if (at >= 0 && finder->ids[at] != -1) return finder->ends[count];
  }
  return -finder->ends[0];
}

/* Until they are written, the pieces that the table lacks have a size that is negative: its complement. */
static inline oprack_status write_pieces(token_list *list, oprack_string suffix) {
  oprack_call *call = list->call;
  const oprack_string *words = input_strings(call, 0), unknown = attr_bytes(call, "unknown_token");
  bool uses_unknown = oprack_attr_int(call, "use_unknown_token");
  bool wants_splits = attr_is(call, "output_row_partition_type", "row_splits");
  const oprack_tensor *starts = allocate_vector(call, 2, list->count), *ends = allocate_vector(call, 3, list->count);
  if (!starts || !ends || !allocate_vector(call, 0, list->count)) return NO_MEMORY;
  int64_t *partition = oprack_output(call, 1)->data;
  if (wants_splits) *partition++ = 0;
  string_writer writer = writer_for(call, 0);
  for (int64_t row = 0, i = 0; row < list->rows; row++) {
    for (; i < list->splits[row + 1]; i++) {
      oprack_string piece = list->items[i];
      int64_t start = piece.data - words[row].data, size = piece.size < 0 ? ~piece.size : piece.size;
      set_integer(starts, i, start), set_integer(ends, i, start + size);
      piece = piece.size < 0 && uses_unknown ? unknown : (oprack_string){piece.data, size};
      char *to = begin_string(&writer, suffix.size + piece.size);
      if (!to) return NO_MEMORY;
      end_string(&writer, append(start ? append(to, suffix) : to, piece));
    }
    partition[row] = wants_splits ? i : i - list->splits[row];
  }
  return OPRACK_OK;
}

static inline oprack_status table_wordpiece_run(oprack_call *call) {
  const oprack_string *words = input_strings(call, 0), suffix = attr_bytes(call, "suffix_indicator");
  int64_t rows = oprack_input(call, 0)->size, max_bytes = oprack_attr_int(call, "max_bytes_per_word");
  int64_t max_characters = oprack_attr_int(call, "max_chars_per_token");
  int64_t longest = max(min(longest_string(words, rows), max_bytes), 1);
  bool splits_unknown = oprack_attr_int(call, "split_unknown_characters");
  piece_finder finder = {index_from(call, 1),
                         oprack_input(call, 3)->data,
                         suffix,
                         max_characters > 0 ? max_characters : longest,
                         oprack_allocate_temporary(call, (size_t)(suffix.size + longest)),
                         oprack_allocate_temporary(call, (size_t)longest * sizeof(int64_t))};
  token_list list;
  if (!finder.candidate || !finder.ends || !begin_tokens(&list, call)) return NO_MEMORY;
  append(finder.candidate, suffix);
  for (int64_t row = 0; row < rows; row++, end_row(&list)) {
    oprack_string word = words[row];
    bool is_unknown = word.size > max_bytes;
    for (int64_t at = 0, size; at < word.size && !is_unknown; at += size < 0 ? -size : size) {
      size = longest_piece(&finder, word, at), is_unknown = size < 0 && !splits_unknown;
      add_token(&list, (oprack_string){word.data + at, size < 0 ? ~-size : size});
    }
    if (is_unknown) list.count = list.splits[row], add_token(&list, (oprack_string){word.data, ~word.size});
  }
  return write_pieces(&list, suffix);
}
