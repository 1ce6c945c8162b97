/* Moves pages that are in use into a shared file and back, for cudaHostRegister.

   The first and last page of a range hold other data too: heap neighbours that other threads are writing, or this very
   call's stack. A forked child must get its own copy of all of it. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <ucontext.h>
#include <unistd.h>

#include "internal.h"

enum { SIDE_STACK_BYTES = 1 << 16, LARGEST_PAGE = 1 << 16, PRIVATE_PAGES = -1 };

struct range {
  char *start;
  size_t size;
  int file; /* or PRIVATE_PAGES */
  off_t offset;
};

static pthread_mutex_t ranges_lock = PTHREAD_MUTEX_INITIALIZER;
static struct range *ranges; /* those that are shared */
static size_t range_count;

/* All that the move touches is here, apart from the program's own memory. */
static struct {
  struct range range;
  int failed, pipe[2];
  ucontext_t caller, side;
  char copied[LARGEST_PAGE], latest[LARGEST_PAGE], stack[SIDE_STACK_BYTES];
} move __attribute__((aligned(LARGEST_PAGE)));

static size_t page_size(void) { return sysconf(_SC_PAGESIZE); }

/* Swaps in a copy of a piece of the range. A pipe keeps hold of an edge's old page, so that whatever another thread
   wrote there between the copy and the swap can be carried over. */
static void move_piece(size_t offset, size_t size, int is_edge) {
  const struct range *range = &move.range;
  char *old = range->start + offset;
  int shared = range->file != PRIVATE_PAGES;
  char *fresh = mmap(NULL, size, PROT_READ | PROT_WRITE, shared ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, range->file,
                     shared ? range->offset + offset : 0);
  if ((move.failed |= fresh == MAP_FAILED)) return;
  if (is_edge) __atomic_fetch_add(old, 0, __ATOMIC_RELAXED); /* so that the page is no longer copy-on-write */
  int held = is_edge && vmsplice(move.pipe[1], &(struct iovec){old, size}, 1, 0) == (ssize_t)size;
  /* Through the kernel, since a sanitizer's memcpy would object to reading between heap blocks. */
  struct iovec from = {old, size}, to = {held ? move.copied : fresh, size};
  if (process_vm_readv(getpid(), &to, 1, &from, 1, 0) != (ssize_t)size)
    for (size_t i = 0; i < size; i++) ((volatile char *)to.iov_base)[i] = old[i];
  if (held) memcpy(fresh, move.copied, size);
  move.failed |= mremap(fresh, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, old) == MAP_FAILED;
  if (held && read(move.pipe[0], move.latest, size) == (ssize_t)size)
    for (size_t i = 0; i < size; i++)
      if (move.latest[i] != move.copied[i])
        __atomic_compare_exchange_n(old + i, move.copied + i, move.latest[i], 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
}

static void move_pieces(void) {
  size_t page = page_size(), size = move.range.size;
  move_piece(0, page, 1);
  if (size > 2 * page) move_piece(page, size - 2 * page, 0);
  if (size > page) move_piece(size - page, page, 1);
}

static int move_range(struct range range) {
  move.range = range;
  move.failed = 0;
  if (pipe2(move.pipe, O_CLOEXEC | O_NONBLOCK)) return -1;
  getcontext(&move.side);
  move.side.uc_stack = (stack_t){.ss_sp = move.stack, .ss_size = sizeof move.stack};
  move.side.uc_link = &move.caller;
  makecontext(&move.side, move_pieces, 0);
  swapcontext(&move.caller, &move.side);
  close(move.pipe[0]);
  close(move.pipe[1]);
  return move.failed;
}

static struct range part_of(struct range range, char *start, char *end) {
  return (struct range){start, end - start, range.file, range.offset + (start - range.start)};
}

static void move_edges(int to_private) {
  size_t page = page_size();
  for (struct range *range = ranges; range < ranges + range_count; range++) {
    char *end = range->start + range->size;
    struct range edges[] = {part_of(*range, range->start, range->start + page), part_of(*range, end - page, end)};
    for (int i = 0; i < (range->size > page ? 2 : 1); i++) {
      if (to_private) edges[i].file = PRIVATE_PAGES;
      move_range(edges[i]);
    }
  }
}

extern void vgpu_unwatch_all(void) __attribute__((weak)); /* of shim/watch/, which would take a move for a race */

static void make_edges_private(void) {
  if (vgpu_unwatch_all) vgpu_unwatch_all();
  pthread_mutex_lock(&ranges_lock);
  move_edges(1);
}

static void share_edges_again(void) {
  move_edges(0);
  pthread_mutex_unlock(&ranges_lock);
}

static void make_all_private(void) {
  for (; range_count; range_count--)
    move_range((struct range){ranges[range_count - 1].start, ranges[range_count - 1].size, PRIVATE_PAGES, 0});
  pthread_mutex_unlock(&ranges_lock);
}

static void watch_forks(void) { pthread_atfork(make_edges_private, share_edges_again, make_all_private); }

static void remember_range(struct range range) {
  if (!(ranges = realloc(ranges, (range_count + 1) * sizeof *ranges))) die("out of memory");
  ranges[range_count++] = range;
}

VGPU_EXPORT long vgpu_share_pages(char *start, size_t size, int file, off_t offset) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_forks);
  pthread_mutex_lock(&ranges_lock);
  struct range range = {start, size, file, offset};
  int failed = move_range(range);
  remember_range(range);
  pthread_mutex_unlock(&ranges_lock);
  return failed;
}

/* The program may have unmapped the pages, or mapped others there, while they were registered. */
VGPU_EXPORT void vgpu_unshare_pages(char *start, size_t size, int still_mapped) {
  char *end = start + size;
  pthread_mutex_lock(&ranges_lock);
  if (still_mapped) move_range((struct range){start, size, PRIVATE_PAGES, 0});
  for (size_t i = range_count; i--;) {
    struct range old = ranges[i];
    char *old_end = old.start + old.size;
    if (old_end <= start || end <= old.start) continue;
    ranges[i] = ranges[--range_count];
    if (old.start < start) remember_range(part_of(old, old.start, start));
    if (end < old_end) remember_range(part_of(old, end, old_end));
  }
  pthread_mutex_unlock(&ranges_lock);
}
