#include <hipblas/hipblas.h>
#include <rocblas/rocblas.h>

#include "libraries.h"

const auto N = rocblas_operation_none, T = rocblas_operation_transpose;
const auto F32 = rocblas_datatype_f32_r;
const auto ANY = rocblas_gemm_algo_standard;
const float zero = 0, one = 1, two = 2;

void vectors(rocblas_handle handle) {
  float *x = holding<float>({3, -4}), *y = holding<float>({1, 1}), result;
  int place;
  SUCCEEDS(rocblas_saxpy(handle, 2, &two, x, 1, y, 1));
  EXPECT(holds(y, {7, -7}));
  SUCCEEDS(rocblas_snrm2_64(handle, 2, x, 1, &result));
  SUCCEEDS(rocblas_isamax(handle, 2, x, 1, &place));
  EXPECT(result == 5 && place == 2);
  SUCCEEDS(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_device));
  SUCCEEDS(rocblas_dot_ex(handle, 2, x, F32, 1, x, F32, 1, y, F32, F32));
  SUCCEEDS(rocblas_set_pointer_mode(handle, rocblas_pointer_mode_host));
  SUCCEEDS(rocblas_get_vector(1, 4, y, 1, &result, 1));
  EXPECT(result == 25);
}

void matrices(rocblas_handle handle) {
  float *a = holding<float>({1, 2, 3, 4}), *b = holding<float>({5, 6, 7, 8}), *c = managed<float>(4);
  SUCCEEDS(rocblas_sgemm(handle, T, N, 2, 2, 2, &one, a, 2, b, 2, &zero, c, 2));
  EXPECT(holds(c, {17, 39, 23, 53}));
  SUCCEEDS(rocblas_sgemm_strided_batched(handle, N, N, 1, 1, 2, &one, a, 1, 2, b, 2, 2, &zero, c, 1, 1, 2));
  EXPECT(holds(c, {17, 53}));
  SUCCEEDS(rocblas_strsv(handle, rocblas_fill_lower, N, rocblas_diagonal_non_unit, 2, a, 2, b, 1));
  EXPECT(holds(b, {5, -1}));

  EXPECT(rocblas_sgemm(nullptr, N, N, 2, 2, 2, &one, a, 2, b, 2, &zero, c, 2) == rocblas_status_invalid_handle);
  EXPECT(rocblas_sgemm(handle, N, N, 2, 2, 2, &one, a, 1, b, 2, &zero, c, 2) == rocblas_status_invalid_size);
  EXPECT(rocblas_sgemv(handle, N, 2, 2, &one, a, 2, b, 0, &zero, c, 1) == rocblas_status_invalid_size);
  EXPECT(rocblas_sgemm(handle, N, N, 2, 2, 2, &one, 0, 2, b, 2, &zero, c, 2) == rocblas_status_invalid_pointer);
  EXPECT(rocblas_sgemv(handle, (rocblas_operation)0, 2, 2, &one, a, 2, b, 1, &zero, c, 1) == rocblas_status_invalid_value);
  EXPECT(!strcmp(rocblas_status_to_string(rocblas_status_arch_mismatch), "rocblas_status_arch_mismatch"));
}

void products_into_another_matrix(rocblas_handle handle) {
  float *a = holding<float>({1, 2, 3, 4}), *c = holding<float>({10, 20, 30, 40}), *d = managed<float>(6);
  SUCCEEDS(rocblas_gemm_ex(handle, N, N, 2, 2, 2, &one, a, F32, 2, a, F32, 2, &two, c, F32, 2, d, F32, 3, F32, ANY, 0, 0));
  EXPECT(holds(d, {27, 50, 0, 75, 102, 0}) && holds(c, {10, 20, 30, 40}));
  SUCCEEDS(rocblas_gemm_strided_batched_ex(handle, N, N, 1, 1, 1, &one, a, F32, 1, 1, a, F32, 1, 1, &one, c, F32, 1, 2, d,
                                           F32, 1, 1, 2, F32, ANY, 0, 0));
  EXPECT(holds(d, {11, 34}));
  float **as = holding({a + 2, a + 3}), **cs = holding({c + 1, c}), **ds = holding({d, d + 1});
  SUCCEEDS(rocblas_gemm_batched_ex(handle, N, N, 1, 1, 1, &one, as, F32, 1, as, F32, 1, &one, cs, F32, 1, ds, F32, 1, 2, F32,
                                   ANY, 0, 0));
  EXPECT(holds(d, {29, 26}));
}

int main() {
  rocblas_handle handle;
  SUCCEEDS(rocblas_create_handle(&handle));
  vectors(handle);
  matrices(handle);
  products_into_another_matrix(handle);
  SUCCEEDS(rocblas_destroy_handle(handle));

  hipblasHandle_t portable;
  float *a = holding<float>({1, 2, 3, 4}), *c = managed<float>(4);
  SUCCEEDS(hipblasCreate(&portable));
  SUCCEEDS(hipblasSgemm(portable, HIPBLAS_OP_N, HIPBLAS_OP_T, 2, 2, 2, &one, a, 2, a, 2, &zero, c, 2));
  EXPECT(holds(c, {10, 14, 14, 20}));
  EXPECT(hipblasSgemv(portable, HIPBLAS_OP_N, -1, 2, &one, a, 2, a, 1, &zero, c, 1) == HIPBLAS_STATUS_INVALID_VALUE);
  puts("done");
}
