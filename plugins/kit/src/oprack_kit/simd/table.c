/* The library's table: each of the pack's rows once for each instruction set. The rows are the same on every
 * architecture, so that one index describes them all, but those of another architecture have no functions. */
#include <stdlib.h>

#include "oprack.h"

extern const oprack_library rows_portable, rows_avx2, rows_avx512, rows_neon;

#if defined(__x86_64__)
#define ON_X86(rows) &rows
#else
#define ON_X86(rows) NULL
#endif

#if defined(__aarch64__)
#define ON_ARM(rows) &rows
#else
#define ON_ARM(rows) NULL
#endif

static const struct {
  const oprack_library *built;
  const char *features;
  int32_t bonus; /* Added to the row's priority. */
} targets[] = {
    {&rows_portable, NULL, 0},
    {ON_ARM(rows_neon), "neon", 20},
    {ON_X86(rows_avx2), "avx2, f16c, fma", 20},
    {ON_X86(rows_avx512), "avx512f, avx512dq, avx512bw, avx512vl", 30},
};
enum { TARGETS = sizeof targets / sizeof *targets };

static oprack_library library = {OPRACK_ABI_VERSION, sizeof(oprack_kernel), 0, NULL};

__attribute__((constructor)) static void join_rows(void) {
  oprack_kernel *rows = calloc(TARGETS * rows_portable.row_count, sizeof *rows);
  for (int target = 0; rows && target < TARGETS; target++) {
    const oprack_library *built = targets[target].built;
    for (uint32_t i = 0; i < rows_portable.row_count; i++) {
      oprack_kernel row = (built ? built : &rows_portable)->rows[i];
      if (target && row.flags & OPRACK_DEFINITION) continue;
      if (target) row.signature = NULL, row.resource = NULL; /* Any CPU must be able to run the op's check. */
      if (!built) row.run = NULL;
      row.features = targets[target].features;
      row.priority += targets[target].bonus;
      rows[library.row_count++] = row;
    }
  }
  library.rows = rows;
}

const oprack_library *oprack_get_library(void) { return library.rows ? &library : NULL; }
