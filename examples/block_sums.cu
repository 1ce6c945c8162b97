// The program of docs/tutorial.md. It has two bugs, on purpose.
#include <cstdio>

const int BLOCK = 64, COUNT = 1000, BLOCKS = (COUNT + BLOCK - 1) / BLOCK;

__global__ void block_sums(const int* numbers, int* sums) {
  __shared__ int partial[BLOCK];
  int index = blockIdx.x * BLOCK + threadIdx.x;
  partial[threadIdx.x] = numbers[index];
  __syncthreads();
  for (int step = BLOCK / 2; step > 0; step /= 2) {
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main() {
  int *numbers, *sums;
  cudaMallocManaged(&numbers, COUNT * sizeof(int));
  cudaMallocManaged(&sums, BLOCKS * sizeof(int));
  for (int i = 0; i < COUNT; i++) numbers[i] = i;
  block_sums<<<BLOCKS, BLOCK>>>(numbers, sums);
  cudaDeviceSynchronize();
  int total = 0;
  for (int i = 0; i < BLOCKS; i++) total += sums[i];
  printf("total %d\n", total);
  cudaFree(numbers);
  cudaFree(sums);
}
