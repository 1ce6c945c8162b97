// A launch that is large enough for a trial, and never ends.
#include <cstdio>
#include <cstring>

__global__ void kernel(unsigned* out, bool keeps_printing) {
  if (blockIdx.x) return;
  unsigned odd = 2 * threadIdx.x + 1;
  printf("still here\n");
  for (; odd; odd += 2 * blockDim.x)
    if (keeps_printing) printf("still here\n");
  *out = odd;
}

int main(int, char** words) {
  unsigned* out;
  cudaMalloc(&out, 4);
  kernel<<<64, 64>>>(out, !strcmp(words[1], "forever"));
  return cudaDeviceSynchronize();
}
