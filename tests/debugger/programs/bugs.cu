// The first argument names the kernel to run.
#include <cassert>
#include <cstdio>
#include <cstdlib>
#include <string>

struct Sample { int id; float weight[2]; };

__global__ void race(int* out) {
  __shared__ int ring[64];
  Sample sample = {(int)threadIdx.x, {0.5f, threadIdx.x * 2.0f}};
  ring[threadIdx.x] = sample.id * 10;  // race write
  if (threadIdx.x == 40)
    out[0] = ring[7] + sample.weight[1];  // race read
}

__global__ void overrun(int* out) {
  for (int i = 0; i < 9; i++)
    out[i * 200 + threadIdx.x] = i;  // overrun
}

__global__ void asserts(int* out) {
  int rest = threadIdx.x % 7;
  assert(threadIdx.x != 12);  // assertion
}

__device__ int square(int x) {
  int product = x * x;  // in square
  return product;  // square returns
}

__global__ void sums(int* out) {
  __shared__ int partial[64];
  int own = square(threadIdx.x);  // calls square
  partial[threadIdx.x] = own;  // stores own
  __syncthreads();  // first barrier
  for (int step = 32; step > 0; step /= 2) {  // loop
    if (threadIdx.x < step)
      partial[threadIdx.x] += partial[threadIdx.x + step];  // adds
    __syncthreads();
  }
  if (threadIdx.x == 0)
    out[blockIdx.x] = partial[0] + blockIdx.x;  // result
}

__global__ void large(int* out) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  atomicAdd(out, 1);  // counts
}

__global__ void long_loop(int* out, int rounds) {
  __shared__ int early[32];
  int first = threadIdx.x + 100, kept[2];
  early[threadIdx.x] = kept[1] = 3 * threadIdx.x;
  for (int i = 0; i != rounds; i++)
    out[threadIdx.x] = i;  // in the long loop
  out[32 + threadIdx.x] = first + early[threadIdx.x] + kept[1];  // after the long loop
}

int main(int, char** arguments) {
  std::string name = arguments[1];
  int* out;
  cudaMallocManaged(&out, 4096);
  cudaMemset(out, 0, 4096);
  printf("starting\n");
  fflush(stdout);
  if (name == "race") race<<<1, 64>>>(out);
  if (name == "overrun") overrun<<<1, 32>>>(out);
  if (name == "asserts") asserts<<<1, 32>>>(out);
  if (name == "sums") sums<<<3, 64>>>(out);
  if (name == "large") large<<<1024, 128>>>(out);
  if (name == "long_loop") long_loop<<<1, 32>>>(out, atoi(arguments[2]));
  if (cudaDeviceSynchronize() == cudaSuccess) printf("result %d\n", out[0]);
}
