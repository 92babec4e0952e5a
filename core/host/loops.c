/* A run of kernels that is repeated, as the body of a loop. */
#include <stdbool.h>
#include <string.h>

#include "host.h"
#include "platform.h"

static int32_t integer_at(const host_loop *loop, int64_t base) { return *(const int32_t *)loop->bases[base]; }

static bool verdict_at(const host_loop *loop, int64_t at) { return *(const uint8_t *)loop->bases[loop->verdicts[at]]; }

static int32_t check_turn(const host_loop *loop) {
  for (int64_t at = 1; at < loop->verdict_count; at++) {
    if (!verdict_at(loop, at)) return HOST_LOOP_FAILED;
  }
  int32_t outcome = HOST_LOOP_PAUSED;
  for (const host_store *store = loop->stores; store < loop->stores + loop->store_count; store++) {
    int32_t index = integer_at(loop, store->index), length = integer_at(loop, store->length);
    if (index < 0 || index >= length) return HOST_LOOP_FAILED;
    if (length > store->capacity) outcome = HOST_LOOP_FULL;
  }
  return outcome;
}

/* Makes the results of a turn the state of the next. */
static void hand_on(host_loop *loop) {
  void **bases = loop->bases;
  for (const host_store *store = loop->stores; store < loop->stores + loop->store_count; store++) {
    int64_t index = integer_at(loop, store->index);
    if (store->item) memcpy(store->rows + index * store->bytes, bases[store->item], (size_t)store->bytes);
    store->is_set[index] = store->item != 0;
  }
  const host_carry *end = loop->carries + loop->carry_count;
  for (const host_carry *carry = loop->carries; carry < end; carry++) {
    if (carry->source != carry->next) memcpy(bases[carry->next], bases[carry->source], (size_t)carry->bytes);
  }
  for (const host_carry *carry = loop->carries; carry < end; carry++) {
    void *old = bases[carry->current];
    bases[carry->current] = bases[carry->next];
    bases[carry->next] = old;
  }
}

int32_t host_repeat_steps(host_loop *loop, int64_t turns) {
  int64_t now = platform_nanoseconds(), deadline = now + NANOSECONDS_BETWEEN_PAUSES, failed;
  for (int64_t *times = loop->times; turns > 0; turns--) {
    if (times) *times++ = now;
    while (loop->position < loop->step_count) {
      if (host_run_steps(loop->steps + loop->position++, 1, loop->bases, &failed)) return HOST_LOOP_FAILED;
      now = platform_nanoseconds();
      if (times) *times++ = now;
      else if (now > deadline) return HOST_LOOP_PAUSED;
    }
    int32_t outcome = check_turn(loop);
    if (outcome != HOST_LOOP_PAUSED) return outcome;
    bool goes_on = verdict_at(loop, 0);
    hand_on(loop);
    loop->position = 0;
    loop->turns++;
    if (!goes_on) return HOST_LOOP_ENDED;
    if ((now = platform_nanoseconds()) > deadline) break;
  }
  return HOST_LOOP_PAUSED;
}
