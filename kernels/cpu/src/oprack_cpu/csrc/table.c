/* The library's table: each vector kernel once for each instruction set, and each scalar one once. The rows are the
 * same on every architecture, so that one index describes them all, but those of another architecture have no
 * functions. */
#include "oprack.h"

#define BUILT(op, target) .prepare = op##_prepare_##target, .run = op##_run_##target
#define NOT_BUILT(op, target) .run = NULL

/* `oprack slim` may leave instruction sets out. */
#if defined(__x86_64__) && !defined(WITHOUT_AVX512)
#define ON_AVX512 BUILT
#else
#define ON_AVX512 NOT_BUILT
#endif

#if defined(__x86_64__) && !defined(WITHOUT_AVX2)
#define ON_AVX2 BUILT
#else
#define ON_AVX2 NOT_BUILT
#endif

#if defined(__aarch64__) && !defined(WITHOUT_NEON)
#define ON_NEON BUILT
#else
#define ON_NEON NOT_BUILT
#endif

#if !defined(WITHOUT_PORTABLE)
#define ON_PORTABLE BUILT
#else
#define ON_PORTABLE NOT_BUILT
#endif

#define EACH_TARGET(X, ...)                                                       \
  X(avx512, ON_AVX512, "avx512f, avx512dq, avx512bw, avx512vl", 130, __VA_ARGS__) \
  X(avx2, ON_AVX2, "avx2, f16c, fma", 120, __VA_ARGS__)                           \
  X(neon, ON_NEON, "neon", 120, __VA_ARGS__)                                      \
  X(portable, ON_PORTABLE, NULL, 100, __VA_ARGS__)

#define DECLARE(target, functions, needs, rank, name) \
  oprack_status name##_prepare_##target(oprack_call *), name##_run_##target(oprack_call *);
#define KERNEL(op, types, flags, prepare, run) EACH_TARGET(DECLARE, op)
#include "kernels.def"
#undef KERNEL
#define SCALAR
#define KERNEL(op, types, flags, prepare, run) DECLARE(scalar, BUILT, NULL, 100, op)
#include "kernels.def"
#undef KERNEL
#undef SCALAR

#define ROW(target, functions, needs, rank, name, type_list, flag_bits) \
  {.op = #name, .types = type_list, .features = needs, .priority = rank, .flags = flag_bits, functions(name, target)},
/* Such a row has the functions of its instruction set, which tell it by its context. */
#define QUAD_ROW(target, functions, needs, rank, name, type_list) \
  {.op = #name, .types = type_list, .features = needs, .priority = rank, .context = "quads", functions(name, target)},
static const oprack_kernel rows[] = {
#define BYTE_QUADS
#define KERNEL(op, types, flags, prepare, run)                                                     \
  QUAD_ROW(avx512, ON_AVX512, "avx512f, avx512dq, avx512bw, avx512vl, avx512vnni", 135, op, types) \
  QUAD_ROW(avx2, ON_AVX2, "avx2, f16c, fma, avxvnni", 125, op, types)                              \
  QUAD_ROW(neon, ON_NEON, "neon, dotprod", 125, op, types)
#include "kernels.def"
#undef KERNEL
#undef BYTE_QUADS
#define KERNEL(op, types, flags, prepare, run) EACH_TARGET(ROW, op, types, flags)
#include "kernels.def"
#undef KERNEL
#define SCALAR
#define KERNEL(op, types, flags, prepare, run) ROW(scalar, BUILT, NULL, 100, op, types, flags)
#include "kernels.def"
};

const oprack_library *oprack_get_library(void) {
  static const oprack_library library = {OPRACK_ABI_VERSION, sizeof *rows, sizeof rows / sizeof *rows, rows};
  return &library;
}
