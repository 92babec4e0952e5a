/* DecodeCSV for records that are well formed. The NumPy kernel takes any other batch, and words the errors. */
#pragma once

#include "numbers.h"

static inline oprack_status csv_prepare(oprack_call *call) {
  return strchr("\"\r\n", attr_bytes(call, "field_delim").data[0]) ? OPRACK_DECLINED : OPRACK_OK;
}

/* Reads the field at `at`, and returns its end, or NULL. A field in quotes is copied to `unquoted` without them. */
static inline const char *read_csv_field(const char *at, const char *end, char delimiter, char *unquoted,
                                         oprack_string *field) {
  const char *start = at;
  if (!unquoted || at == end || *at != '"') {
    for (; at < end && *at != delimiter; at++)
      if (*at == '\n' || *at == '\r' || (unquoted && *at == '"')) return NULL;
    *field = (oprack_string){start, at - start};
    return at;
  }
  *field = (oprack_string){unquoted, 0};
  for (at++; at < end; at++) {
    if (*at == '"' && (++at == end || *at != '"')) return at == end || *at == delimiter ? at : NULL;
    unquoted[field->size++] = *at;
  }
  return NULL;
}

typedef struct {
  const oprack_tensor *output, *fallback;
  string_writer writer;
} csv_column;

static inline bool store_field(csv_column *column, int64_t row, oprack_string field, bool is_missing) {
  const oprack_tensor *output = column->output;
  size_t bytes = oprack_type_size(output->type);
  if (is_missing && !column->fallback->size) return false;
  if (output->type == OPRACK_STRING)
    return write_string(&column->writer, is_missing ? *(const oprack_string *)column->fallback->data : field);
  if (is_missing) memcpy((char *)output->data + (size_t)row * bytes, column->fallback->data, bytes);
  return is_missing || parse_number(field, output, row);
}

static inline oprack_status csv_run(oprack_call *call) {
  const oprack_string *records = input_strings(call, 0), absent = attr_bytes(call, "na_value");
  const oprack_attr *selected = oprack_find_attr(call, "select_cols");
  int64_t rows = oprack_input(call, 0)->size, width = oprack_output_count(call);
  char delimiter = attr_bytes(call, "field_delim").data[0];
  csv_column *columns = oprack_allocate_temporary(call, (size_t)width * sizeof *columns);
  char *unquoted = oprack_allocate_temporary(call, (size_t)longest_string(records, rows) + 1);
  if (!columns || !unquoted) return NO_MEMORY;
  if (!oprack_attr_int(call, "use_quote_delim")) unquoted = NULL;
  for (int32_t k = 0; k < width; k++)
    columns[k] = (csv_column){oprack_output(call, k), oprack_input(call, k + 1), writer_for(call, k)};
  for (int64_t row = 0; row < rows; row++) {
    const char *at = records[row].data, *end = at + records[row].size;
    if (end - at >= 3 && !memcmp(at, "\xef\xbb\xbf", 3)) at += 3; /* The byte-order mark of UTF-8. */
    while (end > at && (end[-1] == '\n' || end[-1] == '\r')) end--;
    if (at == end || (uint8_t)*at >= 0xfe) return OPRACK_DECLINED; /* That may be the mark of UTF-16. */
    for (int64_t index = 0, k = 0; k < width; index++, at++) {
      oprack_string field;
      if (at > end || !(at = read_csv_field(at, end, delimiter, unquoted, &field))) return OPRACK_DECLINED;
      if (selected->count && selected->ints[k] != index) continue;
      if (!store_field(&columns[k++], row, field, !field.size || same_string(field, absent))) return OPRACK_DECLINED;
    }
    if (at <= end && !selected->count) return OPRACK_DECLINED;
  }
  return OPRACK_OK;
}
