/* A plan's life: shapes, prepare, run, release. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "memory.h"
#include "platform.h"
#include "pool.h"

enum { TENSORS_ON_STACK = 16 };

static _Thread_local char last_message[MESSAGE_SIZE];

const char *host_message(void) { return last_message; }

void host_set_message(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_message, sizeof last_message, format, arguments);
  va_end(arguments);
}

static oprack_status out_of_memory(size_t bytes) {
  host_set_message("cannot allocate %zu bytes of working memory", bytes);
  return OPRACK_RESOURCE_EXHAUSTED;
}

/* Field by field, since an initialiser would also clear the message on every call. */
void begin_call(host_call *call, call_phase phase, host_plan *plan, oprack_tensor *tensors) {
  call->public.host = &host_functions;
  call->phase = phase;
  call->plan = plan;
  call->tensors = tensors;
  call->workers = plan->audit ? plan->audit->workers : pool_size();
  call->scratch = NULL;
  call->may_allocate = false;
  atomic_init(&call->temporaries, NULL);
  atomic_init(&call->failure, OPRACK_OK);
}

oprack_status end_call(host_call *call, oprack_status returned) {
  if (call->temporaries) arena_free(&call->temporaries);
  if (call->failure) {
    host_set_message("%s", call->message);
    return call->failure;
  }
  if (returned) host_set_message("the kernel gave no reason");
  return returned;
}

oprack_status host_infer_shapes(host_plan *plan) {
  host_call call;
  begin_call(&call, IN_SHAPE, plan, plan->tensors);
  return end_call(&call, plan->kernel->shape(&call.public));
}

oprack_status host_prepare(host_plan *plan) {
  host_call call;
  begin_call(&call, IN_PREPARE, plan, plan->tensors);
  oprack_status returned = plan->kernel->prepare ? plan->kernel->prepare(&call.public) : OPRACK_OK;
  oprack_status status = end_call(&call, returned);
  plan->prepared = status == OPRACK_OK;
  return status;
}

void host_release(host_plan *plan) {
  if (plan->prepared && plan->kernel->destroy) {
    host_call call;
    begin_call(&call, IN_DESTROY, plan, plan->tensors);
    plan->kernel->destroy(&call.public);
    arena_free(&call.temporaries);
  }
  while (plan->share_count) shared_return(plan->shares[--plan->share_count]);
  free(plan->shares);
  if (!plan->audit) platform_free(plan->state);
  plan->shares = NULL, plan->state = NULL, plan->prepared = 0;
}

/* Gives memory to the strings and resources of known shape, which Python cannot make. */
static bool allocate_outputs(host_call *call) {
  for (int32_t i = 0; i < call->plan->output_count; i++) {
    oprack_tensor *output = &call->tensors[call->plan->input_count + i];
    if (output->rank >= 0 && !output->data && !allocate_data(&call->public, output)) return false;
  }
  return true;
}

static oprack_status run_on(host_plan *plan, oprack_tensor *tensors, bool may_allocate) {
  host_call call;
  begin_call(&call, IN_RUN, plan, tensors);
  call.may_allocate = may_allocate;
  if (may_allocate && !allocate_outputs(&call)) return end_call(&call, OPRACK_OK);
  size_t bytes = aligned_size(plan->shared_scratch) + (size_t)call.workers * aligned_size(plan->worker_scratch);
  if (bytes && !(call.scratch = scratch_take(bytes))) return out_of_memory(bytes);
  oprack_status returned = plan->kernel->run(&call.public);
  if (bytes) scratch_return(call.scratch);
  return end_call(&call, returned);
}

/* Runs on a copy of the plan's tensors, so that threads can share the plan. Tensor `i` is at `bases[i]`, or
 * where `operands[i]` says. */
static oprack_status run(host_plan *plan, void **bases, const host_operand *operands, oprack_tensor *results) {
  size_t count = (size_t)plan->input_count + (size_t)plan->output_count;
  oprack_tensor on_stack[TENSORS_ON_STACK];
  oprack_tensor *tensors = count <= TENSORS_ON_STACK ? on_stack : malloc(count * sizeof *tensors);
  if (!tensors) return out_of_memory(count * sizeof *tensors);
  for (size_t i = 0; i < count; i++) {
    char *base = bases[operands ? (size_t)operands[i].base : i];
    tensors[i] = plan->tensors[i];
    if (base) tensors[i].data = operands ? base + operands[i].offset : base;
  }
  oprack_status status = run_on(plan, tensors, results != NULL);
  if (results) memcpy(results, tensors + plan->input_count, (size_t)plan->output_count * sizeof *results);
  if (tensors != on_stack) free(tensors);
  return status;
}

oprack_status host_run(host_plan *plan, void **data) { return run(plan, data, NULL, NULL); }

oprack_status host_run_few(host_plan *plan, void *first, void *second, void *third) {
  return host_run(plan, (void *[]){first, second, third});
}

oprack_status host_run_allocating(host_plan *plan, void **data, oprack_tensor *results) {
  return run(plan, data, NULL, results);
}

oprack_status host_run_steps(const host_step *steps, int64_t count, void **bases, int64_t *failed) {
  for (int64_t i = 0; i < count; i++) {
    oprack_status status = run(steps[i].plan, bases, steps[i].operands, NULL);
    if (status) {
      *failed = i;
      return status;
    }
  }
  return OPRACK_OK;
}
