// Races between the warps of a block. Prints, for each kernel and shape, in how many launches the answer was wrong.
// `safe` adds the missing barrier, and so gives the answer to compare with. The argument is the number of launches.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL(name) template <bool safe> __global__ void name(const int* in, int* out)
#define MISSING_BARRIER() if (safe) __syncthreads()
#define T threadIdx.x
#define N blockDim.x
#define MINE (blockIdx.x * N + T)

__device__ int warp_sum(int v) {
  for (int step = 16; step; step /= 2) v += __shfl_xor_sync(~0u, v, step);
  return v;
}

__device__ int block_sum(int v, int* scratch) {
  v = warp_sum(v);
  if (T % 32 == 0) scratch[T / 32] = v;
  __syncthreads();
  return warp_sum(T % 32 < N / 32 ? scratch[T % 32] : 0);
}

__device__ int gather(const int* in, int factor) {
  int sum = 0;
  for (int i = T; i < 8 * N; i += N) sum += in[i] * factor;
  return sum;
}

KERNEL(scratch_reused_after_loads) {
  __shared__ int scratch[32];
  int first = block_sum(gather(in, 1), scratch);
  MISSING_BARRIER();
  out[MINE] = block_sum(gather(in + first % 2, first % 7 + 2), scratch);
}

KERNEL(scratch_reused_at_once) {
  __shared__ int scratch[32];
  int value = in[T], mean = block_sum(value, scratch) / (int)N;
  MISSING_BARRIER();
  out[MINE] = block_sum((value - mean) * (value - mean), scratch);
}

KERNEL(broadcast_slot_reused) {
  __shared__ int slot;
  int sum = 0;
  for (int round = 0; round < 4; round++) {
    if (T == 0) slot = in[(round + sum) % 64];
    __syncthreads();
    sum += slot;
    MISSING_BARRIER();
  }
  out[MINE] = sum;
}

KERNEL(tile_reloaded) {
  __shared__ int tile[1024];
  int sum = 0;
#pragma unroll 1
  for (int round = 0; round < 4; round++) {
    tile[T] = in[round * N + T];
    __syncthreads();
    for (int k = 0; k < 16; k++) sum += tile[(T + 33 * k) & (N - 1)];
    MISSING_BARRIER();
  }
  out[MINE] = sum;
}

KERNEL(shifted_in_place) {
  __shared__ int row[1024];
  row[T] = in[T];
  __syncthreads();
  int left = row[(T - 1) & (N - 1)];
  MISSING_BARRIER();
  row[T] = left;
  __syncthreads();
  out[MINE] = row[T ^ 1];
}

KERNEL(scanned_in_place) {
  __shared__ int row[1024];
  row[T] = in[T];
  __syncthreads();
  for (int step = 1; step < N; step *= 2) {
    if (safe) {
      int before = T >= step ? row[T - step] : 0;
      __syncthreads();
      row[T] += before;
    } else if (T >= step) {
      row[T] += row[T - step];
    }
    __syncthreads();
  }
  out[MINE] = row[T];
}

KERNEL(bins_cleared_before_loads) {
  __shared__ int bins[1024];
  bins[T] = 0;
  MISSING_BARRIER();
  atomicAdd(&bins[in[MINE] * 37 & (N - 1)], 1);
  __syncthreads();
  out[MINE] = bins[T];
}

KERNEL(table_filled_before_loads) {
  __shared__ int table[1024];
  table[T] = T * in[0] + blockIdx.x;
  MISSING_BARRIER();
  out[MINE] = table[gather(in + table[T] % 2, 37) & (N - 1)];
}

KERNEL(loaded_and_read_at_once) {
  __shared__ int row[1024];
  row[T] = in[MINE];
  MISSING_BARRIER();
  out[MINE] = row[N - 1 - T];
}

KERNEL(reduced_without_barriers) {
  __shared__ volatile int row[1024];
  row[T] = in[MINE];
  __syncthreads();
  for (int step = N / 2; step; step /= 2) {
    if (T < step) row[T] += row[T + step];
    MISSING_BARRIER();
  }
  __syncthreads();
  out[MINE] = row[0];
}

KERNEL(global_reversed_in_place) {
  int* row = out + blockIdx.x * N;
  int opposite = row[N - 1 - T];
  MISSING_BARRIER();
  row[T] = opposite;
}

KERNEL(global_shifted_in_place) {
  int* row = out + blockIdx.x * N;
  int left = row[(T - 1) & (N - 1)];
  MISSING_BARRIER();
  row[T] += left;
}

typedef void Kernel(const int*, int*);
const int SIZE = 1 << 21;
int *in, *out, launches;
std::vector<int> numbers(SIZE);

std::vector<int> run(Kernel* kernel, int blocks, int threads, int seed) {
  std::vector<int> result(blocks * threads);
  cudaMemcpy(out, in + 77 + seed, 4 * result.size(), cudaMemcpyDefault);
  kernel<<<blocks, threads>>>(in + 32 * seed, out);
  cudaMemcpy(result.data(), out, 4 * result.size(), cudaMemcpyDefault);
  return result;
}

void compare(const char* name, Kernel* racy, Kernel* safe) {
  for (int blocks : {1, 64, 1024})
    for (int threads : {64, 256, 1024}) {
      int lost = 0;
      for (int seed = 0; seed < launches; seed++) {
        // First, so that the right answer is not lying in shared memory.
        std::vector<int> answer = run(racy, blocks, threads, seed);
        lost += answer != run(safe, blocks, threads, seed);
      }
      printf("%s %d %d: %d\n", name, blocks, threads, lost);
    }
}

int main(int, char** arguments) {
  launches = atoi(arguments[1]);
  for (int& number : numbers) number = rand() % 1000;
  cudaMalloc(&in, 4 * SIZE);
  cudaMalloc(&out, 4 * SIZE);
  cudaMemcpy(in, numbers.data(), 4 * SIZE, cudaMemcpyDefault);
#define COMPARE(name) compare(#name, name<false>, name<true>)
  COMPARE(scratch_reused_after_loads);
  COMPARE(scratch_reused_at_once);
  COMPARE(broadcast_slot_reused);
  COMPARE(tile_reloaded);
  COMPARE(shifted_in_place);
  COMPARE(scanned_in_place);
  COMPARE(bins_cleared_before_loads);
  COMPARE(table_filled_before_loads);
  COMPARE(loaded_and_read_at_once);
  COMPARE(reduced_without_barriers);
  COMPARE(global_reversed_in_place);
  COMPARE(global_shifted_in_place);
}
