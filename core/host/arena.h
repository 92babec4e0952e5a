/* Memory that is taken piece by piece, by any number of threads, and freed all at once. */
#ifndef OPRACK_ARENA_H
#define OPRACK_ARENA_H

#include <stdatomic.h>
#include <stddef.h>

/* The newest block, or NULL while it is empty. */
typedef _Atomic(struct arena_block *) arena;

/* Bytes at no particular alignment, or NULL. */
char *arena_take(arena *from, size_t bytes);

/* A whole block, aligned to 64 bytes, or NULL. */
void *arena_take_block(arena *from, size_t bytes);

void arena_free(arena *from);

#endif
