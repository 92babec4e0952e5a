/* The one loop under the ops that round floats to levels, or turn levels back into floats. */
#pragma once

#include "../simd/arrays.h"
#include "../unfused.h"

/* y = round((clip(x, low, high) - origin) * scale + shift) * step + offset, with these numbers for each channel.
 * A gradient passes where x is from low to high, or everywhere if `origin` is not 0. */
enum { LEVEL_LOW, LEVEL_HIGH, LEVEL_ORIGIN, LEVEL_SCALE, LEVEL_SHIFT, LEVEL_STEP, LEVEL_OFFSET, LEVEL_NUMBERS };
typedef struct {
  float low, high, origin, scale, shift, step, offset;
} level_formula;

typedef enum { UNROUNDED, HALF_TO_EVEN, HALF_UP, HALF_AWAY, MASKED } level_mode;
enum { LEVEL_BLOCK = 1024 };

typedef struct {
  const oprack_tensor *in, *out;
  const float *gradients;
  level_mode mode;
  float lowest, highest;   /* The levels of a quantized output. */
  int64_t channels, inner; /* The input is [any, channels, inner]. */
  int64_t copies, width;   /* The table has `copies` columns for each channel, and `width` in all. */
  float *table;            /* A row for each number of the formula. */
} level_job;

/* Channels that change within a vector get a column for each element, repeated until the rows are long. */
OUTLINE bool level_start(oprack_call *call, level_job *job, int64_t axis) {
  job->channels = axis < 0 ? 1 : job->in->shape[axis];
  job->inner = job->channels == 1 ? job->in->size : axes_size(job->in, axis + 1, job->in->rank);
  bool by_element = job->inner < 4 * LANES;
  job->copies = by_element ? job->inner : 1;
  job->width = by_element ? round_up(256, job->channels * job->inner) : job->channels;
  return (job->table = oprack_allocate_temporary(call, sizeof(level_formula) * (size_t)job->width));
}

OUTLINE void level_set(const level_job *job, int64_t channel, level_formula f) {
  const float numbers[] = {f.low, f.high, f.origin, f.scale, f.shift, f.step, f.offset};
  for (int64_t first = channel * job->copies; first < job->width; first += job->channels * job->copies)
    for (int64_t column = first; column < first + job->copies; column++)
      UNROLLED(k, LEVEL_NUMBERS) job->table[k * job->width + column] = numbers[k];
}

INLINE vec level_nearest(vec x) {
  vec size = absolute(x);
  return with_sign_of(choose(less(size, splat(0x1p23f)), (size + 0x1p23f) - 0x1p23f, size), x);
}

INLINE vec level_floor(vec x) {
  vec nearest = level_nearest(x);
  return choose(less(x, nearest), nearest - 1, nearest);
}

INLINE vec level_of(level_mode mode, vec x, const vec *p, const float *gradients, int lanes) {
  UNFUSED_BODY
  vec y = at_most(at_least(x, p[LEVEL_LOW]), p[LEVEL_HIGH]);
  if (mode == MASKED) {
    mask inside = equal(x, at_least(x, p[LEVEL_LOW])) & equal(x, at_most(x, p[LEVEL_HIGH]));
    mask is_range = (mask) ~(is_nan(p[LEVEL_LOW]) | is_nan(p[LEVEL_HIGH]));
    return choose((inside & is_range) | less(splat(0), p[LEVEL_ORIGIN]), load_part(gradients, lanes), splat(0));
  }
  y = (y - p[LEVEL_ORIGIN]) * p[LEVEL_SCALE] + p[LEVEL_SHIFT];
  if (mode == HALF_TO_EVEN) y = level_nearest(y);
  if (mode == HALF_UP) y = level_floor(y + 0.5f);
  if (mode == HALF_AWAY) y = with_sign_of(level_floor(absolute(y) + 0.49999997f), y);
  return y * p[LEVEL_STEP] + p[LEVEL_OFFSET];
}

/* Handles `count` elements from number `at` on. */
INLINE void level_span(const level_job *job, level_mode mode, const float *x, float *y, int64_t at, int64_t count) {
  const float *table = job->table, *gradients = mode == MASKED ? job->gradients + at : x;
  int64_t width = job->width;
  for (int64_t n; count; at += n, x += n, y += n, gradients += n, count -= n) {
    vec p[LEVEL_NUMBERS];
    if (job->inner < 4 * LANES) {
      const float *columns = table + at % width;
      n = min(count, width - at % width);
      EACH_VECTOR(i, lanes, n, UNROLLED(k, LEVEL_NUMBERS) p[k] = load_part(columns + k * width + i, lanes);
                  store_part(y + i, level_of(mode, load_part(x + i, lanes), p, gradients + i, lanes), lanes));
    } else {
      n = min(count, job->inner - at % job->inner);
      UNROLLED(k, LEVEL_NUMBERS) p[k] = splat(table[k * width + at / job->inner % width]);
      EACH_VECTOR(i, lanes, n,
                  store_part(y + i, level_of(mode, load_part(x + i, lanes), p, gradients + i, lanes), lanes));
    }
  }
}

#define EACH_LEVEL_TYPE(X) \
  X(OPRACK_QINT8, int8_t) X(OPRACK_QUINT8, uint8_t) X(OPRACK_QINT16, int16_t) X(OPRACK_QUINT16, uint16_t)

UNFUSED OUTLINE void level_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  UNFUSED_BODY(void) worker;
  const level_job *job = context;
  int32_t from = job->in->type, to = job->out->type;
  float block[LEVEL_BLOCK];
  for (int64_t at = begin; at < end; at += LEVEL_BLOCK) {
    int64_t count = min(end - at, LEVEL_BLOCK);
    const float *x = from == OPRACK_FLOAT32 ? (const float *)job->in->data + at : block;
    float *y = to == OPRACK_FLOAT32 ? (float *)job->out->data + at : block;
#define READ(code, type)                                      \
  if (from == code) {                                         \
    const type *levels = (const type *)job->in->data + at;    \
    for (int64_t i = 0; i < count; i++) block[i] = levels[i]; \
  }
    EACH_LEVEL_TYPE(READ)
#undef READ
    switch (job->mode) {
    case UNROUNDED: level_span(job, UNROUNDED, x, y, at, count); break;
    case HALF_TO_EVEN: level_span(job, HALF_TO_EVEN, x, y, at, count); break;
    case HALF_UP: level_span(job, HALF_UP, x, y, at, count); break;
    case HALF_AWAY: level_span(job, HALF_AWAY, x, y, at, count); break;
    case MASKED: level_span(job, MASKED, x, y, at, count); break;
    }
    if (to == OPRACK_FLOAT32) continue;
    vec lowest = splat(job->lowest), highest = splat(job->highest); /* NaN becomes the lowest level. */
    EACH_VECTOR(i, lanes, count, vec v = load_part(block + i, lanes);
                store_part(block + i, choose(less(lowest, v), at_most(v, highest), lowest), lanes));
#define WRITE(code, type)                                                    \
  if (to == code) {                                                          \
    type *levels = (type *)job->out->data + at;                              \
    for (int64_t i = 0; i < count; i++) levels[i] = (type)(int32_t)block[i]; \
  }
    EACH_LEVEL_TYPE(WRITE)
#undef WRITE
  }
}

INLINE oprack_status level_finish(oprack_call *call, level_job *job) {
  oprack_parallel_for(call, job->in->size, GRAIN, level_task, job);
  return OPRACK_OK;
}

static inline oprack_status level_prepare(oprack_call *call) {
  return oprack_input(call, 0)->size ? OPRACK_OK : OPRACK_DECLINED;
}

/* These keep a NaN, which `fminf` and `fmaxf` do not. */
INLINE float smaller_of(float a, float b) { return a < b || a != a ? a : b; }
INLINE float larger_of(float a, float b) { return a > b || a != a ? a : b; }
