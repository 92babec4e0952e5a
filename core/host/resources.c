/* Resources. Python owns each object, and gives a call its own copy of the handles. */
#include <stdlib.h>
#include <string.h>

#include "call.h"

static host_handle *open_handle(oprack_call *call, int32_t index, const oprack_resource_type *type) {
  if (!in_phase(call, IN_RUN, "oprack_resource")) return NULL;
  const oprack_tensor *tensor = oprack_input(call, index);
  if (!tensor || tensor->type != OPRACK_RESOURCE) {
    oprack_fail(call, OPRACK_INTERNAL, "the kernel opened input %d, which is not a resource", index);
    return NULL;
  }
  host_handle *handle = tensor->data;
  if (tensor->size != 1) {
    oprack_fail(call, OPRACK_INVALID_ARGUMENT, "input %d must be one handle, not %lld", index, (long long)tensor->size);
  } else if (handle->type != type) {
    const char *other = handle->type ? handle->type->name : "Python resource";
    oprack_fail(call, OPRACK_INVALID_ARGUMENT, "input %d must be a %s, not a %s%s", index, type->name, other,
                strcmp(other, type->name) ? "" : " of another library, or of an earlier build");
  } else if (!handle->object) {
    oprack_fail(call, OPRACK_NOT_FOUND, "the %s of input %d has been destroyed", type->name, index);
  } else {
    return handle;
  }
  return NULL;
}

void *resource(oprack_call *call, int32_t index, const oprack_resource_type *type) {
  host_handle *handle = open_handle(call, index, type);
  return handle ? handle->object : NULL;
}

oprack_status destroy_resource(oprack_call *call, int32_t index, const oprack_resource_type *type) {
  host_handle *handle = open_handle(call, index, type);
  if (!handle) return inside(call)->failure;
  handle->object = NULL;
  return OPRACK_OK;
}

static bool is_an_input(oprack_call *call, const void *object) {
  for (int32_t i = 0; i < oprack_input_count(call); i++) {
    const oprack_tensor *tensor = oprack_input(call, i);
    const host_handle *handles = tensor->type == OPRACK_RESOURCE ? tensor->data : NULL;
    for (int64_t j = 0; handles && j < tensor->size; j++) {
      if (handles[j].object == object) return true;
    }
  }
  return false;
}

oprack_status set_resource(oprack_call *call, int32_t index, const oprack_resource_type *type, void *object) {
  if (!type || !type->name || !type->destroy) {
    return oprack_fail(call, OPRACK_INTERNAL, "a resource type needs a `name` and a `destroy`");
  }
  if (!object) return oprack_fail(call, OPRACK_RESOURCE_EXHAUSTED, "the kernel could not make a %s", type->name);
  const oprack_tensor *tensor = in_phase(call, IN_RUN, "oprack_set_resource") ? oprack_output(call, index) : NULL;
  if (tensor && tensor->rank < 0) tensor = oprack_allocate_output(call, index, 0, NULL);
  if (tensor && tensor->type == OPRACK_RESOURCE && tensor->size == 1 && !((host_handle *)tensor->data)->object) {
    *(host_handle *)tensor->data = (host_handle){object, type};
    return OPRACK_OK;
  }
  if (!is_an_input(call, object)) type->destroy(object);
  return oprack_fail(call, OPRACK_INTERNAL, "output %d is not one resource that has yet to be set", index);
}

oprack_status save_bytes(oprack_call *call, const void *bytes, size_t size) {
  if (!in_phase(call, IN_SAVE, "oprack_save_bytes")) return OPRACK_INTERNAL;
  host_call *self = inside(call);
  size_t used = (size_t)self->saved->size;
  char *data = (char *)self->saved->data;
  if (size > self->saved_capacity - used) {
    size_t capacity = 2 * used + size;
    if (!(data = checked(call, size > SIZE_MAX / 4 ? NULL : realloc(data, capacity), size))) return self->failure;
    self->saved_capacity = capacity;
  }
  if (size) memcpy(data + used, bytes, size);
  *self->saved = (oprack_string){data, (int64_t)(used + size)};
  return OPRACK_OK;
}

oprack_status host_save_resource(const host_handle *handle, oprack_string *saved) {
  host_plan nothing = {0};
  host_call call;
  begin_call(&call, IN_SAVE, &nothing, NULL);
  *saved = (oprack_string){NULL, 0};
  call.saved = saved, call.saved_capacity = 0;
  return end_call(&call, handle->type->save(&call.public, handle->object));
}

void host_free_saved(oprack_string *saved) { free((void *)saved->data); }

oprack_status host_restore_resource(host_handle *handle, const char *bytes, int64_t size) {
  host_plan nothing = {0};
  host_call call;
  begin_call(&call, IN_RESTORE, &nothing, NULL);
  handle->object = handle->type->restore(&call.public, bytes, size);
  return end_call(&call, handle->object ? OPRACK_OK : OPRACK_DATA_LOSS);
}
