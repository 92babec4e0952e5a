/* What Python calls. The part between the markers is also cffi's `cdef`, so it has no macros. */
#ifndef OPRACK_HOST_H
#define OPRACK_HOST_H

#include "oprack.h"

/* cdef begin */
typedef struct host_shared host_shared;

/* An element of a resource tensor. */
typedef struct host_handle {
  void *object; /* NULL once it is destroyed. */
  const oprack_resource_type *type;
} host_handle;

/* What the op checker does in the host's place, to watch a kernel closely. It owns the memory that it gives. */
typedef struct host_audit {
  int32_t workers;
  void *(*allocate_state)(size_t bytes);
  void *(*scratch)(int32_t worker);
  /* The kernel's own stack frames lie between `low` and `high`. */
  void (*parallel_for)(int64_t count, int64_t grain, oprack_task task, void *context, char *low, char *high);
  void (*missing_attr)(const char *name, int32_t kind);
} host_audit;

/* A kernel bound to types, shapes and attrs. Python fills the first group and keeps it alive. */
typedef struct host_plan {
  const oprack_kernel *kernel;
  int32_t input_count;
  int32_t output_count;
  oprack_tensor *tensors; /* Inputs, then outputs. */
  int32_t attr_count;
  const oprack_attr *attrs;
  const host_audit *audit; /* NULL, except in the op checker. */

  void *state;
  size_t shared_scratch;
  size_t worker_scratch;
  host_shared **shares;
  int32_t share_count;
  int32_t prepared;
} host_plan;

/* An address, as an offset from one of the bases given to `host_run_steps`. */
typedef struct host_operand {
  int64_t base;
  int64_t offset;
} host_operand;

typedef struct host_step {
  host_plan *plan;
  const host_operand *operands; /* One for each of the plan's tensors. */
} host_step;

/* A value that each turn of a loop hands to the next. All but `bytes` are positions among the loop's bases. The result
 * is copied from `source` to `next` unless it is there, and then `current` and `next` change places. */
typedef struct host_carry {
  int64_t current, next, source, bytes;
} host_carry;

/* An element that each turn puts in a list. The first three are positions among the loop's bases. */
typedef struct host_store {
  int64_t index, length; /* Each is an int32, and the index must be below the length. */
  int64_t item;          /* 0 empties the slot. */
  int64_t bytes, capacity;
  char *rows, *is_set;
} host_store;

typedef struct host_loop {
  const host_step *steps;
  const host_carry *carries;
  const host_store *stores;
  int64_t step_count, carry_count, store_count, verdict_count;
  void **bases;
  /* The bases of bools. The first says whether another turn follows, and the turn fails unless the others are true. */
  const int64_t *verdicts;
  int64_t *times;  /* NULL, or room for the clock before each step and after the last, for each turn of a call. */
  int64_t turns;    /* How many are complete. */
  int64_t position; /* The next step of the turn that is under way. */
} host_loop;

enum { HOST_LOOP_ENDED, HOST_LOOP_PAUSED, HOST_LOOP_FULL, HOST_LOOP_FAILED };

/* Why the last call on this thread failed. */
const char *host_message(void);

const oprack_library *host_open_library(const char *path);
void host_read_row(const oprack_library *library, uint32_t index, oprack_kernel *row);
const char *host_cpu_features(void);
void host_set_threads(int32_t count);

/* Runs a `shape` callback. The caller passes each shape that it set to `host_free`. */
oprack_status host_infer_shapes(host_plan *plan);
oprack_status host_prepare(host_plan *plan);
void host_release(host_plan *plan);

/* `data` has a pointer for each tensor; NULL keeps a constant's. */
oprack_status host_run(host_plan *plan, void **data);

/* The same for at most three tensors, which spares cffi building an array. */
oprack_status host_run_few(host_plan *plan, void *first, void *second, void *third);

/* The same, and describes the outputs in `results`, even on failure. The host allocates those for which `data`
 * has NULL, as it must for strings and resources. The caller passes each shape that the plan lacked to `host_free`, and
 * the data to `host_free`, or to `host_free_strings`. */
oprack_status host_run_allocating(host_plan *plan, void **data, oprack_tensor *results);

/* Runs steps whose outputs are numbers of known shapes. On failure, `*failed` is the step. */
oprack_status host_run_steps(const host_step *steps, int64_t count, void **bases, int64_t *failed);

/* The same from step `first` on, but it pauses now and then, so that Python sees signals. Returns 0 at the end, the
 * step to go on with, or for a failure `-1 - (step << 32 | status)`. */
int64_t host_resume_steps(const host_step *steps, int64_t count, int64_t first, void **bases);

/* Completes at most so many more turns, and pauses as `host_resume_steps` does. `HOST_LOOP_FULL` says that a store
 * needs more capacity, with which the turn can be completed. */
int32_t host_repeat_steps(host_loop *loop, int64_t turns);

/* Prepares the same steps for other sizes, or returns NULL. `NativeSteps.numbers` says what `numbers` holds. */
host_step *host_resize_steps(const host_step *models, int64_t count, const int64_t *numbers, int64_t length);
void host_free_steps(host_step *steps);

void host_free(void *memory);
void host_free_strings(void *strings);

/* Points `strings` into an array of Python `bytes`. Returns -1, or the position of an object that is not one. */
int64_t host_pack_strings(const void *objects, int64_t count, oprack_string *strings);

/* Puts a new `bytes` in each place of an array of Python objects. Returns 0 if memory ran out. */
int32_t host_unpack_strings(const void *strings, int64_t count, void *objects);

/* The caller passes `saved` to `host_free_saved`, even on failure. */
oprack_status host_save_resource(const host_handle *handle, oprack_string *saved);
void host_free_saved(oprack_string *saved);

/* Sets `handle->object`, which the caller destroys if it is not NULL, even on failure. */
oprack_status host_restore_resource(host_handle *handle, const char *bytes, int64_t size);
/* cdef end */

enum { NANOSECONDS_BETWEEN_PAUSES = 20 * 1000 * 1000 };

void host_set_message(const char *format, ...);

#endif
