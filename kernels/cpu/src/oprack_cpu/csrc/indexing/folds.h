/* Folds updates into rows of a matrix, which is what scatters, segment reductions and bincounts all do. The updates of
 * a row are applied in their order, and float32 ones in float64, so that the row is rounded once. */
#pragma once

#include "../movement/bytes.h"
#include "sorting.h"

typedef struct {
  oprack_type type;
  char *out; /* [limit, width] */
  int64_t limit, width;
  const char *in; /* Rows of `width` elements, `pitch` elements apart. */
  int64_t pitch;
  routes routes;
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
  if (!are_sorted(&f->routes)) {
    if (f->width < 16 && !f->afresh && (!widens || f->limit <= 8 * f->routes.count)) {
      void *totals = widens ? oprack_allocate_temporary(call, f->limit * f->width * sizeof(double)) : f->out;
      if (totals) on_table(f, totals);
      return OPRACK_OK;
    }
    if (!sort_routes(call, &f->routes, f->limit)) return OPRACK_RESOURCE_EXHAUSTED;
  }
  oprack_parallel_for(call, f->routes.count, grain_for(f->width + 4), by_runs, f);
  return OPRACK_OK;
}

enum { FOLDED_COLUMNS = 512 }; /* How many totals are kept at a time. */

/* A loop in blocks of a constant length, which compilers turn into vectors at any level of optimisation. */
#define EACH_COLUMN(j, count, ...)                                                       \
  do {                                                                                   \
    int64_t block_ = 0;                                                                  \
    for (; block_ + 8 <= (count); block_ += 8)                                           \
      _Pragma("GCC unroll 4") for (int64_t j = block_; j < block_ + 8; j++) __VA_ARGS__; \
    for (int64_t j = block_; j < (count); j++) __VA_ARGS__;                              \
  } while (0)

/* Defines the folder `name` for elements of type T. `formula` combines a total `a` and an update `b`, of type WIDE. */
#define TYPED_FOLDER(name, T, WIDE, formula)                                                              \
  INLINE WIDE name##_of(WIDE a, WIDE b) { return formula; }                                               \
                                                                                                          \
  INLINE void name##_row(WIDE *restrict totals, const T *restrict in, int64_t width) {                    \
    EACH_COLUMN(j, width, totals[j] = name##_of(totals[j], in[j]));                                       \
  }                                                                                                       \
                                                                                                          \
  INLINE void name##_step(T *restrict out, const T *restrict in, int64_t width) {                         \
    EACH_COLUMN(j, width, out[j] = (T)name##_of(out[j], in[j]));                                          \
  }                                                                                                       \
                                                                                                          \
  static inline void name##_on_table(const fold *job, void *table) {                                      \
    const fold f = *job;                                                                                  \
    const T *in = (const T *)f.in;                                                                        \
    T *out = (T *)f.out;                                                                                  \
    WIDE *totals = table;                                                                                 \
    int64_t widened = sizeof(WIDE) > sizeof(T) ? f.limit * f.width : 0;                                   \
    for (int64_t j = 0; j < widened; j++) totals[j] = out[j];                                             \
    for (int64_t i = 0; i < f.routes.count; i++) {                                                        \
      int64_t row = f.routes.targets[i], at = source_of(&f.routes, i) * f.pitch;                          \
      if (row >= 0 && f.width == 1) totals[row] = name##_of(totals[row], in[at]);                         \
      else if (row >= 0) name##_row(totals + row * f.width, in + at, f.width);                            \
    }                                                                                                     \
    for (int64_t j = 0; j < widened; j++) out[j] = (T)totals[j];                                          \
  }                                                                                                       \
                                                                                                          \
  INLINE void name##_run(const fold *f, T *out, const T *in, int64_t width, int64_t first, int64_t end) { \
    WIDE totals[FOLDED_COLUMNS];                                                                          \
    const T *start = f->afresh ? in + source_of(&f->routes, first) * f->pitch : out;                      \
    EACH_COLUMN(j, width, totals[j] = start[j]);                                                          \
    for (int64_t i = first + f->afresh; i < end; i++) {                                                   \
      if (f->routes.sources && i + ROWS_AHEAD < f->routes.count)                                          \
        prefetch_row(in + f->routes.sources[i + ROWS_AHEAD] * f->pitch, width * sizeof(T));               \
      name##_row(totals, in + source_of(&f->routes, i) * f->pitch, width);                                \
    }                                                                                                     \
    double divisor = !f->power ? 1 : f->power == 1 ? end - first : sqrt(end - first);                     \
    if (divisor != 1 && (T)0.5 > 0) EACH_COLUMN(j, width, totals[j] /= divisor);                          \
    EACH_COLUMN(j, width, out[j] = (T)totals[j]);                                                         \
  }                                                                                                       \
                                                                                                          \
  static inline void name##_by_runs(void *job, int64_t begin, int64_t end, int32_t worker) {              \
    (void)worker;                                                                                         \
    const fold f = *(const fold *)job;                                                                    \
    const T *in = (const T *)f.in;                                                                        \
    for (int64_t i = first_run(&f.routes, begin, end), stop; i < end; i = stop) {                         \
      stop = end_of_run(&f.routes, i);                                                                    \
      T *out = (T *)f.out + f.routes.targets[i] * f.width;                                                \
      if (f.width == 1) {                                                                                 \
        name##_run(&f, out, in, 1, i, stop);                                                              \
      } else if (stop == i + 1 && !f.afresh) { /* One step needs no wider type. */                        \
        const T *update = in + source_of(&f.routes, i) * f.pitch;                                         \
        if (i + ROWS_AHEAD < f.routes.count) {                                                            \
          prefetch_row((T *)f.out + f.routes.targets[i + ROWS_AHEAD] * f.width, f.width * sizeof(T));     \
          prefetch_row(in + source_of(&f.routes, i + ROWS_AHEAD) * f.pitch, f.width * sizeof(T));         \
        }                                                                                                 \
        name##_step(out, update, f.width);                                                                \
      } else {                                                                                            \
        for (int64_t j = 0; j < f.width; j += FOLDED_COLUMNS)                                             \
          name##_run(&f, out + j, in + j, min(FOLDED_COLUMNS, f.width - j), i, stop);                     \
      }                                                                                                   \
    }                                                                                                     \
  }                                                                                                       \
                                                                                                          \
  static inline oprack_status name(oprack_call *call, fold f) {                                           \
    return run_fold(call, &f, sizeof(WIDE) > sizeof(T), name##_on_table, name##_by_runs);                 \
  }

/* Defines the folder `name` for float32 and float64. */
#define FLOAT_FOLDER(name, WIDE, formula)                                    \
  TYPED_FOLDER(name##32, float, WIDE, formula)                               \
  TYPED_FOLDER(name##64, double, double, formula)                            \
  static inline oprack_status name(oprack_call *call, fold f) {              \
    return f.type == OPRACK_FLOAT32 ? name##32(call, f) : name##64(call, f); \
  }

/* The same for FOLDED_TYPES. Integers whose arithmetic may wrap are read as unsigned. */
#define FOLDER(name, WIDE, INTEGER, formula)                                                                        \
  FLOAT_FOLDER(name##_float, WIDE, formula)                                                                         \
  TYPED_FOLDER(name##_int32, INTEGER##32_t, INTEGER##32_t, formula)                                                 \
  TYPED_FOLDER(name##_int64, INTEGER##64_t, INTEGER##64_t, formula)                                                 \
  static inline oprack_status name(oprack_call *call, fold f) {                                                     \
    return (f.type == OPRACK_INT32 ? name##_int32 : f.type == OPRACK_INT64 ? name##_int64 : name##_float)(call, f); \
  }

FOLDER(add_rows, double, uint, a + b)
FOLDER(subtract_rows, double, uint, a - b)
FOLDER(multiply_rows, double, uint, (a) * (b))
FOLDER(min_rows, float, int, (b < a) | !(b == +b) ? b : a)
FOLDER(max_rows, float, int, (b > a) | !(b == +b) ? b : a)
FLOAT_FOLDER(divide_rows, double, a / b)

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
