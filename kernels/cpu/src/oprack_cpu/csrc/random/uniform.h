/* The stateless ops that draw uniform floats and integers, and the private ops on which all other samplers draw. */
#pragma once

#include "../simd/halves.h"
#include "philox.h"
#include "../unplanned.h"

enum { PHILOX_ALGORITHM = 1, THREEFRY_ALGORITHM = 2 };

typedef struct {
  philox stream;
  const oprack_tensor *out;
  int fraction_bits;  /* Of a float, or 0 for an integer. */
  uint64_t low, span; /* Of an integer. A span of 0 is the whole range. */
} draw_job;

INLINE void draw_floats(const draw_job *job, int32_t type, const uint64_t *blocks, int64_t first, int64_t count) {
  int32_t kept = (1 << job->fraction_bits) - 1;
  float unit = 1.0f / (float)(kept + 1);
  void *out = job->out->data;
  EACH_VECTOR(i, lanes, count, ivec bits = (ivec)load((const float *)blocks + i) & kept;
              store_as(type, out, first + i, __builtin_convertvector(bits, vec) * unit, lanes));
}

static inline void draw_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const draw_job *job = context;
  int32_t type = job->out->type;
  uint64_t blocks[2 * PHILOX_CHUNK], low = job->low, span = job->span;
  int64_t size = (int64_t)oprack_type_size(type), width = size == 8 ? 2 : 4;
  for (int64_t block = begin; block < end; block += PHILOX_CHUNK) {
    int64_t chunk = min(end - block, PHILOX_CHUNK), first = block * width;
    int64_t count = min(chunk * width, job->out->size - first);
    void *out = (char *)job->out->data + first * size;
    philox_fill(blocks, job->stream, block, chunk);
    if (type == OPRACK_FLOAT32) draw_floats(job, OPRACK_FLOAT32, blocks, first, count);
    else if (is_half(type)) draw_floats(job, type, blocks, first, count);
    else if (type == OPRACK_FLOAT64) /* The first word is the upper one. */
      for (int64_t i = 0; i < count; i++)
        ((double *)out)[i] = (double)(int64_t)((blocks[i] << 32 | blocks[i] >> 32) & ((1ull << 52) - 1)) * 0x1p-52;
    else if (!span) memcpy(out, blocks, (size_t)(count * size));
    else if (size == 8)
      for (int64_t i = 0; i < count; i++) ((uint64_t *)out)[i] = low + blocks[i] % span;
    else
      for (int64_t i = 0; i < count; i++)
        ((uint32_t *)out)[i] = (uint32_t)low + (uint32_t)(blocks[i / 2] >> (i & 1) * 32) % (uint32_t)span;
  }
}

/* The state is the number of a float's random bits, which may be those of a narrower type. */
static inline oprack_status draw_prepare(oprack_call *call) {
  int64_t type = oprack_attr_int(call, oprack_find_attr(call, "precision") ? "precision" : "dtype");
  int bits = type == OPRACK_FLOAT16 ? 10 : type == OPRACK_BFLOAT16 ? 7 : 23;
  return keep_plan(call, &bits, sizeof bits);
}

static inline oprack_status keyed_draw_prepare(oprack_call *call) {
  const oprack_tensor *algorithm = oprack_input(call, 3);
  return !algorithm->data || word_at(algorithm, 0) == THREEFRY_ALGORITHM ? OPRACK_DECLINED : draw_prepare(call);
}

/* The bounds of integers, if there are any, are the inputs from `bounds_at` on. */
OUTLINE oprack_status draw_from(oprack_call *call, philox stream, int bounds_at) {
  draw_job job = {stream, oprack_output(call, 0), *(const int *)oprack_state(call), 0, 0};
  if (bounds_at < oprack_input_count(call) && job.out->size) {
    uint64_t low = word_at(oprack_input(call, bounds_at), 0), high = word_at(oprack_input(call, bounds_at + 1), 0);
    bool is_signed = job.out->type != OPRACK_UINT64;
    if (is_signed ? (int64_t)low >= (int64_t)high : low >= high)
      return oprack_fail(call, OPRACK_INVALID_ARGUMENT,
                         is_signed ? "minval is %lld, and must be less than maxval, %lld"
                                   : "minval is %llu, and must be less than maxval, %llu",
                         (long long)low, (long long)high);
    job.low = low, job.span = high - low;
  }
  int64_t blocks = divide_up(job.out->size, oprack_type_size(job.out->type) == 8 ? 2 : 4);
  oprack_parallel_for(call, blocks, 16 * PHILOX_CHUNK, draw_task, &job);
  return OPRACK_OK;
}

/* The key and the counter that are the inputs from `at` on. */
INLINE philox philox_at(const oprack_call *call, int at) {
  const oprack_tensor *key = oprack_input(call, at), *counter = oprack_input(call, at + 1);
  return (philox){word_at(key, 0), word_at(counter, 0), word_at(counter, 1)};
}

static inline oprack_status seeded_draw_run(oprack_call *call) {
  return draw_from(call, philox_from_seed(oprack_input(call, 1)), 2);
}
static inline oprack_status keyed_draw_run(oprack_call *call) { return draw_from(call, philox_at(call, 1), 4); }

static inline oprack_status key_counter_run(oprack_call *call) {
  philox stream = philox_from_seed(oprack_input(call, 0));
  uint64_t *key = oprack_output(call, 0)->data, *counter = oprack_output(call, 1)->data;
  *key = stream.key, counter[0] = stream.low, counter[1] = stream.high;
  if (oprack_output_count(call) > 2) *(int32_t *)oprack_output(call, 2)->data = PHILOX_ALGORITHM;
  return OPRACK_OK;
}

static inline void philox_blocks_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_call *call = context;
  const uint64_t *offsets = oprack_input(call, 0)->data;
  philox stream = philox_at(call, 1);
  uint64_t blocks[2 * PHILOX_CHUNK] = {0};
  for (int64_t first = begin; first < end; first += PHILOX_CHUNK) {
    int64_t count = min(end - first, PHILOX_CHUNK);
    for (int64_t i = 0; i < count; i++) philox_count(blocks + 2 * i, stream, offsets[first + i]);
    philox_encrypt(blocks, count, stream.key);
    memcpy((uint32_t *)oprack_output(call, 0)->data + 4 * first, blocks, (size_t)count * 16);
  }
}

static inline oprack_status philox_blocks_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, 16 * PHILOX_CHUNK, philox_blocks_task, call);
  return OPRACK_OK;
}
