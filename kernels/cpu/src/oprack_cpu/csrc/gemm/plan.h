/* Cuts a product into tasks. The depth is cut by shape alone, so results do not depend on the number of threads. */
#pragma once

#include "float32.h"

enum {
  TASK_WORK = 32768 * LANES, /* The multiplications that are worth another thread. */
  IN_PLACE_DEPTH = 16,       /* Rows of a large unpacked B that are read side by side. */
};

/* A small result of a long sum is computed in parts: that gives tasks, and keeps each float32 sum short. */
static inline int64_t count_splits(const gemm *g) {
  if (!g->fills_c || !g->arithmetic->add_parts) return 1;
  return max(1, min(min(g->depth.count / 2048, 256), (1 << 19) / c_size(g)));
}

/* Chooses the grid of blocks that should finish first. Each block pays for reading its rows of A and packing
 * its columns of B, and more rounds of smaller blocks even out threads of unequal speed. */
static inline void choose_blocks(gemm *g, int64_t workers) {
  int64_t tiles = divide_up(g->rows.count, TILE_ROWS), panels = divide_up(g->columns, g->panel);
  int64_t room = g->fetches_ahead ? MAX_B_BLOCK / 4 : g->packs_a ? WIDE_B_BLOCK : MAX_B_BLOCK;
  int64_t fewest = divide_up(panels, max(1, room / (g->depth_block * g->panel)));
  int64_t copies = g->batch.count * g->splits;
  double best = INFINITY;
  for (int64_t across = fewest; across <= min(panels, fewest + 4 * (workers - 1)); across++)
    for (int64_t wanted = workers; wanted <= (workers > 1 ? 4 * workers : 1); wanted += workers) {
      int64_t rows = divide_up(tiles, divide_up(wanted, across * copies)) * TILE_ROWS;
      int64_t columns = divide_up(panels, across) * g->panel;
      int64_t rounds = divide_up(copies * divide_up(g->rows.count, rows) * divide_up(g->columns, columns), workers);
      double time = (rounds + 0.1) * (rows + (g->packed_b ? 3 : 10)) * (columns + (g->packs_a ? 16 : 4));
      if (time < best) best = time, g->row_block = rows, g->column_block = columns;
    }
  g->row_blocks = divide_up(g->rows.count, g->row_block);
  g->column_blocks = divide_up(g->columns, g->column_block);
}

/* Packs a constant B once for all plans that read it in the same order. */
static inline const float *share_packed_b(oprack_call *call, const gemm *g, int b_input) {
  char key[1024];
  int length =
      snprintf(key, sizeof key, "panels %d %d %lld %lld %lld %lld", LANES, (int)g->arithmetic->kind,
               (long long)g->panel, (long long)g->columns, (long long)g->b_column_step, (long long)g->origin.b);
  const walk *walks[] = {&g->depth, &g->batch};
  for (int w = 0; w < 2; w++)
    for (const loop *l = walks[w]->loops; l < walks[w]->loops + walks[w]->rank; l++)
      length +=
          snprintf(key + length, sizeof key - length, " %d:%lld*%lld", w, (long long)l->size, (long long)l->step.b);
  constant_b constant = {g, input_floats(call, b_input)};
  return oprack_share(call, b_input, key, g->batch.count * packed_b_size(g) * sizeof(float), pack_constant_b,
                      &constant);
}

/* Whether the rows of B are contiguous and evenly spaced, as the tile needs them. */
static inline bool b_is_plain(const gemm *g) {
  const loop *loops = g->depth.loops;
  for (int i = 1; i < g->depth.rank; i++)
    if (loops[i].step.b != loops[i - 1].step.b * loops[i - 1].size) return false;
  return g->b_column_step == 1 && g->arithmetic->sweep && (!gemm_shift(g) || g->columns % LANES == 0);
}

/* The distance between packed rows of A: an odd number of cache lines, so that they do not evict each other. */
static inline int64_t packed_a_pitch(const gemm *g) { return round_up(g->depth_block * gemm_words(g), 32) + 16; }

/* Panels of equal width: 80 columns are better done as 48 and 32 than as 64 and 16. */
static inline int64_t panel_for(int64_t columns) { return even_block(divide_up(columns, LANES), TILE_VECTORS) * LANES; }

enum { NO_CONSTANT = -1 };

/* Fills in the rest of `g`, and packs B now if the input `b_input` is constant. The caller reserves `shared_bytes` and
 * `worker_bytes`. */
OUTLINE oprack_status plan_gemm(oprack_call *call, gemm *g, int b_input) {
  if (g->batch.too_deep || g->rows.too_deep) return OPRACK_DECLINED;
  if (!c_size(g)) return OPRACK_OK;
  int64_t depth = g->depth.count, a_step = g->depth.loops[0].step.a, words = gemm_words(g);
  g->panel = panel_for(g->columns);
  if (depth && b_input != NO_CONSTANT && input_floats(call, b_input) &&
      !(g->packed_b = share_packed_b(call, g, b_input)))
    return OPRACK_RESOURCE_EXHAUSTED;

  g->fetches_ahead = g->packed_b && g->rows.count > 3 && g->rows.count <= 512;
  bool small_b = depth * g->columns <= 8192;
  g->b_in_place = !g->packed_b && b_is_plain(g) &&
                  g->rows.count <= (small_b                         ? 4
                                    : LANES == 16 && !gemm_shift(g) ? 1
                                                                    : 2) *
                                       TILE_ROWS;
  g->packs_a = a_step >= 256 && g->rows.loops[0].step.a == words && g->rows.loops[0].size >= LANES;
  g->split_depth = divide_up(max(depth, 1), count_splits(g));
  g->splits = divide_up(max(depth, 1), g->split_depth);
  bool sweeps_b = g->b_in_place && !small_b && g->columns > 4 * g->panel;
  g->sweeps = sweeps_b && g->rows.count == 1 && g->depth.rank == 1;
  /* If packing B takes as long as multiplying it, shallow blocks pay: their rows are long, which memory does best. */
  bool mostly_packs =
      !g->packed_b && !small_b && g->b_column_step == 1 && g->rows.count <= 6 * TILE_ROWS && g->columns > 4 * g->panel;
  /* Rows that lie a multiple of 1 KB apart compete for the same few places in the first cache. */
  int64_t side_by_side = g->depth.loops[0].step.b % 256 || g->sweeps ? IN_PLACE_DEPTH : IN_PLACE_DEPTH / 2;
  g->depth_block = even_block(g->split_depth, sweeps_b       ? side_by_side
                                              : mostly_packs ? 64
                                              : a_step > 1   ? 256
                                                             : MAX_DEPTH);

  /* With few rows, the time goes into reading B. */
  double work = (double)g->batch.count * max(g->rows.count, 8) * round_up(g->columns, LANES) * (depth + 8);
  int64_t workers =
      work < (double)TASK_WORK * oprack_workers(call) ? max(1, (int64_t)(work / TASK_WORK)) : oprack_workers(call);
  choose_blocks(g, workers);
  /* Blocks of whole rows follow each other in memory, as those of a packed B do. */
  g->fetches_ahead |= mostly_packs && !g->b_in_place && g->column_blocks == 1 && g->depth.rank == 1 &&
                      g->depth.loops[0].step.b == g->columns && g->arithmetic->sweep;
  int64_t tasks = g->batch.count * g->splits * g->row_blocks * g->column_blocks;
  g->grain = workers == 1 ? tasks : max(1, tasks / (8 * workers));

  int64_t b_floats = g->packed_b ? 0 : g->depth_block * (g->b_in_place ? g->panel : g->column_block);
  g->worker_bytes = (b_floats + (g->packs_a ? BAND_ROWS * packed_a_pitch(g) : 0)) * sizeof(float);
  g->shared_bytes = (g->splits - 1) * c_size(g) * sizeof(float);
  return OPRACK_OK;
}
