// Kernels with cluster directives, launched from a kernel.
#include <cstdio>

__device__ unsigned seen[5];

__device__ void note() {
  if (threadIdx.x) return;
  atomicAdd(&seen[0], 1);
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(seen[1]));
  seen[2] = gridDim.x, seen[3] = blockDim.x;
}
__global__ void __cluster_dims__(2) pairs() { note(); }
__global__ void __launch_bounds__(32) bounded() { note(); }
__global__ void __block_size__((64, 1, 1)) sized() { note(); }
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) sized_pairs() { note(); }

__global__ void parent(int child, int blocks, int threads) {
  if (child == 0) pairs<<<blocks, threads>>>();
  if (child == 1) bounded<<<blocks, threads>>>();
  if (child == 2) sized<<<blocks, threads>>>();
  if (child == 3) sized_pairs<<<blocks, threads>>>();
  seen[4] = cudaGetLastError();
}

int main() {
  for (int child = 0; child < 4; child++)
    for (int blocks : {4, 3})
      for (int threads : {64, 1}) {
        unsigned found[5] = {};
        cudaMemcpyToSymbol(seen, found, sizeof found);
        parent<<<1, 1>>>(child, blocks, threads);
        int status = cudaMemcpyFromSymbol(found, seen, sizeof found);
        printf("child %d <<<%d, %d>>>: statuses %d %u, %u blocks in clusters of %u, gridDim %u, blockDim %u\n", child,
               blocks, threads, status, found[4], found[0], found[1], found[2], found[3]);
      }
}
