// Accesses that leave a local array or a pool's piece, indices that wrap, and kernels that go on after a stray access.
// A comment that names a kind marks a line that must be reported. A case with none is correct.
#include "harness.h"

// Local arrays

__device__ __noinline__ int sum_of(const int* values, int from, int to) {
  int sum = 0;
  for (int i = from; i < to; i++) sum += values[i];
  return sum;
}

CASE(local_write_into_the_next) {
__global__ void kernel(int n, int* out) {
  int first[5] = {}, second[5] = {}, third[5] = {};
  first[n % 5]++, third[n % 3]++;
  second[n] = 7;  // out-of-bounds
  out[0] = first[n % 2] + second[n % 3] + third[n % 4];
}
void run() { Buffer<int> out(1); kernel<<<1, 1>>>(5, out); }
}

CASE(local_read_of_the_one_before) {
__global__ void kernel(int n, int* out) {
  short first[8] = {}, second[8] = {}, third[8] = {};
  first[n]++, second[n]++, third[n]++;
  out[0] = second[n - 2];  // out-of-bounds
  out[1] = first[n + 1] + third[n + 1];
}
void run() { Buffer<int> out(2); kernel<<<1, 1>>>(1, out); }
}

CASE(local_arrays_in_every_proper_way) {
struct Mixed { int numbers[5]; char letters[3]; int more[7]; };
__global__ void kernel(int n, int* out) {
  int front[9], back[9];
  alignas(4) char three[3];
  Mixed mixed;
  for (int i = 0; i < 9 * n; i++) front[i] = i, back[i] = -i;
  for (int i = 0; i < 3 * n; i++) three[i] = i;
  for (int i = 0; i < n * sizeof mixed; i++) ((char*)&mixed)[i] = 1;
  int *from = front, *to = back;
  for (int step = 0; step < 3 * n + threadIdx.x % 2; step++) {
    for (int *end = from + 9 * n, *at = to; end != from;) *at++ = *--end + 1;
    int* other = from;
    from = to, to = other;
  }
  int sum = sum_of(from + 9, -9 * n, 0) + sum_of(mixed.more + 3, -3 * n, 4) + three[0] + three[1] + three[2];
  { int large[20]; for (int i = 0; i < 20 * n; i++) large[i] = i; sum += sum_of(large, 0, 20 * n); }
  { int small[2]; for (int i = 0; i < 2 * n; i++) small[i] = i; sum += sum_of(small, 0, 2 * n); }
  out[threadIdx.x] = sum;
}
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(1, out); out.print(); }
}

// Stray accesses

CASE(faults_one_after_another) {
__global__ void kernel(int* x, int* gone, int n) {
  __shared__ int last;
  int t = threadIdx.x;
  int beyond = x[n + t];  // out-of-bounds
  gone[t] = 1;  // use-after-free
  atomicAdd((int*)((char*)x + n / 32), 1);  // misaligned
  last = t;  // shared-race
  __syncthreads();
  x[t] = beyond + t + (last < 0);
}
void run() {
  Buffer<int> x(64, 9);
  int *gone, host[64];
  cudaMalloc(&gone, 256), cudaFree(gone);
  kernel<<<1, 64>>>(x, gone, 64);
  cudaError_t error = cudaMemcpy(host, x, sizeof host, cudaMemcpyDeviceToHost);
  printf("went on to write %d, %s\n", host[63], cudaGetErrorName(error));
}
}

// Pools

#if __has_include(<nvtx3/nvToolsExtMem.h>)
#include <nvtx3/nvToolsExtMem.h>

struct Pool {
  Buffer<char> memory{8192};
  nvtxMemHeapHandle_t heap;
  explicit Pool(size_t skipped = 0) { heap = declare(memory + skipped, 4096); }
  ~Pool() { nvtxMemHeapUnregister(nullptr, heap); }
  static nvtxMemHeapHandle_t declare(void* start, size_t size) {
    nvtxMemVirtualRangeDesc_t range = {size, start};
    nvtxMemHeapDesc_t d = {NVTX_EXT_COMPATID_MEM, sizeof d, 0, NVTX_MEM_HEAP_USAGE_TYPE_SUB_ALLOCATOR,
                           NVTX_MEM_TYPE_VIRTUAL_ADDRESS, sizeof range, &range};
    return nvtxMemHeapRegister(nullptr, &d);
  }
  int* take(size_t offset, size_t count, nvtxMemRegionHandle_t* handle = nullptr) {
    nvtxMemVirtualRangeDesc_t range = {count * sizeof(int), memory + offset};
    nvtxMemRegionsRegisterBatch_t d = {NVTX_EXT_COMPATID_MEM, sizeof d, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, heap, 1, sizeof range, &range, handle};
    nvtxMemRegionsRegister(nullptr, &d);
    return (int*)range.ptr;
  }
  void resize(int* piece, size_t count) {
    nvtxMemVirtualRangeDesc_t range = {count * sizeof(int), piece};
    nvtxMemRegionsResizeBatch_t d = {NVTX_EXT_COMPATID_MEM, sizeof d, NVTX_MEM_TYPE_VIRTUAL_ADDRESS, 1, sizeof range, &range};
    nvtxMemRegionsResize(nullptr, &d);
  }
  void give_back(void* piece, unsigned by = NVTX_MEM_REGION_REF_TYPE_POINTER) {
    nvtxMemRegionRef_t reference = {piece};
    nvtxMemRegionsUnregisterBatch_t d = {NVTX_EXT_COMPATID_MEM, sizeof d, by, 1, sizeof reference, &reference};
    nvtxMemRegionsUnregister(nullptr, &d);
  }
};

CASE(pool_overrun_into_the_next_piece) {
__global__ void kernel(int* x) { x[threadIdx.x] = 1; }  // out-of-bounds
void run() {
  Pool pool;
  int* x = pool.take(0, 32);  // out-of-bounds
  pool.take(128, 32);
  kernel<<<1, 33>>>(x);
}
}

CASE(pool_piece_has_shrunk) {
__global__ void kernel(int* x) { x[threadIdx.x] = 1; }  // out-of-bounds
void run() { Pool pool(1024); int* x = pool.take(1024, 32); pool.resize(x, 31); kernel<<<1, 32>>>(x); }
}

CASE(pool_piece_was_given_back) {
__global__ void kernel(int* x) { x[threadIdx.x] = 1; }  // use-after-free
void run() {
  Pool pool;
  nvtxMemRegionHandle_t handle;
  int* x = pool.take(256, 32, &handle);
  pool.give_back(handle, NVTX_MEM_REGION_REF_TYPE_HANDLE);  // use-after-free
  kernel<<<1, 32>>>(x);
}
}

CASE(pool_was_reset) {
__global__ void kernel(int* x) { x[threadIdx.x] = 1; }  // use-after-free
void run() { Pool pool; int* x = pool.take(0, 32); nvtxMemHeapReset(nullptr, pool.heap); kernel<<<1, 32>>>(x); }
}

CASE(pool_in_every_proper_way) {
__global__ void add(int* x, int first) { x[first + threadIdx.x] += 1; }
void run() {
  Pool pool(1024);
  int* whole = (int*)pool.memory.p;
  cudaMemset(whole + 256, 0, 4096);  // before the first piece, which is then no unwritten memory
  int* x = pool.take(1024, 32);
  add<<<1, 32>>>(x, 0);
  add<<<1, 32>>>(whole, 0), add<<<1, 32>>>(whole, 256), add<<<1, 32>>>(whole, 1280);  // around the heap, and into it
  pool.resize(x, 64);
  add<<<1, 64>>>(x, 0);
  pool.give_back(x);  // while that may be still to run
  x = pool.take(1024, 256);
  nvtxMemHeapHandle_t inner = Pool::declare(x, 1024);
  pool.give_back(pool.take(1024, 8));
  nvtxMemHeapUnregister(nullptr, inner);
  add<<<1, 256>>>(x, 0);
  pool.memory.print();
}
}
#endif

// Indices

constexpr unsigned PITCH = 1 << 28, ROWS = 20;

// Only the start of each row is touched, so it takes next to no memory.
struct Table : Buffer<char> {
  Table(size_t rows = ROWS) : Buffer(rows * PITCH, Unwritten{}) {
    for (size_t row = 0; row < rows; row++) cudaMemset(p + row * PITCH, row, 128);
  }
};

CASE(signed_product_wraps) {
__global__ void kernel(char* table, int row, int pitch) { table[row * pitch + (int)threadIdx.x] = 1; }  // index-overflow, out-of-bounds
void run() {
  kernel<<<1, 32>>>(Buffer<char>(32), 0, 0);  // so that it is compiled before the first large allocation
  kernel<<<1, 32>>>(Table(10), 9, PITCH);
}
}

CASE(unsigned_product_wraps) {
__global__ void kernel(const char* table, unsigned pitch, int* out) {
  out[blockIdx.x] = table[blockIdx.x * pitch + threadIdx.x];  // index-overflow
}
void run() { Buffer<int> out(ROWS); kernel<<<ROWS, 1>>>(Table(), PITCH, out); }
}

CASE(offset_wraps_in_a_loop) {
__global__ void kernel(const char* table, unsigned pitch, int rows, int* out) {
  unsigned offset = threadIdx.x, sum = 0;
#pragma unroll 1
  for (int row = 0; row < rows; row++, offset += pitch) sum += table[offset];  // index-overflow
  out[threadIdx.x] = sum;
}
void run() { Buffer<int> out(32); kernel<<<1, 32>>>(Table(), PITCH, ROWS, out); }
}

CASE(row_pointer_wraps) {
__global__ void kernel(short* table, unsigned first, int n) {
  short* row = table + (first << 27);
#pragma unroll 1
  for (int i = 0; i < n; i++) *row++ = i;  // index-overflow
}
void run() { kernel<<<1, 1>>>((short*)Table(34).p, 33, 4); }
}

CASE(wraps_that_are_meant) {
__global__ void kernel(const char* table, unsigned one, unsigned minus_one, unsigned n, int* out) {
  unsigned t = threadIdx.x, row = blockIdx.x, mixed = (t + 16 * one) * (PITCH * one + 5);
  int sum = table[(size_t)row * PITCH + t] + table[15 * one * PITCH + t] + table[(t + 1) + minus_one];
  sum += table[mixed % n] + table[mixed % 100] + table[mixed & 127] + table[mixed >> 25];
  sum += table[t * 9 * one * 0x38e38e39u] + (table + 19ull * PITCH)[(int)t - (int)(one * PITCH)];
  out[row * 32 + t] = sum;
}
void run() { Buffer<int> out(ROWS * 32); kernel<<<ROWS, 32>>>(Table(), 1, ~0u, 77, out); out.print(); }
}

CASE(wrap_with_nowhere_further_to_go) {
__global__ void kernel(const char* ring, unsigned pitch, int* out) { out[blockIdx.x] = ring[blockIdx.x * pitch]; }
void run() { Buffer<int> out(ROWS); Table ring(16), next; kernel<<<ROWS, 1>>>(ring, PITCH, out); out.print(); }
}
