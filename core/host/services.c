/* The functions that kernels call: the table behind oprack.h. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "memory.h"
#include "platform.h"
#include "pool.h"

enum { MAX_RANK = 64, ANY_KIND = -1 };

bool in_phase(oprack_call *call, call_phase phase, const char *function) {
  static const char *const names[] = {"shape", "prepare", "run", "save"};
  if (inside(call)->phase == phase) return true;
  oprack_fail(call, OPRACK_INTERNAL, "the kernel called %s outside `%s`", function, names[phase]);
  return false;
}

void *checked(oprack_call *call, void *memory, size_t bytes) {
  if (!memory) oprack_fail(call, OPRACK_RESOURCE_EXHAUSTED, "cannot allocate %zu bytes", bytes);
  return memory;
}

static void *allocate(oprack_call *call, size_t bytes) { return checked(call, platform_allocate(bytes), bytes); }

static int32_t input_count(const oprack_call *call) { return inside(call)->plan->input_count; }
static int32_t output_count(const oprack_call *call) { return inside(call)->plan->output_count; }

static const oprack_tensor *input(const oprack_call *call, int32_t index) {
  return index >= 0 && index < input_count(call) ? &inside(call)->tensors[index] : NULL;
}

static const oprack_tensor *output(const oprack_call *call, int32_t index) {
  return index >= 0 && index < output_count(call) ? &inside(call)->tensors[input_count(call) + index] : NULL;
}

static const oprack_attr *attr_at(const oprack_call *call, int32_t index) {
  return index >= 0 && index < inside(call)->plan->attr_count ? &inside(call)->plan->attrs[index] : NULL;
}

static bool is_readable_as(const oprack_attr *attr, int32_t kind) {
  return kind == ANY_KIND || !attr->count || attr->kind == kind || (kind == OPRACK_ATTR_INT && attr->ints);
}

/* A kernel that only asks whether there is such an attr gives 0 as the kind. */
static const oprack_attr *attr_of_kind(const oprack_call *call, const char *name, int32_t kind) {
  const host_plan *plan = inside(call)->plan;
  const oprack_attr *found = NULL;
  for (int32_t i = 0; i < plan->attr_count && !found; i++) {
    if (!strcmp(plan->attrs[i].name, name)) found = &plan->attrs[i];
  }
  if (plan->audit && kind && !(found && is_readable_as(found, kind))) plan->audit->missing_attr(name, kind);
  return found;
}

/* Version 1 has this one function for asking and for reading. */
static const oprack_attr *attr(const oprack_call *call, const char *name) { return attr_of_kind(call, name, ANY_KIND); }

static const void *row_context(const oprack_call *call) {
  const oprack_kernel *row = inside(call)->plan->kernel;
  return row ? row->context : NULL;
}

static oprack_status fail(oprack_call *call, oprack_status status, const char *format, va_list arguments) {
  int none = OPRACK_OK;
  if (status != OPRACK_OK && atomic_compare_exchange_strong(&inside(call)->failure, &none, status)) {
    vsnprintf(inside(call)->message, MESSAGE_SIZE, format, arguments);
  }
  return status;
}

/* Gives an output that has no shape yet a copy of this one. */
static oprack_tensor *give_shape(oprack_call *call, int32_t index, int32_t rank, const int64_t *shape) {
  oprack_tensor *tensor = (oprack_tensor *)output(call, index);
  if (!tensor || tensor->rank >= 0 || rank < 0 || rank > MAX_RANK) {
    oprack_fail(call, OPRACK_INTERNAL, "the kernel gave rank %d to output %d, which %s", rank, index,
                !tensor ? "does not exist" : tensor->rank >= 0 ? "has a shape already" : "may have 0 to 64");
    return NULL;
  }
  bool is_partial = inside(call)->phase == IN_SHAPE && inside(call)->plan->kernel->flags & OPRACK_PARTIAL_SHAPES;
  int64_t size = 1, extent = (int64_t)oprack_type_size(tensor->type);
  for (int32_t i = 0; i < rank; i++) {
    if (shape[i] < 0 && is_partial) continue;
    if (shape[i] < 0 || __builtin_mul_overflow(extent, shape[i] ? shape[i] : 1, &extent)) {
      oprack_fail(call, shape[i] < 0 ? OPRACK_INVALID_ARGUMENT : OPRACK_RESOURCE_EXHAUSTED,
                  "output %d cannot have a dimension of %lld", index, (long long)shape[i]);
      return NULL;
    }
    size *= shape[i];
  }
  int64_t *copy = allocate(call, (size_t)rank * sizeof *copy);
  if (!copy) return NULL;
  for (int32_t i = 0; i < rank; i++) copy[i] = shape[i];
  tensor->shape = copy, tensor->rank = rank, tensor->size = size;
  return tensor;
}

static oprack_status set_output_shape(oprack_call *call, int32_t index, int32_t rank, const int64_t *shape) {
  if (in_phase(call, IN_SHAPE, "oprack_set_output_shape")) give_shape(call, index, rank, shape);
  return inside(call)->failure;
}

bool allocate_data(oprack_call *call, oprack_tensor *output) {
  size_t bytes = (size_t)output->size * oprack_type_size(output->type);
  void *data = output->type == OPRACK_STRING ? strings_new(output->size) : platform_allocate(bytes);
  output->data = checked(call, data, bytes);
  if (output->data && output->type == OPRACK_RESOURCE) memset(output->data, 0, bytes);
  return output->data != NULL;
}

static const oprack_tensor *allocate_output(oprack_call *call, int32_t index, int32_t rank, const int64_t *shape) {
  if (!in_phase(call, IN_RUN, "oprack_allocate_output")) return NULL;
  oprack_tensor *tensor = give_shape(call, index, rank, shape);
  return tensor && allocate_data(call, tensor) ? tensor : NULL;
}

static void *allocate_temporary(oprack_call *call, size_t bytes) {
  return checked(call, arena_take_block(&inside(call)->temporaries, bytes), bytes);
}

static void *allocate_state(oprack_call *call, size_t bytes) {
  if (!in_phase(call, IN_PREPARE, "oprack_allocate_state")) return NULL;
  host_plan *plan = inside(call)->plan;
  if (!plan->audit) platform_free(plan->state);
  plan->state = plan->audit ? checked(call, plan->audit->allocate_state(bytes), bytes) : allocate(call, bytes);
  return plan->state ? memset(plan->state, 0, bytes) : NULL;
}

static void *state(const oprack_call *call) { return inside(call)->plan->state; }

static void reserve_scratch(oprack_call *call, size_t shared_bytes, size_t worker_bytes) {
  if (!in_phase(call, IN_PREPARE, "oprack_reserve_scratch")) return;
  if ((shared_bytes | worker_bytes) > SIZE_MAX / 1024) { /* The total over all workers must not wrap. */
    checked(call, NULL, shared_bytes > worker_bytes ? shared_bytes : worker_bytes);
    return;
  }
  inside(call)->plan->shared_scratch = shared_bytes;
  inside(call)->plan->worker_scratch = worker_bytes;
}

static void *scratch(const oprack_call *call, int32_t worker) {
  const host_call *self = inside(call);
  const host_plan *plan = self->plan;
  if (self->scratch && plan->audit) return plan->audit->scratch(worker);
  if (!self->scratch || worker < 0) return self->scratch;
  return self->scratch + aligned_size(plan->shared_scratch) + (size_t)worker * aligned_size(plan->worker_scratch);
}

static const void *share(oprack_call *call, int32_t index, const char *key, size_t bytes, oprack_fill fill,
                         void *context) {
  if (!in_phase(call, IN_PREPARE, "oprack_share")) return NULL;
  const oprack_tensor *constant = input(call, index);
  if (!constant || !constant->data) {
    oprack_fail(call, OPRACK_INTERNAL, "the kernel called oprack_share on input %d, which is not constant", index);
    return NULL;
  }
  host_plan *plan = inside(call)->plan;
  size_t list_bytes = ((size_t)plan->share_count + 1) * sizeof *plan->shares;
  host_shared **shares = checked(call, realloc(plan->shares, list_bytes), list_bytes);
  if (!shares) return NULL;
  plan->shares = shares;
  host_shared *shared = checked(call, shared_take(constant, key, bytes, fill, context), bytes);
  return shared ? shared_data(shares[plan->share_count++] = shared) : NULL;
}

static int32_t workers(const oprack_call *call) { return inside(call)->workers; }

static void parallel_for(oprack_call *call, int64_t count, int64_t grain, oprack_task task, void *context) {
  const host_audit *audit = inside(call)->plan->audit;
  if (audit) audit->parallel_for(count, grain, task, context, __builtin_frame_address(0), (char *)call);
  else pool_run(workers(call), count, grain, task, context);
}

const oprack_host host_functions = {
    .abi_version = OPRACK_ABI_VERSION,
    .size = sizeof(oprack_host),
    .input_count = input_count,
    .output_count = output_count,
    .input = input,
    .output = output,
    .attr = attr,
    .fail = fail,
    .set_output_shape = set_output_shape,
    .allocate_output = allocate_output,
    .set_string = set_string,
    .allocate_state = allocate_state,
    .state = state,
    .reserve_scratch = reserve_scratch,
    .scratch = scratch,
    .share = share,
    .workers = workers,
    .parallel_for = parallel_for,
    .context = row_context,
    .attr_of_kind = attr_of_kind,
    .attr_at = attr_at,
    .allocate_temporary = allocate_temporary,
    .allocate_string = allocate_string,
    .resource = resource,
    .set_resource = set_resource,
    .destroy_resource = destroy_resource,
    .save_bytes = save_bytes,
};
