#include <hipblaslt/hipblaslt.h>

#include "libraries.h"

template <class T>
void set(hipblasLtMatmulDesc_t product, hipblasLtMatmulDescAttributes_t attribute, T value) {
  SUCCEEDS(hipblasLtMatmulDescSetAttribute(product, attribute, &value, sizeof value));
}

int main() {
  hipblasLtHandle_t handle;
  hipblasLtMatmulDesc_t product;
  hipblasLtMatrixLayout_t halves, floats;
  hipblasLtMatmulPreference_t preference;
  SUCCEEDS(hipblasLtCreate(&handle));
  SUCCEEDS(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  SUCCEEDS(hipblasLtMatrixLayoutCreate(&halves, HIP_R_16BF, 2, 2, 2));
  SUCCEEDS(hipblasLtMatrixLayoutCreate(&floats, HIP_R_32F, 2, 2, 2));
  SUCCEEDS(hipblasLtMatmulPreferenceCreate(&preference));

  hipblasLtMatmulHeuristicResult_t results[2];
  int found = 0;
  results[0].workspaceSize = results[1].workspaceSize = 7;
  SUCCEEDS(hipblasLtMatmulAlgoGetHeuristic(handle, product, halves, halves, floats, floats, preference, 2, results, &found));
  EXPECT(found == 1 && results[0].wavesCount == 1 && results[0].workspaceSize == 0 && results[1].workspaceSize == 7);

  auto* a = holding<uint16_t>({0x3F80, 0x4000, 0x4040, 0x4080});  // 1, 2, 3 and 4
  float *c = holding<float>({1, 1, 1, 1}), *d = managed<float>(4), alpha = 1, beta = 2;
  auto multiply = [&] {
    return hipblasLtMatmul(handle, product, &alpha, a, halves, a, halves, &beta, c, floats, d, floats, &results[0].algo,
                           nullptr, 0, nullptr);
  };
  SUCCEEDS(multiply());
  EXPECT(holds(d, {9, 12, 17, 24}));

  set(product, HIPBLASLT_MATMUL_DESC_TRANSA, HIPBLAS_OP_T);
  set(product, HIPBLASLT_MATMUL_DESC_EPILOGUE, HIPBLASLT_EPILOGUE_RELU_BIAS);
  EXPECT(multiply() == HIPBLAS_STATUS_INVALID_VALUE);  // there is no bias yet
  set(product, HIPBLASLT_MATMUL_DESC_BIAS_POINTER, holding<float>({-20, 100}));
  set(product, HIPBLASLT_MATMUL_DESC_A_SCALE_POINTER, holding<float>({2}));
  SUCCEEDS(multiply());
  EXPECT(holds(d, {0, 124, 4, 152}));

  int batch = 2;
  int64_t stride = 1;
  SUCCEEDS(hipblasLtMatmulDescCreate(&product, HIPBLAS_COMPUTE_32F, HIP_R_32F));
  for (auto [layout, type] : {std::pair(&halves, HIP_R_16BF), std::pair(&floats, HIP_R_32F)}) {
    SUCCEEDS(hipblasLtMatrixLayoutDestroy(*layout));
    SUCCEEDS(hipblasLtMatrixLayoutCreate(layout, type, 1, 1, 1));
    SUCCEEDS(hipblasLtMatrixLayoutSetAttribute(*layout, HIPBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, 4));
    SUCCEEDS(hipblasLtMatrixLayoutSetAttribute(*layout, HIPBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, 8));
  }
  SUCCEEDS(multiply());
  EXPECT(holds(d, {3, 6, 4, 152}));
  SUCCEEDS(hipblasLtDestroy(handle));
  puts("done");
}
