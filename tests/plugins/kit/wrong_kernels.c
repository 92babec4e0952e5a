/* Kernels that should double their input. Each is wrong in one way, or, like `right`, in none. */
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

#include "oprack.h"

#define KERNEL(name, body)                          \
  static oprack_status name(oprack_call *call) {    \
    const oprack_tensor *x = oprack_input(call, 0); \
    float *in = x->data;                            \
    float *out = oprack_output(call, 0)->data;      \
    int64_t n = oprack_size(x);                     \
    body;                                           \
    return OPRACK_OK;                               \
  }
#define DOUBLE(count) for (int64_t i = 0; i < (count); i++) out[i] = 2 * in[i]

static volatile float sink;

KERNEL(right, DOUBLE(n))
KERNEL(declines_negatives, for (int64_t i = 0; i < n; i++) if (in[i] < 0) return OPRACK_DECLINED; DOUBLE(n))
KERNEL(wrong_value, DOUBLE(n); if (n > 2) out[2] += 0.01f)
KERNEL(wrong_when_odd, DOUBLE(n); if (n > 32 && n % 2) out[n - 1] = 0.5f)
KERNEL(wrong_when_scalar, DOUBLE(n); if (x->rank == 0) out[0] = 77)
KERNEL(refuses_empty, DOUBLE(n); if (!n) return oprack_fail(call, OPRACK_INVALID_ARGUMENT, "empty"))
KERNEL(changes_input, DOUBLE(n); if (n) in[0] += 1)
KERNEL(skips_zeros, for (int64_t i = 0; i < n; i++) if (in[i] != 0) out[i] = 2 * in[i])
KERNEL(writes_past_end, DOUBLE(n); if (n == 4) out[n] = 0)
KERNEL(reads_past_end, DOUBLE(n); if (n) sink = in[n])
KERNEL(wrong_in_place, for (int64_t i = 0; i < n; i++) { out[i] = in[i]; out[i] *= 3; out[i] -= in[i]; })
KERNEL(depends_on_threads, DOUBLE(n); if (n > 10000 && oprack_workers(call) > 1) out[0] = out[0] * 1.000001f + 1e-9f)
KERNEL(crashes, DOUBLE(n); abort())
KERNEL(hangs, DOUBLE(n); for (;;) sink = 0)

KERNEL(reads_before_start, DOUBLE(n); if (n) sink = in[-1])

/* ---- State and scratch ---- */

static void *volatile lost;

static oprack_status prepare(oprack_call *call) {
  oprack_reserve_scratch(call, 5 * sizeof(float), 256 * sizeof(float));
  oprack_allocate_state(call, sizeof(float));
  return OPRACK_OK;
}

static oprack_status prepare_and_leak(oprack_call *call) { return lost = malloc(40), prepare(call); }

#define STATE (*(volatile float *)oprack_state(call))
#define SCRATCH ((volatile float *)oprack_scratch(call))

KERNEL(overruns_scratch, DOUBLE(n); SCRATCH[5] = 1)
KERNEL(overruns_worker_scratch, DOUBLE(n); ((float *)oprack_worker_scratch(call, 0))[256] = 1)
KERNEL(trusts_scratch, DOUBLE(n); if (n && SCRATCH[0] > 1e10f) out[0] = 0)
KERNEL(writes_state, DOUBLE(n); STATE = 1)
KERNEL(borrows_state, DOUBLE(n); STATE = 1; STATE = 0)
KERNEL(leaks, DOUBLE(n); lost = malloc(8))
KERNEL(leaks_slowly, DOUBLE(n); lost = malloc(8); for (clock_t end = clock() + CLOCKS_PER_SEC / 1000; clock() < end;))
KERNEL(leaks_in_prepare, DOUBLE(n))
KERNEL(misspells_attr, DOUBLE(n); sink = (float)oprack_attr_float(call, "alfa"))
KERNEL(asks_for_attr, DOUBLE(n); sink = oprack_find_attr(call, "alfa") != NULL)

/* ---- Tasks ---- */

typedef struct {
  oprack_call *call;
  const float *in;
  float *out;
  int64_t next;
  atomic_int done;
} job;

#define IN_TASKS(name, body)                                                        \
  static void name##_task(void *context, int64_t begin, int64_t end, int32_t worker) { \
    job *j = context;                                                               \
    (void)worker;                                                                   \
    body;                                                                           \
  }                                                                                 \
  KERNEL(name, job j = {.call = call}; j.in = in; j.out = out; oprack_parallel_for(call, n, 256, name##_task, &j))
#define EACH for (int64_t i = begin; i < end; i++)
#define THROUGH(worker)                                           \
  volatile float *room = oprack_worker_scratch(j->call, worker); \
  EACH room[i - begin] = j->in[i];                                \
  EACH j->out[i] = 2 * room[i - begin]

IN_TASKS(uses_own_scratch, THROUGH(worker))
IN_TASKS(shares_scratch, THROUGH(0))
IN_TASKS(counts_on_order, EACH j->out[j->next++] = 2 * j->in[i])
IN_TASKS(counts_atomically, EACH j->out[i] = 2 * j->in[i]; j->done++)

static oprack_status allocates_unwritten(oprack_call *call) {
  const oprack_tensor *x = oprack_input(call, 0);
  return oprack_allocate_output(call, 0, 1, (int64_t[]){1000 + oprack_size(x) % 2}) ? OPRACK_OK : OPRACK_INTERNAL;
}

#define ROW(name, ...) {.op = "Doubles_" #name, .types = "T=float32", .priority = 200, .run = name, __VA_ARGS__}

OPRACK_LIBRARY(ROW(right, .flags = OPRACK_MAY_ALIAS), ROW(wrong_value, ), ROW(wrong_when_odd, ),
               ROW(wrong_when_scalar, ), ROW(refuses_empty, ), ROW(changes_input, ), ROW(skips_zeros, ),
               ROW(writes_past_end, ), ROW(reads_past_end, ), ROW(wrong_in_place, .flags = OPRACK_MAY_ALIAS),
               ROW(depends_on_threads, ), ROW(crashes, ), ROW(hangs, ), ROW(reads_before_start, ),
               ROW(overruns_scratch, .prepare = prepare), ROW(overruns_worker_scratch, .prepare = prepare),
               ROW(trusts_scratch, .prepare = prepare), ROW(writes_state, .prepare = prepare),
               ROW(borrows_state, .prepare = prepare), ROW(leaks, ), ROW(leaks_in_prepare, .prepare = prepare_and_leak),
               ROW(misspells_attr, ), ROW(asks_for_attr, ), ROW(uses_own_scratch, .prepare = prepare),
               ROW(shares_scratch, .prepare = prepare), ROW(counts_on_order, ), ROW(counts_atomically, ),
               ROW(leaks_slowly, ),
               ROW(declines_negatives, .flags = OPRACK_MAY_DECLINE | OPRACK_MAY_ALIAS),
               ROW(allocates_unwritten, .signature = "Doubles_allocates_unwritten(x: T) -> y: T"))
