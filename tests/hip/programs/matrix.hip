// Matrix products through MFMA and WMMA, with operands placed as AMD's programming guides place them.
#include "check.h"

constexpr int SIDE = 32;
template <class T, int count>
using Vector = T __attribute__((ext_vector_type(count)));
#define A(i, k) a[(i) * SIDE + (k)]
#define B(k, j) b[(k) * SIDE + (j)]
#define D(i, j) d[(i) * SIDE + (j)]

// Each variant computes the top left corner of A times B, as far as its tile reaches.
__global__ void product(const float* a, const float* b, float* d, int variant) {
  int lane = threadIdx.x, x = lane % 16, y = lane / 16;
#if defined(__gfx90a__) || defined(__gfx942__) || defined(__gfx950__)
  if (variant == 0) {
    Vector<float, 4> sum = {};
    for (int k = 0; k < SIDE; k += 4) sum = __builtin_amdgcn_mfma_f32_16x16x4f32(A(x, k + y), B(k + y, x), sum, 0, 0, 0);
    for (int i = 0; i < 4; i++) D(4 * y + i, x) = sum[i];
  } else if (variant == 1) {
    Vector<double, 4> sum = {};
    for (int k = 0; k < SIDE; k += 4) sum = __builtin_amdgcn_mfma_f64_16x16x4f64(A(x, k + y), B(k + y, x), sum, 0, 0, 0);
    for (int i = 0; i < 4; i++) D(y + 4 * i, x) = sum[i];
  } else {
    x = lane % 32, y = lane / 32;
    Vector<float, 16> sum = {};
    for (int k = 0; k < SIDE; k += 8) {
      Vector<_Float16, 4> left, right;
      for (int i = 0; i < 4; i++) left[i] = A(x, k + 4 * y + i), right[i] = B(k + 4 * y + i, x);
      sum = __builtin_amdgcn_mfma_f32_32x32x8f16(left, right, sum, 0, 0, 0);
    }
    for (int i = 0; i < 16; i++) D(i % 4 + 4 * y + i / 4 * 8, x) = sum[i];
  }
#elif defined(__gfx1100__)
  Vector<float, 8> sum = {};
  Vector<_Float16, 16> halves = {};
  for (int k = 0; k < SIDE; k += 16) {
    Vector<_Float16, 16> left, right;
    for (int i = 0; i < 16; i++) left[i] = A(x, k + i), right[i] = B(k + i, x);
    sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(left, right, sum);
    halves = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32(left, right, halves, true);
  }
  for (int i = 0; i < 8; i++) D(2 * i + y, x) = variant ? halves[2 * i + 1] : sum[i];
#elif defined(__gfx1201__)
  Vector<float, 8> sum = {};
  Vector<_Float16, 8> halves = {};
  for (int k = 0; k < SIDE; k += 16) {
    Vector<_Float16, 8> left, right;
    for (int i = 0; i < 8; i++) left[i] = A(x, k + 8 * y + i), right[i] = B(k + 8 * y + i, x);
    sum = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(left, right, sum);
    halves = __builtin_amdgcn_wmma_f16_16x16x16_f16_w32_gfx12(left, right, halves);
  }
  for (int i = 0; i < 8; i++) D(8 * y + i, x) = variant ? halves[i] : sum[i];
#endif
}

int main() {
  float *a = managed<float>(SIDE * SIDE), *b = managed<float>(SIDE * SIDE);
  for (int i = 0; i < SIDE * SIDE; i++) a[i] = int(random_word() % 15) - 7, b[i] = int(random_word() % 15) - 7;
  for (int variant = 0; variant < (wave_size() == 64 ? 3 : 2); variant++) {
    float* d = managed<float>(SIDE * SIDE);
    product<<<1, wave_size()>>>(a, b, d, variant);
    OK(hipDeviceSynchronize());
    int tile = variant == 2 ? 32 : 16, wrong = 0;
    for (int i = 0; i < tile; i++)
      for (int j = 0; j < tile; j++) {
        float sum = 0;
        for (int k = 0; k < SIDE; k++) sum += A(i, k) * B(k, j);
        wrong += sum != D(i, j);
      }
    EXPECT(wrong == 0);
  }
  puts("done");
}
