/* Reuses the memory of PyTorch's large CPU tensors.

   The bridge makes each result on the CPU first. malloc would give each one fresh pages, and faulting those in takes
   longer than computing most results. */
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "internal.h"

#define ALLOCATE_ON_CPU "_ZN3c109alloc_cpuEm"
#define FREE_ON_CPU "_ZN3c108free_cpuEPv"

enum { TEMPORARY_UNIT = 1 << 20, TEMPORARY_UNITS = 1 << 10, TENSOR_ALIGNMENT = 64 };

static char *temporaries;
static uint16_t units_taken_at[TEMPORARY_UNITS]; /* each block's length stands at its first unit */
static pthread_mutex_t temporaries_lock = PTHREAD_MUTEX_INITIALIZER;

VGPU_EXPORT void vgpu_reuse_pytorch_temporaries(void) {
  size_t size = (size_t)TEMPORARY_UNIT * TEMPORARY_UNITS;
  void *reserved = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (reserved != MAP_FAILED) temporaries = reserved;
}

/* The first gap that fits, so that few pages are ever touched. */
static void *take_units(size_t count) {
  for (size_t start = 0, end = 0; end < TEMPORARY_UNITS;) {
    size_t taken = __atomic_load_n(&units_taken_at[end], __ATOMIC_ACQUIRE);
    if (taken) {
      start = end += taken;
    } else if (++end - start == count) {
      __atomic_store_n(&units_taken_at[start], count, __ATOMIC_RELAXED);
      return temporaries + start * TEMPORARY_UNIT;
    }
  }
  return NULL;
}

VGPU_EXPORT void *allocate_on_cpu(size_t size) __asm__(ALLOCATE_ON_CPU);
VGPU_EXPORT void free_on_cpu(void *block) __asm__(FREE_ON_CPU);

void *allocate_on_cpu(size_t size) {
  static void *found;
  void *block = NULL;
  /* It never waits, since a forked child may find the lock held for good. */
  if (temporaries && size >= TEMPORARY_UNIT && !pthread_mutex_trylock(&temporaries_lock)) {
    block = take_units((size - 1) / TEMPORARY_UNIT + 1);
    pthread_mutex_unlock(&temporaries_lock);
  }
  if (block) return block;
  void *(*own)(size_t) = pytorch_function(ALLOCATE_ON_CPU, &found);
  return own ? own(size) : aligned_alloc(TENSOR_ALIGNMENT, size);
}

void free_on_cpu(void *block) {
  static void *found;
  size_t unit = ((uintptr_t)block - (uintptr_t)temporaries) / TEMPORARY_UNIT;
  if (temporaries && unit < TEMPORARY_UNITS) return __atomic_store_n(&units_taken_at[unit], 0, __ATOMIC_RELEASE);
  void (*own)(void *) = pytorch_function(FREE_ON_CPU, &found);
  (own ? own : free)(block);
}
