// Runs eight of CUB's device-wide algorithms on 100,000 integers, and checks each result on the host.
#include <cub/cub.cuh>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

constexpr int COUNT = 100000, BINS = 256, SEGMENTS = 100;
using Numbers = std::vector<int>;

struct IsEven {
  __host__ __device__ bool operator()(int value) const { return value % 2 == 0; }
};
struct Greater {
  __host__ __device__ bool operator()(int a, int b) const { return a > b; }
};

int* on_device(const Numbers& numbers) {
  int* copy;
  cudaMalloc(&copy, numbers.size() * sizeof(int));
  cudaMemcpy(copy, numbers.data(), numbers.size() * sizeof(int), cudaMemcpyHostToDevice);
  return copy;
}

bool holds(const int* results, const Numbers& expected) {
  Numbers found(expected.size());
  cudaMemcpy(found.data(), results, found.size() * sizeof(int), cudaMemcpyDeviceToHost);
  return found == expected;
}

// CUB's first call only says how much scratch memory the second needs.
template <typename Algorithm>
bool ran(Algorithm algorithm) {
  void* scratch = nullptr;
  size_t bytes = 0;
  bool right = !algorithm(scratch, bytes) && !cudaMalloc(&scratch, bytes) && !algorithm(scratch, bytes);
  return !cudaFree(scratch) && right;
}
#define RAN(algorithm, ...) ran([&](void* scratch, size_t& bytes) { return algorithm(scratch, bytes, __VA_ARGS__); })

int main() {
  std::mt19937 random(1);
  Numbers values(COUNT), sums(COUNT), even, bins(BINS), offsets(SEGMENTS + 1), segment_sums(SEGMENTS);
  for (int i = 0; i < COUNT; i++) {
    values[i] = random() % BINS;
    bins[values[i]]++;
    segment_sums[i / (COUNT / SEGMENTS)] += values[i];
  }
  for (int i = 0; i <= SEGMENTS; i++) offsets[i] = i * (COUNT / SEGMENTS);
  std::exclusive_scan(values.begin(), values.end(), sums.begin(), 0);
  std::copy_if(values.begin(), values.end(), std::back_inserter(even), IsEven());
  Numbers sorted = values;
  std::sort(sorted.begin(), sorted.end());

  int *in = on_device(values), *out = on_device(values), *lengths = on_device(values), *count = on_device({0});
  int* starts = on_device(offsets);
  bool right = RAN(cub::DeviceReduce::Sum, in, out, COUNT) && holds(out, {sums.back() + values.back()});
  right &= RAN(cub::DeviceScan::ExclusiveSum, in, out, COUNT) && holds(out, sums);
  right &= RAN(cub::DeviceSelect::If, in, out, count, COUNT, IsEven()) && holds(out, even);
  right &= RAN(cub::DeviceHistogram::HistogramEven, in, out, BINS + 1, 0, BINS, COUNT) && holds(out, bins);
  right &= RAN(cub::DeviceSegmentedReduce::Sum, in, out, SEGMENTS, starts, starts + 1) && holds(out, segment_sums);
  right &= RAN(cub::DeviceRadixSort::SortKeys, in, out, COUNT) && holds(out, sorted);
  right &= RAN(cub::DeviceRunLengthEncode::Encode, out, in, lengths, count, COUNT) && holds(lengths, bins);
  right &= RAN(cub::DeviceMergeSort::SortKeys, out, COUNT, Greater()) && holds(out, {sorted.rbegin(), sorted.rend()});
  puts(right ? "ok" : "wrong");
  return !right;
}
