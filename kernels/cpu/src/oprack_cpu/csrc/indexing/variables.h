/* `_Scatter`, which the state pack runs on a variable's own buffer. */
#pragma once

#include "coordinates.h"

/* The state is the folder. */
static inline oprack_status variable_scatter_prepare(oprack_call *call) {
  const oprack_type type = oprack_input(call, 0)->type;
  const struct {
    const char *name;
    folder *combine;
  } ways[] = {{"Update", replace_rows},
              {"Add", add_rows},
              {"Sub", subtract_rows},
              {"Mul", prod_rows},
              {"Min", min_rows},
              {"Max", max_rows},
              {"Div", type == OPRACK_INT32 || type == OPRACK_INT64 ? NULL : divide_rows}};
  for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
    if (ways[i].combine && !strcmp(ways[i].name, oprack_attr_string(call, "how")))
      return keep_plan(call, &ways[i].combine, sizeof ways[i].combine);
  return OPRACK_DECLINED;
}

static inline oprack_status variable_scatter_run(oprack_call *call) {
  const oprack_tensor *variable = oprack_input(call, 0), *indices = oprack_input(call, 1),
                      *updates = oprack_input(call, 2);
  const oprack_tensor *out = oprack_output(call, 0);
  folder *combine = *(folder **)oprack_state(call);
  if (!oprack_attr_int(call, "by_rows")) {
    int outer = max(indices->rank - 1, 1); /* A vector is a list of rows. */
    coordinates c = {"indices",
                     "is outside",
                     indices,
                     axes_size(indices, 0, outer),
                     axes_size(indices, outer, indices->rank),
                     oprack_attr_int(call, "skips_bad")};
    return scatter_by(call, variable, c, updates, combine);
  }
  fold f = fold_into(out, 1, NULL);
  int64_t *rows = temporary_indices(call, indices->size);
  if (!rows || read_indices(call, "indices", indices, f.limit, rows) || !keep_apart(call, updates, &f.in))
    return OPRACK_OK;
  f.routes = (routes){indices->size, rows, NULL};
  if (!updates->rank && indices->size) { /* One value for every element. */
    char *row = oprack_allocate_temporary(call, bytes_from(out, 1));
    if (!row) return OPRACK_OK;
    repeat_item(row, f.in, element_bytes(out), f.width);
    f.in = row, f.pitch = 0;
  }
  copy_tensor(call, out, variable);
  return combine(call, f);
}
