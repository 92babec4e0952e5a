/* Samples the calling thread's stack on a timer, and counts how often one library is on it. Linux only. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 16, CAPACITY = 8192, NANOSECONDS = 499 * 1000 };

static void *stacks[CAPACITY][DEPTH];
static volatile int count;
static timer_t timer;

static void sample(int number) {
  (void)number;
  if (count < CAPACITY) backtrace(stacks[count++], DEPTH);
}

int start(void) {
  sample(0); /* The first backtrace loads a library, which a handler must not. */
  memset(stacks, count = 0, sizeof stacks);
  struct sigaction action = {.sa_handler = sample, .sa_flags = SA_RESTART};
  struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGPROF, ._sigev_un._tid = gettid()};
  struct itimerspec period = {{0, NANOSECONDS}, {0, NANOSECONDS}};
  return sigaction(SIGPROF, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer) ||
         timer_settime(timer, 0, &period, NULL);
}

static int has_library(void **stack, const char *name) {
  Dl_info found;
  for (int i = 0; i < DEPTH && stack[i]; i++) {
    if (dladdr(stack[i], &found) && strstr(found.dli_fname, name)) return 1;
  }
  return 0;
}

/* Returns the share of the samples that have a library with `name` in its path. */
double stop(const char *name) {
  timer_delete(timer);
  int inside = 0;
  for (int i = 0; i < count; i++) inside += has_library(stacks[i], name);
  return (double)inside / count;
}
