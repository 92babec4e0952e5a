/* ParseExample and its V2. */
#pragma once

#include "features.h"

enum { SERIALIZED, NAMES, SPARSE_KEYS, DENSE_KEYS, RAGGED_KEYS, DENSE_DEFAULTS }; /* Its inputs. */

/* One key's feature in each example, which are `stride` apart. */
typedef struct {
  oprack_call *call;
  oprack_string key;
  feature *features;
  int64_t stride, rows, total, longest;
  int32_t batch_rank;
} feature_column;

INLINE feature *feature_at(const feature_column *column, int64_t row) {
  return column->features + row * column->stride;
}

OUTLINE oprack_status refuse_feature(const feature_column *column, int64_t row, const char *problem) {
  const oprack_tensor *names = oprack_input(column->call, NAMES);
  const char *name = names->size ? ((const oprack_string *)names->data)[row].data : "";
  return oprack_fail(column->call, OPRACK_INVALID_ARGUMENT, "feature '%.200s' of example %lld%s%.200s%s %s",
                     column->key.data, (long long)row, names->size ? " (b'" : "", name, names->size ? "')" : "",
                     problem);
}

static inline int kind_for(const oprack_call *call, int32_t output) {
  oprack_type type = oprack_output(call, output)->type;
  return type == OPRACK_STRING ? BYTES_LIST : type == OPRACK_FLOAT32 ? FLOAT_LIST : INT64_LIST;
}

/* Sees that the features suit the type of an output, and measures them. */
OUTLINE oprack_status survey_column(feature_column *column, int32_t output) {
  static const char *const names[] = {"", "string", "float32", "int64"};
  int kind = kind_for(column->call, output);
  for (int64_t row = 0; row < column->rows; row++) {
    const feature *found = feature_at(column, row);
    if (found->kind != NO_LIST && found->kind != kind) {
      char problem[64];
      snprintf(problem, sizeof problem, "holds %s values, not %s", names[found->kind], names[kind]);
      return refuse_feature(column, row, problem);
    }
    column->total += found->count, column->longest = max(column->longest, found->count);
  }
  return OPRACK_OK;
}

/* An output, which is allocated now unless the op's check knew its shape. */
OUTLINE const oprack_tensor *output_shaped(oprack_call *call, int32_t index, int32_t rank, const int64_t *shape) {
  const oprack_tensor *output = oprack_output(call, index);
  return output->rank >= 0 ? output : oprack_allocate_output(call, index, rank, shape);
}

OUTLINE oprack_status write_values(feature_column *column, int32_t output) {
  oprack_status status = survey_column(column, output);
  if (status != OPRACK_OK) return status;
  const oprack_tensor *values = output_shaped(column->call, output, 1, &column->total);
  if (!values) return OPRACK_RESOURCE_EXHAUSTED;
  value_sink sink = {column->call, output, values->data, 0};
  for (int64_t row = 0; row < column->rows; row++) read_feature(feature_at(column, row), &sink);
  return OPRACK_OK;
}

OUTLINE oprack_status write_sparse(feature_column *column, int32_t first, int32_t stride) {
  oprack_status status = write_values(column, first + stride);
  if (status != OPRACK_OK) return status;
  const oprack_tensor *indices =
      output_shaped(column->call, first, 2, (int64_t[]){column->total, column->batch_rank + 1});
  if (!indices) return OPRACK_RESOURCE_EXHAUSTED;
  int64_t *index = indices->data, *shape = oprack_output(column->call, first + 2 * stride)->data;
  for (int64_t row = 0; row < column->rows; row++)
    for (int64_t i = 0; i < feature_at(column, row)->count; i++) {
      if (column->batch_rank) *index++ = row;
      *index++ = i;
    }
  shape[0] = column->rows, shape[column->batch_rank] = column->longest;
  return OPRACK_OK;
}

OUTLINE oprack_status write_ragged(feature_column *column, int32_t first, int32_t stride) {
  const oprack_tensor *splits = oprack_output(column->call, first + stride);
  for (int64_t row = 0, sum = 0; row < splits->size; row++) {
    if (row) sum += feature_at(column, row - 1)->count;
    if (splits->type == OPRACK_INT64) ((int64_t *)splits->data)[row] = sum;
    else if (sum <= INT32_MAX) ((int32_t *)splits->data)[row] = (int32_t)sum;
    else return refuse_feature(column, row - 1, "brings the number of values past what int32 row splits hold");
  }
  return write_values(column, first);
}

/* Fills a sink up to `end` with a default's values, over and over. */
OUTLINE void write_default(value_sink *sink, int64_t end, const oprack_tensor *fallback) {
  size_t size = oprack_type_size(fallback->type);
  for (int64_t i = 0; sink->at < end; sink->at++, i = i + 1 < fallback->size ? i + 1 : 0) {
    const oprack_string *text = (const oprack_string *)fallback->data;
    if (fallback->type == OPRACK_STRING)
      oprack_set_string(sink->call, sink->output, sink->at, text[i].data, text[i].size);
    else memcpy(sink->data + (size_t)sink->at * size, (const char *)fallback->data + (size_t)i * size, size);
  }
}

OUTLINE oprack_status refuse_count(const feature_column *column, int64_t row, const oprack_tensor *shape,
                                   int64_t size) {
  char problem[1024], sizes[900] = "";
  bool is_padded = shape->rank && shape->shape[0] < 0;
  for (int axis = 0, used = 0; axis < min(shape->rank, 32); axis++)
    used +=
        snprintf(sizes + used, sizeof sizes - (size_t)used, "%s%lld", axis ? ", " : "", (long long)shape->shape[axis]);
  snprintf(problem, sizeof problem, "has %lld values, but its shape %s%s%s %lld",
           (long long)feature_at(column, row)->count, is_padded ? "" : "[", is_padded ? "" : sizes,
           is_padded ? "needs a multiple of" : "] needs", (long long)size);
  return refuse_feature(column, row, problem);
}

OUTLINE oprack_status write_dense(feature_column *column, int32_t output, const oprack_tensor *shape,
                                  const oprack_tensor *fallback) {
  oprack_status status = survey_column(column, output);
  if (status != OPRACK_OK) return status;
  bool is_padded = shape->rank && shape->shape[0] < 0;
  int64_t size = axes_size(shape, is_padded, shape->rank), width = is_padded ? column->longest : size;
  for (int64_t row = 0; row < column->rows; row++) {
    const feature *found = feature_at(column, row);
    if (found->kind == NO_LIST && !fallback->size) return refuse_feature(column, row, "is required, but is missing");
    if (found->kind != NO_LIST && (is_padded ? found->count % size != 0 : found->count != size))
      return refuse_count(column, row, shape, size);
  }
  int64_t sizes[64] = {column->rows};
  for (int axis = 0; axis < shape->rank; axis++) sizes[column->batch_rank + axis] = shape->shape[axis];
  if (is_padded) sizes[column->batch_rank] = width / size;
  const oprack_tensor *values = output_shaped(column->call, output, column->batch_rank + shape->rank, sizes);
  if (!values) return OPRACK_RESOURCE_EXHAUSTED;
  value_sink sink = {column->call, output, values->data, 0};
  for (int64_t row = 0; row < column->rows; row++) {
    read_feature(feature_at(column, row), &sink);
    write_default(&sink, (row + 1) * width, fallback);
  }
  return OPRACK_OK;
}

/* Whether the shapes that an attr lists are small enough to compute with. */
static inline bool has_modest_shapes(const oprack_call *call, const char *name) {
  const oprack_attr *shapes = oprack_find_attr(call, name);
  for (int64_t i = 0; i < shapes->count; i++) {
    double size = 1;
    for (int axis = 0; axis < shapes->tensors[i]->rank; axis++) size *= fabs((double)shapes->tensors[i]->shape[axis]);
    if (shapes->tensors[i]->rank > 32 || size > 1e15) return false;
  }
  return true;
}

static inline oprack_status examples_prepare(oprack_call *call) {
  return has_modest_shapes(call, "dense_shapes") ? OPRACK_OK : OPRACK_DECLINED;
}

OUTLINE oprack_status refuse_example(oprack_call *call, int64_t row, oprack_string example) {
  char shown[4 * 60 + 1] = "";
  for (int64_t i = 0, used = 0; i < min(example.size, 60); i++) {
    uint8_t byte = (uint8_t)example.data[i];
    used += snprintf(shown + used, sizeof shown - (size_t)used, byte >= 32 && byte < 127 ? "%c" : "\\x%02x", byte);
  }
  return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "serialized[%lld], b'%s', is not a serialized Example",
                     (long long)row, shown);
}

/* The keys of the sparse, the dense and the ragged features, in that order. */
typedef struct {
  oprack_string *all;
  int32_t sparse, dense, ragged, count;
} feature_keys;

static inline feature_keys keys_of(oprack_call *call, const oprack_string *const lists[3], const int64_t sizes[3]) {
  int64_t count = sizes[0] + sizes[1] + sizes[2];
  oprack_string *all = oprack_allocate_temporary(call, (size_t)(count + 1) * sizeof *all);
  for (int64_t kind = 0, at = 0; all && kind < 3; kind++)
    for (int64_t i = 0; i < sizes[kind]; i++) all[at++] = lists[kind][i];
  return (feature_keys){all, (int32_t)sizes[0], (int32_t)sizes[1], (int32_t)sizes[2], (int32_t)count};
}

/* The keys in three inputs from `first` on. */
OUTLINE feature_keys keys_in_inputs(oprack_call *call, int32_t first) {
  const oprack_tensor *a = oprack_input(call, first), *b = oprack_input(call, first + 1);
  const oprack_tensor *c = oprack_input(call, first + 2);
  return keys_of(call, (const oprack_string *[]){a->data, b->data, c->data}, (int64_t[]){a->size, b->size, c->size});
}

/* Writes the first outputs, from the features of Examples or the context of SequenceExamples. If a record is malformed,
 * it says which, and declines. */
OUTLINE oprack_status write_features(oprack_call *call, feature_keys keys, const oprack_attr *dense_shapes,
                                     int32_t first_default, int64_t *malformed) {
  const oprack_tensor *serialized = oprack_input(call, SERIALIZED);
  feature *found = oprack_allocate_temporary(call, (size_t)(keys.count * serialized->size + 1) * sizeof *found);
  if (!keys.all || !found) return OPRACK_RESOURCE_EXHAUSTED;
  const oprack_string *examples = serialized->data;
  for (int64_t row = 0; row < serialized->size; row++)
    if (!find_features(examples[row], keys.all, keys.count, found + row * keys.count))
      return *malformed = row, OPRACK_DECLINED;

  oprack_status status = OPRACK_OK;
  for (int32_t i = 0; i < keys.count && status == OPRACK_OK; i++) {
    feature_column column = {call, keys.all[i], found + i, keys.count, serialized->size, 0, 0, serialized->rank};
    if (i < keys.sparse) status = write_sparse(&column, i, keys.sparse);
    else if (i < keys.sparse + keys.dense)
      status = write_dense(&column, 2 * keys.sparse + i, dense_shapes->tensors[i - keys.sparse],
                           oprack_input(call, first_default + i - keys.sparse));
    else status = write_ragged(&column, 2 * keys.sparse + i, keys.ragged);
  }
  return status;
}

static inline oprack_status parse_examples(oprack_call *call, feature_keys keys, int32_t first_default) {
  const oprack_string *examples = oprack_input(call, SERIALIZED)->data;
  int64_t row = 0;
  oprack_status status = write_features(call, keys, oprack_find_attr(call, "dense_shapes"), first_default, &row);
  return status == OPRACK_DECLINED ? refuse_example(call, row, examples[row]) : status;
}

static inline oprack_status examples_run(oprack_call *call) {
  return parse_examples(call, keys_in_inputs(call, SPARSE_KEYS), DENSE_DEFAULTS);
}

/* Here each key is an input of its own. */
static inline oprack_status older_examples_run(oprack_call *call) {
  int32_t sparse = (int32_t)oprack_attr_int(call, "Nsparse"), dense = (int32_t)oprack_attr_int(call, "Ndense");
  feature_keys keys = {NULL, sparse, dense, 0, sparse + dense};
  keys.all = oprack_allocate_temporary(call, (size_t)(keys.count + 1) * sizeof *keys.all);
  for (int32_t i = 0; keys.all && i < keys.count; i++)
    keys.all[i] = *(const oprack_string *)oprack_input(call, SPARSE_KEYS + i)->data;
  return parse_examples(call, keys, SPARSE_KEYS + keys.count);
}
