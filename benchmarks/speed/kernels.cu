// One source for CUDA and for OpenCL. Where OpenCL has no shuffle or tensor core, it gets the usual plain kernel.
#ifdef __OPENCL_VERSION__
#define KERNEL __kernel void
#define GLOBAL __global
#define SHARED __local
#define SYNC() barrier(CLK_LOCAL_MEM_FENCE)
#define TX ((int)get_local_id(0))
#define TY ((int)get_local_id(1))
#define BX ((int)get_group_id(0))
#define BY ((int)get_group_id(1))
#define X ((int)get_global_id(0))
#define Y ((int)get_global_id(1))
#define THREADS ((int)get_global_size(0))
#define atomicAdd atomic_add
#define atomicMax atomic_max
#define expf exp
#define logf log
#define sqrtf sqrt
#define rsqrtf rsqrt
#define fabsf fabs
#else
#ifdef __HIP__
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#define __shfl_down_sync(mask, value, step) __shfl_down(value, step, 32)
#else
#include <cuda_fp16.h>
#include <mma.h>
#endif
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define SHARED __shared__
#define SYNC() __syncthreads()
#define TX ((int)threadIdx.x)
#define TY ((int)threadIdx.y)
#define BX ((int)blockIdx.x)
#define BY ((int)blockIdx.y)
#define X ((int)(blockIdx.x * blockDim.x + threadIdx.x))
#define Y ((int)(blockIdx.y * blockDim.y + threadIdx.y))
#define THREADS ((int)(gridDim.x * blockDim.x))
#endif

KERNEL saxpy(GLOBAL float* out, GLOBAL const float* x, GLOBAL const float* y, int n) {
  if (X < n) out[X] = 2 * x[X] + y[X];
}

KERNEL stream4(GLOBAL float4* out, GLOBAL const float4* in, int n) {
  for (int i = X; i < n / 4; i += THREADS) {
    float4 v = in[i];
    v.x *= 3, v.y *= 3, v.z *= 3, v.w *= 3;
    out[i] = v;
  }
}

KERNEL stencil(GLOBAL float* out, GLOBAL const float* in, int n) {
  int i = Y * n + X;
  if (X > 0 && Y > 0 && X < n - 1 && Y < n - 1) out[i] = in[i - 1] + in[i + 1] + in[i - n] + in[i + n];
}

KERNEL blur(GLOBAL float* out, GLOBAL const float* in, int n) {
  float sum = 0;
  for (int dy = -2; dy <= 2; dy++)
    for (int dx = -2; dx <= 2; dx++) sum += in[min(max(Y + dy, 0), n - 1) * n + min(max(X + dx, 0), n - 1)];
  out[Y * n + X] = sum;
}

KERNEL transpose(GLOBAL float* out, GLOBAL const float* in, int n) {
  SHARED float tile[32][33];
  for (int j = TY; j < 32; j += 8) tile[j][TX] = in[(BY * 32 + j) * n + BX * 32 + TX];
  SYNC();
  for (int j = TY; j < 32; j += 8) out[(BX * 32 + j) * n + BY * 32 + TX] = tile[TX][j];
}

KERNEL product_naive(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
  float sum = 0;
  for (int k = 0; k < n; k++) sum += a[Y * n + k] * b[k * n + X];
  c[Y * n + X] = sum;
}

KERNEL product_tiled(GLOBAL float* c, GLOBAL const float* a, GLOBAL const float* b, int n) {
  SHARED float left[16][16], right[16][16];
  float sum = 0;
  for (int start = 0; start < n; start += 16) {
    left[TY][TX] = a[Y * n + start + TX], right[TY][TX] = b[(start + TY) * n + X];
    SYNC();
    for (int k = 0; k < 16; k++) sum += left[TY][k] * right[k][TX];
    SYNC();
  }
  c[Y * n + X] = sum;
}

KERNEL reduce_tree(GLOBAL int* out, GLOBAL const int* in, int n) {
  SHARED int part[256];
  part[TX] = in[X];
  SYNC();
  for (int step = 128; step; step /= 2) {
    if (TX < step) part[TX] += part[TX + step];
    SYNC();
  }
  if (TX == 0) out[BX] = part[0];
}

KERNEL reduce_warp(GLOBAL int* out, GLOBAL const int* in, int n) {
  SHARED int part[256];
#ifdef __OPENCL_VERSION__
  part[TX] = in[X];
  const int parts = 256;
#else
  int sum = in[X];
  for (int step = 16; step; step /= 2) sum += __shfl_down_sync(~0u, sum, step);
  if (TX % 32 == 0) part[TX / 32] = sum;
  const int parts = 8;
#endif
  SYNC();
  if (TX == 0) {
    int total = 0;
    for (int i = 0; i < parts; i++) total += part[i];
    out[BX] = total;
  }
}

KERNEL scan(GLOBAL int* out, GLOBAL const int* in, int n) {
  SHARED int part[256];
  int sum = part[TX] = in[X];
  for (int step = 1; step < 256; step *= 2) {
    SYNC();
    if (TX >= step) sum += part[TX - step];
    SYNC();
    part[TX] = sum;
  }
  out[X] = sum;
}

KERNEL sort_bitonic(GLOBAL int* out, GLOBAL const int* in, int n) {
  SHARED int keys[256];
  keys[TX] = in[X];
  for (int run = 2; run <= 256; run *= 2)
    for (int step = run / 2; step; step /= 2) {
      SYNC();
      int other = TX ^ step;
      if (other > TX) {
        int a = keys[TX], b = keys[other];
        if ((a > b) == ((TX & run) == 0)) keys[TX] = b, keys[other] = a;
      }
    }
  SYNC();
  out[X] = keys[TX];
}

KERNEL median_local(GLOBAL int* out, GLOBAL const int* in, int n) {
  int window[15];
  for (int i = 0; i < 15; i++) {
    int key = in[X + i], j = i;
    for (; j > 0 && window[j - 1] > key; j--) window[j] = window[j - 1];
    window[j] = key;
  }
  out[X] = window[7];
}

KERNEL histogram(GLOBAL int* out, GLOBAL const int* in, int n) {
  SHARED int bins[256];
  bins[TX] = 0;
  SYNC();
  for (int i = TX; i < 16384; i += 256) atomicAdd(&bins[in[BX * 16384 + i] & 255], 1);
  SYNC();
  out[X] = bins[TX];
}

KERNEL sparse_rows(GLOBAL float* out, GLOBAL const int* column, GLOBAL const float* value, int n) {
  float sum = 0;
  for (int k = X * 16; k < X * 16 + 8 + X % 9; k++) sum += value[k] * value[column[k]];
  out[X] = sum;
}

KERNEL collatz(GLOBAL int* out, int n) {
  int steps = 0;
  for (unsigned long v = X; v > 1; steps++) v = v & 1 ? 3 * v + 1 : v / 2;
  out[X] = steps;
}

KERNEL mandelbrot(GLOBAL int* out, int n) {
  float cx = X * (3.0f / 1024) - 2, cy = Y * (3.0f / 1024) - 1.5f, x = 0, y = 0;
  int steps = 0;
  for (; steps < 256 && x * x + y * y < 4; steps++) {
    float next = x * x - y * y + cx;
    y = 2 * x * y + cy, x = next;
  }
  out[Y * n + X] = steps;
}

KERNEL transcendental(GLOBAL float* out, GLOBAL const float* in, int n) {
  float x = in[X] + 1;
  out[X] = expf(-0.1f * x) * logf(x) + sqrtf(x) / (1 + fabsf(x - 7));
}

KERNEL nbody(GLOBAL float* out, GLOBAL const float* x, GLOBAL const float* y, int n) {
  float force = 0;
  for (int j = 0; j < n; j++) {
    float dx = x[j] - x[X], dy = y[j] - y[X], inverse = rsqrtf(dx * dx + dy * dy + 1);
    force += fabsf(dx) * inverse * inverse * inverse;
  }
  out[X] = force;
}

KERNEL hash(GLOBAL unsigned* out, int n) {
  unsigned h = X;
  for (int i = 0; i < n; i++) h = (h ^ h >> 15) * 2246822519u + i, h = h << 13 | h >> 19;
  out[X] = h;
}

KERNEL half_axpy(GLOBAL half* out, GLOBAL const half* x, GLOBAL const half* y, int n) {
#ifdef __OPENCL_VERSION__
  vstore_half2(2 * vload_half2(X, x) + vload_half2(X, y), X, out);
#else
  ((half2*)out)[X] = __hfma2(__float2half2_rn(2), ((const half2*)x)[X], ((const half2*)y)[X]);
#endif
}

KERNEL tensor_product(GLOBAL float* c, GLOBAL const half* a, GLOBAL const half* b, int n) {
#ifdef __OPENCL_VERSION__
  for (int row = BY * 16 + TX / 16; row < BY * 16 + 16; row += 2) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += vload_half(row * n + k, a) * vload_half(k * n + BX * 16 + TX % 16, b);
    c[row * n + BX * 16 + TX % 16] = sum;
  }
#elif !defined(__HIP__)
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, row_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0);
  for (int k = 0; k < n; k += 16) {
    load_matrix_sync(left, a + BY * 16 * n + k, n), load_matrix_sync(right, b + k * n + BX * 16, n);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(c + BY * 16 * n + BX * 16, sum, n, mem_row_major);
#endif
}

// The compiler was not tuned on the kernels from here on.

// Counts the ways to finish a board of n queens, of which the thread's number places the first four.
KERNEL queens(GLOBAL int* out, int n) {
  unsigned columns[16], rising[16], falling[16], untried[16], all = (1u << n) - 1;
  int row = 0, count = 0;
  columns[0] = rising[0] = falling[0] = 0, untried[0] = 1u << (X & 15) & all;
  while (row >= 0) {
    unsigned place = untried[row] & -untried[row];
    untried[row] ^= place;
    if (!place) row--;
    else if (row == n - 1) count++;
    else {
      unsigned c = columns[row] | place, r = (rising[row] | place) << 1, f = (falling[row] | place) >> 1;
      row++;
      columns[row] = c, rising[row] = r, falling[row] = f;
      untried[row] = ~(c | r | f) & all & (row < 4 ? 1u << (X >> 4 * row & 15) : all);
    }
  }
  out[X] = count;
}

KERNEL binary_search(GLOBAL int* out, GLOBAL const int* sorted, GLOBAL const int* keys, int n) {
  int low = 0, high = n, key = keys[X];
  while (low < high) {
    int middle = (low + high) / 2;
    if (sorted[middle] < key) low = middle + 1;
    else high = middle;
  }
  out[X] = low;
}

KERNEL crc_table(GLOBAL unsigned* out, GLOBAL const unsigned char* in, int n) {
  SHARED unsigned table[256];
  unsigned entry = TX, crc = ~0u;
  for (int bit = 0; bit < 8; bit++) entry = entry >> 1 ^ (entry & 1 ? 0xEDB88320u : 0);
  table[TX] = entry;
  SYNC();
  for (int i = 0; i < n; i++) crc = table[(crc ^ in[i * THREADS + X]) & 255] ^ crc >> 8;
  out[X] = ~crc >> 24;
}

KERNEL options_double(GLOBAL double* out, GLOBAL const double* price, GLOBAL const double* months, int n) {
  double spot = price[X] + 70, years = (months[X] + 6) / 12, spread = 0.3 * sqrt(years);
  double d = (log(spot / 100) + 0.065 * years) / spread;
  out[X] = (spot * erfc(-d / sqrt(2.0)) - 100 * exp(-0.02 * years) * erfc((spread - d) / sqrt(2.0))) / 2;
}

KERNEL scatter_max(GLOBAL int* out, GLOBAL const int* place, GLOBAL const int* value, int n) {
  atomicMax(&out[place[X]], value[X]);
}
