// In each case the first thread to take the lock is the doubtful one, so no two accesses race in this run.
#include <cuda/atomic>

#include "harness.h"

enum Fence { NONE, BLOCK, DEVICE };
template <Fence FENCE> __device__ void take(int* lock) {
  while (atomicCAS(lock, 0, 1)) {}
  if (FENCE == BLOCK) __threadfence_block();
  if (FENCE == DEVICE) __threadfence();
}
__device__ void give_back(int* lock) { __threadfence(), atomicExch(lock, 0); }
__device__ bool is_first() { return blockIdx.x + threadIdx.x == 0; }
__device__ bool is_idle() { return threadIdx.x % 32; }
#define LAUNCH(blocks, threads) void run() { Buffer<int> lock(2), x(2); kernel<<<blocks, threads>>>(lock, x); x.print(); }

template <Fence FENCE, class T> __device__ void add_in_turn(int* lock, T* x) {
  if (is_idle()) return;
  if (is_first()) take<FENCE>(lock), *x += 1, give_back(lock);
  else take<DEVICE>(lock), *x += 2, give_back(lock);
}

CASE(bad_no_fence) {
__global__ void kernel(int* lock, int* x) { add_in_turn<NONE>(lock, x); }
LAUNCH(2, 1)
}

CASE(bad_no_fence_in_a_block) {
__global__ void kernel(int* lock, int* x) { add_in_turn<NONE>(lock, (volatile int*)x); }
LAUNCH(1, 33)
}

CASE(bad_too_narrow_a_fence) {
__global__ void kernel(int* lock, int* x) { add_in_turn<BLOCK>(lock, x); }
LAUNCH(2, 1)
}

CASE(bad_read_ahead_of_the_fence) {
__global__ void kernel(int* lock, int* x) {
  while (atomicExch(lock, 1)) {}
  if (is_first()) x[1] = x[0];
  __threadfence();
  if (!is_first()) x[0] = 2;
  give_back(lock);
}
LAUNCH(2, 1)
}

CASE(good_fences) {
__global__ void kernel(int* lock, int* x) { add_in_turn<DEVICE>(lock, x); }
LAUNCH(3, 64)
}

CASE(good_narrow_fence_in_a_block) {
__global__ void kernel(int* lock, int* x) { add_in_turn<BLOCK>(lock, x); }
LAUNCH(1, 33)
}

CASE(good_acquiring_swap) {
__global__ void kernel(int* lock, int* x) {
  cuda::atomic_ref<int, cuda::thread_scope_device> word(*lock);
  while (word.exchange(1, cuda::memory_order_acquire)) {}
  *x += 1;
  word.store(0, cuda::memory_order_release);
}
LAUNCH(3, 2)
}

CASE(good_only_atomics_with_no_fence) {
__global__ void kernel(int* lock, int* x) { take<NONE>(lock), atomicAdd(x, 1), give_back(lock); }
LAUNCH(2, 1)
}

CASE(good_data_from_before_the_lock) {
__global__ void kernel(int* lock, int* x) {
  if (is_first()) x[0] = 5, take<NONE>(lock), atomicExch(lock + 1, 1);
  else if (take<DEVICE>(lock), atomicAdd(lock + 1, 0)) x[1] = x[0];
  give_back(lock);
}
LAUNCH(2, 1)
}

CASE(good_turns_fixed_by_a_flag) {
__global__ void kernel(int* lock, int* x) {
  if (is_first()) return take<NONE>(lock), *x += 1, give_back(lock), store_release(lock + 1, 1);
  while (!load_acquire(lock + 1)) {}
  take<DEVICE>(lock), *x += 2, give_back(lock);
}
LAUNCH(2, 1)
}

CASE(good_turns_fixed_by_values) {
__global__ void kernel(int* lock, int* x) {
  if (is_first()) return take<NONE>(lock), *x += 1, __threadfence(), (void)atomicExch(lock, 2);
  while (atomicCAS(lock, 2, 3) != 2) {}
  __threadfence(), *x += 2;
}
LAUNCH(2, 1)
}

CASE(good_claim_that_is_no_lock) {
__global__ void kernel(int* lock, int* x) {
  if (atomicCAS(lock, 0, 1) == 0) return x[0] = 5, store_release(lock + 1, 1);
  while (!load_acquire(lock + 1)) {}
  x[1] = x[0];
}
LAUNCH(2, 1)
}

CASE(good_claim_that_publishes) {
__global__ void kernel(int* lock, int* x) {
  if (atomicCAS(lock, 0, 1) == 0) return x[0] = 5, store_release(lock, 2);
  while (load_acquire(lock) != 2) {}
  atomicAdd(x + 1, x[0]);
}
LAUNCH(2, 2)
}
