/* Philox 4x32-10 (Salmon et al., 2011). Each count of a 128-bit counter gives a block of four 32-bit words. */
#pragma once

#include "../simd/arrays.h"

typedef struct {
  uint64_t key, low, high; /* The counter has two halves. */
} philox;

enum {
  PHILOX_GROUP = LANES,
  PHILOX_CHUNK = 256
}; /* Blocks in four vectors, and in a buffer that stays in the cache. */

INLINE void philox_count(uint64_t *block, philox stream, uint64_t offset) {
  block[0] = stream.low + offset;
  block[1] = stream.high + (block[0] < offset);
}

INLINE uvec in_each_block(uint32_t first, uint32_t third) {
  uvec v = {0};
  UNROLLED(i, LANES / 4) v[4 * i] = first, v[4 * i + 2] = third;
  return v;
}

/* Turns counters into blocks, in place and in whole groups. A vector holds whole blocks, so no transposing is needed.
 */
OUTLINE void philox_encrypt(uint64_t *blocks, int64_t count, uint64_t key) {
  typedef uint64_t pairs __attribute__((vector_size(sizeof(vec))));
  for (int64_t at = 0; at < count; at += PHILOX_GROUP) {
    float *words = (float *)(blocks + 2 * at);
    uvec x[4], keys = in_each_block((uint32_t)key, (uint32_t)(key >> 32));
    UNROLLED(v, 4) x[v] = (uvec)load(words + v * LANES);
    UNROLLED(round, 10) {
      UNROLLED(v, 4) {
        uvec products = multiply_even_lanes(x[v], in_each_block(0xD2511F53, 0xCD9E8D57));
        x[v] = (uvec)swap_lanes((vec)products, 3) ^ ((uvec)((pairs)x[v] >> 32) ^ keys);
      }
      keys += in_each_block(0x9E3779B9, 0xBB67AE85);
    }
    UNROLLED(v, 4) store(words + v * LANES, (vec)x[v]);
  }
}

/* Writes `count` blocks from number `first` on, and the rest of their last group. */
INLINE void philox_fill(uint64_t *blocks, philox stream, int64_t first, int64_t count) {
  for (int64_t i = 0; i < round_up(count, PHILOX_GROUP); i++)
    philox_count(blocks + 2 * i, stream, (uint64_t)(first + i));
  philox_encrypt(blocks, count, stream.key);
}

/* An element of a tensor of 32-bit or 64-bit integers. */
INLINE uint64_t word_at(const oprack_tensor *tensor, int64_t i) {
  if (oprack_type_size(tensor->type) == 8) return ((const uint64_t *)tensor->data)[i];
  return tensor->type == OPRACK_INT32 ? (uint64_t)((const int32_t *)tensor->data)[i]
                                      : ((const uint32_t *)tensor->data)[i];
}

/* Scrambles two integers, so that similar seeds give unrelated streams. */
OUTLINE philox philox_from_seed(const oprack_tensor *seed) {
  uint64_t block[2 * PHILOX_GROUP];
  philox_fill(block, (philox){0x02461E293EC8F720, word_at(seed, 0), word_at(seed, 1)}, 0, 1);
  return (philox){block[0], 0, block[1]};
}
