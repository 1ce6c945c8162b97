// A kernel that keeps 100 values in registers, unless its build gives it fewer.
#include <cstdio>

__global__ void hungry(volatile int* word) {
  int values[100];
#pragma unroll
  for (int i = 0; i < 100; i++) values[i] = *word;
#pragma unroll
  for (int i = 0; i < 100; i++) *word = values[i];
}

int main() {
  int* word;
  cudaFuncAttributes attributes;
  cudaMalloc(&word, sizeof *word);
  cudaMemset(word, 0, sizeof *word);
  for (int threads : {512, 1024}) {
    hungry<<<1, threads>>>(word);
    printf("%d threads: %s\n", threads, cudaGetErrorName(cudaGetLastError()));
  }
  cudaFuncGetAttributes(&attributes, hungry);
  printf("at most %d\n", attributes.maxThreadsPerBlock);
  return cudaDeviceSynchronize();
}
