#include <hipfft/hipfft.h>

#include "libraries.h"

int main() {
  hipfftHandle plan = (hipfftHandle)-1;  // all of its bytes must be written
  float *signal = holding<float>({1, 2, 3, 4}), *spectrum = managed<float>(6);
  SUCCEEDS(hipfftPlan1d(&plan, 4, HIPFFT_R2C, 1));
  SUCCEEDS(hipfftExecR2C(plan, signal, (hipfftComplex*)spectrum));
  EXPECT(holds(spectrum, {10, 0, -2, 2, -2, 0}, 1e-6));
  SUCCEEDS(hipfftDestroy(plan));
  EXPECT(hipfftExecR2C(plan, signal, (hipfftComplex*)spectrum) == HIPFFT_INVALID_PLAN);

  size_t work;
  int sizes[] = {2, 2};
  double* plane = holding<double>({1, 0, 2, 0, 3, 0, 4, 1});
  auto* numbers = (hipfftDoubleComplex*)plane;
  SUCCEEDS(hipfftCreate(&plan));
  SUCCEEDS(hipfftMakePlanMany(plan, 2, sizes, nullptr, 1, 0, nullptr, 1, 0, HIPFFT_Z2Z, 1, &work));
  SUCCEEDS(hipfftExecZ2Z(plan, numbers, numbers, HIPFFT_FORWARD));
  EXPECT(holds(plane, {10, 1, -2, -1, -4, -1, 0, 1}, 1e-14));
  SUCCEEDS(hipfftExecZ2Z(plan, numbers, numbers, HIPFFT_BACKWARD));
  EXPECT(holds(plane, {4, 0, 8, 0, 12, 0, 16, 4}, 1e-14));
  EXPECT(hipfftPlan1d(&plan, -1, HIPFFT_C2C, 1) == HIPFFT_INVALID_SIZE);
  puts("done");
}
