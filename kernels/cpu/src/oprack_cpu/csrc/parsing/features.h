/* Finds and reads the features of serialized Examples. No read leaves the bytes that it is given. */
#pragma once

#include "../common.h"

typedef struct {
  const uint8_t *at, *end;
} wire_span;

typedef struct {
  uint64_t number, value; /* `value` is that of a varint. */
  int type;
  wire_span bytes; /* Those of any other type. */
} wire_field;

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_GROUP = 3, WIRE_GROUP_END = 4, WIRE_FIXED32 = 5 };
enum { NO_LIST, BYTES_LIST, FLOAT_LIST, INT64_LIST }; /* The fields of a Feature. */

INLINE bool read_varint(wire_span *span, uint64_t *value) {
  uint64_t result = 0;
  for (int shift = 0; shift < 70 && span->at < span->end; shift += 7) {
    uint8_t byte = *span->at++;
    result |= (uint64_t)(byte & 127) << shift;
    if (byte < 128) return *value = result, true;
  }
  return false;
}

/* Reads the next field, which must be there. A group counts as one field with no contents. */
OUTLINE bool read_field(wire_span *span, wire_field *field) {
  int64_t depth = 0;
  do {
    uint64_t tag, size = 0;
    if (!read_varint(span, &tag) || tag < 8 || tag > UINT32_MAX) return false;
    field->number = tag >> 3, field->type = tag & 7;
    if (field->type == WIRE_VARINT && !read_varint(span, &field->value)) return false;
    if (field->type == WIRE_BYTES && !read_varint(span, &size)) return false;
    if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32) size = field->type == WIRE_FIXED64 ? 8 : 4;
    depth += (field->type == WIRE_GROUP) - (field->type == WIRE_GROUP_END);
    if (field->type > WIRE_FIXED32 || depth < 0 || size > (uint64_t)(span->end - span->at)) return false;
    field->bytes = (wire_span){span->at, span->at + size};
    span->at += size;
  } while (depth);
  return true;
}

/* Runs its statement for each field of a message, and makes the function return false if that is malformed. */
#define EACH_FIELD(field, message)                                              \
  for (wire_span field##_rest = (message); field##_rest.at < field##_rest.end;) \
    if (!read_field(&field##_rest, &field)) return false;                       \
    else

/* One feature of one example. */
typedef struct {
  wire_span entry;     /* Its key and value, or nothing if the example lacks it. */
  const uint8_t *from; /* Lists before this were replaced by one of another kind. */
  int64_t count;
  int kind;
  bool is_step; /* Then `entry` is one field of a FeatureList. */
} feature;

/* Where values go: the elements of an output from `at` on. With no output they are only counted. */
typedef struct {
  oprack_call *call;
  int32_t output;
  char *data;
  int64_t at;
} value_sink;

OUTLINE bool read_list(wire_span list, int kind, value_sink *sink) {
  wire_field item;
  EACH_FIELD(item, list) {
    if (item.number != 1) continue;
    int64_t size = item.bytes.end - item.bytes.at;
    if (kind == BYTES_LIST && item.type == WIRE_BYTES) {
      if (sink->call) oprack_set_string(sink->call, sink->output, sink->at, (const char *)item.bytes.at, size);
      sink->at++;
    } else if (kind == FLOAT_LIST && (item.type == WIRE_BYTES || item.type == WIRE_FIXED32)) {
      if (size % 4) return false;
      if (sink->call && size) memcpy(sink->data + 4 * sink->at, item.bytes.at, (size_t)size);
      sink->at += size / 4;
    } else if (kind == INT64_LIST && (item.type == WIRE_BYTES || item.type == WIRE_VARINT)) {
      for (bool is_single = item.type == WIRE_VARINT; is_single || item.bytes.at < item.bytes.end; is_single = false) {
        if (!is_single && !read_varint(&item.bytes, &item.value)) return false;
        if (sink->call) memcpy(sink->data + 8 * sink->at, &item.value, 8);
        sink->at++;
      }
    }
  }
  return true;
}

/* Reads a feature's values into a sink. With none, it learns the feature's kind and count, and that it is sound. */
OUTLINE bool read_feature(feature *found, value_sink *sink) {
  wire_field value, list;
  value_sink counter = {0};
  EACH_FIELD(value, found->entry) {
    if (value.number != (found->is_step ? 1 : 2) || value.type != WIRE_BYTES) continue;
    EACH_FIELD(list, value.bytes) {
      if (list.number > INT64_LIST || list.type != WIRE_BYTES) continue;
      if (!sink && (int)list.number != found->kind)
        found->kind = (int)list.number, found->from = list.bytes.at, counter.at = 0;
      if (list.bytes.at >= found->from && !read_list(list.bytes, found->kind, sink ? sink : &counter)) return false;
    }
  }
  if (!sink) found->count = counter.at;
  return true;
}

/* Finds the entry for each key in the map that is in a field of an example. Of two with one key, the later counts. */
OUTLINE bool find_entries(oprack_string example, uint64_t field, const oprack_string *keys, int64_t count,
                          feature *found) {
  wire_field features, entry, part;
  const wire_span whole = {(const uint8_t *)example.data, (const uint8_t *)example.data + example.size};
  for (int64_t i = 0; i < count; i++) found[i] = (feature){{whole.at, whole.at}, whole.at, 0, NO_LIST, false};
  EACH_FIELD(features, whole) {
    if (features.number != field || features.type != WIRE_BYTES) continue;
    EACH_FIELD(entry, features.bytes) {
      if (entry.number != 1 || entry.type != WIRE_BYTES) continue;
      wire_span key = {whole.at, whole.at};
      EACH_FIELD(part, entry.bytes) {
        if (part.number == 1 && part.type == WIRE_BYTES) key = part.bytes;
      }
      for (int64_t i = 0; i < count; i++)
        if (keys[i].size == key.end - key.at && !memcmp(keys[i].data, key.at, (size_t)keys[i].size))
          found[i].entry = entry.bytes;
    }
  }
  return true;
}

/* Fills `found[i]` for `keys[i]`, from an Example or from the context of a SequenceExample. */
OUTLINE bool find_features(oprack_string example, const oprack_string *keys, int64_t count, feature *found) {
  if (!find_entries(example, 1, keys, count, found)) return false;
  for (int64_t i = 0; i < count; i++)
    if (!read_feature(&found[i], NULL)) return false;
  return true;
}
