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

enum { MOST_RECENT = 127 };

struct logged_tensor {
  uint64_t start, end;
  char *allocated, *freed; /* its posts in the log */
};

struct recent_tensors {
  struct logged_tensor each[MOST_RECENT];
  size_t count;
};

static void note_freed(struct recent_tensors *recent, uint64_t start, char *post) {
  for (size_t i = 0; i < recent->count; i++)
    if (recent->each[i].start == start && !recent->each[i].freed) recent->each[i].freed = post;
}

static void leave_out(char *post) { memset(post + offsetof(struct post, key), 0, sizeof(uint64_t)); }

static void note_allocated(struct recent_tensors *recent, struct logged_tensor later) {
  for (size_t i = recent->count; i--;) {
    struct logged_tensor *earlier = &recent->each[i];
    int has_passed = earlier->freed && later.start <= earlier->start && earlier->end <= later.end;
    int is_replaced = !earlier->freed && earlier->start == later.start; /* so the next free is not its own */
    if (has_passed) {
      leave_out(earlier->allocated);
      leave_out(earlier->freed);
    }
    if (has_passed || is_replaced) *earlier = recent->each[--recent->count];
  }
  recent->each[recent->count < MOST_RECENT ? recent->count++ : later.start % MOST_RECENT] = later;
}

/* Most tensors come and go with no work on the device in between, and following them would take a tenth of a model's
   time. Once a later one has covered such a tensor's memory, nothing can name it, so its two posts are left out.
   Returns the log's new size. */
size_t drop_passing_tensors(char *log, size_t size) {
  if (!pytorch_allocate) return size;
  struct recent_tensors recent;
  recent.count = 0;
  struct post post;
  for (char *at = log; at < log + size; at += sizeof post + post.size) {
    memcpy(&post, at, sizeof post);
    if (post.kind == PYTHON_FRAME) continue;
    if (post.key != (uintptr_t)tensor_allocated && post.key != (uintptr_t)piece_freed) break;
    uint64_t arguments[2] = {0};
    memcpy(arguments, at + sizeof post, post.size);
    if (post.key == (uintptr_t)piece_freed)
      note_freed(&recent, arguments[0], at);
    else
      note_allocated(&recent, (struct logged_tensor){arguments[0], arguments[0] + arguments[1], at, NULL});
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
