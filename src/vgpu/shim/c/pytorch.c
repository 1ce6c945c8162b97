/* Tells the device what PyTorch's caching allocator hands out and takes back. frameworks/torch/pieces.py starts it.

   The allocator reports each block to PyTorch's profiler, under its lock, through a function that we interpose. That
   gives rounded sizes, so we also wrap its `allocate` method, to learn the size that was asked for. */
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define PIECES(name) "vgpu.api.frameworks.pieces " #name " " #name " 1"

enum { ALLOCATE_SLOT = 2 /* among c10::Allocator's virtual methods, after its destructors */, CUDA_DEVICE_TYPE = 1 };

struct data_ptr { /* c10::DataPtr */
  void *words[4];
};

static struct data_ptr (*pytorch_allocate)(void *allocator, size_t size);
static __thread size_t requested_size;

static struct data_ptr allocate_and_note_size(void *allocator, size_t size) {
  requested_size = size;
  struct data_ptr result = pytorch_allocate(allocator, size);
  requested_size = 0;
  return result;
}

/* Returns 0 for success. */
VGPU_EXPORT int vgpu_follow_pytorch_allocator(void ***allocator) {
  void **slot = *allocator + ALLOCATE_SLOT;
  if (mprotect((void *)((uintptr_t)slot & -getpagesize()), 1, PROT_READ | PROT_WRITE)) return -1;
  if (!pytorch_allocate) pytorch_allocate = *slot;
  *slot = allocate_and_note_size;
  return 0;
}

typedef void pytorch_report(void *address, int64_t change, size_t allocated, size_t reserved, uint64_t device);
VGPU_EXPORT pytorch_report report_block __asm__(REPORT);

/* Python loads libc10.so privately, where RTLD_NEXT does not look. */
void *pytorch_function(const char *name, void **found) {
  if (!*found) {
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    *found = dlsym(library ? library : RTLD_NEXT, name);
  }
  return *found;
}

void report_block(void *address, int64_t change, size_t allocated, size_t reserved, uint64_t device) {
  if (pytorch_allocate && (uint8_t)device == CUDA_DEVICE_TYPE) {
    if (change > 0) {
      /* A size is left over if `allocate` has thrown. `raw_alloc` gives none. */
      uint64_t size = requested_size && requested_size < (size_t)change ? requested_size : (size_t)change;
      uint64_t arguments[] = {(uintptr_t)address, size};
      requested_size = 0;
      vgpu_log(PIECES(vgpuTensorAllocated), arguments, sizeof arguments);
    } else {
      vgpu_log(PIECES(vgpuPieceFreed), &address, sizeof address);
    }
  }
  static void *found;
  pytorch_report *own = pytorch_function(REPORT, &found);
  if (own) own(address, change, allocated, reserved, device);
}
