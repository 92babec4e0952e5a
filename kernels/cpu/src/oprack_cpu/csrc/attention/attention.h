/* Attention, for a block of queries at a time: their scores against all keys, the weights, and the weighted values.
 * A row of scores is whole when its softmax is taken, so masks, NaN and infinities act as in the separate ops. */
#pragma once

#include "../gemm/gemm.h"
#include "weights.h"

enum { QUERY, KEY, VALUE, FIRST_TERM, MAX_TERMS = 16, MAX_STACK_RANK = 8, QUERY_BLOCK = 8 * TILE_ROWS };

/* How an input or the output is laid out along the batch axes, the rows and the columns. */
typedef struct {
  int64_t batch[MAX_STACK_RANK], row, column;
} stack_layout;

typedef struct {
  int batch_rank, inputs, step_count;
  int64_t batch[MAX_STACK_RANK];
  stack_layout layouts[FIRST_TERM + MAX_TERMS + 1]; /* The output's is the last. */
  score_step steps[MAX_TERMS + 1];
  gemm scores, values;
  bool by_dots; /* With so few queries, transposing the keys would cost more than multiplying them. */
  int64_t query_block, blocks, key_block, pitch, keys_size, values_size, tasks, grain;
} attention_plan;

/* The scores of one query, LANES keys at a time. */
static inline void score_by_dots(float *scores, const float *query, const float *key, int64_t key_step, int64_t keys,
                                 int64_t depth) {
  for (int64_t first = 0; first < keys; first += LANES) {
    const float *rows[LANES];
    vec sums[LANES];
    UNROLLED(k, LANES) rows[k] = key + min(first + k, keys - 1) * key_step, sums[k] = splat(0);
    EACH_VECTOR(i, lanes, depth, {
      vec q = load_once(query + i, lanes);
      UNROLLED(k, LANES) sums[k] = multiply_add(q, load_part(rows[k] + i, lanes), sums[k]);
    });
    transpose_lanes(sums);
    UNROLLED(k, LANES - 1) sums[0] += sums[k + 1];
    store(scores + first, sums[0]);
  }
}

/* One item of the batch, such as one head of one sequence. */
typedef struct {
  const float *query, *key;
  float *out;
  panels keys, values;
  score_term terms[MAX_TERMS];
} attention_head;

static inline panels all_panels(const gemm *g, const float *b, float *scratch) {
  const span depth = {.length = g->depth.count};
  return find_panels(g, b, 0, 0, 0, g->columns, &depth, &depth + 1, scratch);
}

static inline void find_head(attention_head *head, const oprack_call *call, int64_t index, float *scratch) {
  const attention_plan *plan = oprack_state(call);
  int64_t at[FIRST_TERM + MAX_TERMS + 1] = {0};
  for (int axis = plan->batch_rank - 1; axis >= 0; index /= plan->batch[axis--])
    for (int i = 0; i <= plan->inputs; i++) at[i] += index % plan->batch[axis] * plan->layouts[i].batch[axis];
  head->query = input_floats(call, QUERY) + at[QUERY], head->key = input_floats(call, KEY) + at[KEY];
  head->out = output_floats(call, 0) + at[plan->inputs];
  if (!plan->by_dots) head->keys = all_panels(&plan->scores, head->key, scratch);
  head->values = all_panels(&plan->values, input_floats(call, VALUE) + at[VALUE], scratch + plan->keys_size);
  for (int i = FIRST_TERM; i < plan->inputs; i++) {
    const oprack_tensor *term = oprack_input(call, i);
    const bool is_bool = term->type == OPRACK_BOOL;
    head->terms[i - FIRST_TERM] = (score_term){(const char *)term->data + at[i] * (is_bool ? 1 : sizeof(float)),
                                               plan->layouts[i].row, plan->layouts[i].column, is_bool};
  }
}

static inline void score_queries(const attention_plan *plan, const attention_head *head, const score_rows *s) {
  const gemm *g = &plan->scores;
  const float *query = head->query + s->first * plan->layouts[QUERY].row;
  if (plan->by_dots) {
    for (int64_t r = 0; r < s->rows; r++)
      score_by_dots(s->scores + r * s->pitch, query + r * plan->layouts[QUERY].row, head->key, g->b_column_step,
                    g->columns, g->depth.count);
    return;
  }
  const span depth = {.length = g->depth.count};
  tile t = {.a_step = plan->layouts[QUERY].column, .spans = &depth, .spans_end = &depth + 1, .c = s->scores};
  for (; t.column < g->columns; t.column += plan->key_block) {
    panels keys = head->keys;
    keys.first += t.column / g->panel * keys.distance, keys.columns = min(plan->key_block, g->columns - t.column);
    cursor row = cursor_at(&g->rows, 0);
    multiply_rows(&t, query, 0, &row, s->rows, 0, &keys, g->panel);
  }
}

static inline void weigh_values(const attention_plan *plan, const attention_head *head, const score_rows *s) {
  const gemm *g = &plan->values;
  span keys = {0};
  tile t = {.a_step = 1, .spans = &keys, .spans_end = &keys + 1, .c = head->out};
  for (; keys.a < s->columns; keys.a += plan->key_block, t.accumulate = true) {
    panels values = head->values;
    values.first += keys.a * values.step, values.last += keys.a * values.last_step;
    keys.length = min(plan->key_block, s->columns - keys.a);
    cursor row = cursor_at(&g->rows, 0);
    multiply_rows(&t, s->scores, 0, &row, s->rows, s->first * plan->layouts[plan->inputs].row, &values, g->panel);
  }
}

static inline void attention_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  const oprack_call *call = context;
  const attention_plan *plan = oprack_state(call);
  const int64_t queries = plan->scores.rows.count, pitch = plan->pitch, group = divide_up(4096, pitch);
  float *scratch = oprack_worker_scratch(context, worker), *spare = scratch + plan->keys_size + plan->values_size;
  attention_head head;
  for (int64_t task = begin; task < end; task++) {
    const int64_t first = task % plan->blocks * plan->query_block;
    if (task == begin || !first) find_head(&head, call, task / plan->blocks, scratch);
    score_rows s = {spare + 2 * pitch,    first, min(plan->query_block, queries - first),
                    plan->scores.columns, pitch, spare};
    score_queries(plan, &head, &s);
    for (int64_t r = 0; r < s.rows; r += group) { /* A group of rows stays in the first cache for all steps. */
      const score_rows some = {s.scores + r * pitch, first + r, min(group, s.rows - r), s.columns, pitch, spare};
      const score_term *terms = head.terms;
      for (int i = 0; i < plan->step_count; i++) terms = apply_step(plan->steps[i], &some, terms);
    }
    weigh_values(plan, &head, &s);
  }
}

static inline oprack_status attention_run(oprack_call *call) {
  const attention_plan *plan = oprack_state(call);
  oprack_parallel_for(call, plan->tasks, plan->grain, attention_task, call);
  return OPRACK_OK;
}

/* Returns the floats of scratch for B. Steps are given for the rows, the depth and the columns. */
static inline int64_t describe_product(gemm *g, loop rows, loop depth, loop columns) {
  *g = new_gemm(columns.size, columns.size > 1 ? columns.step.b : 1);
  walk_wrap(&g->rows, rows.size, rows.step);
  walk_wrap(&g->depth, depth.size, depth.step);
  g->panel = panel_for(g->columns), g->depth_block = depth.size;
  g->b_in_place = g->b_column_step == 1 && rows.size <= 2 * TILE_ROWS;
  return round_up(g->b_in_place ? depth.size * g->panel : packed_b_size(g), 16);
}

/* The check gives `sizes`: the batch, and then the queries, keys, depth and width. `strides` has each layout. */
OUTLINE oprack_status attention_prepare(oprack_call *call) {
  const oprack_attr *sizes = oprack_find_attr(call, "sizes"), *steps = oprack_find_attr(call, "step_codes");
  const int rank = (int)sizes->count - 4;
  attention_plan plan = {.batch_rank = rank, .inputs = oprack_input_count(call), .step_count = (int)steps->count};
  if (rank > MAX_STACK_RANK || plan.inputs > FIRST_TERM + MAX_TERMS || plan.step_count > MAX_TERMS + 1)
    return OPRACK_DECLINED;
  const int64_t queries = sizes->ints[rank], keys = sizes->ints[rank + 1], depth = sizes->ints[rank + 2];
  const int64_t width = sizes->ints[rank + 3], *strides = oprack_find_attr(call, "strides")->ints;
  if (!oprack_output(call, 0)->size || !keys || !depth) return OPRACK_DECLINED;
  memcpy(plan.batch, sizes->ints, rank * sizeof(int64_t));
  for (int i = 0; i < plan.step_count; i++) plan.steps[i] = (score_step)steps->ints[i];
  for (int i = 0; i <= plan.inputs; i++, strides += rank + 2) {
    memcpy(plan.layouts[i].batch, strides, rank * sizeof(int64_t));
    plan.layouts[i].row = strides[rank], plan.layouts[i].column = strides[rank + 1];
  }

  const stack_layout *q = &plan.layouts[QUERY], *k = &plan.layouts[KEY], *v = &plan.layouts[VALUE];
  plan.pitch = round_up(keys, 32) + 16; /* An odd number of cache lines, so that rows do not evict each other. */
  plan.keys_size = describe_product(&plan.scores, (loop){queries, {.a = q->row, .c = plan.pitch}},
                                    (loop){depth, {.a = q->column, .b = k->column}}, (loop){keys, {.b = k->row}});
  plan.values_size =
      describe_product(&plan.values, (loop){queries, {.a = plan.pitch, .c = plan.layouts[plan.inputs].row}},
                       (loop){keys, {.a = 1, .b = v->row}}, (loop){width, {.b = v->column}});
  plan.by_dots = queries <= 3 && q->column == 1 && k->column == 1;
  if (plan.by_dots) plan.keys_size = 0;
  plan.key_block =
      round_up(even_block(keys, min(MAX_DEPTH, divide_up(MAX_B_BLOCK / 2, max(depth, width)))), plan.scores.panel);

  /* Each piece of work packs the keys and the values, so a head is shared out only if there are few. */
  const int64_t heads = oprack_output(call, 0)->size / (queries * width), workers = oprack_workers(call);
  plan.query_block = round_up(even_block(queries, QUERY_BLOCK), TILE_ROWS);
  plan.blocks = divide_up(queries, plan.query_block), plan.tasks = heads * plan.blocks;
  const int64_t parts = heads % workers && heads < 4 * workers ? workers : 1;
  const int64_t head_cost = max(queries, 8) * keys * (depth + width + 8 * LANES) / LANES;
  plan.grain = head_cost < GRAIN ? plan.blocks * grain_for(head_cost) : divide_up(plan.blocks, parts);
  const int64_t floats = plan.keys_size + plan.values_size + (min(queries, plan.query_block) + 2) * plan.pitch;
  oprack_reserve_scratch(call, 0, floats * sizeof(float));
  return keep_plan(call, &plan, sizeof plan);
}
