/* Linux and macOS. */
#if !defined(_WIN32)
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "platform.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t wake = PTHREAD_COND_INITIALIZER;
static void (*thread_body)(int32_t);
static void (*fork_handler)(void);

void *platform_allocate(size_t bytes) {
  void *memory;
  if (posix_memalign(&memory, 64, bytes ? bytes : 1)) return NULL;
#if defined(MADV_HUGEPAGE)
  /* Packed weights are read faster from huge pages, which many systems give only when asked. NumPy asks too. */
  const size_t huge = 2 << 20, skipped = -(uintptr_t)memory % huge;
  if (bytes >= 2 * huge) madvise((char *)memory + skipped, (bytes - skipped) / huge * huge, MADV_HUGEPAGE);
#endif
  return memory;
}

void platform_free(void *memory) { free(memory); }

static void *run_thread(void *argument) {
  thread_body((int32_t)(intptr_t)argument);
  return NULL;
}

bool platform_start_thread(void (*body)(int32_t), int32_t argument) {
  /* Workers inherit a mask that leaves signals to Python's threads, but still lets a crash be reported. */
  sigset_t blocked, previous;
  sigfillset(&blocked);
  const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  for (size_t i = 0; i < sizeof faults / sizeof *faults; i++) sigdelset(&blocked, faults[i]);
  pthread_sigmask(SIG_SETMASK, &blocked, &previous);

  if (!thread_body) thread_body = body;
  pthread_t thread;
  bool started = pthread_create(&thread, NULL, run_thread, (void *)(intptr_t)argument) == 0;
  if (started) pthread_detach(thread);
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return started;
}

static void reset_in_child(void) {
  pthread_mutex_init(&lock, NULL);
  pthread_cond_init(&wake, NULL);
  fork_handler();
}

void platform_after_fork(void (*in_child)(void)) {
  if (!fork_handler) pthread_atfork(NULL, NULL, reset_in_child);
  fork_handler = in_child;
}

void platform_yield(void) { sched_yield(); }

int64_t platform_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void platform_lock(void) { pthread_mutex_lock(&lock); }
void platform_unlock(void) { pthread_mutex_unlock(&lock); }
void platform_wait(void) { pthread_cond_wait(&wake, &lock); }
void platform_wake_all(void) { pthread_cond_broadcast(&wake); }

void *platform_open_library(const char *path, const char **reason) {
  void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (!library) *reason = dlerror();
  return library;
}

void *platform_find_symbol(void *library, const char *name) { return dlsym(library, name); }
#endif
