/* Products with tridiagonal matrices, and banded triangular systems. Vectors run along the rows of `rhs`. */
#pragma once

#include "../simd/arrays.h"

/* Declines a few columns, for which NumPy or LAPACK is as quick, and matrices that do not pair off or serve all. */
static inline oprack_status banded_prepare(oprack_call *call) {
  const oprack_tensor *matrix = oprack_input(call, 0), *rhs = oprack_input(call, oprack_input_count(call) - 1);
  int64_t count = axes_size(matrix, 0, matrix->rank - 2), systems = axes_size(rhs, 0, rhs->rank - 2);
  bool is_paired = rhs->size == oprack_output(call, 0)->size && (count == 1 || count == systems);
  return rhs->size && size_from_end(rhs, 0) >= 3 && is_paired ? OPRACK_OK : OPRACK_DECLINED;
}

static inline void tridiagonal_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_tensor *rhs = oprack_input(context, 3);
  const float *upper = input_floats(context, 0), *middle = input_floats(context, 1), *lower = input_floats(context, 2);
  int64_t size = size_from_end(rhs, 1), width = size_from_end(rhs, 0);
  float *out = output_floats(context, 0);
  for (int64_t line = begin, row = begin % size; line < end; line++, row = row + 1 < size ? row + 1 : 0) {
    const float *x = (const float *)rhs->data + line * width;
    float a = upper[line], b = middle[line], c = lower[line];
    EACH_VECTOR(i, lanes, width, vec y = b * load_part(x + i, lanes);
                if (row + 1 < size) y += a * load_part(x + width + i, lanes);
                if (row > 0) y += c * load_part(x - width + i, lanes); store_part(out + line * width + i, y, lanes));
  }
}

static inline oprack_status tridiagonal_run(oprack_call *call) {
  oprack_parallel_for(call, oprack_input(call, 0)->size, grain_for(size_from_end(oprack_input(call, 3), 0)),
                      tridiagonal_task, call);
  return OPRACK_OK;
}

/* The matrix holds its diagonals, highest first, with row i's elements in column i. */
static inline void banded_solve_task(void *context, int64_t begin, int64_t end, int32_t worker) {
  (void)worker;
  const oprack_tensor *matrices = oprack_input(context, 0), *rhs = oprack_input(context, 1);
  int64_t bands = size_from_end(matrices, 1), size = size_from_end(rhs, 1), width = size_from_end(rhs, 0);
  bool lower = oprack_attr_int(context, "lower"), adjoint = oprack_attr_int(context, "adjoint");
  /* From a row to the one before it in the order of solving, and from the element that joins them to the next. */
  int64_t back = lower != adjoint ? -1 : 1, step = (lower ? size : -size) + (adjoint ? back : 0);
  for (int64_t system = begin; system < end; system++) {
    const float *matrix = (const float *)matrices->data + (matrices->size > bands * size ? system * bands * size : 0);
    const float *diagonal = matrix + (lower ? 0 : (bands - 1) * size),
                *b = (const float *)rhs->data + system * size * width;
    float *x = output_floats(context, 0) + system * size * width;
    for (int64_t done = 0; done < size; done++) {
      int64_t row = back < 0 ? done : size - 1 - done;
      if (diagonal[row] == 0) {
        oprack_fail(context, OPRACK_INVALID_ARGUMENT, "matrix is not invertible");
        return;
      }
      EACH_VECTOR(i, lanes, width, vec rest = load_part(b + row * width + i, lanes);
                  for (int64_t k = min(done, bands - 1); k > 0; k--) rest -=
                  diagonal[row + k * step] * load_part(x + (row + k * back) * width + i, lanes);
                  store_part(x + row * width + i, rest / diagonal[row], lanes));
    }
  }
}

static inline oprack_status banded_solve_run(oprack_call *call) {
  const oprack_tensor *rhs = oprack_input(call, 1);
  int64_t systems = axes_size(rhs, 0, rhs->rank - 2), bands = size_from_end(oprack_input(call, 0), 1);
  oprack_parallel_for(call, systems, grain_for(rhs->size / systems * bands), banded_solve_task, call);
  return OPRACK_OK;
}
