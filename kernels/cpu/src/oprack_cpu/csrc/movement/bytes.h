/* For kernels that only move elements, and so take any type of a fixed size. */
#pragma once

#include "../simd/arrays.h"

INLINE int64_t tensor_bytes(const oprack_tensor *tensor) { return tensor->size * oprack_type_size(tensor->type); }

/* Calls a template with a constant for the usual sizes in bytes, so that its memcpy becomes one move. */
#define WITH_SIZE(bytes, function, ...)    \
  switch (bytes) {                         \
  case 1: function(1, __VA_ARGS__); break; \
  case 2: function(2, __VA_ARGS__); break; \
  case 4: function(4, __VA_ARGS__); break; \
  case 8: function(8, __VA_ARGS__); break; \
  default: function(bytes, __VA_ARGS__);   \
  }

/* A short copy is quicker inline than through the C library. */
INLINE void copy_bytes(char *to, const char *from, int64_t bytes) {
  bool is_whole_floats = ((uintptr_t)to | (uintptr_t)from | (uintptr_t)bytes) % 4 == 0;
  if (__builtin_constant_p(bytes) || !is_whole_floats || bytes > 4096) memcpy(to, from, bytes);
  else copy_floats((float *)to, (const float *)from, bytes / 4);
}
