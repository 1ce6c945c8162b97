// Between them, these kernels use every operation of the IR that has an attribute.
#include <cstdio>
#include <cuda_pipeline_primitives.h>

__device__ int counter;

__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

extern "C" __global__ void calls(int *out) {
  int own[8];
  for (int i = 0; i < 8; i++) own[i] = out[i];
  out[threadIdx.x] = fibonacci(own[threadIdx.x % 8]);
  if (threadIdx.x == 0) printf("%lld\n", clock64());
}

extern "C" __global__ void rows(const int *starts, const int *columns, const float *x, float *out) {
  float sum = 0;
#pragma unroll 1
  for (int at = starts[threadIdx.x]; at < starts[threadIdx.x + 1]; at++) sum += x[columns[at]];
  out[threadIdx.x] = sum;
}

extern "C" __global__ void tile(int *data, int n) {
  __shared__ int words[64];
  words[threadIdx.x] = threadIdx.x < n ? data[threadIdx.x] : 0;
  __syncthreads();
  words[threadIdx.x] = words[63 - threadIdx.x] + __shfl_xor_sync(~0u, n + threadIdx.x, 1);
  __threadfence();
  if (atomicAdd(&counter, words[0]) < 0) __trap();
}

extern "C" __global__ void staged(const int4 *in, int4 *out) {
  __shared__ int4 stage[64];
  __pipeline_memcpy_async(&stage[threadIdx.x], &in[threadIdx.x], sizeof(int4));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  out[threadIdx.x] = stage[threadIdx.x];
}

extern "C" __global__ void arithmetic(float *floats, double *doubles, int *integers) {
  float x = floats[threadIdx.x];
  floats[threadIdx.x] = __fsub_rz(fmaf(x, x, integers[0]), floorf(sqrtf(x)) / x) * x;
  doubles[threadIdx.x] += x;
  integers[threadIdx.x] = x < 3.0f ? int(x) : 0;
}
