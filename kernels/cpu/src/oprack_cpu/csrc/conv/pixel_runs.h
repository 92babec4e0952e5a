/* Convolutions with few outputs or a short sum, for which the general tile is too small and too slow to set up. A panel
 * of the filter stays in the first cache while a taller tile moves along a run of evenly spaced pixels. The sums are
 * those of the general tile, in the same order, so either may take any pixel. */
#pragma once

#include "../gemm/gemm.h"

enum {
  TALL_ROWS = 8,
  RUN_PIXELS = 120, /* A multiple of both heights. Their inputs stay in the cache from one panel to the next. */
};

/* Where each term of the sum lies in A. With these, a window's short rows make one loop. */
typedef struct {
  int64_t depth, at[MAX_DEPTH]; /* The depth is 0 if the general tile does better. */
} term_list;

typedef struct {
  const term_list *terms;
  const epilogue *epilogue;
  const float *a, *b;
  float *c;
  int64_t a_step, c_step, c_at, column;
  int lanes;
} pixel_run;

static inline bool suits_runs(const gemm *g) {
  const int64_t depth = g->depth.count;
  return depth && depth <= g->depth_block && g->splits == 1 && g->batch.count == 1 && !g->packs_a &&
         g->rows.loops[0].size >= 2 * TILE_ROWS && depth * g->panel <= 8192 &&
         (g->panel < TILE_VECTORS * LANES || depth <= 48 || g->columns <= 2 * g->panel);
}

OUTLINE void list_terms(term_list *terms, const gemm *g, bool is_wanted) {
  terms->depth = is_wanted ? g->depth.count : 0;
  cursor k = cursor_at(&g->depth, 0);
  for (int64_t i = 0; i < terms->depth; i++, cursor_advance(&k, 1)) terms->at[i] = k.at.a;
}

/* Computes `tiles` times `rows` pixels, from the `first` on. */
INLINE void cross_pixels(const pixel_run *run, int64_t first, int64_t tiles, int rows, int vectors) {
  const pixel_run p = *run;
  const int64_t *end = p.terms->at + p.terms->depth;
  for (int64_t pixel = first; pixel < first + tiles * rows; pixel += rows) {
    vec sums[TALL_ROWS][BLOCK_VECTORS];
    const float *a[TALL_ROWS], *b = p.b;
    UNROLLED(r, rows) a[r] = p.a + (pixel + r) * p.a_step;
    EACH_SUM(r, v) sums[r][v] = splat(0);
#pragma GCC unroll 2
    for (const int64_t *k = p.terms->at; k < end; k++, b += vectors * LANES) {
      vec weights[BLOCK_VECTORS];
      UNROLLED(v, vectors) weights[v] = load_once(b + v * LANES, LANES);
      EACH_SUM(r, v) sums[r][v] = multiply_add(splat(a[r][*k]), weights[v], sums[r][v]);
    }
    int64_t row_at[TALL_ROWS];
    UNROLLED(r, rows) row_at[r] = p.c_at + (pixel + r) * p.c_step;
    finish_block(sums, rows, vectors, p.lanes, p.epilogue, p.c, row_at, p.column);
  }
}

INLINE int tall_rows(int64_t vectors) { return vectors < TILE_VECTORS ? TALL_ROWS : TILE_ROWS; }

/* Whether tiles of the full height and of one row less make up exactly this many pixels. */
INLINE bool fills_tiles(int64_t pixels, int rows) { return divide_up(pixels, rows) * (rows - 1) <= pixels; }

#define DEFINE_RUN(name, vectors)                                                 \
  OUTLINE void name##_##vectors(const pixel_run *run, int64_t pixels) {           \
    const int rows = tall_rows(vectors);                                          \
    const int64_t tiles = divide_up(pixels, rows), lower = tiles * rows - pixels; \
    cross_pixels(run, 0, tiles - lower, rows, vectors);                           \
    cross_pixels(run, (tiles - lower) * rows, lower, rows - 1, vectors);          \
  }
#define LIST_RUN(name, vectors) name##_##vectors,
EACH_WIDTH(DEFINE_RUN, cross_pixels)

/* Computes the columns up to `end`, of a B that is packed in panels. Returns the first that it had to leave. */
OUTLINE int64_t multiply_pixels(pixel_run run, int64_t pixels, int64_t panel, int64_t end) {
  static void (*const by_width[])(const pixel_run *, int64_t) = {EACH_WIDTH(LIST_RUN, cross_pixels)};
  const bool fills_tall = fills_tiles(pixels, TALL_ROWS), fills_wide = fills_tiles(pixels, TILE_ROWS);
  for (; run.column < end; run.column += panel, run.b += panel * run.terms->depth) {
    const int64_t width = min(panel, end - run.column), vectors = divide_up(width, LANES);
    if (!(vectors < TILE_VECTORS ? fills_tall : fills_wide)) return run.column;
    run.lanes = (int)(width - (vectors - 1) * LANES);
    by_width[vectors - 1](&run, pixels);
  }
  return end;
}

/* `multiply_block`, for a product whose B is packed. */
OUTLINE void multiply_runs(const gemm_job *job, const term_list *terms, block b) {
  if (!terms->depth) {
    multiply_block(job, b, NULL);
    return;
  }
  const gemm *g = job->gemm;
  const offsets step = g->rows.loops[0].step;
  const int64_t end = b.row + b.rows, last = b.column + b.columns;
  pixel_run run = {terms,
                   has_epilogue(&g->epilogue) ? &job->epilogue : NULL,
                   .c = job->c,
                   .a_step = step.a,
                   .c_step = step.c,
                   .column = b.column};
  run.b = g->packed_b + b.column * terms->depth;
  for (cursor pixel = cursor_at(&g->rows, b.row); b.row < end; b.row += b.rows, cursor_advance(&pixel, b.rows)) {
    b.rows = min(cursor_run(&pixel), end - b.row);
    if (b.rows > 3 * RUN_PIXELS / 2) b.rows = RUN_PIXELS;
    run.a = job->a + b.at.a + pixel.at.a, run.c_at = b.at.c + pixel.at.c;
    const int64_t left = multiply_pixels(run, b.rows, g->panel, last);
    if (left < last) multiply_block(job, (block){0, b.row, b.rows, left, last - left, 0, b.at}, NULL);
  }
}

typedef struct {
  gemm_job job;
  term_list terms;
} runs_job;

OUTLINE void start_runs(runs_job *runs, oprack_call *call, const gemm *g, const float *a, float *c) {
  runs->job = (gemm_job){call, g, a, NULL, c, NULL, bind_epilogue(call, &g->epilogue)};
  list_terms(&runs->terms, g, suits_runs(g));
}

static inline void runs_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const runs_job *runs = context;
  for (int64_t task = begin; task < end; task++)
    multiply_runs(&runs->job, &runs->terms, block_of(runs->job.gemm, task));
}

/* The scratch in which `with_packed_b` packs a B that is not constant. */
static inline size_t packing_bytes(const gemm *g) { return g->packed_b ? 0 : packed_b_size(g) * sizeof(float); }

static inline gemm with_packed_b(gemm g, const float *b, float *scratch) {
  if (!g.packed_b) pack_constant_b(&(constant_b){&g, b}, scratch), g.packed_b = scratch;
  return g;
}

/* `run_gemm`, for a product that `suits_runs`. */
OUTLINE void run_by_runs(oprack_call *call, const gemm *planned, const float *a, const float *b, float *scratch) {
  const gemm g = with_packed_b(*planned, b, scratch);
  runs_job runs;
  start_runs(&runs, call, &g, a, output_floats(call, 0));
  oprack_parallel_for(call, g.row_blocks * g.column_blocks, g.grain, runs_task, &runs);
}
