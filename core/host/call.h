/* The host's side of an `oprack_call`. */
#ifndef OPRACK_CALL_H
#define OPRACK_CALL_H

#include <stdatomic.h>
#include <stdbool.h>

#include "arena.h"
#include "host.h"

enum { MESSAGE_SIZE = 2048 };

typedef enum { IN_SHAPE, IN_PREPARE, IN_RUN, IN_SAVE, IN_RESTORE, IN_DESTROY } call_phase;

typedef struct host_call {
  oprack_call public;
  call_phase phase;
  host_plan *plan;
  oprack_tensor *tensors; /* The plan's, or during `run` a copy that has data. */
  int32_t workers;
  char *scratch;
  bool may_allocate; /* Whether the caller takes over outputs that the host allocates. */
  arena temporaries;
  oprack_string *saved; /* What `save` has written, in a block of `saved_capacity` bytes. */
  size_t saved_capacity;
  atomic_int failure;
  char message[MESSAGE_SIZE];
} host_call;

extern const oprack_host host_functions;

static inline host_call *inside(const oprack_call *call) { return (host_call *)call; }

static inline size_t aligned_size(size_t bytes) { return (bytes + 63) / 64 * 64; }

void begin_call(host_call *call, call_phase phase, host_plan *plan, oprack_tensor *tensors);
oprack_status end_call(host_call *call, oprack_status returned);

/* Each of these fails the call when it returns false or NULL. */
bool in_phase(oprack_call *call, call_phase phase, const char *function);
void *checked(oprack_call *call, void *memory, size_t bytes);
bool allocate_data(oprack_call *call, oprack_tensor *output);

/* The services in strings.c. */
oprack_string *strings_new(int64_t count);
char *allocate_string(oprack_call *call, int32_t index, int64_t element, int64_t size);
oprack_status set_string(oprack_call *call, int32_t index, int64_t element, const char *data, int64_t size);

/* The services in resources.c. */
void *resource(oprack_call *call, int32_t index, const oprack_resource_type *type);
oprack_status set_resource(oprack_call *call, int32_t index, const oprack_resource_type *type, void *object);
oprack_status destroy_resource(oprack_call *call, int32_t index, const oprack_resource_type *type);
oprack_status save_bytes(oprack_call *call, const void *bytes, size_t size);

#endif
