/* The pack's own kernels, for the instruction set TARGET. Their table goes to table.c, which joins all such. */
#pragma once

#include "simd/functions.h"
#include "simd/halves.h"
#include "simd/trig.h"

#define JOIN(a, b) a##b
#define ROWS_OF(target) JOIN(rows_, target)

#undef OPRACK_LIBRARY
#define OPRACK_LIBRARY(...)                                                           \
  static const oprack_kernel rows[] = {__VA_ARGS__};                                  \
  const oprack_library ROWS_OF(TARGET) = {OPRACK_ABI_VERSION, sizeof(oprack_kernel), \
                                          sizeof rows / sizeof *rows, rows};

#include "../kernels.h"
