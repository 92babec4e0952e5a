/* oprack's kernel ABI. Copy this header into your project: a kernel library needs nothing else, and
 * links against neither Python nor oprack. A library built against it loads in every later release.
 *
 * SPDX-License-Identifier: Apache-2.0 */
#ifndef OPRACK_H
#define OPRACK_H

#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Structs only ever gain fields at the end, so reach tensors and attrs through the accessors below
 * and never index an array of them. */
#define OPRACK_ABI_VERSION 2

/* ---- Statuses: the canonical codes, each a class in `oprack.errors` ---- */

typedef int32_t oprack_status;
enum {
  OPRACK_DECLINED = -1, /* The next kernel is tried. From `prepare`, or see OPRACK_MAY_DECLINE. */
  OPRACK_OK = 0,
  OPRACK_CANCELLED = 1,
  OPRACK_UNKNOWN = 2,
  OPRACK_INVALID_ARGUMENT = 3,
  OPRACK_DEADLINE_EXCEEDED = 4,
  OPRACK_NOT_FOUND = 5,
  OPRACK_ALREADY_EXISTS = 6,
  OPRACK_PERMISSION_DENIED = 7,
  OPRACK_RESOURCE_EXHAUSTED = 8,
  OPRACK_FAILED_PRECONDITION = 9,
  OPRACK_ABORTED = 10,
  OPRACK_OUT_OF_RANGE = 11,
  OPRACK_UNIMPLEMENTED = 12,
  OPRACK_INTERNAL = 13,
  OPRACK_UNAVAILABLE = 14,
  OPRACK_DATA_LOSS = 15,
  OPRACK_UNAUTHENTICATED = 16
};

/* ---- Tensors ---- */

/* The low byte of a type code is the size of one element. */
typedef int32_t oprack_type;
enum {
  OPRACK_BOOL = 0x101,
  OPRACK_INT8 = 0x201,
  OPRACK_INT16 = 0x202,
  OPRACK_INT32 = 0x204,
  OPRACK_INT64 = 0x208,
  OPRACK_UINT8 = 0x301,
  OPRACK_UINT16 = 0x302,
  OPRACK_UINT32 = 0x304,
  OPRACK_UINT64 = 0x308,
  OPRACK_FLOAT16 = 0x402,
  OPRACK_FLOAT32 = 0x404,
  OPRACK_FLOAT64 = 0x408,
  OPRACK_BFLOAT16 = 0x502,
  OPRACK_COMPLEX64 = 0x608,
  OPRACK_COMPLEX128 = 0x610,
  OPRACK_STRING = 0x710, /* Elements are `oprack_string`. */
  OPRACK_QINT8 = 0x801,
  OPRACK_QINT16 = 0x802,
  OPRACK_QINT32 = 0x804,
  OPRACK_QUINT8 = 0x901,
  OPRACK_QUINT16 = 0x902,
  OPRACK_RESOURCE = 0xa10 /* Elements are opaque: see `oprack_resource`. */
};

enum { OPRACK_HOST_MEMORY = 0 };

/* Any bytes. A zero follows the last one. This struct never grows. */
typedef struct oprack_string {
  const char *data;
  int64_t size;
} oprack_string;

/* Row-major and contiguous. `data` is aligned to the element only, and nothing past its end may be
 * read. Inputs must not be written. */
typedef struct oprack_tensor {
  void *data; /* Before `run`, NULL except in constant inputs. */
  const int64_t *shape;
  int64_t size; /* The number of elements. */
  int32_t rank; /* -1 in an output that `run` has to allocate. */
  oprack_type type;
  int32_t device; /* Where `data` lives: OPRACK_HOST_MEMORY. */
} oprack_tensor;

/* ---- Attrs: the op's own, and those that its check derived ---- */

enum {
  OPRACK_ATTR_INT = 1,    /* in `ints` */
  OPRACK_ATTR_FLOAT = 2,  /* in `floats` */
  OPRACK_ATTR_BOOL = 3,   /* in `ints` */
  OPRACK_ATTR_STRING = 4, /* in `strings` */
  OPRACK_ATTR_TYPE = 5,   /* in `ints` */
  OPRACK_ATTR_SHAPE = 6,  /* in `tensors`, without data; an unknown rank or dimension is -1 */
  OPRACK_ATTR_TENSOR = 7  /* in `tensors` */
};

typedef struct oprack_attr {
  const char *name;
  int32_t kind;
  int32_t is_list;
  int64_t count; /* 1 unless it is a list. */
  const int64_t *ints;
  const double *floats;
  const oprack_string *strings;
  const oprack_tensor *const *tensors;
} oprack_attr;

/* ---- What a callback receives ---- */

typedef struct oprack_call oprack_call;

/* Handles the items from `begin` up to `end`. `worker` is below `oprack_workers(call)`. */
typedef void (*oprack_task)(void *context, int64_t begin, int64_t end, int32_t worker);
typedef void (*oprack_fill)(void *context, void *buffer);

/* A kind of object that lives from call to call, such as a vocabulary. Only `name` and `destroy` are required. */
typedef struct oprack_resource_type {
  const char *name; /* "my_pack.Vocabulary". Checkpoints and saved models store it, so it must never change. */
  void (*destroy)(void *object);
  oprack_status (*save)(oprack_call *, const void *object);         /* Passes its state to `oprack_save_bytes`. */
  void *(*restore)(oprack_call *, const char *bytes, int64_t size); /* A new object, or NULL after `oprack_fail`. */
  int32_t is_concurrent; /* If 0, calls that receive the same object take turns, so they need no lock. */
} oprack_resource_type;

/* The host's functions. Call them through the wrappers below. */
typedef struct oprack_host {
  uint32_t abi_version;
  uint32_t size;
  int32_t (*input_count)(const oprack_call *);
  int32_t (*output_count)(const oprack_call *);
  const oprack_tensor *(*input)(const oprack_call *, int32_t);
  const oprack_tensor *(*output)(const oprack_call *, int32_t);
  const oprack_attr *(*attr)(const oprack_call *, const char *);
  oprack_status (*fail)(oprack_call *, oprack_status, const char *, va_list);
  oprack_status (*set_output_shape)(oprack_call *, int32_t, int32_t, const int64_t *);
  const oprack_tensor *(*allocate_output)(oprack_call *, int32_t, int32_t, const int64_t *);
  oprack_status (*set_string)(oprack_call *, int32_t, int64_t, const char *, int64_t);
  void *(*allocate_state)(oprack_call *, size_t);
  void *(*state)(const oprack_call *);
  void (*reserve_scratch)(oprack_call *, size_t, size_t);
  void *(*scratch)(const oprack_call *, int32_t);
  const void *(*share)(oprack_call *, int32_t, const char *, size_t, oprack_fill, void *);
  int32_t (*workers)(const oprack_call *);
  void (*parallel_for)(oprack_call *, int64_t, int64_t, oprack_task, void *);

  /* Since version 2. */
  const void *(*context)(const oprack_call *);
  const oprack_attr *(*attr_of_kind)(const oprack_call *, const char *, int32_t);
  const oprack_attr *(*attr_at)(const oprack_call *, int32_t);
  void *(*allocate_temporary)(oprack_call *, size_t);
  char *(*allocate_string)(oprack_call *, int32_t, int64_t, int64_t);
  void *(*resource)(oprack_call *, int32_t, const oprack_resource_type *);
  oprack_status (*set_resource)(oprack_call *, int32_t, const oprack_resource_type *, void *);
  oprack_status (*destroy_resource)(oprack_call *, int32_t, const oprack_resource_type *);
  oprack_status (*save_bytes)(oprack_call *, const void *, size_t);
} oprack_host;

struct oprack_call {
  const oprack_host *host; /* The rest belongs to the host. */
};

/* ---- In any callback ---- */

/* Inputs and outputs are numbered in the signature's order, with lists flattened. An index out of
 * range gives NULL. */
static inline int32_t oprack_input_count(const oprack_call *call) { return call->host->input_count(call); }
static inline int32_t oprack_output_count(const oprack_call *call) { return call->host->output_count(call); }
static inline const oprack_tensor *oprack_input(const oprack_call *call, int32_t index) {
  return call->host->input(call, index);
}
static inline const oprack_tensor *oprack_output(const oprack_call *call, int32_t index) {
  return call->host->output(call, index);
}
static inline int64_t oprack_size(const oprack_tensor *tensor) { return tensor->size; }
static inline size_t oprack_type_size(oprack_type type) { return (size_t)(type & 0xff); }

/* NULL if there is no such attr. */
static inline const oprack_attr *oprack_find_attr(const oprack_call *call, const char *name) {
  return call->host->attr_of_kind(call, name, 0);
}

/* For going through all attrs: NULL after the last. */
static inline const oprack_attr *oprack_attr_at(const oprack_call *call, int32_t index) {
  return call->host->attr_at(call, index);
}

/* An int, bool or type attr, or 0 if there is none, which the op checker reports. */
static inline int64_t oprack_attr_int(const oprack_call *call, const char *name) {
  const oprack_attr *attr = call->host->attr_of_kind(call, name, OPRACK_ATTR_INT);
  return attr && attr->ints && attr->count ? attr->ints[0] : 0;
}

/* A float attr, or 0 if there is none. */
static inline double oprack_attr_float(const oprack_call *call, const char *name) {
  const oprack_attr *attr = call->host->attr_of_kind(call, name, OPRACK_ATTR_FLOAT);
  return attr && attr->floats && attr->count ? attr->floats[0] : 0;
}

/* A string attr, or "" if there is none. */
static inline const char *oprack_attr_string(const oprack_call *call, const char *name) {
  const oprack_attr *attr = call->host->attr_of_kind(call, name, OPRACK_ATTR_STRING);
  return attr && attr->strings && attr->count ? attr->strings[0].data : "";
}

/* Records a printf-style message and returns `status`: `return oprack_fail(call, ...)`. A task may call
 * it too. The first failure fails the call, whatever the callback returns. */
#if defined(__GNUC__)
__attribute__((format(printf, 3, 4)))
#endif
static inline oprack_status
oprack_fail(oprack_call *call, oprack_status status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  status = call->host->fail(call, status, format, arguments);
  va_end(arguments);
  return status;
}

/* Runs `task` on the items 0 to `count`, in pieces of `grain` items, and waits. The pieces do not depend
 * on the number of threads. A single piece, a nested loop or a busy pool runs on the calling thread. */
static inline void oprack_parallel_for(oprack_call *call, int64_t count, int64_t grain, oprack_task task,
                                       void *context) {
  call->host->parallel_for(call, count, grain, task, context);
}
static inline int32_t oprack_workers(const oprack_call *call) { return call->host->workers(call); }

/* What `prepare` allocated. Several threads may run one plan at once, so `run` only reads it. */
static inline void *oprack_state(const oprack_call *call) { return call->host->state(call); }

/* The `context` of this kernel's row. */
static inline const void *oprack_context(const oprack_call *call) { return call->host->context(call); }

/* Uninitialised memory, aligned to 64 bytes, which the host frees when the callback returns. It suits sizes
 * that depend on the data, and a task may call it. On NULL the failure is recorded: just return. */
static inline void *oprack_allocate_temporary(oprack_call *call, size_t bytes) {
  return call->host->allocate_temporary(call, bytes);
}

/* ---- In `shape` ---- */

/* An output whose shape is not set here is allocated by `run`. */
static inline oprack_status oprack_set_output_shape(oprack_call *call, int32_t index, int32_t rank,
                                                    const int64_t *shape) {
  return call->host->set_output_shape(call, index, rank, shape);
}

/* ---- In `prepare`. A function that returns NULL has recorded why: just return. ---- */

/* Zeroed memory that the host frees after `destroy`. */
static inline void *oprack_allocate_state(oprack_call *call, size_t bytes) {
  return call->host->allocate_state(call, bytes);
}

/* Asks for uninitialised memory during each `run`: one block for the call, and one for each worker. */
static inline void oprack_reserve_scratch(oprack_call *call, size_t shared_bytes, size_t worker_bytes) {
  call->host->reserve_scratch(call, shared_bytes, worker_bytes);
}

/* A buffer derived from a constant input, such as packed weights, and valid until `destroy`. Plans with the
 * same constant, `key` and size share it, and `fill` runs for the first of them only. */
static inline const void *oprack_share(oprack_call *call, int32_t input, const char *key, size_t bytes,
                                       oprack_fill fill, void *context) {
  return call->host->share(call, input, key, bytes, fill, context);
}

/* ---- In `run` ---- */

/* Scratch, state and shared buffers are aligned to 64 bytes. */
static inline void *oprack_scratch(const oprack_call *call) { return call->host->scratch(call, -1); }
static inline void *oprack_worker_scratch(const oprack_call *call, int32_t worker) {
  return call->host->scratch(call, worker);
}

/* Allocates an output whose shape depends on the data. On NULL the failure is recorded: just return. */
static inline const oprack_tensor *oprack_allocate_output(oprack_call *call, int32_t index, int32_t rank,
                                                          const int64_t *shape) {
  return call->host->allocate_output(call, index, rank, shape);
}

/* Copies `size` bytes into one element of a string output. Elements that are not set are empty.
 * Tasks may set different elements at once. */
static inline oprack_status oprack_set_string(oprack_call *call, int32_t output, int64_t element,
                                              const char *data, int64_t size) {
  return call->host->set_string(call, output, element, data, size);
}

/* The same without a copy: returns room for the `size` bytes, which the kernel must fill. On NULL the failure
 * is recorded: just return. To share the room among several elements of that output, write them into its `data`,
 * each with a zero after its bytes. */
static inline char *oprack_allocate_string(oprack_call *call, int32_t output, int64_t element, int64_t size) {
  return call->host->allocate_string(call, output, element, size);
}

/* The object behind an input that the signature declares as a `resource`. If it has another type, or was
 * destroyed, this records the failure and gives NULL: just return. */
static inline void *oprack_resource(oprack_call *call, int32_t input, const oprack_resource_type *type) {
  return call->host->resource(call, input, type);
}

/* Makes an output the scalar handle of `object`. From now on the host owns it, even if this fails, and destroys
 * it when the last handle is gone. An object that came from an input just gets one more handle. */
static inline oprack_status oprack_set_resource(oprack_call *call, int32_t output, const oprack_resource_type *type,
                                                void *object) {
  return call->host->set_resource(call, output, type, object);
}

/* Destroys the object behind an input, once no call is using it. Its handles then refuse every call. */
static inline oprack_status oprack_destroy_resource(oprack_call *call, int32_t input,
                                                    const oprack_resource_type *type) {
  return call->host->destroy_resource(call, input, type);
}

/* ---- In a resource type's `save` ---- */

/* Appends to the saved state. `restore` gets all the pieces joined, at no particular alignment. */
static inline oprack_status oprack_save_bytes(oprack_call *call, const void *bytes, size_t size) {
  return call->host->save_bytes(call, bytes, size);
}

/* ---- The table ---- */

enum {
  OPRACK_MAY_ALIAS = 1, /* Output 0 may be the very buffer of an input of its type and shape. */
  OPRACK_STATEFUL = 2,  /* With `signature`: calls are never folded, merged or reordered. */
  /* With `signature`: the row is no kernel, and its `types` are all that the op takes. */
  OPRACK_DEFINITION = 4,
  /* `shape` can do with unknown sizes, and may give some. Any negative size, or a rank of -1, is unknown.
   * A size below -1 that it copies from an input to an output is known to be that same size. */
  OPRACK_PARTIAL_SHAPES = 8,
  OPRACK_UNUSABLE = 16, /* The library cannot be loaded, and `doc` says why. */
  /* Only graphs rely on the shapes that `shape` sets. In other calls it just checks, and `run` allocates. */
  OPRACK_SHAPES_FOR_GRAPHS = 32,
  /* `run` may return OPRACK_DECLINED, for data that it leaves to the next kernel. Its outputs are then dropped. */
  OPRACK_MAY_DECLINE = 64
};

/* One kernel. Only `op` and `run` are required. */
typedef struct oprack_kernel {
  const char *op;       /* "Square" */
  const char *types;    /* "T=float32|float64, Tidx=int32"; a type attr that is not named may be anything. */
  const char *features; /* CPU features that it needs: "avx2, fma". */
  const char *device;   /* "CPU" if NULL. */
  int32_t priority;     /* The highest is tried first. NumPy kernels have 0, oprack's C kernels 100 to 199. */
  uint32_t flags;
  oprack_status (*prepare)(oprack_call *); /* Once for each set of types, shapes and attrs. */
  oprack_status (*run)(oprack_call *);     /* NULL: not built for this architecture. */
  void (*destroy)(oprack_call *);          /* After a `prepare` that succeeded. */

  /* One row of an op that the library itself defines has these too. */
  const char *signature; /* "Scale(x: T; factor: float = 2.0) -> y: T" */
  const char *doc;
  oprack_status (*shape)(oprack_call *); /* Checks the inputs' shapes, and sets those of the outputs. */

  /* Since version 2. */
  const char *default_types;            /* With `signature`: "T=int64", for values whose usual type it refuses. */
  const oprack_resource_type *resource; /* The type that it makes. Naming it lets a saved model find it. */
  const void *context;                  /* Anything, for `oprack_context`. */
} oprack_kernel;

typedef struct oprack_library {
  uint32_t abi_version;
  uint32_t row_size;
  uint32_t row_count;
  const oprack_kernel *rows;
} oprack_library;

#if defined(_WIN32)
#define OPRACK_EXPORT __declspec(dllexport)
#else
#define OPRACK_EXPORT __attribute__((visibility("default")))
#endif

/* The one symbol that a library exports. */
OPRACK_EXPORT const oprack_library *oprack_get_library(void);

/* Defines it from rows: OPRACK_LIBRARY({.op = "Square", .types = "T=float32", .run = square}) */
#define OPRACK_LIBRARY(...)                                                               \
  const oprack_library *oprack_get_library(void) {                                        \
    static const oprack_kernel rows[] = {__VA_ARGS__};                                    \
    static const oprack_library library = {OPRACK_ABI_VERSION, sizeof(oprack_kernel),     \
                                           sizeof rows / sizeof(oprack_kernel), rows};    \
    return &library;                                                                      \
  }

#ifdef __cplusplus
}
#endif

#endif
