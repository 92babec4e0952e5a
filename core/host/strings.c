/* String outputs. A packed tensor is one block, with an arena for the bytes and then the elements. */
#include <string.h>

#include "call.h"
#include "platform.h"

enum { HEADER = 64 };

static arena *bytes_of(void *strings) { return (arena *)(void *)((char *)strings - HEADER); }

oprack_string *strings_new(int64_t count) {
  char *block = platform_allocate(HEADER + (size_t)count * sizeof(oprack_string));
  if (!block) return NULL;
  oprack_string *strings = (oprack_string *)(void *)(block + HEADER);
  atomic_init(bytes_of(strings), NULL);
  for (int64_t i = 0; i < count; i++) strings[i] = (oprack_string){"", 0};
  return strings;
}

void host_free_strings(void *strings) {
  arena_free(bytes_of(strings));
  platform_free(bytes_of(strings));
}

char *allocate_string(oprack_call *call, int32_t index, int64_t element, int64_t size) {
  if (!in_phase(call, IN_RUN, "oprack_set_string")) return NULL;
  const oprack_tensor *tensor = oprack_output(call, index);
  if (!inside(call)->may_allocate || !tensor || tensor->type != OPRACK_STRING || !tensor->data || element < 0 ||
      element >= tensor->size || size < 0) {
    oprack_fail(call, OPRACK_INTERNAL, "the kernel cannot set string %lld of output %d to %lld bytes",
                (long long)element, index, (long long)size);
    return NULL;
  }
  char *room = checked(call, arena_take(bytes_of(tensor->data), (size_t)size + 1), (size_t)size + 1);
  if (!room) return NULL;
  room[size] = 0;
  ((oprack_string *)tensor->data)[element] = (oprack_string){room, size};
  return room;
}

oprack_status set_string(oprack_call *call, int32_t index, int64_t element, const char *data, int64_t size) {
  char *room = allocate_string(call, index, element, size);
  if (!room) return inside(call)->failure;
  if (size) memcpy(room, data, (size_t)size);
  return OPRACK_OK;
}
