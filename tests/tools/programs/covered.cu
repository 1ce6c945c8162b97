// A comment gives the count of its line. The kernels run 100 threads.
#include <cstdio>
#include <cstring>

__device__ int twice(int value) {
  return 2 * value;  // 200
}

template <class T> __global__ void clamp(T* data, T most) {
  T value = data[threadIdx.x];  // 200
  if (value > most)  // 200
    data[threadIdx.x] = most;  // 59
}

__global__ void fill(int* ints, float* floats, int rounds) {
  int index = threadIdx.x, sum = 0;  // 128
  if (index >= 100) return;  // 128
  for (int round = 0; round < rounds; round++)
    sum += round;  // 300
  ints[index] = index;  // 100
  floats[index] = (twice(index) + twice(sum)) / 2 - 3;
  if (sum == 7)  // 100
    printf("seven\n");  // 0
}

__global__ void never_launched(int* data) {
  if (data[0])  // 0
    data[1] = 1;  // 0
}

int main(int count, char** words) {
  int* ints;
  float* floats;
  cudaMalloc(&ints, 400), cudaMalloc(&floats, 400);
  fill<<<1, 128>>>(ints, floats, 3);
  clamp<<<1, 100>>>(ints, 49);
  clamp<<<1, 100>>>(floats, 90.0f);
  cudaDeviceSynchronize();
  if (count > 1 && !strcmp(words[1], "crash")) __builtin_trap();
  if (count > 2) never_launched<<<1, 1>>>(ints);
}
