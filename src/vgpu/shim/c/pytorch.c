/* Tells the device what PyTorch's caching allocator hands out and takes back. frameworks/torch/pieces.py starts it.

   The allocator reports each block to PyTorch's profiler, under its lock, through a function that we interpose. That
   gives rounded sizes, so we also wrap its `allocate` method, to learn the size that was asked for. */
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "internal.h"

#define REPORT "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE"
#define PIECES(name) "vgpu.api.frameworks.pieces " #name " " #name " 1"

enum { ALLOCATE_SLOT = 2 /* among c10::Allocator's virtual methods, after its destructors */, CUDA_DEVICE_TYPE = 1 };

struct data_ptr { /* c10::DataPtr */
  void *words[4];
};

static const char tensor_allocated[] = PIECES(vgpuTensorAllocated), piece_freed[] = PIECES(vgpuPieceFreed);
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
      vgpu_log(tensor_allocated, arguments, sizeof arguments);
    } else {
      vgpu_log(piece_freed, &address, sizeof address);
    }
  }
  static void *found;
  pytorch_report *own = pytorch_function(REPORT, &found);
  if (own) own(address, change, allocated, reserved, device);
}

/* Most tensors come and go with no work on the device in between, and following them would take a tenth of a model's
   time. Once a later one has covered such a tensor's memory, nothing can name it, so its two posts are left out.
   Returns the log's new size. */
size_t drop_passing_tensors(char *log, size_t size) {
  enum { SLOTS = 127 };
  if (!pytorch_allocate) return size;
  struct { uint64_t address, size; char *allocated, *freed; } last[SLOTS] = {0};
  struct post post;
  for (char *at = log; at < log + size; at += sizeof post + post.size) {
    memcpy(&post, at, sizeof post);
    if (post.kind == PYTHON_FRAME) continue;
    if (post.key != (uintptr_t)tensor_allocated && post.key != (uintptr_t)piece_freed) break;
    uint64_t arguments[2] = {0};
    memcpy(arguments, at + sizeof post, post.size);
    __auto_type slot = &last[arguments[0] % SLOTS];
    if (post.key == (uintptr_t)piece_freed) {
      if (slot->address == arguments[0]) slot->freed = at;
      continue;
    }
    if (slot->freed && slot->address == arguments[0] && slot->size <= arguments[1]) {
      memset(slot->allocated + offsetof(struct post, key), 0, sizeof post.key);
      memset(slot->freed + offsetof(struct post, key), 0, sizeof post.key);
    }
    slot->address = arguments[0], slot->size = arguments[1], slot->allocated = at, slot->freed = NULL;
  }
  char *end = log;
  for (char *at = log; at < log + size; at += sizeof post + post.size) {
    memcpy(&post, at, sizeof post);
    if (post.kind == LOGGED_CALL && !post.key) continue;
    memmove(end, at, sizeof post + post.size);
    end += sizeof post + post.size;
  }
  return end - log;
}
