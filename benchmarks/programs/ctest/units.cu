// 200 small tests, each with a kernel of its own: five patterns, on four types, with ten sizes of constant.
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

constexpr int TESTS = 200, THREADS = 128, BLOCKS = 8, COUNT = THREADS * BLOCKS;
enum Pattern { SCALE, STENCIL, REVERSE, BLOCK_SUM, WARP_SUM, PATTERNS };

template <int pattern, typename T, int k>
__global__ void kernel(const T* in, T* out) {
  __shared__ T tile[THREADS];
  int t = threadIdx.x, i = blockIdx.x * THREADS + t;
  T value = in[i] * k;
  if (pattern == STENCIL) {
    for (int step = 1; step <= k; step++) value += i >= step ? in[i - step] : 0;
  } else if (pattern == REVERSE) {
    tile[t] = value;
    __syncthreads();
    value = tile[THREADS - 1 - t];
  } else if (pattern == BLOCK_SUM) {
    tile[t] = value;
    for (int half = THREADS / 2; half; half /= 2) {
      __syncthreads();
      if (t < half) tile[t] += tile[t + half];
    }
    __syncthreads();
    value = tile[0];
  } else if (pattern == WARP_SUM) {
    for (int half = 16; half; half /= 2) value += __shfl_xor_sync(~0u, value, half);
  }
  out[i] = value;
}

long expected(int pattern, int k, int i) {
  auto input = [](int at) { return at % 7; };
  if (pattern == REVERSE) return k * input(i ^ (THREADS - 1));
  int group = pattern == BLOCK_SUM ? THREADS : pattern == WARP_SUM ? 32 : 1;
  long sum = 0;
  for (int each = 0; each < group; each++) sum += k * input(i / group * group + each);
  for (int step = 1; pattern == STENCIL && step <= k && step <= i; step++) sum += input(i - step);
  return sum;
}

template <int number>
int test() {
  using T = std::tuple_element_t<number / PATTERNS % 4, std::tuple<int, long, float, double>>;
  constexpr int pattern = number % PATTERNS, k = number / (4 * PATTERNS) + 1;
  std::vector<T> values(COUNT);
  for (int i = 0; i < COUNT; i++) values[i] = i % 7;
  T *in, *out;
  cudaMalloc(&in, COUNT * sizeof(T)), cudaMalloc(&out, COUNT * sizeof(T));
  cudaMemcpy(in, values.data(), COUNT * sizeof(T), cudaMemcpyHostToDevice);
  kernel<pattern, T, k><<<BLOCKS, THREADS>>>(in, out);
  int failed = cudaMemcpy(values.data(), out, COUNT * sizeof(T), cudaMemcpyDeviceToHost) != cudaSuccess;
  for (int i = 0; i < COUNT; i++) failed |= values[i] != expected(pattern, k, i);
  return cudaFree(in) || cudaFree(out) || failed;
}

template <int... numbers>
int run(int number, std::integer_sequence<int, numbers...>) {
  int (*tests[])() = {test<numbers>...};
  return tests[number]();
}

int main(int, char** arguments) { return run(atoi(arguments[1]), std::make_integer_sequence<int, TESTS>()); }
