/* The processor's features, by the names that kernel tables use. */
#include <string.h>

#include "host.h"

#if defined(__x86_64__)
#include <cpuid.h>

enum { EAX, EBX, ECX, EDX };
/* Bits of XCR0: the registers that the operating system saves. */
enum { XMM = 0, YMM = 0x06, ZMM = 0xe6 };

static const struct feature {
  const char *name;
  unsigned leaf, subleaf, word, bit, registers;
} features[] = {
    {"sse2", 1, 0, EDX, 26, XMM},       {"sse3", 1, 0, ECX, 0, XMM},        {"ssse3", 1, 0, ECX, 9, XMM},
    {"sse4.1", 1, 0, ECX, 19, XMM},     {"sse4.2", 1, 0, ECX, 20, XMM},     {"popcnt", 1, 0, ECX, 23, XMM},
    {"bmi2", 7, 0, EBX, 8, XMM},        {"avx", 1, 0, ECX, 28, YMM},        {"f16c", 1, 0, ECX, 29, YMM},
    {"fma", 1, 0, ECX, 12, YMM},        {"avx2", 7, 0, EBX, 5, YMM},        {"avxvnni", 7, 1, EAX, 4, YMM},
    {"avx512f", 7, 0, EBX, 16, ZMM},    {"avx512dq", 7, 0, EBX, 17, ZMM},   {"avx512bw", 7, 0, EBX, 30, ZMM},
    {"avx512vl", 7, 0, EBX, 31, ZMM},   {"avx512vnni", 7, 0, ECX, 11, ZMM}, {"avx512bf16", 7, 1, EAX, 5, ZMM},
    {"avx512fp16", 7, 0, EDX, 23, ZMM},
};

static unsigned cpuid_bit(unsigned leaf, unsigned subleaf, unsigned word, unsigned bit) {
  unsigned words[4] = {0};
  __get_cpuid_count(leaf, subleaf, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
  return words[word] >> bit & 1;
}

const char *host_cpu_features(void) {
  static _Thread_local char names[256];
  unsigned saved = 0, high;
  if (cpuid_bit(1, 0, ECX, 27)) __asm__("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
  names[0] = 0;
  for (const struct feature *f = features; f < features + sizeof features / sizeof *f; f++) {
    if ((saved & f->registers) == f->registers && cpuid_bit(f->leaf, f->subleaf, f->word, f->bit)) {
      strcat(strcat(names, f->name), " ");
    }
  }
  return names;
}

#elif defined(__aarch64__)
#if defined(__linux__)
#include <sys/auxv.h>
#define HAS_DOTPROD (getauxval(AT_HWCAP) >> 20 & 1) /* HWCAP_ASIMDDP, which old headers lack. */
#elif defined(__ARM_FEATURE_DOTPROD)
#define HAS_DOTPROD 1
#else
#define HAS_DOTPROD 0
#endif

const char *host_cpu_features(void) { return HAS_DOTPROD ? "neon dotprod" : "neon"; }
#else
const char *host_cpu_features(void) { return ""; }
#endif
