/* The CPU's own prefetcher stops at each page, so a loop over a long array gains up to a fifth by asking ahead, for
 * what it writes as much as for what it reads. A prefetch never faults. */
#pragma once

#include "../common.h"

enum { CACHE_LINE = 64, BYTES_AHEAD = 2048 };

/* Asks for what a loop that now works on `bytes` bytes at `p` will need later. */
INLINE void prefetch_ahead(const void *p, int64_t bytes) {
  _Pragma("GCC unroll 8") for (int64_t at = 0; at < bytes; at += CACHE_LINE)
      __builtin_prefetch((const void *)((uintptr_t)p + BYTES_AHEAD + at));
}
