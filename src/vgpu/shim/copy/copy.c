/* One side of a large copy through a shared ring. The program and the device process both load this.

   The sides wait for each other without sleeping: Linux tends to wake a sleeper on its waker's core, where the two
   would take turns instead of overlapping. */
#include <sched.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { CHUNK = 1 << 17, LARGER_THAN_CACHE = 32 << 20, MOST_YIELDS = 2000 };

struct ring {
  _Alignas(128) size_t filled;
  _Alignas(128) size_t emptied;
  _Alignas(4096) char bytes[];
};

/* Like a memcpy of the whole, it stores without first reading the target. */
static void copy_past_cache(char *target, const char *source, size_t size) {
#ifdef __SSE2__
  size_t head = -(uintptr_t)target % 64;
  if (head < size) {
    memcpy(target, source, head);
    for (target += head, source += head, size -= head; size >= 64; target += 64, source += 64, size -= 64)
      for (int i = 0; i < 4; i++) _mm_stream_si128((__m128i *)target + i, _mm_loadu_si128((const __m128i *)source + i));
    _mm_sfence();
  }
#endif
  memcpy(target, source, size);
}

static void wait_for(const size_t *counter, size_t slack, size_t wanted) {
  for (unsigned tries = 0; __atomic_load_n(counter, __ATOMIC_ACQUIRE) + slack < wanted; tries++)
    tries < MOST_YIELDS ? sched_yield() : usleep(100);
}

/* The ring's counters start at 0, and its capacity is a multiple of CHUNK. */
__attribute__((visibility("default"))) void vgpu_pump(struct ring *ring, size_t capacity, char *data, size_t size, int fills) {
  for (size_t start = 0; start < size; start += CHUNK) {
    size_t length = size - start < CHUNK ? size - start : CHUNK;
    char *slot = ring->bytes + start % capacity;
    wait_for(fills ? &ring->emptied : &ring->filled, fills ? capacity : 0, start + length);
    if (fills)
      memcpy(slot, data + start, length);
    else if (size >= LARGER_THAN_CACHE)
      copy_past_cache(data + start, slot, length);
    else
      memcpy(data + start, slot, length);
    __atomic_store_n(fills ? &ring->filled : &ring->emptied, start + length, __ATOMIC_RELEASE);
  }
}
