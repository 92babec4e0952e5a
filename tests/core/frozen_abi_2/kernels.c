/* Uses all that version 2 of the ABI added. Never change this file or its header. */
#include <stdlib.h>
#include <string.h>

#include "oprack.h"

/* ---- Resources ---- */

static int32_t living;

static int64_t *new_total(int64_t value) {
  int64_t *total = malloc(sizeof *total);
  if (total) *total = value, living++;
  return total;
}

static void free_total(void *total) { free(total), living--; }

static oprack_status save_total(oprack_call *call, const void *total) {
  oprack_save_bytes(call, "v1", 2);
  return oprack_save_bytes(call, total, sizeof(int64_t));
}

static void *restore_total(oprack_call *call, const char *bytes, int64_t size) {
  int64_t value;
  if (size != 2 + sizeof value) {
    oprack_fail(call, OPRACK_DATA_LOSS, "it has %d bytes", (int)size);
    return NULL;
  }
  memcpy(&value, bytes + 2, sizeof value);
  return new_total(value);
}

static const oprack_resource_type total_type = {"frozen.Total", free_total, save_total, restore_total, 0};
static const oprack_resource_type fleeting_type = {"frozen.Fleeting", free_total, NULL, NULL, 1};

static oprack_status make(oprack_call *call) {
  oprack_set_resource(call, 0, oprack_context(call), new_total(oprack_attr_int(call, "start")));
  return oprack_attr_int(call, "start") < 0 ? oprack_fail(call, OPRACK_OUT_OF_RANGE, "too late") : OPRACK_OK;
}

static oprack_status add(oprack_call *call) {
  volatile int64_t *total = oprack_resource(call, 0, &total_type);
  if (!total) return OPRACK_OK;
  for (int64_t i = 0; i < *(const int64_t *)oprack_input(call, 1)->data; i++) ++*total;
  const oprack_tensor *sum = oprack_allocate_output(call, 0, 0, NULL);
  if (sum) *(int64_t *)sum->data = *total;
  return oprack_set_resource(call, 1, &total_type, (void *)total);
}

static oprack_status drop(oprack_call *call) { return oprack_destroy_resource(call, 0, &total_type); }

static oprack_status count_living(oprack_call *call) {
  const oprack_tensor *count = oprack_allocate_output(call, 0, 0, NULL);
  if (count) *(int32_t *)count->data = living;
  return OPRACK_OK;
}

/* ---- Strings, temporaries and partial shapes ---- */

static oprack_status same_shape(oprack_call *call) {
  const oprack_tensor *x = oprack_input(call, 0);
  return x->rank < 0 ? OPRACK_OK : oprack_set_output_shape(call, 0, x->rank, x->shape);
}

static void reverse_some(void *call, int64_t begin, int64_t end, int32_t worker) {
  const oprack_string *in = oprack_input(call, 0)->data;
  (void)worker;
  for (int64_t i = begin; i < end; i++) {
    char *out = oprack_allocate_string(call, 0, i, in[i].size);
    for (int64_t j = 0; out && j < in[i].size; j++) out[j] = in[i].data[in[i].size - 1 - j];
    if (in[i].data[in[i].size]) oprack_fail(call, OPRACK_INTERNAL, "no zero follows string %d", (int)i);
  }
}

static oprack_status reverse(oprack_call *call) {
  oprack_parallel_for(call, oprack_size(oprack_input(call, 0)), 64, reverse_some, call);
  return OPRACK_OK;
}

static oprack_status attr_names(oprack_call *call) {
  char *names = oprack_allocate_temporary(call, 256);
  if (!names || !oprack_allocate_output(call, 0, 0, NULL)) return OPRACK_OK;
  names[0] = 0;
  for (int32_t i = 0; oprack_attr_at(call, i); i++) strcat(strcat(names, oprack_attr_at(call, i)->name), ";");
  return oprack_set_string(call, 0, 0, names, (int64_t)strlen(names));
}

static oprack_status ones(oprack_call *call) {
  int64_t size = oprack_size(oprack_input(call, 0));
  const oprack_tensor *y = oprack_allocate_output(call, 0, 1, &size);
  for (int64_t i = 0; y && i < size; i++) ((int64_t *)y->data)[i] = 1;
  return OPRACK_OK;
}

static oprack_status unknown_length(oprack_call *call) { return oprack_set_output_shape(call, 0, 1, (int64_t[]){-1}); }

OPRACK_LIBRARY(
    {.op = "_FrozenTotal", .run = make, .signature = "_FrozenTotal(; start: int = 0) -> handle: resource",
     .resource = &total_type, .context = &total_type},
    {.op = "_FrozenFleeting", .run = make, .signature = "_FrozenFleeting(; start: int = 0) -> handle: resource",
     .resource = &fleeting_type, .context = &fleeting_type},
    {.op = "Frozen>Add", .run = add,
     .signature = "Frozen>Add(total: resource, count: int64) -> sum: int64, same: resource"},
    {.op = "_FrozenDrop", .run = drop, .signature = "_FrozenDrop(total: resource)"},
    {.op = "_FrozenLiving", .run = count_living, .flags = OPRACK_STATEFUL, .signature = "_FrozenLiving() -> n: int32"},
    {.op = "_FrozenReverse", .run = reverse, .flags = OPRACK_PARTIAL_SHAPES, .shape = same_shape,
     .signature = "_FrozenReverse(x: string) -> y: string"},
    {.op = "_FrozenNames", .run = attr_names, .signature = "_FrozenNames(; a: int = 0, b: float = 0) -> y: string"},
    {.op = "_FrozenOnes", .types = "T=int32|int64", .default_types = "T=int64", .shape = unknown_length,
     .flags = OPRACK_DEFINITION | OPRACK_PARTIAL_SHAPES, .signature = "_FrozenOnes(x: T) -> y: T"},
    {.op = "_FrozenOnes", .types = "T=int64", .run = ones})
