// What a program pays outside its kernels. Prints one figure for the measurement named.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

__global__ void empty() {}
__global__ void scale(float* data) { data[blockIdx.x * size_t(blockDim.x) + threadIdx.x] *= 3; }

template <class Work> double best_seconds(Work work) {
  double best = 1e30;
  for (int run = 0; run < 6; run++) {
    auto start = std::chrono::steady_clock::now();
    work();
    if (cudaDeviceSynchronize()) exit(1);
    best = std::min(best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

int main(int argc, char** argv) {
  std::string what = argv[1];
  size_t bytes = size_t(argc > 2 ? atoi(argv[2]) : 1) << 20;
  float* device;
  if (cudaMalloc(&device, bytes)) return 1;
  if (what == "launches") {
    printf("%f\n", 1e5 / best_seconds([] { for (int i = 0; i < 100000; i++) empty<<<1, 1>>>(); }));
  } else if (what == "scale") {
    printf("%f\n", best_seconds([&] { scale<<<bytes / 1024, 256>>>(device); }));
  } else {
    std::vector<char> from(bytes, 1), to(bytes, 2);
    // Untouched pages would all be the system's one page of zeros, which never leaves the processor's cache.
    cudaMemcpy(device, from.data(), bytes, cudaMemcpyHostToDevice);
    double seconds = best_seconds([&] {
      if (what == "memcpy") memcpy(to.data(), from.data(), bytes);
      if (what == "upload") cudaMemcpy(device, from.data(), bytes, cudaMemcpyHostToDevice);
      if (what == "download") cudaMemcpy(to.data(), device, bytes, cudaMemcpyDeviceToHost);
    });
    printf("%f\n", bytes / seconds / 1e9);
  }
}
