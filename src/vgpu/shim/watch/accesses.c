/* Watched pages are protected. An access to one faults, is noted, and is let through for a single instruction. */
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "watch.h"

/* server/page_watch.py has the same layout. */
enum { FRAMES = 12, ACCESSES = 1 << 14 };
enum { WRITES = 1, ATOMIC = 2 };

struct access {
  uint64_t address, size, traits, python_stack, frames[FRAMES];
};

VGPU_EXPORT struct {
  volatile uint64_t noted, taken; /* the device process writes the second */
  struct access ring[ACCESSES];
} vgpu_host_accesses;

enum { PAGE = 4096, RANGES = 256, HOLDS = 512, MOST_LOCK_PAGES = 64, STEPPED_PAGES = 4, UNLISTED = -1 };
enum { OPEN = PROT_READ | PROT_WRITE };

struct range {
  uintptr_t key, start, end;
  int protection;
  long steps; /* accesses that are still to be let through one by one */
  long pages; /* after those, pages of which the first access is still to be noted */
};

struct span {
  uintptr_t start, end;
};

static struct range ranges[RANGES];
static struct span holds[HOLDS]; /* a system call would fail on a protected page, so these stay open */
static int range_count, hold_count, unlisted_holds, lock_pages, busy;
static uint64_t changes = 1;

PER_THREAD int locked, stepped_count;
PER_THREAD uintptr_t stepped[STEPPED_PAGES];
PER_THREAD uint64_t changes_at_retry;

extern uint64_t vgpu_python_stack(void) __attribute__((weak));

/* It fails in a signal handler that has interrupted the lock's holder. */
static int lock(void) {
  if (locked) return 0;
  locked = 1;
  while (__atomic_exchange_n(&busy, 1, __ATOMIC_SEQ_CST)) sched_yield();
  return 1;
}

static void unlock(void) {
  __atomic_store_n(&busy, 0, __ATOMIC_SEQ_CST);
  locked = 0;
}

static uintptr_t page_of(uintptr_t address) { return address & -(uintptr_t)PAGE; }
static uintptr_t lower(uintptr_t a, uintptr_t b) { return a < b ? a : b; }
static uintptr_t higher(uintptr_t a, uintptr_t b) { return a > b ? a : b; }

static struct range *range_at(uintptr_t address) {
  for (struct range *range = ranges; range < ranges + range_count; range++)
    if (range->start <= address && address < range->end) return range;
  return NULL;
}

static int set_protection(uintptr_t start, uintptr_t end, int protection) {
  int saved_errno = errno, failed = start < end && mprotect((void *)start, end - start, protection);
  errno = saved_errno;
  return failed;
}

static void protect(uintptr_t start, uintptr_t end, int protection) {
  if (start >= end || unlisted_holds) return;
  for (struct span *hold = holds; hold < holds + hold_count; hold++)
    if (hold->start < end && start < hold->end) {
      protect(start, hold->start, protection);
      protect(hold->end, end, protection);
      return;
    }
  set_protection(start, end, protection);
}

static void drop(struct range *range) {
  set_protection(range->start, range->end, OPEN);
  *range = ranges[--range_count];
  changes++;
}

/* These two act on the watched parts of a span. */
static void open_span(struct span span) {
  for (struct range *range = ranges + range_count; range-- > ranges;)
    if (set_protection(higher(span.start, range->start), lower(span.end, range->end), OPEN)) drop(range);
}

static void close_span(struct span span) {
  for (struct range *range = ranges; range < ranges + range_count; range++)
    if (range->steps > 0) protect(higher(span.start, range->start), lower(span.end, range->end), range->protection);
}

static int add_hold(struct span span) {
  int hold = 0;
  while (hold < hold_count && holds[hold].end) hold++;
  open_span(span);
  if (hold == HOLDS) return unlisted_holds++, UNLISTED;
  holds[hold] = span;
  hold_count += hold == hold_count;
  return hold;
}

int hold_open(uintptr_t start, uintptr_t end) {
  if (start >= end || !lock()) return NOT_HELD;
  int hold = add_hold((struct span){page_of(start), page_of(end + PAGE - 1)});
  unlock();
  return hold;
}

int hold_open_if_pointed_at(const uintptr_t *words, int count) {
  if (!__atomic_load_n(&range_count, __ATOMIC_RELAXED) || !lock()) return NOT_HELD;
  struct span span = {UINTPTR_MAX, 0};
  for (int i = 0; i < count; i++) {
    struct range *range = range_at(words[i]);
    if (range) span = (struct span){lower(span.start, page_of(words[i])), higher(span.end, range->end)};
  }
  int hold = span.end ? add_hold(span) : NOT_HELD;
  unlock();
  return hold;
}

void let_go(int hold) {
  if (hold == NOT_HELD || !lock()) return;
  if (hold == UNLISTED) {
    unlisted_holds--;
  } else {
    struct span span = holds[hold];
    holds[hold] = (struct span){0, 0};
    close_span(span);
  }
  unlock();
}

/* `instruction` is where a fault struck, or 0 for a call. The lock must not be held, since this takes others. */
static struct access described(uintptr_t address, uintptr_t size, int traits, uintptr_t instruction) {
  enum { OUR_FRAMES = 8 };
  struct access access = {address, size, traits, vgpu_python_stack ? vgpu_python_stack() : 0, {0}};
  void *frames[FRAMES + OUR_FRAMES];
  int count = backtrace(frames, FRAMES + OUR_FRAMES), first = 0;
  while (instruction && first < count && (uintptr_t)frames[first] != instruction) first++;
  memcpy(access.frames, frames + first, lower(count - first, FRAMES) * sizeof *frames);
  if (instruction) access.frames[0] = instruction + 1; /* as if it were a return address */
  return access;
}

static int note(const struct access *access) {
  uint64_t noted = vgpu_host_accesses.noted;
  if (noted - vgpu_host_accesses.taken >= ACCESSES) return 0;
  vgpu_host_accesses.ring[noted % ACCESSES] = *access;
  __atomic_store_n(&vgpu_host_accesses.noted, noted + 1, __ATOMIC_RELEASE);
  return 1;
}

void note_transfer(uintptr_t start, uintptr_t size, int writes) {
  if (!size || !__atomic_load_n(&range_count, __ATOMIC_RELAXED) || !lock()) return;
  struct span part = {0, 0};
  for (struct range *range = ranges; range < ranges + range_count && !part.end; range++)
    if (range->start < start + size && start < range->end && range->steps-- > 0)
      part = (struct span){higher(start, range->start), lower(start + size, range->end)};
  unlock();
  if (!part.end) return;
  int saved_errno = errno;
  struct access access = described(part.start, part.end - part.start, writes ? WRITES : 0, 0);
  errno = saved_errno;
  lock();
  note(&access);
  unlock();
}

#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, FAULT_WAS_WRITE = 2 };

static int is_atomic(const uint8_t *code) {
  while (*code && strchr("\x2e\x3e\x64\x65\x66\x67\xf2\xf3", *code)) code++; /* other prefixes */
  if (*code == 0xf0) return 1;                                             /* lock */
  code += (*code & 0xf0) == 0x40;                                          /* REX */
  return (*code & 0xfe) == 0x86;                                           /* xchg */
}

static void let_through(struct range *range, const struct access *access, greg_t *registers) {
  struct span page = {page_of(access->address), page_of(access->address) + PAGE};
  if (!note(access) || (range->steps <= 0 && range->pages-- <= 0)) return drop(range);
  if (access->traits & ATOMIC && lock_pages < MOST_LOCK_PAGES) { /* the C library may pass a mutex to the system */
    lock_pages++;
    add_hold(page);
    return;
  }
  open_span(page);
  if (range->steps > 0 && stepped_count < STEPPED_PAGES) {
    range->steps--;
    stepped[stepped_count++] = page.start;
    registers[REG_EFL] |= TRAP_FLAG;
  }
}

static int take_fault_here(uintptr_t address, ucontext_t *context) {
  greg_t *registers = context->uc_mcontext.gregs;
  int owns_lock = lock(), is_watched = range_at(address) != NULL;
  int is_stale = !is_watched && changes_at_retry != changes; /* another thread may have opened the page since */
  if (is_stale) changes_at_retry = changes;
  if (owns_lock) unlock();
  if (!is_watched || address == (uintptr_t)registers[REG_RIP]) return is_stale;
  if (!owns_lock) return !set_protection(page_of(address), page_of(address) + PAGE, OPEN);

  int traits = (registers[REG_ERR] & FAULT_WAS_WRITE ? WRITES : 0) | (is_atomic((uint8_t *)registers[REG_RIP]) ? ATOMIC : 0);
  struct access access = described(address, 1, traits, registers[REG_RIP]);
  lock();
  struct range *range = range_at(address);
  if (range) let_through(range, &access, registers);
  unlock();
  return 1;
}

/* Unlike `swapcontext`, it leaves a frame that `backtrace` can follow to the first stack. */
int call_on_stack(uintptr_t address, ucontext_t *context, int (*function)(uintptr_t, ucontext_t *), char *top);
__asm__(
    ".pushsection .text\n"
    "call_on_stack:\n"
    "  .cfi_startproc\n"
    "  push %rbp\n"
    "  .cfi_def_cfa_offset 16\n"
    "  .cfi_offset %rbp, -16\n"
    "  mov %rsp, %rbp\n"
    "  .cfi_def_cfa_register %rbp\n"
    "  mov %rcx, %rsp\n"
    "  call *%rdx\n"
    "  leave\n"
    "  .cfi_def_cfa %rsp, 8\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".popsection");

/* A program's stack for signals, such as each Rust thread has, is too small to unwind on. */
int take_fault(uintptr_t address, ucontext_t *context) {
  enum { STACK_BYTES = 1 << 16 };
  char *stack = MAP_FAILED;
  if (context->uc_stack.ss_size) stack = mmap(NULL, STACK_BYTES, OPEN, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (stack == MAP_FAILED) return take_fault_here(address, context);
  int is_ours = call_on_stack(address, context, take_fault_here, stack + STACK_BYTES);
  munmap(stack, STACK_BYTES);
  return is_ours;
}

int take_step(ucontext_t *context) {
  greg_t *flags = &context->uc_mcontext.gregs[REG_EFL];
  if (!(*flags & TRAP_FLAG) || !lock()) return 0;
  *flags &= ~TRAP_FLAG;
  for (; stepped_count; stepped_count--)
    close_span((struct span){stepped[stepped_count - 1], stepped[stepped_count - 1] + PAGE});
  unlock();
  return 1;
}
#else /* No other processor lets a program step itself, so the device process watches nothing. */
int take_fault(uintptr_t address, ucontext_t *context) { return 0; }
int take_step(ucontext_t *context) { return 0; }
#endif

/* Before the shim moves registered pages. */
VGPU_EXPORT void vgpu_unwatch_all(void) {
  int owns_lock = lock();
  while (range_count) drop(ranges);
  if (owns_lock) unlock();
}

/* Its parent's other threads are gone, with what they held. */
static void start_child(void) {
  busy = locked = hold_count = unlisted_holds = lock_pages = 0;
  vgpu_unwatch_all();
  vgpu_host_accesses.noted = vgpu_host_accesses.taken = 0;
}

__attribute__((constructor)) static void watch_forks(void) { pthread_atfork(NULL, NULL, start_child); }

/* Replaces the range that has this key. An empty one is not watched. */
VGPU_EXPORT void vgpu_watch_pages(uintptr_t key, uintptr_t start, uintptr_t end, int protection, long steps) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, install_handlers);
  lock();
  for (struct range *range = ranges + range_count; range-- > ranges;)
    if (range->key == key) {
      set_protection(range->start, lower(range->end, start), OPEN); /* the rest stays closed to other threads */
      range->start = higher(range->start, end);
      drop(range);
    }
  if (start < end && range_count == RANGES) {
    set_protection(start, end, OPEN);
  } else if (start < end) {
    ranges[range_count++] = (struct range){key, start, end, protection, steps, steps};
    protect(start, end, protection);
  }
  unlock();
}
