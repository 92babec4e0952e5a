/* FarmHash's Fingerprint64. Trained models depend on every bit. */
#pragma once
#include "../common.h"

#define FARM_K0 0xc3a5c85c97cb3127u
#define FARM_K1 0xb492b66fbe98f273u
#define FARM_K2 0x9ae16a3b2f90404fu

static inline uint64_t farm_read(const unsigned char *at, size_t size) {
  uint64_t word = 0;
  memcpy(&word, at, size);
  return word;
}

static inline uint64_t farm_word(const unsigned char *at) { return farm_read(at, 8); }
static inline uint64_t farm_rotate(uint64_t word, int bits) { return word >> bits | word << (64 - bits); }
static inline uint64_t farm_mix(uint64_t word) { return word ^ word >> 47; }

static inline uint64_t farm_merge(uint64_t u, uint64_t v, uint64_t factor) {
  return farm_mix((v ^ farm_mix((u ^ v) * factor)) * factor) * factor;
}

static inline void farm_absorb(const unsigned char *at, uint64_t a, uint64_t b, uint64_t state[2]) {
  uint64_t first = a + farm_word(at), last = farm_word(at + 24);
  uint64_t total = first + farm_word(at + 8) + farm_word(at + 16);
  state[0] = total + last;
  state[1] = farm_rotate(b + first + last, 21) + farm_rotate(total, 44) + first;
}

/* Takes 64 bytes at a time. The last block ends with the string, so it may overlap the one before. */
static inline uint64_t farm_blocks(const unsigned char *text, uint64_t length) {
  uint64_t v[2] = {0}, w[2] = {0}, factor = FARM_K1, weight = 1;
  uint64_t x = 81 * FARM_K2 + farm_word(text), y = 81 * FARM_K1 + 113, z = farm_mix(y * FARM_K2 + 113) * FARM_K2;
  for (uint64_t start = 0; start < length; start += 64) {
    const unsigned char *at = text + start;
    if (start + 64 >= length) {
      at = text + length - 64, factor = FARM_K1 + ((z & 0xff) << 1), weight = 9;
      w[0] += (length - 1) % 64, v[0] += w[0], w[0] += v[0];
    }
    uint64_t next_z = farm_rotate(x + y + v[0] + farm_word(at + 8), 37) * factor ^ w[1] * weight;
    y = farm_rotate(y + v[1] + farm_word(at + 48), 42) * factor + v[0] * weight + farm_word(at + 40);
    x = farm_rotate(z + w[0], 33) * factor, z = next_z;
    farm_absorb(at, v[1] * factor, z + w[0], v);
    farm_absorb(at + 32, x + w[1], y + farm_word(at + 16), w);
  }
  return farm_merge(farm_merge(v[0], w[0], factor) + farm_mix(y) * FARM_K0 + z, farm_merge(v[1], w[1], factor) + x,
                    factor);
}

static inline uint64_t farm_fingerprint(const unsigned char *text, uint64_t length) {
  uint64_t factor = FARM_K2 + 2 * length;
  const unsigned char *end = text + length;
  if (length > 64) return farm_blocks(text, length);
  if (length > 16) {
    uint64_t a = farm_word(text) * (length > 32 ? FARM_K2 : FARM_K1), b = farm_word(text + 8);
    uint64_t c = farm_word(end - 8) * factor, d = farm_word(end - 16) * FARM_K2;
    uint64_t y = farm_rotate(a + b, 43) + farm_rotate(c, 30) + d;
    uint64_t z = farm_merge(y, a + farm_rotate(b + FARM_K2, 18) + c, factor);
    if (length <= 32) return z;
    uint64_t e = farm_word(text + 16) * factor, f = farm_word(text + 24);
    uint64_t g = (y + farm_word(end - 32)) * factor, h = (z + farm_word(end - 24)) * factor;
    return farm_merge(farm_rotate(e + f, 43) + farm_rotate(g, 30) + h, e + farm_rotate(f + a, 18) + g, factor);
  }
  if (length >= 8) {
    uint64_t a = farm_word(text) + FARM_K2, b = farm_word(end - 8);
    return farm_merge(farm_rotate(b, 37) * factor + a, (farm_rotate(a, 25) + b) * factor, factor);
  }
  if (length >= 4) return farm_merge(length + (farm_read(text, 4) << 3), farm_read(end - 4, 4), factor);
  if (!length) return FARM_K2;
  uint64_t y = text[0] + ((uint64_t)text[length / 2] << 8), z = length + ((uint64_t)end[-1] << 2);
  return farm_mix(y * FARM_K2 ^ z * FARM_K0) * FARM_K2;
}
