/* Runs of kernels that go without Python between them, and their copies for other sizes. */
#include <stdlib.h>
#include <string.h>

#include "host.h"
#include "platform.h"

int64_t host_resume_steps(const host_step *steps, int64_t count, int64_t first, void **bases) {
  int64_t deadline = count - first > 1 ? platform_nanoseconds() + NANOSECONDS_BETWEEN_PAUSES : 0;
  for (int64_t i = first; i < count; i++) {
    int64_t failed;
    oprack_status status = host_run_steps(steps + i, 1, bases, &failed);
    if (status) return -1 - (i << 32 | (uint32_t)status);
    if (i + 1 < count && platform_nanoseconds() > deadline) return i + 1;
  }
  return 0;
}

/* One allocation: this, then the steps, the numbers, and each new plan with its tensors and attrs. */
typedef struct resized {
  int64_t count;
  host_plan **plans; /* Those that it owns, or NULL. */
  host_step steps[];
} resized;

static void *take(char **memory, size_t count, size_t size) {
  void *start = *memory;
  *memory += (count * size + 7) / 8 * 8;
  return start;
}

static size_t tensor_count(const host_plan *plan) { return (size_t)plan->input_count + (size_t)plan->output_count; }

static int64_t *resize_tensor(oprack_tensor *tensor, int64_t *numbers) {
  tensor->shape = numbers;
  tensor->size = 1;
  for (int32_t axis = 0; axis < tensor->rank; axis++) {
    if (__builtin_mul_overflow(tensor->size, *numbers++, &tensor->size)) return NULL;
  }
  if (!*numbers++) return numbers;
  /* Narrowed in place, since every supported processor has the low bytes first. */
  size_t width = oprack_type_size(tensor->type);
  for (int64_t i = 0; i < tensor->size; i++) memmove((char *)numbers + (size_t)i * width, numbers + i, width);
  tensor->data = numbers;
  return numbers + tensor->size;
}

static int64_t *resize_plan(host_plan *plan, const host_plan *model, char **memory, int64_t *numbers) {
  oprack_tensor *tensors = take(memory, tensor_count(model), sizeof *tensors);
  oprack_attr *attrs = take(memory, (size_t)model->attr_count, sizeof *attrs);
  *plan = (host_plan){.kernel = model->kernel, .input_count = model->input_count, .output_count = model->output_count,
                      .tensors = tensors, .attr_count = model->attr_count, .attrs = attrs};
  for (size_t i = 0; i < tensor_count(model); i++) {
    tensors[i] = model->tensors[i];
    if (!(numbers = resize_tensor(&tensors[i], numbers))) return NULL;
  }
  for (int32_t i = 0; i < model->attr_count; i++) {
    attrs[i] = model->attrs[i];
    if (*numbers++) attrs[i].ints = numbers, numbers += attrs[i].count;
  }
  return numbers;
}

host_step *host_resize_steps(const host_step *models, int64_t count, const int64_t *given, int64_t length) {
  size_t bytes = sizeof(resized) + (size_t)length * sizeof *given;
  for (int64_t i = 0; i < count; i++) {
    const host_plan *model = models[i].plan;
    bytes += sizeof(host_step) + sizeof(host_plan *) + sizeof *model + tensor_count(model) * sizeof(oprack_tensor) +
             (size_t)model->attr_count * sizeof(oprack_attr);
  }
  resized *copy = calloc(1, bytes);
  if (!copy) return NULL;
  char *memory = (char *)&copy->steps[count];
  copy->count = count;
  copy->plans = take(&memory, (size_t)count, sizeof *copy->plans);
  int64_t *numbers = memcpy(take(&memory, (size_t)length, sizeof *given), given, (size_t)length * sizeof *given);
  for (int64_t i = 0; i < count; i++) {
    host_step *step = &copy->steps[i];
    *step = (host_step){models[i].plan, (const host_operand *)numbers};
    numbers += 2 * tensor_count(step->plan);
    if (!*numbers++) continue;
    step->plan = copy->plans[i] = take(&memory, 1, sizeof(host_plan));
    if (!(numbers = resize_plan(step->plan, models[i].plan, &memory, numbers)) || host_prepare(step->plan)) {
      host_free_steps(copy->steps);
      return NULL;
    }
  }
  return copy->steps;
}

void host_free_steps(host_step *steps) {
  resized *copy = (resized *)((char *)steps - offsetof(resized, steps));
  for (int64_t i = 0; i < copy->count; i++) {
    if (copy->plans[i]) host_release(copy->plans[i]);
  }
  free(copy);
}
