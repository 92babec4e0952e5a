/* ParseSequenceExample and its V2. Feature lists that are wrong are left to the NumPy kernel, which words the error. */
#pragma once

#include "../strings/packed.h"
#include "examples.h"

enum { LIST_KEYS = 5, LIST_IS_OPTIONAL = 8, CONTEXT_DEFAULTS, OLDER_CONTEXT_DEFAULTS = 2 }; /* Their inputs. */

/* One key's list in each example. The steps of all of them are the rows of one column. */
typedef struct {
  feature_column steps;
  int64_t examples, longest, *splits;
  bool is_ever_missing;
} list_column;

/* Counts the steps in an entry. With `steps`, it also reads them. */
OUTLINE bool read_steps(wire_span entry, feature *steps, int64_t *count) {
  wire_field list, step;
  EACH_FIELD(list, entry) {
    if (list.number != 2 || list.type != WIRE_BYTES) continue;
    const uint8_t *start = list.bytes.at;
    EACH_FIELD(step, list.bytes) {
      wire_span field = {start, step_rest.at};
      start = field.end;
      if (step.number != 1 || step.type != WIRE_BYTES) continue;
      if (steps) steps[*count] = (feature){field, field.at, 0, NO_LIST, true};
      if (steps && !read_feature(&steps[*count], NULL)) return false;
      ++*count;
    }
  }
  return true;
}

/* Reads the lists in `entries`, which are `stride` apart, for the output that gets their values. */
OUTLINE bool read_lists(list_column *lists, const feature *entries, int64_t stride, int32_t output) {
  feature_column *steps = &lists->steps;
  for (int64_t row = 0; row < lists->examples; row++) {
    wire_span entry = entries[row * stride].entry;
    lists->splits[row] = steps->rows, lists->is_ever_missing |= entry.at == entry.end;
    if (!read_steps(entry, NULL, &steps->rows)) return false;
    lists->longest = max(lists->longest, steps->rows - lists->splits[row]);
  }
  lists->splits[lists->examples] = steps->rows;
  steps->features = oprack_allocate_temporary(steps->call, (size_t)(steps->rows + 1) * sizeof(feature));
  if (!steps->features) return false;
  for (int64_t row = 0, count = 0; row < lists->examples; row++)
    if (!read_steps(entries[row * stride].entry, steps->features, &count)) return false;
  for (int64_t i = 0, kind = kind_for(steps->call, output); i < steps->rows; i++)
    if (steps->features[i].kind != NO_LIST && steps->features[i].kind != kind) return false;
  return true;
}

/* In these three, the outputs are `stride` apart, from `first` on. */
OUTLINE oprack_status write_sparse_lists(list_column *lists, int32_t first, int32_t stride) {
  feature_column *steps = &lists->steps;
  oprack_status status = write_values(steps, first + stride);
  if (status != OPRACK_OK) return status;
  int32_t batch_rank = steps->batch_rank;
  const oprack_tensor *indices = output_shaped(steps->call, first, 2, (int64_t[]){steps->total, batch_rank + 2});
  if (!indices) return NO_MEMORY;
  int64_t *index = indices->data, *shape = oprack_output(steps->call, first + 2 * stride)->data;
  for (int64_t row = 0; row < lists->examples; row++)
    for (int64_t step = lists->splits[row]; step < lists->splits[row + 1]; step++)
      for (int64_t i = 0; i < steps->features[step].count; i++) {
        if (batch_rank) *index++ = row;
        *index++ = step - lists->splits[row], *index++ = i;
      }
  shape[0] = lists->examples, shape[batch_rank] = lists->longest, shape[batch_rank + 1] = steps->longest;
  return OPRACK_OK;
}

OUTLINE oprack_status write_dense_lists(list_column *lists, int32_t first, int32_t stride, const oprack_tensor *shape) {
  const feature_column *steps = &lists->steps;
  int64_t size = axes_size(shape, 0, shape->rank), sizes[64] = {lists->examples};
  for (int64_t step = 0; step < steps->rows; step++)
    if (steps->features[step].count != size) return OPRACK_DECLINED;
  sizes[steps->batch_rank] = lists->longest;
  for (int axis = 0; axis < shape->rank; axis++) sizes[steps->batch_rank + 1 + axis] = shape->shape[axis];
  const oprack_tensor *values = output_shaped(steps->call, first, steps->batch_rank + 1 + shape->rank, sizes);
  if (!values) return NO_MEMORY;
  if (values->size && values->type != OPRACK_STRING)
    memset(values->data, 0, (size_t)values->size * oprack_type_size(values->type));
  int64_t *lengths = oprack_output(steps->call, first + stride)->data;
  for (int64_t row = 0; row < lists->examples; row++) {
    value_sink sink = {steps->call, first, values->data, row * lists->longest * size};
    for (int64_t step = lists->splits[row]; step < lists->splits[row + 1]; step++)
      read_feature(&steps->features[step], &sink);
    lengths[row] = lists->splits[row + 1] - lists->splits[row];
  }
  return OPRACK_OK;
}

OUTLINE oprack_status write_ragged_lists(list_column *lists, int32_t first, int32_t stride) {
  feature_column *steps = &lists->steps;
  oprack_status status = write_values(steps, first);
  if (status != OPRACK_OK) return status;
  if (max(steps->total, steps->rows) > INT32_MAX) return OPRACK_DECLINED;
  const oprack_tensor *outer = oprack_output(steps->call, first + stride);
  const oprack_tensor *inner = allocate_vector(steps->call, first + 2 * stride, steps->rows + 1);
  if (!inner) return NO_MEMORY;
  for (int64_t row = 0; row <= lists->examples; row++) set_integer(outer, row, lists->splits[row]);
  set_integer(inner, 0, 0);
  for (int64_t step = 0, sum = 0; step < steps->rows; step++)
    set_integer(inner, step + 1, sum += steps->features[step].count);
  return OPRACK_OK;
}

/* `is_optional` says, for each dense list, whether an example may lack it. */
OUTLINE oprack_status write_sequences(oprack_call *call, feature_keys context, feature_keys keys, int32_t first_default,
                                      const bool *is_optional) {
  const oprack_tensor *serialized = oprack_input(call, SERIALIZED);
  feature *entries = oprack_allocate_temporary(call, (size_t)(keys.count * serialized->size + 1) * sizeof *entries);
  int64_t *splits = oprack_allocate_temporary(call, (size_t)(serialized->size + 1) * sizeof *splits), malformed;
  if (!keys.all || !entries || !splits) return NO_MEMORY;
  for (int64_t row = 0; row < serialized->size; row++)
    if (!find_entries(input_strings(call, SERIALIZED)[row], 2, keys.all, keys.count, entries + row * keys.count))
      return OPRACK_DECLINED;
  oprack_status status =
      write_features(call, context, oprack_find_attr(call, "context_dense_shapes"), first_default, &malformed);
  const oprack_attr *shapes = oprack_find_attr(call, "feature_list_dense_shapes");
  int32_t sparse_start = 3 * context.sparse + context.dense + 2 * context.ragged;
  int32_t dense_start = sparse_start + 3 * keys.sparse, ragged_start = dense_start + 2 * keys.dense;
  for (int32_t i = 0; i < keys.count && status == OPRACK_OK; i++) {
    list_column lists = {{call, keys.all[i], NULL, 1, 0, 0, 0, serialized->rank}, serialized->size, 0, splits, false};
    int32_t dense = i - keys.sparse, ragged = dense - keys.dense;
    int32_t first = dense < 0 ? sparse_start + i : ragged < 0 ? dense_start + dense : ragged_start + ragged;
    if (!read_lists(&lists, entries + i, keys.count, dense < 0 ? first + keys.sparse : first)) return OPRACK_DECLINED;
    if (dense < 0) status = write_sparse_lists(&lists, first, keys.sparse);
    else if (ragged >= 0) status = write_ragged_lists(&lists, first, keys.ragged);
    else if (lists.is_ever_missing && !is_optional[dense]) status = OPRACK_DECLINED;
    else status = write_dense_lists(&lists, first, keys.dense, shapes->tensors[dense]);
  }
  return status;
}

static inline oprack_status sequences_prepare(oprack_call *call) {
  bool is_modest =
      has_modest_shapes(call, "context_dense_shapes") && has_modest_shapes(call, "feature_list_dense_shapes");
  return is_modest ? OPRACK_OK : OPRACK_DECLINED;
}

static inline oprack_status sequences_run(oprack_call *call) {
  return write_sequences(call, keys_in_inputs(call, SPARSE_KEYS), keys_in_inputs(call, LIST_KEYS), CONTEXT_DEFAULTS,
                         oprack_input(call, LIST_IS_OPTIONAL)->data);
}

static inline feature_keys keys_in_attrs(oprack_call *call, const char *sparse, const char *dense) {
  const oprack_attr *a = oprack_find_attr(call, sparse), *b = oprack_find_attr(call, dense);
  return keys_of(call, (const oprack_string *[]){a->strings, b->strings, NULL}, (int64_t[]){a->count, b->count, 0});
}

static inline oprack_status older_sequences_run(oprack_call *call) {
  feature_keys keys = keys_in_attrs(call, "feature_list_sparse_keys", "feature_list_dense_keys");
  const oprack_attr *optional = oprack_find_attr(call, "feature_list_dense_missing_assumed_empty");
  bool *is_optional = oprack_allocate_temporary(call, (size_t)keys.dense + 1);
  if (!keys.all || !is_optional) return NO_MEMORY;
  for (int32_t i = 0; i < keys.dense; i++) {
    is_optional[i] = false;
    for (int64_t k = 0; k < optional->count; k++)
      is_optional[i] |= same_string(keys.all[keys.sparse + i], optional->strings[k]);
  }
  feature_keys context = keys_in_attrs(call, "context_sparse_keys", "context_dense_keys");
  return write_sequences(call, context, keys, OLDER_CONTEXT_DEFAULTS, is_optional);
}
