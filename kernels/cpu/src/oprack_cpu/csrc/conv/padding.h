/* A copy of a batch of images inside a frame of zeros, so that a convolution meets no edge. */
#pragma once

#include "../simd/arrays.h"
#include "window.h"

typedef struct {
  int64_t size, before, total;
} framed_axis;

typedef struct {
  int64_t images, channels;
  framed_axis z, y, x;
} frame;

/* The axis that holds the positions from `lowest` to `highest` as well as its own. */
static inline framed_axis frame_axis(int64_t size, int64_t lowest, int64_t highest) {
  int64_t before = max(0, -lowest);
  return (framed_axis){size, before, before + max(size, highest + 1)};
}

static inline framed_axis frame_inputs(const window_axis *a) {
  return frame_axis(a->in, -a->pad, (a->out - 1) * a->step + (a->taps - 1) * a->rate - a->pad);
}

static inline framed_axis frame_outputs(const window_axis *a) {
  return frame_axis(a->out, (a->pad - (a->taps - 1) * a->rate) / a->step, (a->in - 1 + a->pad) / a->step);
}

/* The frame for all inputs that a window reads, and for all outputs that the inputs' gradient reads. */
static inline frame frame_for_inputs(const window *w) {
  return (frame){w->images, w->in_channels, frame_inputs(&w->z), frame_inputs(&w->y), frame_inputs(&w->x)};
}
static inline frame frame_for_outputs(const window *w) {
  return (frame){w->images, w->out_channels, frame_outputs(&w->z), frame_outputs(&w->y), frame_outputs(&w->x)};
}

static inline int64_t frame_row(const frame *f) { return f->x.total * f->channels; }
static inline int64_t frame_plane(const frame *f) { return f->y.total * frame_row(f); }
static inline int64_t frame_image(const frame *f) { return f->z.total * frame_plane(f); }

/* The offset of the first image's pixel (z, y, x). */
static inline int64_t frame_offset(const frame *f, int64_t z, int64_t y, int64_t x) {
  return (f->z.before + z) * frame_plane(f) + (f->y.before + y) * frame_row(f) + (f->x.before + x) * f->channels;
}

static inline bool frame_is_empty(const frame *f) {
  return f->z.total == f->z.size && f->y.total == f->y.size && f->x.total == f->x.size;
}

/* Huge rates or pads can ask for a frame that dwarfs the images. */
static inline bool frame_is_wasteful(const frame *f) {
  double pixels = (double)f->z.total * f->y.total * f->x.total;
  return pixels > 64.0 * f->z.size * f->y.size * f->x.size && pixels * f->images * f->channels > 1 << 24;
}

static inline size_t frame_bytes(const frame *f) {
  return frame_is_empty(f) ? 0 : round_up(f->images * frame_image(f) * sizeof(float), 64);
}

/* Writes the rows from `begin` up to `end` of all framed images. */
OUTLINE void frame_rows(const frame *f, const float *images, float *to, int64_t begin, int64_t end) {
  int64_t width = f->x.size * f->channels, before = f->x.before * f->channels, total = frame_row(f);
  for (int64_t row = begin; row < end; row++, to += total) {
    int64_t plane = row / f->y.total, image = plane / f->z.total, done = 0;
    int64_t z = plane % f->z.total - f->z.before, y = row % f->y.total - f->y.before;
    if (z >= 0 && z < f->z.size && y >= 0 && y < f->y.size) {
      memset(to, 0, before * sizeof(float));
      copy_floats(to + before, images + ((image * f->z.size + z) * f->y.size + y) * width, width);
      done = before + width;
    }
    memset(to + done, 0, (total - done) * sizeof(float));
  }
}

typedef struct {
  const frame *frame;
  const float *from;
  float *to;
} frame_job;

static inline void frame_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const frame_job *job = context;
  frame_rows(job->frame, job->from, job->to + begin * frame_row(job->frame), begin, end);
}

/* Returns the framed images: a copy in `scratch`, unless they need no frame. */
OUTLINE const float *frame_images(oprack_call *call, const frame *f, const float *images, float *scratch) {
  if (frame_is_empty(f)) return images;
  frame_job job = {f, images, scratch};
  oprack_parallel_for(call, f->images * f->z.total * f->y.total, grain_for(frame_row(f)), frame_task, &job);
  return scratch;
}
