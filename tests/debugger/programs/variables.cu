// Kernels whose variables cuda-gdb has printed on a card. variables.gdb asks, and variables.txt has the card's answers.
#include <cstdio>
#include <cuda_fp16.h>

enum Colour { RED, GREEN = 5, BLUE };
enum class Mode : unsigned char { OFF, ON };
struct Point { float x, y; };
struct Particle { Point at; int ids[3]; double mass; char tag; };
union Word { unsigned whole; unsigned short halves[2]; };
struct Flags { unsigned low : 3; int middle : 7; unsigned high : 12; };
struct Shape { int sides; };
struct Square : Shape {
  float length;
  __device__ float area(int copies) const {
    float one = length * length;
    return one * copies * (sides / 4);  // line 16
  }
};
typedef unsigned long long Count;
__device__ int table[6] = {2, 3, 5, 7, 11, 13};
__constant__ float weights[3] = {0.25f, 0.5f, 1e-7f};
namespace limits { __device__ int most = 77; }

__global__ void integers(long long* out, int offset) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  short small = -index;
  unsigned char byte = 200 + index % 7;
  char letter = 'a' + index % 26;
  bool odd = index & 1;
  Count large = 1ull << (index % 60);
  long long negative = -3000000000ll * index + offset;
  out[index] = small + byte + letter + odd + large + negative;  // line 32
}

__global__ void reals(double* out, float step) {
  float third = threadIdx.x / 3.0f;
  double precise = threadIdx.x / 7.0;
  float huge = third * 1e30f * step;
  float endless = huge * huge;
  float4 quad = make_float4(third, -step, 0.0f, 1e-20f);
  out[threadIdx.x] = third + precise + huge + endless + quad.x + quad.y + quad.w;  // line 41
}

__global__ void structs(double* out, Particle given) {
  Particle own = given;
  own.at.x += threadIdx.x;
  own.ids[2] = blockIdx.x;
  Particle* pointer = &own;
  out[threadIdx.x] = pointer->at.x + own.mass + given.ids[1];  // line 49
}

__global__ void arrays(int* out) {
  int grid[2][3], same[24];
  char name[8] = "warp";
  for (int i = 0; i < 6; i++) grid[i / 3][i % 3] = i * threadIdx.x;
  for (int i = 0; i < 24; i++) same[i] = i < 20 ? 9 : i;
  out[threadIdx.x] = grid[1][threadIdx.x % 3] + same[threadIdx.x % 24] + name[threadIdx.x % 8];  // line 57
}

__global__ void shared(int* out) {
  __shared__ int tile[4][8];
  __shared__ Point centre;
  extern __shared__ float spill[];
  tile[threadIdx.y][threadIdx.x] = threadIdx.y * 100 + threadIdx.x + blockIdx.y;
  spill[threadIdx.y * 8 + threadIdx.x] = threadIdx.x * 0.5f;
  if (threadIdx.x + threadIdx.y == 0) centre = {1.5f, -2.0f};
  __syncthreads();
  out[threadIdx.x] = tile[3 - threadIdx.y][threadIdx.x] + spill[threadIdx.x] + centre.x;  // line 68
}

__global__ void globals(float* out, const int* __restrict__ in) {
  int prime = table[threadIdx.x % 6];
  const int* own = in + threadIdx.x;
  out[threadIdx.x] = prime * weights[threadIdx.x % 3] + *own + limits::most;  // line 74
}

__device__ __forceinline__ int doubled(int value) {
  int twice = value * 2;
  return twice + value;  // line 79
}
__device__ int fold(int depth, int& calls) {
  calls++;
  if (depth == 0)
    return doubled(calls);  // line 84
  int below = fold(depth - 1, calls);
  return below + depth;
}
__global__ void recursion(int* out) {
  int calls = threadIdx.x;
  int result = fold(3, calls);
  out[threadIdx.x] = result + calls;  // line 91
}

__global__ void loops(int* out, int rounds) {
  int total = 0;
  for (int round = 0; round < rounds; round++) {
    int term = round * threadIdx.x;
    if (threadIdx.x % 2) {
      int total = term + 1000;
      out[32 + threadIdx.x] = total;  // line 100
    }
    total += term;
  }
  out[threadIdx.x] = total;  // line 104
}

__global__ void kinds(int* out) {
  Colour colour = threadIdx.x % 2 ? BLUE : RED;
  Mode mode = Mode::ON;
  Word word;
  word.whole = 0x12340000 + threadIdx.x;
  Flags flags = {threadIdx.x % 8, -5, 4000};
  out[threadIdx.x] = colour + int(mode) + word.halves[1] + flags.low + flags.middle + flags.high;  // line 113
}

template <typename T, int N> __global__ void classes(T* out, T scale) {
  Square square;
  square.sides = 4;
  square.length = scale * N + threadIdx.x;
  T area = square.area(N);
  out[threadIdx.x] = area;  // line 121
}

int main() {
  void* out;
  int *in, numbers[32];
  for (int i = 0; i < 32; i++) numbers[i] = i * i;
  cudaMalloc(&out, 4096);
  cudaMalloc(&in, sizeof numbers);
  cudaMemcpy(in, numbers, sizeof numbers, cudaMemcpyHostToDevice);
  integers<<<3, 64>>>((long long*)out, 12);
  reals<<<1, 32>>>((double*)out, 2.5f);
  structs<<<2, 32>>>((double*)out, Particle{{1.25f, -8}, {4, 5, 6}, 0.1, 'q'});
  arrays<<<1, 32>>>((int*)out);
  shared<<<dim3(1, 2), dim3(8, 4), 128>>>((int*)out);
  globals<<<1, 32>>>((float*)out, in);
  recursion<<<1, 32>>>((int*)out);
  loops<<<1, 32>>>((int*)out, 4);
  kinds<<<1, 32>>>((int*)out);
  classes<float, 3><<<1, 32>>>((float*)out, 0.5f);
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
