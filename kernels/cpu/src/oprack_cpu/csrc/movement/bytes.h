/* For kernels that only move elements, and so take any type of a fixed size. */
#pragma once

#include "../common.h"
#include "../unplanned.h"

/* How many bytes are worth moving on another thread. */
enum { GRAIN_BYTES = GRAIN * sizeof(float) };

INLINE int64_t element_bytes(const oprack_tensor *tensor) { return oprack_type_size(tensor->type); }
INLINE int64_t tensor_bytes(const oprack_tensor *tensor) { return tensor->size * element_bytes(tensor); }

/* The bytes in the axes from `axis` on. */
static inline int64_t bytes_from(const oprack_tensor *tensor, int64_t axis) {
  return axes_size(tensor, axis, tensor->rank) * element_bytes(tensor);
}

/* Calls a template with a constant for the usual sizes in bytes, so that its memcpy becomes one move. */
#define WITH_SIZE(bytes, function, ...)      \
  switch (bytes) {                           \
  case 1: function(1, __VA_ARGS__); break;   \
  case 2: function(2, __VA_ARGS__); break;   \
  case 4: function(4, __VA_ARGS__); break;   \
  case 8: function(8, __VA_ARGS__); break;   \
  case 16: function(16, __VA_ARGS__); break; \
  default: function(bytes, __VA_ARGS__);     \
  }

/* Copies from `size` to twice as many bytes, in two moves that may overlap. */
INLINE void copy_ends(int size, char *to, const char *from, int64_t bytes) {
  memcpy(to, from, size);
  memcpy(to + bytes - size, from + bytes - size, size);
}

/* A short copy is quicker inline than through the C library. */
INLINE void copy_bytes(char *to, const char *from, int64_t bytes) {
  if (__builtin_constant_p(bytes) || bytes > 64) memcpy(to, from, bytes);
  else if (bytes >= 32) copy_ends(32, to, from, bytes);
  else if (bytes >= 16) copy_ends(16, to, from, bytes);
  else if (bytes >= 8) copy_ends(8, to, from, bytes);
  else if (bytes >= 4) copy_ends(4, to, from, bytes);
  else if (bytes >= 2) copy_ends(2, to, from, bytes);
  else if (bytes) *to = *from;
}

/* Readies a copy that is soon to come. The CPU foresees the rest of a long row by itself. */
INLINE void prefetch_copy(char *to, const char *from, int64_t bytes) {
  for (int64_t at = 0; at < min(bytes, 1024); at += 64) __builtin_prefetch(from + at), __builtin_prefetch(to + at, 1);
}

/* How many rows ahead that is best done. */
INLINE int64_t copies_ahead(int64_t bytes) { return bytes < 512 ? 8 : 2; }

INLINE void copy_spaced_sized(int64_t size, char *to, int64_t to_step, const char *from, int64_t from_step,
                              int64_t count) {
#pragma GCC unroll 4
  for (int64_t i = 0; i < count; i++) copy_bytes(to + i * to_step, from + i * from_step, size);
}

/* Copies `count` items of `size` bytes, which lie a step apart. */
OUTLINE void copy_spaced(int64_t size, char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count) {
  if (to_step == size && from_step == size) copy_bytes(to, from, count * size);
  else WITH_SIZE(size, copy_spaced_sized, to, to_step, from, from_step, count)
}

/* Writes an item of `size` bytes `count` times. A NULL item is zeros. */
OUTLINE void repeat_item(char *to, const char *item, int64_t size, int64_t count) {
  enum { SEED = 32, CACHED = 16384 };
  if (!count || !size) return;
  if (!item || (count > SEED && !memcmp(item, item + 1, size - 1))) {
    memset(to, item ? *item : 0, count * size);
    return;
  }
  int64_t done = min(count, SEED), block = done;
  copy_spaced(size, to, size, item, 0, done);
  for (; done < count; done += block) {
    if (done * size <= CACHED) block = done;
    memcpy(to + done * size, to, min(block, count - done) * size);
  }
}

typedef struct {
  char *to;
  const char *from;
  int64_t size;
} bytes_job;

static inline void fill_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const bytes_job *job = context;
  (void)worker, repeat_item(job->to + begin * job->size, job->from, job->size, end - begin);
}

/* Fills a tensor with an item of `size` bytes, or with zeros if that is NULL. */
OUTLINE void fill_tensor(oprack_call *call, const oprack_tensor *out, const void *item, int64_t size) {
  bytes_job job = {out->data, item, size};
  if (out->size) oprack_parallel_for(call, tensor_bytes(out) / size, divide_up(4 * GRAIN_BYTES, size), fill_task, &job);
}

static inline void copy_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const bytes_job *job = context;
  (void)worker, memcpy(job->to + begin, job->from + begin, end - begin);
}

/* Starts the output of an update as the input, unless it is that very buffer. */
OUTLINE void copy_tensor(oprack_call *call, const oprack_tensor *out, const oprack_tensor *in) {
  bytes_job job = {out->data, in->data, 1};
  if (out->data != in->data) oprack_parallel_for(call, tensor_bytes(out), 4 * GRAIN_BYTES, copy_task, &job);
}

/* With OPRACK_MAY_ALIAS, the output may be the buffer of any input of its type and shape, and not just of the one that
 * it updates. Sets `data` to an input's elements, in a place where writing the output leaves them alone. */
OUTLINE bool keep_apart(oprack_call *call, const oprack_tensor *in, const char **data) {
  *data = in->data;
  if (!in->size || in->data != oprack_output(call, 0)->data) return true;
  void *copy = oprack_allocate_temporary(call, tensor_bytes(in));
  if (copy) *data = memcpy(copy, in->data, tensor_bytes(in));
  return copy;
}

/* Whether a part that lies in one piece is better left to the NumPy kernel, which returns it with no copy. */
INLINE bool is_worth_a_view(int64_t bytes) { return bytes > 2 * GRAIN_BYTES; }
