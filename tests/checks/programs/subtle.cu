// Correct programs that look like bugs.
#include "harness.h"

CASE(padding_is_copied) {
struct alignas(8) Pair { char tag; int value; };
__global__ void fill(Pair* pairs) { pairs[threadIdx.x].tag = 1, pairs[threadIdx.x].value = threadIdx.x; }
__global__ void move(const Pair* from, Pair* to) {
  __shared__ Pair staged[32];
  staged[threadIdx.x] = from[threadIdx.x];
  __syncthreads();
  to[threadIdx.x] = staged[31 - threadIdx.x];
}
__global__ void use(const long long* pairs, int* out) { long long v = pairs[threadIdx.x]; out[threadIdx.x] = (v & 255) + (v >> 32); }
void run() {
  Buffer<Pair> a(32, Unwritten{}), b(32, Unwritten{});
  Buffer<int> out(32);
  fill<<<1, 32>>>(a), move<<<1, 32>>>(a, b), use<<<1, 32>>>((long long*)b.p, out);
  out.print();
}
}

CASE(garbage_is_discarded) {
__device__ __noinline__ int twice(int v) { return 2 * v; }
__global__ void kernel(int n, int* out) {
  __shared__ int tile[64], doubled[64];
  int t = threadIdx.x;
  if (t < n) tile[t] = t;
  __syncthreads();
  doubled[t] = twice(tile[t]);
  __syncthreads();
  int v = doubled[63 - t], valid = 63 - t < n;
  out[t] = (v & -valid) + (valid ? v : 7) + ((v | ~0u * !valid) == 4) + valid * v;
}
void run() { Buffer<int> out(64); kernel<<<1, 64>>>(40, out); out.print(); }
}

CASE(garbage_is_taken_off_again) {
__global__ void kernel(const unsigned* words, int valid, unsigned tail, int* out) {
  unsigned word = words[31], own = words[threadIdx.x], sum = own;
  out[32] = __popc(word) - __popc(word >> valid);
  out[33] = __popc(word) - (threadIdx.x < 32 ? __popc(word & tail) : 0);
#pragma unroll
  for (int step = 1; step < 32; step *= 2)
    asm volatile("{ .reg .b32 r; .reg .pred p; shfl.sync.up.b32 r|p, %0, %1, 0, -1; @p add.u32 %0, %0, r; }" : "+r"(sum) : "r"(step));
  out[threadIdx.x] = sum - own;
}
void run() {
  Buffer<unsigned> words(32, Unwritten{});
  Buffer<int> out(34);
#ifdef __CUDACC_DEBUG__  // it is seen only within one function, and outside loops
  cudaMemset(words, 1, 128);
#endif
  cudaMemset(words, 1, 126);
  kernel<<<1, 32>>>(words, 11, ~0u << 9, out);
  out.print();
}
}

CASE(every_lane_stores_a_fused_sum) {
__global__ void kernel(float* out) {
  __shared__ float totals[2];
  float v = 1 + threadIdx.x / 997.f, w = threadIdx.x & 16 ? -v : v;  // the terms nearly cancel
  float sum = fmaf(v, w, __shfl_xor_sync(~0u, v * w, 16));
  for (int step = 8; step; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
#ifdef __CUDACC_DEBUG__  // the idiom is Triton's, and is known only in optimised code
  if (threadIdx.x % 32 == 31)
#endif
  totals[threadIdx.x / 32] = sum;
  __syncthreads();
  out[threadIdx.x] = totals[0] + totals[1];
}
void run() { Buffer<float> out(64); kernel<<<1, 64>>>(out); out.print(); }
}

CASE(neighbouring_bytes) {
__global__ void kernel(char* text) {
  __shared__ char staged[96];
  staged[threadIdx.x] = text[blockIdx.x * 95 + threadIdx.x] + 1;
  __syncthreads();
  text[blockIdx.x * 95 + threadIdx.x] = staged[94 - threadIdx.x];
}
void run() { Buffer<char> text(285, 99); kernel<<<3, 95>>>(text); text.print(); }
}

CASE(all_store_one_value) {
__global__ void kernel(const int* x, int* changed) { if (x[blockIdx.x * 64 + threadIdx.x] > 50) *changed = 1; }
void run() { Buffer<int> x(256, 99), changed(1); kernel<<<4, 64>>>(x, changed); changed.print(); }
}

CASE(reads_ahead_of_atomics) {
__global__ void kernel(const int* x, int* results) {
  int v = x[blockIdx.x * 64 + threadIdx.x], old = results[0], assumed;
  do assumed = old, old = atomicCAS(results, assumed, assumed * (v | 1));
  while (old != assumed);
  if (v > results[1]) atomicMax(&results[1], v);
  if (results[2] > 0 && atomicSub(&results[2], 1) <= 0) atomicAdd(&results[2], 1);
}
void run() { Buffer<int> x(192, 9999), results(3, 5); kernel<<<3, 64>>>(x, results); results.print(); }
}

CASE(relaxed_arrivals_with_fences) {
__global__ void __cluster_dims__(2) kernel(int* out) {
  __shared__ int mine, value;
  __shared__ long long ready;
  if (threadIdx.x == 0) mine = blockIdx.x + 1, mbarrier_init(&ready, 1);
  __syncthreads();
  if (threadIdx.x == 0) __threadfence();
  relaxed_cluster_sync();
  if (threadIdx.x == 0) value = *in_block(&mine, blockIdx.x ^ 1), __threadfence_block(), relaxed_arrive(&ready);
  if (threadIdx.x == 32) relaxed_wait(&ready), __threadfence_block(), out[blockIdx.x] = value;
  relaxed_cluster_sync();  // only keeps each block there for the other
}
void run() { Buffer<int> out(2); kernel<<<2, 64>>>(out); out.print(); }
}

CASE(mbarrier_set_up_before_a_relaxed_barrier) {
__global__ void kernel(int* out) {
  __shared__ long long ready;
  if (threadIdx.x == 0) mbarrier_init(&ready, 1);
  relaxed_cluster_sync();
  if (threadIdx.x == 32) relaxed_arrive(&ready), relaxed_wait(&ready), *out = 1;
}
void run() { Buffer<int> out(1); kernel<<<1, 64>>>(out); out.print(); }
}

CASE(visitor_exits_and_owner_waits) {
__global__ void __cluster_dims__(2) kernel(int* out) {
  __shared__ int ticket;
  ticket = 4 + blockIdx.x;
  cluster_sync();
  if (blockIdx.x) *out = *in_block(&ticket, 0);
  else cluster_sync();
}
void run() { Buffer<int> out(1); kernel<<<2, 1>>>(out); out.print(); }
}

CASE(read_only_loads_ahead_of_stores) {
__global__ void kernel(const int* in, int* out) {
#pragma unroll 1
  for (int i = threadIdx.x; i < 256; i += 64) out[i] = __ldg(in + i) * 3;
}
void run() { Buffer<int> x(256, 99); kernel<<<1, 64>>>(x, x), kernel<<<1, 64>>>(x, x); x.print(); }
}

CASE(flags_written_before_anyone_waits) {
__global__ void kernel(volatile int* flag, int* lock, int* out) {
  __shared__ bool stop;
  if (blockIdx.x < 2) {
    if (threadIdx.x) return;
    *flag = blockIdx.x + 1;
    while (atomicCAS(lock, 0, 1)) {}
    *(volatile int*)lock = 0;
    return;
  }
  do {  // one thread polls for its block
    __syncthreads();
    if (threadIdx.x == 0) stop = *flag > 0;
    __syncthreads();
  } while (!stop);
  out[threadIdx.x] = 1;
}
void run() { Buffer<int> flag(1), lock(1), out(64); kernel<<<3, 64>>>(flag, lock, out); out.print(); }
}

CASE(writers_fence_and_one_thread_counts) {
__global__ void kernel(int* parts, int* bins, unsigned* finished, int* out) {
  int t = threadIdx.x, first = blockDim.x - 32;  // with two warps, the counting one never fences
  if (t >= first) parts[blockIdx.x * 32 + t - first] = t, atomicAdd(&bins[t - first], t), __threadfence();
  if (first) __syncthreads();
  else __syncwarp();
  if (t || atomicInc(finished, gridDim.x - 1) != gridDim.x - 1) return;
  __threadfence();
  for (int i = 0; i < gridDim.x * 32; i++) *out += parts[i] + ((volatile int*)bins)[i % 32];
}
void run() {
  Buffer<int> parts(96), bins(32), out(1);
  Buffer<unsigned> finished(1);
  for (int threads : {32, 64}) kernel<<<3, threads>>>(parts, bins, finished, out);
  out.print();
}
}

CASE(volatile_data_after_a_flag) {
__global__ void kernel(volatile int* data, volatile int* ready, int* out) {
  if (blockIdx.x == 1) {
    if (threadIdx.x == 0) *data = 5, __threadfence(), *ready = 1;
    return;
  }
  while (threadIdx.x == 0 && *ready != 1) {}
  __syncthreads();
  out[threadIdx.x] = *data;
}
void run() { Buffer<int> data(1), ready(1), out(64); kernel<<<2, 64>>>(data, ready, out); out.print(); }
}

CASE(search_stops_early) {
__global__ void kernel(volatile int* found) {
  if (*found) return;
  if (threadIdx.x == 40) *found = 1;
}
void run() { Buffer<int> found(1); kernel<<<3, 64>>>(found); found.print(); }
}

CASE(cursor_advanced_after_a_vote) {
__global__ void kernel(const int* x, int* out) {
  __shared__ int cursor;
  if (threadIdx.x == 0) cursor = 0;
  for (int round = 0; round < 3; round++) {
    __syncwarp();
    int first = cursor, v = x[round * 32 + threadIdx.x];
    unsigned odd = __ballot_sync(FULL, v & 1);
    if (threadIdx.x == 0) cursor = first + __popc(odd);
    if (v & 1) out[first + __popc(odd & (1u << threadIdx.x) - 1)] = v;
  }
}
void run() { Buffer<int> x(96, 99), out(96); kernel<<<1, 32>>>(x, out); out.print(); }
}

CASE(shuffle_in_place_of_a_barrier) {
__global__ void kernel(int* out) {
  __shared__ int ring[32];
  ring[threadIdx.x] = threadIdx.x;
  out[threadIdx.x] = ring[__shfl_xor_sync(FULL, threadIdx.x, 1)];
}
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(out); out.print(); }
}

CASE(early_return) {
__global__ void kernel(int* x, int n) {
  __shared__ int staged[128];
  int t = threadIdx.x;
  if (t >= n) return;
  staged[t] = x[t];
  __syncthreads();
  int right = __shfl_down_sync(FULL, t, 1);
  x[t] = staged[n - 1 - t] + (t + 1 < n ? right : 0);
}
void run() { Buffer<int> x(70, 99); kernel<<<1, 128>>>(x, 70); x.print(); }
}

CASE(unaligned_barriers) {
__global__ void kernel(int* x) {
  __shared__ int staged[32];
  if (threadIdx.x < 32) {
    staged[threadIdx.x] = x[threadIdx.x];
    asm volatile("barrier.sync 0; // producer" ::: "memory");
  } else {
    asm volatile("barrier.sync 0; // consumer" ::: "memory");
    x[threadIdx.x] = staged[63 - threadIdx.x];
  }
}
void run() { Buffer<int> x(64, 99); kernel<<<1, 64>>>(x); x.print(); }
}

CASE(pointers_that_wander) {
__global__ void kernel(int* a, int* b, int* end, int** table, char* bytes, size_t offset) {
  int t = threadIdx.x, *chosen = t & 1 ? a : b;
  chosen[t] = end[-1 - t] + table[t & 1][32 + t] + bytes[offset + t];
}
void run() {
  Buffer<int> a(64, 9), b(64, 99), c(32, 5);
  Buffer<char> bytes(40, 9);
  Buffer<int*> table(2, Unwritten{});
  int* both[] = {a, b};
  cudaMemcpy(table, both, sizeof both, cudaMemcpyHostToDevice);
  kernel<<<1, 32>>>(a, b, c + 32, table, bytes, 8);
  a.print();
}
}

CASE(flag_between_streams) {
__global__ void produce(int* data, int* ready) { data[0] = 42, store_release(ready, 1); }
__global__ void consume(const int* data, const int* ready, int* out) {
  while (!load_acquire(ready)) {}
  out[0] = data[0];
}
__global__ void later(const int* data, int* out) { out[1] = data[0]; }
void run() {
  Buffer<int> data(1), ready(1), out(2);
  Stream first, second;
  consume<<<1, 1, 0, first>>>(data, ready, out);
  later<<<1, 1, 0, first>>>(data, out);
  produce<<<1, 1, 0, second>>>(data, ready);
  cudaDeviceSynchronize();
  out.print();
}
}

CASE(streams_share_an_allocation) {
__global__ void add(int* x, const int* common) { x[threadIdx.x] += *common; }
void run() {
  Buffer<int> x(150, 99), common(1, 9);
  for (int part = 0; part < 3; part++) {
    Stream stream;
    cudaMemsetAsync(x + part * 50, part, 7, stream);
    add<<<1, 50, 0, stream>>>(x + part * 50, common);
  }
  cudaDeviceSynchronize();
  x.print();
}
}

CASE(default_stream_orders_others) {
__global__ void add(int* x) { x[threadIdx.x] += threadIdx.x; }
void run() {
  Buffer<int> x(32);
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) {
    cudaStreamCreate(&stream);
    add<<<1, 32, 0, stream>>>(x);
    add<<<1, 32>>>(x);
  }
  x.print();
  for (cudaStream_t stream : streams) cudaStreamDestroy(stream);
}
}

CASE(host_visible_memory) {
__global__ void add(int* x) { x[threadIdx.x] += 1; }
void run() {
  int* managed;
  cudaMallocManaged(&managed, 128);
  for (int i = 0; i < 32; i++) managed[i] = i;
  add<<<1, 32>>>(managed);
  cudaDeviceSynchronize();
  printf("%d\n", managed[31]);
  cudaFree(managed);
}
}

CASE(count_taken_by_a_swap_and_then_a_barrier) {
__global__ void kernel(int* parts, int* arrived, int* out) {
  int t = threadIdx.x;
  if (blockIdx.x < 2) {
    parts[blockIdx.x * 64 + t] = t;
    __syncthreads();
    if (t == 0) __threadfence(), atomicAdd(arrived, 1);
    return;
  }
  while (t == 0 && atomicCAS(arrived, 2, 0) != 2) {}
  __syncthreads();
  out[t] = parts[t] + parts[64 + t];
}
void run() { Buffer<int> parts(128), arrived(1), out(64); kernel<<<3, 64>>>(parts, arrived, out); out.print(); }
}

CASE(all_lanes_issue_one_bulk_store) {
__global__ void kernel(int* out) {
  __shared__ alignas(16) int tile[128];
  tile[threadIdx.x] = threadIdx.x, tile[64 + threadIdx.x] = 5;
  proxy_fence();
  __syncthreads();
  bulk_store(out, tile, 256), bulk_store(out + 64, tile + 64, 256);
  wait_bulk_reads();
}
void run() { Buffer<int> out(128); kernel<<<2, 64>>>(out); out.print(); }
}

CASE(fields_swapped_into_fresh_words) {
template <class Word>
__global__ void fill(Word* words, int reloads) {
  constexpr int FIELDS = 2 * sizeof(Word);
  int i = blockIdx.x * blockDim.x + threadIdx.x, shift = i % FIELDS * 4;
  Word *word = words + i / FIELDS, seen = *word, expected, wanted;
  if (reloads) do {
    expected = *word, wanted = expected & ~(Word(15) << shift) | Word(i % 3) << shift;
  } while (atomicCAS(word, expected, wanted) != wanted);
  else do {
    expected = seen, seen = atomicCAS(word, expected, expected & ~(Word(15) << shift) | Word(i % 3) << shift);
  } while (seen != expected);
}
__global__ void unpack(const unsigned char* bytes, int* out) { out[threadIdx.x] = (bytes[threadIdx.x / 2] >> threadIdx.x % 2 * 4 & 15) + 1; }
template <class Word>
void fill_and_unpack() {
  for (int reloads : {0, 1}) {
    Buffer<Word> words(40, Unwritten{});
    Buffer<int> out(75);
    fill<<<3, 25>>>(words.p, reloads), unpack<<<1, 75>>>((unsigned char*)words.p, out);
    out.print();
  }
}
void run() {
#ifndef __CUDACC_DEBUG__  // only optimised code shows that the swap expects what was read
  fill_and_unpack<unsigned short>(), fill_and_unpack<unsigned>(), fill_and_unpack<unsigned long long>();
#endif
}
}
