/* DeserializeSparse, for TensorProtos as SerializeSparse writes them. Any other is left to the NumPy kernel. */
#pragma once

#include "../movement/bytes.h"
#include "features.h"

typedef struct {
  uint64_t type, shape[2];
  int rank;
  wire_span content;
} tensor_proto;

/* The numbers of the types in a TensorProto. */
static inline uint64_t proto_type(oprack_type type) {
  return type == OPRACK_FLOAT32 ? 1 : type == OPRACK_FLOAT64 ? 2 : type == OPRACK_INT32 ? 3 : 9;
}

static inline bool read_proto_shape(wire_span shape, tensor_proto *tensor) {
  wire_field dim, size;
  EACH_FIELD(dim, shape) {
    if (dim.number != 2 || dim.type != WIRE_BYTES || tensor->rank == 2) return false;
    EACH_FIELD(size, dim.bytes) {
      if (size.number != 1 || size.type != WIRE_VARINT || size.value > INT32_MAX) return false;
      tensor->shape[tensor->rank] = size.value;
    }
    tensor->rank++;
  }
  return true;
}

OUTLINE bool read_tensor_proto(oprack_string text, oprack_type type, int rank, tensor_proto *tensor) {
  const wire_span message = {(const uint8_t *)text.data, (const uint8_t *)text.data + text.size};
  wire_field field;
  *tensor = (tensor_proto){.content = {message.at, message.at}};
  EACH_FIELD(field, message) {
    if (field.number == 1 && field.type == WIRE_VARINT) tensor->type = field.value;
    else if (field.number == 4 && field.type == WIRE_BYTES) tensor->content = field.bytes;
    else if (field.number != 2 || field.type != WIRE_BYTES || !read_proto_shape(field.bytes, tensor)) return false;
  }
  uint64_t bytes = tensor->content.end - tensor->content.at, size = oprack_type_size(type);
  return tensor->type == proto_type(type) && tensor->rank == rank && bytes % size == 0 &&
         bytes / size == tensor->shape[0] * (rank > 1 ? tensor->shape[1] : 1);
}

typedef struct {
  tensor_proto indices, values, shape;
} sparse_proto;

static inline oprack_status deserialize_run(oprack_call *call) {
  const oprack_tensor *in = oprack_input(call, 0);
  const oprack_string *texts = in->data;
  const oprack_type type = oprack_output(call, 1)->type;
  const int64_t count = in->size / 3, outer = in->rank - 1, size = oprack_type_size(type);
  sparse_proto *parts = oprack_allocate_temporary(call, (count + 1) * sizeof *parts);
  if (!parts) return OPRACK_OK;
  int64_t total = 0;
  for (sparse_proto *p = parts; p < parts + count; total += p++->values.shape[0], texts += 3)
    if (!read_tensor_proto(texts[0], OPRACK_INT64, 2, &p->indices) ||
        !read_tensor_proto(texts[1], type, 1, &p->values) || !read_tensor_proto(texts[2], OPRACK_INT64, 1, &p->shape) ||
        p->shape.shape[0] != parts->shape.shape[0] || p->indices.shape[0] != p->values.shape[0] ||
        p->indices.shape[1] != p->shape.shape[0])
      return OPRACK_DECLINED;
  if (!count) return OPRACK_DECLINED;

  const int64_t inner = parts->shape.shape[0], rank = outer + inner;
  const oprack_tensor *indices = oprack_allocate_output(call, 0, 2, (int64_t[]){total, rank});
  const oprack_tensor *values = oprack_allocate_output(call, 1, 1, &total),
                      *shape = oprack_allocate_output(call, 2, 1, &rank);
  if (!indices || !values || !shape) return OPRACK_OK;
  int64_t *sizes = shape->data, *next = indices->data, owner[64] = {0};
  char *elements = values->data;
  for (int64_t axis = 0; axis < rank; axis++) sizes[axis] = axis < outer ? in->shape[axis] : INT64_MIN;
  for (const sparse_proto *p = parts; p < parts + count; p++) {
    const int64_t entries = p->values.shape[0];
    for (int64_t axis = 0, own; axis < inner; axis++) {
      memcpy(&own, p->shape.content.at + 8 * axis, 8);
      sizes[outer + axis] = max(sizes[outer + axis], own);
    }
    copy_spaced(8 * outer, (char *)next, 8 * rank, (const char *)owner, 0, entries);
    copy_spaced(8 * inner, (char *)(next + outer), 8 * rank, (const char *)p->indices.content.at, 8 * inner, entries);
    copy_bytes(elements, (const char *)p->values.content.at, entries * size);
    next += entries * rank, elements += entries * size;
    for (int64_t axis = outer - 1; axis >= 0 && ++owner[axis] == in->shape[axis]; axis--) owner[axis] = 0;
  }
  return OPRACK_OK;
}
