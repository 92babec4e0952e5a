#include "arena.h"

#include <stdint.h>

#include "platform.h"

enum { HEADER = 64, FIRST_BLOCK = 1024 - HEADER, LARGEST_BLOCK = 1 << 16 };

struct arena_block {
  struct arena_block *next;
  size_t capacity;
  atomic_size_t used; /* It passes `capacity` once the block is full. */
};

static char *add_block(arena *to, size_t capacity, size_t used) {
  struct arena_block *block = capacity > SIZE_MAX / 2 ? NULL : platform_allocate(HEADER + capacity);
  if (!block) return NULL;
  block->capacity = capacity;
  atomic_init(&block->used, used);
  block->next = *to;
  while (!atomic_compare_exchange_weak(to, &block->next, block)) continue;
  return (char *)block + HEADER;
}

void *arena_take_block(arena *from, size_t bytes) { return add_block(from, bytes, bytes); }

char *arena_take(arena *from, size_t bytes) {
  struct arena_block *block = *from;
  if (block && bytes <= block->capacity) {
    size_t start = atomic_fetch_add_explicit(&block->used, bytes, memory_order_relaxed);
    if (start + bytes <= block->capacity) return (char *)block + HEADER + start;
  }
  /* Blocks stay small enough for malloc to reuse them rather than map fresh pages. */
  size_t capacity = !block ? FIRST_BLOCK : block->capacity < LARGEST_BLOCK / 4 ? 4 * block->capacity : LARGEST_BLOCK;
  return add_block(from, bytes > capacity / 2 ? bytes : capacity, bytes);
}

void arena_free(arena *from) {
  for (struct arena_block *block = atomic_exchange(from, NULL), *next; block; block = next) {
    next = block->next;
    platform_free(block);
  }
}
