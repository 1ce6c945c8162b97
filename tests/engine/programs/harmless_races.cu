// Kernels whose accesses look like a missing wait or a race between blocks, but that programs rely on.
// Only those whose names start with `racy` are to be reported.
#include <cuda_pipeline.h>
#include <cstdio>

#define T threadIdx.x
#define MINE (blockIdx.x * blockDim.x + T)
constexpr int BLOCKS = 4, THREADS = 128, ALL = BLOCKS * THREADS;

__global__ void relaxed_until_nothing_changes(int* distance, int* changed) {
  int shorter = distance[(MINE + ALL - 1) % ALL] + 1;
  if (shorter < distance[MINE]) distance[MINE] = shorter, *changed = 1;
}

__global__ void relaxed_atomically(int* distance) { atomicMin(distance + MINE, distance[(MINE + ALL - 1) % ALL] + 1); }

__global__ void bound_tested_first(int* values) {
  if (MINE + 5000 > values[0]) atomicMax(values, MINE + 5000);
}

__global__ void visited(int* marks, int* out, int level) {
  if (marks[T] != level) marks[T] = level, out[T] = T;
}

__global__ void links_followed(int* parent) {
  int root = parent[MINE];
  while (parent[root] != root) root = parent[root];
  parent[MINE] = root;
}

__global__ void pairs_broken(int* partner) {
  int other = partner[MINE];
  if (partner[other] == MINE) partner[min(other, MINE)] = min(other, MINE);
}

__global__ void table_written_by_every_block(int* table, int* out) {
  table[T] = T * T;
  __syncthreads();
  out[MINE] = table[T ^ 64];
}

__global__ void pivot_row_rewritten_unchanged(int* paths) { paths[MINE] = min(paths[MINE], paths[T] + 1); }

__global__ void index_clamped(int* values, int size) {
  volatile int doubled = 2 * values[min(MINE, size - 1)];
  if (MINE < size) values[MINE] = doubled;
}

__global__ void exchanged_across_a_barrier(int* values) {
  for (int round = 0; round < 3; round++) {
    int other = values[MINE ^ 64];
    __syncthreads();
    values[MINE] = other + 1;
    __syncthreads();
  }
}

__global__ void handed_on_through_a_flag(int* values, volatile int* turn) {
  while (T == 0 && *turn != blockIdx.x) {}
  __syncthreads();
  values[T] += MINE;
  __threadfence();
  __syncthreads();
  if (T == 0) *turn = blockIdx.x + 1;
}

__global__ void copied_by_every_warp(const int* in, int* out) {
  __shared__ int row[32];
  __pipeline_memcpy_async(row + T % 32, in + T % 32, 4);
  __pipeline_commit();
  if (T >= 32) __syncthreads();
  __pipeline_wait_prior(0);
  __syncwarp();
  out[MINE] = row[~T % 32];
  if (T < 32) __syncthreads();
}

__global__ void stages_interleaved(const int* in, int* out) {
  __shared__ int stages[THREADS][3];
  int sum = 0;
  for (int step = 0; step < 40; step++) {
    __pipeline_memcpy_async(&stages[T][step % 3], in + (T + step), 4);
    __pipeline_commit();
    __pipeline_wait_prior(1);
    __syncthreads();
    if (step) sum += stages[T ^ 64][(step - 1) % 3];
  }
  __pipeline_wait_prior(0);
  out[MINE] = sum;
}

// The product starts once its four warps have issued it, and so have all waited.
__global__ void multiplied_with_no_barrier(const int* in, int* out) {
  __shared__ alignas(128) int operands[5 * THREADS];
  for (int index = T; index < 5 * THREADS; index += THREADS) __pipeline_memcpy_async(operands + index, in + T, 4);
  __pipeline_commit();
  __syncthreads();
  __pipeline_wait_prior(0);
  unsigned long left = __cvta_generic_to_shared(operands) >> 4 & 0x3FFF | 8ull << 16 | 16ull << 32;
  int d[4] = {};
  asm volatile("fence.proxy.async; wgmma.fence.sync.aligned;"
               "wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {%0, %1, %2, %3}, %4, %5, 1;"
               "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
               : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "l"(left), "l"(left + 128) : "memory");
  out[MINE] = d[0];
}

__global__ void racy_with_a_second_row(int* values) { values[MINE] += blockIdx.y + 1; }

__global__ void racy_in_place(const int* in, int* out) { out[MINE] = in[(MINE + 1) % ALL]; }

__global__ void racy_in_the_last_of_many_blocks(const int* in, int* out) {
  __shared__ int row[THREADS];
  __pipeline_memcpy_async(row + T, in + T, 4);
  __pipeline_commit();
  if (blockIdx.x + 1 < gridDim.x) __pipeline_wait_prior(0);
  if (row[T] < 0) *out = 1;
}

int *a, *b;

void fill(int (*value)(int)) {
  cudaDeviceSynchronize();
  for (int index = 0; index < ALL; index++) a[index] = value(index), b[index] = 0;
}

#define RUN(kernel, value, ...) fill([](int i) { return value; }), kernel<<<BLOCKS, THREADS>>>(__VA_ARGS__)

int main() {
  cudaMallocManaged(&a, 4 * ALL);
  cudaMallocManaged(&b, 4 * ALL);
  RUN(relaxed_until_nothing_changes, i ? 9999 : 0, a, b);
  RUN(relaxed_atomically, i ? 9999 : 0, a);
  RUN(bound_tested_first, i, a);
  RUN(visited, 0, a, b, 3);
  RUN(links_followed, i / 2, a);
  RUN(pairs_broken, ALL - 1 - i, a);
  RUN(table_written_by_every_block, -1, a, b);
  RUN(pivot_row_rewritten_unchanged, i, a);
  RUN(index_clamped, i, a, THREADS + 5);
  RUN(exchanged_across_a_barrier, i, a);
  RUN(handed_on_through_a_flag, i, a, b);
  RUN(copied_by_every_warp, i + 1, a, b);
  RUN(stages_interleaved, i + 1, a, b);
  RUN(multiplied_with_no_barrier, i + 1, a, b);
  for (int launch = 0; launch < 6; launch++) RUN(racy_with_a_second_row, i, a);
  racy_with_a_second_row<<<dim3(BLOCKS, 2), THREADS>>>(a);
  RUN(racy_in_place, i, a, b);
  RUN(racy_in_place, i, a, a);
  racy_in_the_last_of_many_blocks<<<4099, THREADS>>>(a, b);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
