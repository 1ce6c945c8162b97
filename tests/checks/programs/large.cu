// Launches that are large enough to be tried on every core. A comment names the kind that its line is reported with.
#include "harness.h"

constexpr int BLOCKS = 1024, THREADS = 128, N = BLOCKS * THREADS;
#define I (blockIdx.x * THREADS + threadIdx.x)
#define IN(stream) BLOCKS, THREADS, 0, stream

__global__ void raise_flag(volatile int* flag) { *flag = 1; }

// Waits for a stream in a way that orders nothing, so that a race's two sides come in a known order.
void let_run(cudaStream_t stream) {
  static volatile int* flag;
  if (!flag) cudaMallocHost((void**)&flag, 4);
  *flag = 0;
  raise_flag<<<1, 1, 0, stream>>>(flag);
  while (!*flag) {}
}

struct TwoStreams {
  Stream first, second;
  ~TwoStreams() { cudaDeviceSynchronize(); }
};

// Each of these has one race, with another stream.

CASE(passes_streaming) {
__global__ void kernel(const int* in, int* out) { out[I] = 2 * in[I]; }  // stream-race
void run() {
  Buffer<int> in(N, 9), out(N, Unwritten{});
  TwoStreams s;
  kernel<<<IN(s.first)>>>(in, out);
  let_run(s.first);
  cudaMemsetAsync((char*)(out + N) - 1, 0, 1, s.second);  // stream-race
}
}

CASE(passes_in_place) {
__global__ void kernel(int* data) {
  int value = data[I];
  data[I] = value + 1;  // stream-race
}
void run() {
  Buffer<int> data(N, 9);
  TwoStreams s;
  for (int round = 0; round < 3; round++) kernel<<<IN(s.first)>>>(data);
  let_run(s.first);
  cudaMemsetAsync(data + 77, 0, 4, s.second);  // stream-race
}
}

CASE(passes_gather) {
__global__ void kernel(const int* index, const short* table, int* out) {
  int where = index[I];
  out[I] = table[2 * where];  // stream-race
}
void run() {
  Buffer<int> index(N, 100), out(N);
  Buffer<short> table(256, 9);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(index, table, out);
  let_run(s.first);
  cudaMemsetAsync(table + 51, 0, 2, s.second);
  cudaMemsetAsync(table + 52, 0, 2, s.second);  // stream-race
}
}

CASE(passes_tree_sum) {
__global__ void kernel(const int* in, int* out) {
  __shared__ int sums[THREADS];
  sums[threadIdx.x] = in[I];
  for (int half = THREADS / 2; half; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (!threadIdx.x) out[blockIdx.x] = sums[0];  // stream-race
}
void run() {
  Buffer<int> in(N, 9), out(BLOCKS, Unwritten{});
  TwoStreams s;
  kernel<<<IN(s.first)>>>(in, out);
  let_run(s.first);
  cudaMemsetAsync(out + 5, 0, 4, s.second);  // stream-race
}
}

CASE(passes_histogram) {
__global__ void kernel(const int* in, int* bins) { atomicAdd(bins + in[I], 1); }  // stream-race
void run() {
  Buffer<int> in(N, 15), bins(16);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(in, bins);
  let_run(s.first);
  cudaMemsetAsync(bins + 3, 0, 4, s.second);  // stream-race
}
}

CASE(passes_asynchronous_copies) {
__global__ void kernel(const int* in, int* out) {
  __shared__ alignas(16) int tile[2 * THREADS];
  __shared__ unsigned long long barrier;
  if (!threadIdx.x) mbarrier_init(&barrier, 1), proxy_fence();
  __syncthreads();
  if (!threadIdx.x) bulk_load(tile, in + blockIdx.x * THREADS, 4 * THREADS, &barrier);
  copy_async(tile + THREADS + threadIdx.x, in + I), commit_copies(), wait_copies<0>();
  mbarrier_wait(&barrier, 0);
  __syncthreads();
  out[I] = tile[threadIdx.x] + tile[2 * THREADS - 1 - threadIdx.x];  // stream-race
}
void run() {
  Buffer<int> in(N, 9), out(N);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(in, out);
  let_run(s.first);
  cudaMemsetAsync(out, 0, 4, s.second);  // stream-race
}
}

CASE(passes_same_value_within_a_block) {
__global__ void kernel(int* out) { out[blockIdx.x] = blockIdx.x; }  // stream-race
void run() {
  Buffer<int> out(BLOCKS);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(out);
  let_run(s.first);
  cudaMemsetAsync(out + 9, 0, 4, s.second);  // stream-race
}
}

CASE(passes_bulk_store) {
__global__ void kernel(const int* in, int* out) {
  __shared__ alignas(16) int tile[THREADS];
  tile[threadIdx.x] = in[I] + I;
  proxy_fence();
  __syncthreads();
  if (!threadIdx.x) bulk_store(out + I, tile, sizeof tile), wait_bulk_reads();  // stream-race
}
__global__ void reads(const int* in, int* out) { out[I] = in[I] + 1; }
void run() {
  Buffer<int> in(N, 9), out(N, Unwritten{}), sums(N);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(in, out);
  let_run(s.first);
  cudaMemsetAsync(out + 700, 0, 4, s.second);  // stream-race
  cudaDeviceSynchronize();
  reads<<<IN(0)>>>(out, sums);
  sums.print();
}
}

CASE(passes_printing) {
__global__ void kernel(int* data) {
  int value = data[I] + 1;
  data[I] = value;  // stream-race
  if (I % 9000 == 0) printf("block %d has %d\n", blockIdx.x, value);
}
void run() {
  Buffer<int> data(N, 9);
  TwoStreams s;
  kernel<<<IN(s.first)>>>(data);
  let_run(s.first);
  cudaMemsetAsync(data + 77, 0, 4, s.second);  // stream-race
}
}

// Other work

CASE(after_a_fill_in_another_stream) {
__global__ void kernel(const int* in, int* out) { out[I] = in[I]; }  // stream-race
void run() {
  Buffer<int> in(N), out(N);
  TwoStreams s;
  cudaMemsetAsync(in + N - 3, 1, 4, s.second);  // stream-race
  let_run(s.second);
  kernel<<<IN(s.first)>>>(in, out);
}
}

CASE(after_another_large_launch) {
__global__ void reads(const int* in, int* out) { out[I] = in[I]; }  // stream-race
__global__ void writes(int* data) { if (I == N - 9) data[I] = 1; }  // stream-race
void run() {
  Buffer<int> in(N), out(N);
  TwoStreams s;
  reads<<<IN(s.first)>>>(in, out);
  let_run(s.first);
  writes<<<IN(s.second)>>>(in);
}
}

CASE(a_later_reader_hides_no_unordered_one) {
__global__ void early(const int* in, int* out) { out[I] = in[I]; }  // stream-race
__global__ void late(const int* in, int* out) { out[I] = in[I]; }
void run() {
  Buffer<int> in(N), a(N), b(N);
  TwoStreams s;
  early<<<IN(s.first)>>>(in, a);
  let_run(s.first);
  for (int round = 0; round < 50; round++) late<<<IN(s.second)>>>(in, b);
  cudaMemsetAsync(in + 4000, 0, 4, s.second);  // stream-race
}
}

CASE(two_streams_on_alternate_bytes) {
__global__ void kernel(char* bytes) { bytes[2 * I] += 1; }
void run() {
  Buffer<char> bytes(2 * N);
  {
    TwoStreams s;
    for (int round = 0; round < 3; round++) kernel<<<IN(s.first)>>>(bytes), kernel<<<IN(s.second)>>>(bytes + 1);
  }
  bytes.print();
}
}

CASE(the_host_reads_too_early) {
__global__ void kernel(int* out) { out[I] = I; }  // host-race
void run() {
  int* out;
  cudaMallocManaged(&out, 4 * N);
  kernel<<<IN(0)>>>(out);
  volatile int early = out[N - 1];  // host-race
  cudaDeviceSynchronize(), cudaFree(out);
}
}

// Within the launch

CASE(first_and_last_block_race) {
__global__ void kernel(int* data) {
  int value = data[I];
  data[I == N - 1 ? 0 : I] = value + 1 + I;  // global-race
}
void run() { Buffer<int> data(N, 9); kernel<<<IN(0)>>>(data); data.print(); }
}

CASE(last_block_reads_what_the_first_wrote) {
__global__ void kernel(const int* in, int* out) {
  int value = in[I == N - 1 ? N : I];  // global-race
  out[I] = value + 1;  // global-race
}
void run() { Buffer<int> data(2 * N, 9); kernel<<<IN(0)>>>(data, data + N); data.print(); }
}

CASE(one_block_misses_a_barrier) {
__global__ void kernel(int* out) {
  __shared__ int tile[THREADS];
  tile[threadIdx.x] = I;
  __syncthreads();
  int value = tile[THREADS - 1 - threadIdx.x];  // shared-race
  if (blockIdx.x != 700) __syncthreads();
  tile[threadIdx.x] = value;  // shared-race
  __syncthreads();
  atomicAdd(out + threadIdx.x, tile[0]);
}
void run() { Buffer<int> out(THREADS); kernel<<<IN(0)>>>(out); out.print(); }
}

CASE(one_block_reads_before_its_copy_lands) {
__global__ void kernel(const int* in, int* out) {
  __shared__ int tile[THREADS];
  tile[threadIdx.x] = 0;
  copy_async(tile + threadIdx.x, in + I), commit_copies();  // shared-race
  if (blockIdx.x != 500) wait_copies<0>();
  __syncthreads();
  out[I] = tile[threadIdx.x ^ 1];  // shared-race
  wait_copies<0>();
}
void run() { Buffer<int> in(N, 9), out(N); kernel<<<IN(0)>>>(in, out); }
}

CASE(one_element_is_left_unwritten) {
__global__ void fills(int* out) { if (I != N - 200) out[I] = 1; }
__global__ void copies(const int* in, int* out) { out[I] = in[I]; }  // uninitialized
__global__ void uses(const int* in, int* out) { out[I] = in[I] + 1; }
void run() {
  Buffer<int> a(N, Unwritten{}), b(N), c(N);
  fills<<<IN(0)>>>(a), copies<<<IN(0)>>>(a, b), uses<<<IN(0)>>>(b, c);
}
}

CASE(one_block_reads_unwritten_shared_memory) {
__global__ void kernel(int* out) {
  __shared__ int tile[THREADS];
  if (I != N - 7) tile[threadIdx.x] = I;
  __syncthreads();
  out[I] = tile[threadIdx.x ^ 64] + 1;  // uninitialized
}
void run() { Buffer<int> out(N); kernel<<<IN(0)>>>(out); }
}

CASE(one_block_leaves_its_shared_array) {
__global__ void kernel(int* out) {
  __shared__ int first[THREADS], second[THREADS];
  first[threadIdx.x] = second[threadIdx.x] = I;
  __syncthreads();
  int a = first[threadIdx.x + (blockIdx.x == 900)];  // out-of-bounds
  out[I] = a + second[threadIdx.x ^ 1];
}
void run() { Buffer<int> out(N); kernel<<<IN(0)>>>(out); }
}

CASE(one_block_prints) {
__global__ void kernel(int* data) {
  data[I] += 1;
  if (I == N - 1) printf("%d\n", data[I]);
}
void run() { Buffer<int> data(N, 9); kernel<<<IN(0)>>>(data); data.print(); }
}

CASE(one_block_stores_in_bulk) {
__global__ void kernel(int* data, int* copy) {
  __shared__ alignas(16) int tile[THREADS];
  tile[threadIdx.x] = copy[threadIdx.x] + (data[I] += 1);
  proxy_fence();
  __syncthreads();
  if (I == N - THREADS) bulk_store(copy + THREADS, tile, sizeof tile), wait_bulk_reads();
}
void run() { Buffer<int> data(N, 9), copy(2 * THREADS); kernel<<<IN(0)>>>(data, copy); data.print(), copy.print(); }
}

CASE(a_bulk_store_meets_another_blocks_read) {
__global__ void kernel(int* data) {
  __shared__ alignas(16) int tile[THREADS];
  tile[threadIdx.x] = data[I == N - 1 ? 5 : I] + 1;  // global-race
  if (I % 20000 == 0) printf("%d\n", tile[threadIdx.x]);
  proxy_fence();
  __syncthreads();
  if (!threadIdx.x) bulk_store(data + I, tile, sizeof tile), wait_bulk_reads();  // global-race
}
void run() { Buffer<int> data(N, 9); kernel<<<IN(0)>>>(data); data.print(); }
}

CASE(blocks_wait_for_the_host) {
__global__ void kernel(volatile int* flag, int* data) {
  data[I] += 1;
  while (blockIdx.x == BLOCKS - 1 && !*flag) {}
}
void run() {
  Buffer<int> data(N, 9);
  volatile int* flag;
  cudaMallocHost((void**)&flag, 4), *flag = 0;
  Stream stream;
  kernel<<<IN(stream)>>>(flag, data);
  for (int round = 0; round < 20; round++) {
    void* other;
    cudaMalloc(&other, 4), cudaFreeAsync(other, stream);
  }
  *flag = 1;
  cudaDeviceSynchronize(), data.print(), cudaFreeHost((void*)flag);
}
}

// A fault ends the context, so this one comes last.
CASE(last_thread_overruns) {
__global__ void kernel(int* data) { data[I + 1] = 5; }  // out-of-bounds
void run() { Buffer<int> data(N); kernel<<<IN(0)>>>(data); }
}
