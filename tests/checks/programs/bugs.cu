// Bugs that let the program run on. A finding of the kind in a comment must name that line, and no other is wanted.
#include "harness.h"

CASE(write_after_read_by_the_last_warp) {
__global__ void kernel(int* x) {
  __shared__ int pivot;
  if (threadIdx.x == 0) pivot = x[0];
  __syncthreads();
  x[threadIdx.x + 1] = pivot;  // shared-race
  if (threadIdx.x == 95) pivot = 0;  // shared-race
  __syncthreads();
  x[threadIdx.x + 1] += pivot;
}
void run() { Buffer<int> x(97, 9); kernel<<<1, 96>>>(x); }
}

CASE(lanes_of_one_store) {
__global__ void kernel(int* x) { x[threadIdx.x / 2] = threadIdx.x; }  // global-race
void run() { Buffer<int> x(16); kernel<<<1, 32>>>(x); }
}

CASE(every_lane_stores_half_a_sum) {
__global__ void kernel(float* out) {
  __shared__ float totals[2];
  float v = 1 + threadIdx.x / 997.f, w = threadIdx.x & 16 ? -v : v;
  float sum = fmaf(v, w, __shfl_xor_sync(~0u, v * w, 16));
  for (int step = 8; step > 1; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  totals[threadIdx.x / 32] = sum;  // shared-race
  __syncthreads();
  out[threadIdx.x] = totals[0] + totals[1];
}
void run() { Buffer<float> out(64); kernel<<<1, 64>>>(out); }
}

CASE(byte_inside_a_word) {
__global__ void kernel(int* x, int* out) {
  if (blockIdx.x == 0) out[0] = x[1];  // global-race
  else ((char*)x)[6] = 1;  // global-race
}
void run() { Buffer<int> x(2), out(1); kernel<<<2, 1>>>(x, out); }
}

CASE(fence_of_the_wrong_scope) {
__global__ void kernel(int* data, volatile int* ready, int* out) {
  if (blockIdx.x == 0) {
    *data = 5;  // global-race
    __threadfence_block();
    *ready = 1;
  } else {
    while (!*ready) {}
    __threadfence();
    *out = *data;  // global-race
  }
}
void run() { Buffer<int> data(1), ready(1), out(1); kernel<<<2, 1>>>(data, ready, out); }
}

CASE(write_after_the_release) {
__global__ void kernel(int* data, int* ready, int* out) {
  if (blockIdx.x == 0) {
    data[0] = 1;
    store_release(ready, 1);
    data[1] = 2;  // global-race
  } else {
    while (!load_acquire(ready)) {}
    out[0] = data[0];
    out[1] = data[1];  // global-race
  }
}
void run() { Buffer<int> data(2), ready(1), out(2); kernel<<<2, 1>>>(data, ready, out); }
}

CASE(atomic_of_the_wrong_scope) {
__global__ void kernel(int* total) { atomicAdd_block(total, 1); }  // global-race
void run() { Buffer<int> total(1); kernel<<<2, 32>>>(total); }
}

CASE(total_read_before_all_have_added) {
__global__ void kernel(int* total, int* out) {
  atomicAdd(total, 1);  // global-race
  if (blockIdx.x == gridDim.x - 1) *out = *total;  // global-race
}
void run() {
  Buffer<int> total(1), out(1);
  kernel<<<1, 1>>>(total, out), kernel<<<4, 1>>>(total, out);
}
}

CASE(counter_cleared_with_no_barrier) {
__global__ void kernel(int* out) {
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;  // shared-race
  out[threadIdx.x] = atomicAdd(&count, 1);  // shared-race
}
void run() { Buffer<int> out(64); kernel<<<1, 64>>>(out); }
}

CASE(sync_of_the_wrong_half) {
__global__ void kernel(int* out) {
  __shared__ int ring[32];
  ring[threadIdx.x] = threadIdx.x;  // shared-race
  __syncwarp(0xffffu << (threadIdx.x & 16));
  out[threadIdx.x] = ring[(threadIdx.x + 1) % 32];  // shared-race
}
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(out); }
}

CASE(one_group_too_few) {
__global__ void kernel(const int* x, int* out) {
  __shared__ int tile[2];
  copy_async(&tile[0], x);
  commit_copies();
  copy_async(&tile[1], x + 1);  // shared-race
  commit_copies();
  wait_copies<1>();
  out[0] = tile[0];
  out[1] = tile[1];  // shared-race
  wait_copies<0>();
}
void run() { Buffer<int> x(2, 9), out(2); kernel<<<1, 1>>>(x, out); }
}

CASE(vote_in_place_of_a_barrier) {
__global__ void kernel(int* out) {
  __shared__ int ring[32];
  ring[threadIdx.x] = threadIdx.x;  // shared-race
  if (!__any_sync(0xffffu << (threadIdx.x & 16), out[threadIdx.x] > 0)) return;
  out[threadIdx.x] = ring[threadIdx.x ^ 1];  // shared-race
}
void run() { Buffer<int> out(32, 9); kernel<<<1, 32>>>(out); }
}

CASE(match_in_place_of_a_barrier) {
__global__ void kernel(int* x, int* out) {
  x[threadIdx.x] = threadIdx.x;  // global-race
  unsigned peers = __match_any_sync(FULL, threadIdx.x / 4);
  out[threadIdx.x] = x[__ffs(peers) - 1];  // global-race
}
void run() { Buffer<int> x(32), out(32); kernel<<<1, 32>>>(x, out); }
}

CASE(relaxed_arrival_after_too_narrow_a_fence) {
__global__ void __cluster_dims__(2) kernel(int* x, int* out) {
  x[blockIdx.x] = 7;  // global-race
  __threadfence_block();
  relaxed_cluster_sync();
  out[blockIdx.x] = x[blockIdx.x ^ 1];  // global-race
}
void run() { Buffer<int> x(2), out(2); kernel<<<2, 1>>>(x, out); }
}

CASE(relaxed_arrival_at_an_mbarrier) {
__global__ void kernel(int* out) {
  __shared__ int value;
  __shared__ long long ready;
  if (threadIdx.x == 0) mbarrier_init(&ready, 1), value = 0;
  __syncthreads();
  if (threadIdx.x == 0) value = 5, relaxed_arrive(&ready);  // shared-race
  if (threadIdx.x == 32) mbarrier_wait(&ready, 0), *out = value;  // shared-race
}
void run() { Buffer<int> out(1); kernel<<<1, 64>>>(out); }
}

CASE(relaxed_wait_for_an_mbarrier) {
__global__ void kernel(int* out) {
  __shared__ int value;
  __shared__ long long ready;
  if (threadIdx.x == 0) mbarrier_init(&ready, 1), value = 0;
  __syncthreads();
  if (threadIdx.x == 0) value = 5, mbarrier_arrive(&ready);  // shared-race
  if (threadIdx.x == 32) relaxed_wait(&ready), *out = value;  // shared-race
}
void run() { Buffer<int> out(1); kernel<<<1, 64>>>(out); }
}

CASE(read_only_load_of_a_threads_own_store) {
__global__ void kernel(const int* in, int* x, int rounds) {
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    int v = __ldg(in + threadIdx.x);  // global-race
    x[threadIdx.x] = v + round;  // global-race
  }
}
void run() { Buffer<int> x(32); kernel<<<1, 32>>>(x, x, 2); }
}

// The visitor runs first, while the owner is still there.
CASE(store_to_a_block_that_does_not_wait) {
__global__ void __cluster_dims__(2) kernel(int* out) {
  __shared__ int inbox[2];
  inbox[0] = 0;
  cluster_sync();
  if (blockIdx.x == 0) in_block(inbox, 1)[1] = 3;  // use-after-free
  else __nanosleep(1000), *out = inbox[0];
}
void run() { Buffer<int> out(1); kernel<<<2, 1>>>(out); }
}

CASE(volatile_data_after_too_narrow_a_fence) {
__global__ void kernel(volatile int* data, volatile int* ready, int* out) {
  if (blockIdx.x == 1) {
    *data = 5;  // global-race
    __threadfence_block();
    *ready = 1;
  } else {
    while (!*ready) {}
    __threadfence();
    *out = *data;  // global-race
  }
}
void run() { Buffer<int> data(1), ready(1), out(1); kernel<<<2, 1>>>(data, ready, out); }
}

CASE(fence_ahead_of_the_write_and_the_barrier) {
__global__ void kernel(int* parts, unsigned* finished, int* out) {
  __threadfence();
  parts[blockIdx.x * 64 + threadIdx.x] = 1;  // global-race
  __syncthreads();
  if (threadIdx.x || atomicAdd(finished, 1) == 0) return;
  __threadfence();
  *out = parts[(blockIdx.x ^ 1) * 64 + 40];  // global-race
}
void run() { Buffer<int> parts(128), out(1); Buffer<unsigned> finished(1); kernel<<<2, 64>>>(parts, finished, out); }
}

CASE(no_barrier_between_the_fences_and_the_flag) {
__global__ void kernel(int* parts, unsigned* finished, int* out) {
  __syncthreads();
  parts[blockIdx.x * 64 + threadIdx.x] = 1;  // global-race
  __threadfence();
  bool is_last = threadIdx.x == 0 && atomicAdd(finished, 1);
  __syncthreads();
  if (is_last) __threadfence(), *out = parts[(blockIdx.x ^ 1) * 64 + 40];  // global-race
}
void run() { Buffer<int> parts(128), out(1); Buffer<unsigned> finished(1); kernel<<<2, 64>>>(parts, finished, out); }
}

CASE(volatile_data_between_warps) {
__global__ void kernel(int* out) {
  __shared__ volatile int part[64];
  part[threadIdx.x] = 0;
  __syncthreads();
  part[threadIdx.x] = threadIdx.x;  // shared-race
  out[threadIdx.x] = part[threadIdx.x ^ 32];  // shared-race
}
void run() { Buffer<int> out(64); kernel<<<1, 64>>>(out); }
}

CASE(one_barrier_missing_for_two_tiles) {
__global__ void kernel(int* out) {
  __shared__ int left[64], right[64];
  int t = threadIdx.x;
  left[t] = right[t] = 0;
  __syncthreads();
  left[t] = t;  // shared-race
  right[t] = -t;  // shared-race
  out[t] = left[t ^ 32];  // shared-race
  out[t] += left[t ^ 33];  // shared-race
  out[t] += right[t ^ 32];  // shared-race
}
void run() { Buffer<int> out(64); kernel<<<1, 64>>>(out); }
}

CASE(copy_in_another_stream) {
__global__ void kernel(const int* x, int* out) { out[threadIdx.x] = x[threadIdx.x]; }  // stream-race
void run() {
  Buffer<int> x(32), out(32);
  Stream copies, kernels;
  int pageable[32] = {};
  cudaMemcpyAsync(x, pageable, sizeof pageable, cudaMemcpyHostToDevice, copies);  // stream-race
  kernel<<<1, 32, 0, kernels>>>(x, out);  // stream-race
}
}

// The kernel that began first makes the last atomic, which must not hide the other's from the read.
CASE(atomics_in_two_streams_then_a_read) {
__global__ void early(int* total, volatile int* flags) {
  flags[0] = 1;
  while (!flags[1]) {}
  asm volatile("red.global.add.u32 [%0], 1;" ::"l"(total) : "memory");
}
__global__ void late(int* total, volatile int* flags) {
  atomicAdd(total, 1);  // stream-race
  flags[1] = 1;
}
__global__ void read(const int* total, int* out) { *out = *total; }  // stream-race
void run() {
  Buffer<int> total(1), out(1);
  Stream first, second;
  volatile int* flags;
  cudaMallocHost((void**)&flags, 8);
  flags[0] = flags[1] = 0;
  early<<<1, 1, 0, first>>>(total, flags);
  while (!flags[0]) {}
  late<<<1, 1, 0, second>>>(total, flags);  // stream-race
  read<<<1, 1, 0, first>>>(total, out);  // stream-race
  cudaDeviceSynchronize();
  cudaFreeHost((void*)flags);
}
}

CASE(freed_under_another_stream) {
__global__ void kernel(int* x, volatile int* done) {
  x[0] = 1;  // use-after-free
  *done = 1;
}
void run() {
  Stream owner, user;
  int *x, *done;
  cudaMallocHost(&done, 4);
  cudaMallocAsync(&x, 4, owner);
  cudaStreamSynchronize(owner);
  kernel<<<1, 1, 0, user>>>(x, done);
  while (!*(volatile int*)done) {}
  cudaFreeAsync(x, owner);  // use-after-free
  cudaFreeHost(done);
}
}

CASE(undefined_through_copies) {
__global__ void move(const int* from, int* to) { to[threadIdx.x] = from[threadIdx.x]; }  // uninitialized
__global__ void test(const int* x, int* out) { if (x[threadIdx.x] > 3) out[threadIdx.x] = 1; }
void run() {
  Buffer<int> a(32, Unwritten{}), b(32), c(32), out(32);
  cudaMemset(a, 0, 31 * sizeof(int));
  move<<<1, 32>>>(a, b);
  cudaMemcpy(c, b, 32 * sizeof(int), cudaMemcpyDeviceToDevice);
  test<<<1, 32>>>(c, out);
}
}

CASE(undefined_index_through_a_call) {
__device__ __noinline__ int pick(const int* table, int index) { return table[index & 3]; }
__global__ void kernel(const int* table, int filled, int* out) {
  int local[8];
  for (int k = 0; k < filled; k++) local[k] = k;
  int index = local[threadIdx.x];  // uninitialized
  out[threadIdx.x] = pick(table, index);
}
void run() { Buffer<int> table(4, 9), out(8); kernel<<<1, 8>>>(table, 7, out); }
}

CASE(too_little_garbage_is_taken_off) {
__global__ void kernel(const unsigned* mask, int valid, int* out) {
  unsigned word = *mask;  // uninitialized
  *out = __popc(word) - __popc(word >> valid);
}
void run() { Buffer<unsigned> mask(1, Unwritten{}); Buffer<int> out(1); cudaMemset(mask, 1, 2); kernel<<<1, 1>>>(mask, 17, out); }
}

CASE(garbage_of_another_lane_stays_in_a_scan) {
__global__ void kernel(const int* x, int* out) {
  int own = x[threadIdx.x], sum = own;  // uninitialized
  asm volatile("add.s32 %0, %0, %1;" : "+r"(sum) : "r"(__shfl_xor_sync(FULL, own, 1)));  // or the compiler cancels it
  out[threadIdx.x] = sum - own;
}
void run() { Buffer<int> x(32, Unwritten{}), out(32); cudaMemset(x, 0, 124); kernel<<<1, 32>>>(x, out); }
}

CASE(shared_counters_never_cleared) {
__global__ void kernel(int* out) {
  __shared__ int bins[4];
  atomicAdd(&bins[threadIdx.x % 4], 1);  // uninitialized
  __syncthreads();
  if (threadIdx.x < 4) out[threadIdx.x] = bins[threadIdx.x];
}
void run() { Buffer<int> out(4); kernel<<<1, 32>>>(out); }
}

CASE(global_counter_never_cleared) {
__global__ void kernel(int* total) { atomicAdd(total, 1); }  // uninitialized
void run() { Buffer<int> total(1, Unwritten{}); kernel<<<1, 32>>>(total); }
}

CASE(into_the_next_shared_array) {
__global__ void kernel(int n, int* out) {
  __shared__ int first[32], second[32];
  second[threadIdx.x] = first[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x] = first[threadIdx.x + n];  // out-of-bounds
  out[threadIdx.x] += second[31 - threadIdx.x];
}
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(1, out); }
}

CASE(into_another_allocation) {
__global__ void kernel(int** table, long long index, int* out) { *out = table[0][index]; }  // out-of-bounds
void run() {
  Buffer<int> meant(8), hit(8), out(1);
  Buffer<int*> table(1, Unwritten{});
  cudaMemcpy(table, &meant.p, sizeof meant.p, cudaMemcpyHostToDevice);
  kernel<<<1, 1>>>(table, hit.p - meant.p, out);
}
}

CASE(barrier_gone_around) {
__global__ void kernel(int* x, int n) {
  if (threadIdx.x < n) {
    x[threadIdx.x] = 1;
    __syncthreads();  // barrier-divergence
  }
  x[64 + threadIdx.x] = 2;
}
void run() { Buffer<int> x(128); kernel<<<1, 64>>>(x, 20); }
}

CASE(barriers_of_one_warp) {
__global__ void kernel(int* x) {
  for (int i = threadIdx.x; i < 40; i += 32) {
    x[i] = i;
    __syncthreads();  // barrier-divergence
  }
  __syncthreads();  // barrier-divergence
}
void run() { Buffer<int> x(40); kernel<<<1, 32>>>(x); }
}

CASE(shuffle_from_lanes_that_left) {
__global__ void kernel(int n, int* out) {
  int v = threadIdx.x;
  if (v >= n) return;
  for (int d = 16; d; d /= 2) v += __shfl_down_sync(FULL, v, d);  // warp-mask
  if (threadIdx.x == 0) *out = v;
}
void run() { Buffer<int> out(1); kernel<<<1, 32>>>(20, out); }
}

CASE(named_lanes_wait_elsewhere) {
__global__ void kernel(int* out) {
  if (threadIdx.x < 16) out[threadIdx.x] = __ballot_sync(FULL, 1);  // warp-mask
  __syncthreads();
}
void run() { Buffer<int> out(16); kernel<<<1, 32>>>(out); }
}

CASE(masks_that_differ) {
__global__ void kernel(int* out) { out[threadIdx.x] = __ballot_sync(3u << threadIdx.x | 1, 1); }  // warp-mask
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(out); }
}

CASE(remainder_by_zero) {
__global__ void kernel(long long* x) { x[threadIdx.x] = (1ll << 40) % x[threadIdx.x]; }  // division-by-zero
void run() { Buffer<long long> x(4); kernel<<<1, 4>>>(x); }
}

CASE(pinned_memory_kept) {
void run() {
  void* kept;
  for (int i = 0; i < 3; i++) cudaMallocHost(&kept, 100);  // leak
}
}

CASE(barrier_in_place_of_a_locks_fence) {
__global__ void kernel(int* lock, int* sums) {
  while (threadIdx.x == 0 && atomicCAS(lock, 0, 1)) {}
  __syncthreads();
  sums[threadIdx.x] += 1;  // global-race
  __syncthreads();
  if (threadIdx.x == 0) __threadfence(), atomicExch(lock, 0);
}
void run() { Buffer<int> lock(1), sums(64); kernel<<<2, 64>>>(lock, sums); }
}

CASE(count_given_with_no_fence) {
__global__ void kernel(int* part, int* arrived, int* out) {
  if (blockIdx.x == 0) {
    *part = 5;  // global-race
    atomicAdd(arrived, 1);
    return;
  }
  while (atomicCAS(arrived, 1, 0) != 1) {}
  __syncthreads();
  *out = *part;  // global-race
}
void run() { Buffer<int> part(1), arrived(1), out(1); kernel<<<2, 1>>>(part, arrived, out); }
}

CASE(blocks_store_different_tiles_to_one_place) {
__global__ void kernel(int* out) {
  __shared__ alignas(16) int tile[32];
  tile[threadIdx.x] = threadIdx.x == 17 ? blockIdx.x : 9;
  proxy_fence();
  __syncthreads();
  bulk_store(out, tile, sizeof tile);  // global-race
  wait_bulk_reads();
}
void run() { Buffer<int> out(32); kernel<<<2, 32>>>(out); }
}

CASE(field_that_no_swap_has_set) {
__global__ void fill(unsigned* word) {
  unsigned seen = *word, expected, shift = threadIdx.x * 4;
  do expected = seen, seen = atomicCAS(word, expected, expected & ~(15 << shift) | 5 << shift);
  while (seen != expected);
}
__global__ void unpack(const unsigned* word, int* out) {
  out[threadIdx.x] = (*word >> threadIdx.x * 4 & 15) + 1;  // uninitialized
}
void run() { Buffer<unsigned> word(1, Unwritten{}); Buffer<int> out(8); fill<<<1, 7>>>(word), unpack<<<1, 8>>>(word, out); }
}

CASE(swap_loop_that_adds_to_garbage) {
__global__ void kernel(int* sum) {
  int seen = *sum, expected;  // uninitialized
  do expected = seen, seen = atomicCAS(sum, expected, __float_as_int(__int_as_float(expected) + 1));
  while (seen != expected);
}
void run() { Buffer<int> sum(1, Unwritten{}); kernel<<<1, 1>>>(sum); }
}

CASE(swap_loop_that_inserts_garbage) {
__global__ void kernel(unsigned* word, const unsigned* field) {
  unsigned bits = *field & 15;  // uninitialized
  unsigned seen = *word, expected;
  do expected = seen, seen = atomicCAS(word, expected, expected & ~15 | bits);
  while (seen != expected);
}
void run() { Buffer<unsigned> word(1), field(1, Unwritten{}); kernel<<<1, 1>>>(word, field); }
}

CASE(slot_claimed_in_a_table_that_was_never_cleared) {
__global__ void kernel(int* slot, int* out) {
  if (atomicCAS(slot, -1, 7) != -1) atomicAdd(out, 1);  // uninitialized
}
void run() { Buffer<int> slot(1, Unwritten{}), out(1); kernel<<<1, 1>>>(slot, out); }
}
