/* Runs a planned product. For each block of B, which stays in the second cache, every tile of rows crosses all
 * of the block's panels. */
#pragma once

#include "plan.h"

typedef struct {
  oprack_call *call;
  const gemm *gemm;
  const float *a;
  const void *b;
  float *c, *partials;
  epilogue epilogue;
} gemm_job;

/* Where the tile finds a block of B. `last` is a narrower panel, if some columns are left over. */
typedef struct {
  const float *first, *last;
  int64_t step, last_step; /* From row to row. */
  int64_t distance;        /* From panel to panel. */
  int64_t columns;
  int64_t next, depth; /* The distance to the block that is read after this one, or 0; and its rows. */
} panels;

/* Finds the block of `columns` that starts at (k, column), and packs into `scratch` what cannot be read in place. */
static inline panels find_panels(const gemm *g, const void *b, int64_t batch, int64_t k, int64_t column,
                                 int64_t columns, const span *spans, const span *spans_end, float *scratch) {
  const int shift = gemm_shift(g);
  const int64_t last = columns / g->panel * g->panel, skipped = last >> shift;
  const int64_t width = g->panel >> shift, pitch = round_up(columns - last, LANES) >> shift;
  int64_t depth = g->depth_block;
  if (g->packed_b) {
    depth = g->depth.count;
    const float *packed = g->packed_b + batch * packed_b_size(g) + (column >> shift) * depth;
    int64_t next = k + g->depth_block < depth ? g->depth_block * width : (g->column_block >> shift) * depth - k * width;
    const float *first = packed + k * width, *narrower = packed + skipped * depth + k * pitch;
    if (!g->fetches_ahead) next = 0;
    return (panels){first, narrower, width, pitch, width * depth, columns, next, g->depth_block};
  }
  b = b_moved(g->arithmetic, b, column * g->b_column_step);
  if (!g->b_in_place) {
    g->arithmetic->pack_b(g, scratch, depth, b, columns, spans, spans_end);
    /* To be fetched ahead, the next block must be one run of memory, about as long as this one is when packed. */
    const intptr_t next = (intptr_t)b_moved(g->arithmetic, b, (k + depth) * g->columns) - (intptr_t)scratch;
    return (panels){scratch,
                    scratch + skipped * depth,
                    width,
                    pitch,
                    width * depth,
                    columns,
                    g->fetches_ahead ? next / (intptr_t)sizeof(float) : 0,
                    depth};
  }
  const int64_t step = g->depth.loops[0].step.b >> shift;
  const float *first = (const float *)b + k * step;
  if (columns % LANES == 0) return (panels){first, first + skipped, step, step, width, columns, 0, 0};
  pack_b(g, scratch, depth, (const float *)b + last, columns - last, spans, spans_end);
  return (panels){first, scratch, step, pitch, width, columns, 0, 0};
}

INLINE void run_tile(const tile *t, int64_t rows, int64_t vectors) {
  t->arithmetic->tiles[rows - 1][vectors - 1](t);
  if (rows >= FINISHING_ROWS || !t->epilogue) return;
  for (int64_t r = 0, end = t->column + (t->panels * vectors - 1) * LANES + t->lanes; r < rows; r++)
    t->arithmetic->finish_row(t->epilogue, t->c, t->c_rows[r], t->column, end);
}

/* The last tiles are evened out, since one or two rows would wait for B. */
INLINE int64_t next_tile_rows(int64_t left) {
  if (left > 3 * TILE_ROWS) return TILE_ROWS;
  return left > 2 * TILE_ROWS ? divide_up(left, 3) : left > TILE_ROWS ? divide_up(left, 2) : left;
}

/* Multiplies the next `count` rows by a block of B. If `a_pitch` is not 0, `a` holds just those rows, packed. */
static inline void multiply_rows(tile *t, const float *a, int64_t a_pitch, cursor *row, int64_t count, int64_t c_offset,
                                 const panels *b, int64_t panel) {
  const offsets step = row->walk->loops[0].step;
  const int64_t first_column = t->column, whole = b->columns / panel, left = b->columns % panel;
  if (!t->arithmetic) t->arithmetic = &float32_arithmetic;
  t->panel_step = b->distance;
  /* Each tile fetches its share of the next block, so that memory works while the core does. */
  t->ahead = b->next * sizeof(float);
  t->ahead_step = b->next ? min(64, divide_up(b->step * sizeof(float), divide_up(count, TILE_ROWS))) : 0;
  /* With no block to fetch, it fetches later rows of A, if they are one run of memory. */
  const bool fetches_a =
      LANES == 16 && !b->next && !a_pitch && t->spans_end - t->spans == 1 && t->spans->length == step.a;
  for (int64_t done = 0, rows; done < count; done += rows, t->ahead += t->ahead_step * b->depth) {
    rows = next_tile_rows(count - done);
    for (int64_t r = 0, run; r < rows; r += run, cursor_advance(row, run)) {
      run = min(cursor_run(row), rows - r);
      for (int64_t i = 0; i < run; i++) {
        t->a[r + i] = a + (a_pitch ? (done + r + i) * a_pitch : row->at.a + i * step.a);
        t->c_rows[r + i] = c_offset + row->at.c + i * step.c;
      }
    }
    if (fetches_a) {
      t->ahead = (intptr_t)t->a[0] - (intptr_t)b->first + 2 * TILE_ROWS * step.a * (int64_t)sizeof(float);
      t->ahead_step = TILE_ROWS * sizeof(float);
    }
    t->b = b->first, t->b_step = b->step, t->panels = whole, t->lanes = LANES;
    if (whole) run_tile(t, rows, panel / LANES);
    if (!left) continue;
    t->b = b->last, t->b_step = b->last_step, t->panels = 1, t->lanes = (int)((left - 1) % LANES + 1);
    t->column += whole * panel;
    run_tile(t, rows, divide_up(left, LANES));
    t->column = first_column;
  }
}

/* What one task computes. */
typedef struct {
  int64_t batch, row, rows, column, columns, split;
  offsets at; /* Of the batch. */
} block;

static inline block block_of(const gemm *g, int64_t task) {
  int64_t column = task % g->column_blocks * g->column_block,
          row = task / g->column_blocks % g->row_blocks * g->row_block;
  int64_t part = task / g->column_blocks / g->row_blocks, batch = part / g->splits;
  return (block){batch,
                 row,
                 min(g->row_block, g->rows.count - row),
                 column,
                 min(g->column_block, g->columns - column),
                 part % g->splits,
                 moved(g->origin, cursor_at(&g->batch, batch).at, 1)};
}

/* Multiplies a block over the depth from `k` up to `end`. `t` comes with what concerns C. */
static inline void multiply_depth(const gemm_job *job, const block *at, tile t, int64_t k, int64_t end,
                                  float *scratch) {
  const gemm *g = job->gemm;
  const float *a = job->a + at->at.a;
  int64_t a_step = g->depth.loops[0].step.a, a_pitch = g->packs_a ? packed_a_pitch(g) : 0;
  span spans[MAX_DEPTH], *spans_end = list_spans(spans, &g->depth, k, end);
  panels b = find_panels(g, b_moved(g->arithmetic, job->b, at->at.b), at->batch, k, at->column, at->columns, spans,
                         spans_end, scratch + BAND_ROWS * a_pitch);
  cursor row = cursor_at(&g->rows, at->row);
  if (!g->packs_a) {
    t.spans = spans, t.spans_end = spans_end, t.a_step = a_step;
    multiply_rows(&t, a, 0, &row, at->rows, at->at.c, &b, g->panel);
    return;
  }
  const span packed = {.length = end - k};
  t.spans = &packed, t.spans_end = &packed + 1, t.a_step = gemm_words(g);
  for (int64_t left = at->rows; left > 0; left -= BAND_ROWS) {
    pack_a(gemm_words(g), scratch, a_pitch, a, row, min(left, BAND_ROWS), a_step, spans, spans_end);
    multiply_rows(&t, scratch, a_pitch, &row, min(left, BAND_ROWS), at->at.c, &b, g->panel);
  }
}

static inline void multiply_block(const gemm_job *job, block b, float *scratch) {
  const gemm *g = job->gemm;
  const offsets step = g->depth.loops[0].step;
  epilogue finish = job->epilogue;
  if (finish.scale && g->grouped) finish.scale += b.at.c;
  if (finish.bias && g->grouped) finish.bias += b.at.c;
  tile t = {.arithmetic = g->arithmetic,
            .c = b.split ? job->partials + (b.split - 1) * c_size(g) : job->c,
            .column = b.column,
            .fetches_c = c_size(g) > 2 * MAX_B_BLOCK && g->depth.count <= 128};
  int64_t k = b.split * g->split_depth, end = min(k + g->split_depth, g->depth.count);
  do { /* An empty sum still writes its zeros. */
    int64_t next = min(k + g->depth_block, end);
    t.epilogue = next == end && g->splits == 1 && has_epilogue(&g->epilogue) ? &finish : NULL;
    multiply_depth(job, &b, t, k, next, scratch);
    t.accumulate = true;
    /* A sweep takes one row from each of several long runs, which memory does best. */
    const int64_t run = g->sweeps ? (end - next - 1) / SWEEP_DEPTH : 0;
    for (k = next; k < next + run; k++) {
      offsets at = moved(b.at, step, k);
      g->arithmetic->sweep(t.c + at.c + b.column, job->a + at.a, run * step.a,
                           b_moved(g->arithmetic, job->b, at.b + b.column), run * step.b, b.columns);
    }
    k = next + run * SWEEP_DEPTH;
  } while (k < end);
}

static inline void gemm_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const gemm_job *job = context;
  float *scratch = oprack_worker_scratch(job->call, worker);
  for (int64_t task = begin; task < end; task++) multiply_block(job, block_of(job->gemm, task), scratch);
}

/* `shared` is scratch memory of `shared_bytes`. */
OUTLINE void run_gemm(oprack_call *call, const gemm *g, const float *a, const void *b, float *c, float *shared) {
  if (!c_size(g)) return;
  gemm_job job = {call, g, a, b, c, shared, bind_epilogue(call, &g->epilogue)};
  oprack_parallel_for(call, g->batch.count * g->splits * g->row_blocks * g->column_blocks, g->grain, gemm_task, &job);
  if (g->splits == 1) return;
  g->arithmetic->add_parts(call, c, shared, g->splits - 1, c_size(g));
  finish_output_by(g->arithmetic->finish_row, call, &g->epilogue);
}
