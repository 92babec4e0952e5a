/* The functions that table.c lists for TARGET. Only these are visible outside a target's file, so a kernel that leaves
 * kernels.def leaves the library. */
#pragma once

#include "types.h"

/* Planning is rare, so `cold` lets the compiler make it small. */
#define JOIN(op, callback, target) op##_##callback##_##target
#define ENTRY(op, callback, target) JOIN(op, callback, target)
#define KERNEL(op, types, flags, prepare_function, run_function)                       \
  __attribute__((cold)) oprack_status ENTRY(op, prepare, TARGET)(oprack_call * call) { \
    return has_all_types(call) ? prepare_function(call) : OPRACK_DECLINED;             \
  }                                                                                    \
  oprack_status ENTRY(op, run, TARGET)(oprack_call * call) { return run_function(call); }
#include "kernels.def"
