/* Folds updates into rows of a matrix, which is what scatters, segment reductions and bincounts all do. The updates of
 * a row are applied in their order, and float32 ones in float64, so that the row is rounded once. */
#pragma once

#include "../elementwise/loops.h"
#include "../movement/bytes.h"
#include "sorting.h"

typedef struct {
  oprack_type type;
  char *out; /* [limit, width] */
  int64_t limit, width;
  const char *in; /* Rows of `width` elements, `pitch` elements apart. */
  int64_t pitch;
  routes routes;
  runs runs;
  bool afresh;  /* A row starts from its first update, and not from its own value. */
  double power; /* A row that starts afresh is divided by its number of updates, to the power 0, 0.5 or 1. */
} fold;

typedef oprack_status folder(oprack_call *, fold);

/* The fold of a tensor into the first `depth` axes of `out`, still without its routes. */
static inline fold fold_into(const oprack_tensor *out, int depth, const void *in) {
  int64_t width = axes_size(out, depth, out->rank);
  return (fold){out->type, out->data, axes_size(out, 0, depth), width, in, .pitch = width};
}

INLINE void replace_sized(int64_t size, const fold *f, int64_t pitch) {
  const fold job = *f;
  for (int64_t i = 0; i < job.routes.count; i++) {
    int64_t row = job.routes.targets[i];
    if (row >= 0) copy_bytes(job.out + row * size, job.in + source_of(&job.routes, i) * pitch, size);
  }
}

/* A row's last update wins. This takes any type. */
OUTLINE oprack_status replace_rows(oprack_call *call, fold f) {
  int64_t element = oprack_type_size(f.type);
  WITH_SIZE(f.width * element, replace_sized, &f, f.pitch * element)
  return (void)call, OPRACK_OK;
}

/* There are two ways to fold. Narrow rows take each update as it comes, on a table of totals. Otherwise the updates are
 * sorted by row, and each run of them is reduced by itself, on any thread. */
OUTLINE oprack_status run_fold(oprack_call *call, fold *f, bool widens, void on_table(const fold *, void *),
                               oprack_task by_runs) {
  if (!f->routes.count || !f->width || !f->limit) return OPRACK_OK;
  if (f->width < 16 && (!widens || f->limit <= 8 * f->routes.count)) {
    void *totals = widens ? oprack_allocate_temporary(call, f->limit * f->width * sizeof(double)) : f->out;
    if (totals) on_table(f, totals);
    return OPRACK_OK;
  }
  f->runs = group_routes(call, f->routes, f->limit);
  for_runs(call, &f->runs, f->width + 4, by_runs, f);
  return OPRACK_OK;
}

enum { FOLDED_COLUMNS = 512 }; /* How many totals are kept at a time. */

/* Defines the folder `name` for elements of type T, and its task `by_runs`. `formula` combines a total `a` and an
 * update `b`, of type WIDE. */
#define TYPED_FOLDER(name, by_runs, T, WIDE, formula)                                                              \
  INLINE WIDE name##_of(WIDE a, WIDE b) { return formula; }                                                        \
                                                                                                                   \
  static inline void name##_on_table(const fold *job, void *table) {                                               \
    const fold f = *job;                                                                                           \
    const T *in = (const T *)f.in;                                                                                 \
    const int64_t *rows = f.routes.targets, widened = sizeof(WIDE) > sizeof(T) ? f.limit * f.width : 0;            \
    T *out = (T *)f.out;                                                                                           \
    WIDE *totals = table;                                                                                          \
    for (int64_t j = 0; j < widened; j++) totals[j] = out[j];                                                      \
    if (f.width == 1 && !f.routes.sources) {                                                                       \
      for (int64_t i = 0; i < f.routes.count; i++, in += f.pitch)                                                  \
        if (rows[i] >= 0) totals[rows[i]] = name##_of(totals[rows[i]], *in);                                       \
    } else {                                                                                                       \
      for (int64_t i = 0; i < f.routes.count; i++) {                                                               \
        const T *update = in + source_of(&f.routes, i) * f.pitch;                                                  \
        for (int64_t j = 0, at = rows[i] * f.width; rows[i] >= 0 && j < f.width; j++)                              \
          totals[at + j] = name##_of(totals[at + j], update[j]);                                                   \
      }                                                                                                            \
    }                                                                                                              \
    for (int64_t j = 0; j < widened; j++) out[j] = (T)totals[j];                                                   \
  }                                                                                                                \
                                                                                                                   \
  INLINE void name##_run(const fold *f, T *restrict out, const T *in, int64_t width, int64_t first, int64_t end) { \
    const routes *r = &f->runs.routes;                                                                             \
    const T *start = f->afresh ? in + source_of(r, first) * f->pitch : out;                                        \
    const int64_t last = r->sources && width > 8 ? f->runs.starts[r->count] - 1 : 0;                               \
    int64_t i = first + f->afresh;                                                                                 \
    WIDE totals[FOLDED_COLUMNS];                                                                                   \
    for (int64_t j = 0; j < width; j++) totals[j] = start[j];                                                      \
    for (; i < end; i += 2) { /* Two at a time, to load and store the totals less often. */                        \
      const T *one = in + source_of(r, i) * f->pitch, *two = in + source_of(r, min(i + 1, end - 1)) * f->pitch;    \
      if (last)                                                                                                    \
        UNROLLED(n, 2) prefetch_row(in + r->sources[min(i + n + ROWS_AHEAD, last)] * f->pitch, width * sizeof(T)); \
      if (i + 1 < end)                                                                                             \
        for (int64_t j = 0; j < width; j++) totals[j] = name##_of(name##_of(totals[j], one[j]), two[j]);           \
      else                                                                                                         \
        for (int64_t j = 0; j < width; j++) totals[j] = name##_of(totals[j], one[j]);                              \
    }                                                                                                              \
    if (f->power && (T)0.5 > 0) {                                                                                  \
      const double divisor = f->power == 1 ? end - first : sqrt(end - first);                                      \
      for (int64_t j = 0; j < width; j++) totals[j] /= divisor;                                                    \
    }                                                                                                              \
    for (int64_t j = 0; j < width; j++) out[j] = (T)totals[j];                                                     \
  }                                                                                                                \
                                                                                                                   \
  AUTOVECTORIZED void by_runs(void *job, int64_t begin, int64_t end, int32_t worker) {                             \
    const fold f = *((void)worker, (const fold *)job);                                                             \
    const T *in = (const T *)f.in;                                                                                 \
    const int64_t *rows = f.runs.routes.targets, *starts = f.runs.starts;                                          \
    for (int64_t i = begin; i < end; i++) {                                                                        \
      T *out = (T *)f.out + rows[i] * f.width;                                                                     \
      if (!f.afresh && i + ROWS_AHEAD < end)                                                                       \
        prefetch_row((T *)f.out + rows[i + ROWS_AHEAD] * f.width, f.width * sizeof(T));                            \
      if (f.width == 1) name##_run(&f, out, in, 1, starts[i], starts[i + 1]);                                      \
      else                                                                                                         \
        for (int64_t j = 0; j < f.width; j += FOLDED_COLUMNS)                                                      \
          name##_run(&f, out + j, in + j, min(FOLDED_COLUMNS, f.width - j), starts[i], starts[i + 1]);             \
    }                                                                                                              \
  }                                                                                                                \
                                                                                                                   \
  static inline oprack_status name(oprack_call *call, fold f) {                                                    \
    return run_fold(call, &f, sizeof(WIDE) > sizeof(T), name##_on_table, by_runs);                                 \
  }

/* Defines the folder `name_rows`, and `name_runs`, which gives its task for a type. Integers whose arithmetic may wrap
 * are read as unsigned. */
#define FOLDER(name, WIDE, INTEGER, formula)                                                                           \
  TYPED_FOLDER(name##_rows_float32, name##_runs_float32, float, WIDE, formula)                                         \
  TYPED_FOLDER(name##_rows_float64, name##_runs_float64, double, double, formula)                                      \
  TYPED_FOLDER(name##_rows_int32, name##_runs_int32, INTEGER##32_t, INTEGER##32_t, formula)                            \
  TYPED_FOLDER(name##_rows_int64, name##_runs_int64, INTEGER##64_t, INTEGER##64_t, formula)                            \
  static inline oprack_status name##_rows(oprack_call *call, fold f) { return BY_TYPE(f.type, name##_rows)(call, f); } \
  static inline oprack_task name##_runs(oprack_type type) { return BY_TYPE(type, name##_runs); }

FOLDER(add, double, uint, a + b)
FOLDER(subtract, double, uint, a - b)
FOLDER(prod, double, uint, (a) * (b))
FOLDER(min, float, int, b != +b ? b : b < a ? b : a)
FOLDER(max, float, int, b != +b ? b : b > a ? b : a)

TYPED_FOLDER(divide_rows_float32, divide_runs_float32, float, double, a / b)
TYPED_FOLDER(divide_rows_float64, divide_runs_float64, double, double, a / b)
static inline oprack_status divide_rows(oprack_call *call, fold f) {
  return (f.type == OPRACK_FLOAT32 ? divide_rows_float32 : divide_rows_float64)(call, f);
}

/* One element of any of FOLDED_TYPES. */
typedef union {
  float float32;
  double float64;
  int32_t int32;
  int64_t int64;
} number;

static inline number one_of(oprack_type type) {
  if (type == OPRACK_FLOAT32) return (number){.float32 = 1};
  if (type == OPRACK_FLOAT64) return (number){.float64 = 1};
  return type == OPRACK_INT32 ? (number){.int32 = 1} : (number){.int64 = 1};
}
