// Sorts, scans and reduces a million integers with Thrust, and checks each result on the host.
#include <thrust/device_vector.h>
#include <thrust/reduce.h>
#include <thrust/scan.h>
#include <thrust/sort.h>

#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

int main() {
  std::mt19937 random(1);
  std::vector<unsigned> expected(1000000), found(expected.size());
  std::generate(expected.begin(), expected.end(), random);

  thrust::device_vector<unsigned> values(expected.begin(), expected.end());
  thrust::sort(values.begin(), values.end());
  thrust::inclusive_scan(values.begin(), values.end(), values.begin());
  unsigned total = thrust::reduce(values.begin(), values.end());
  thrust::copy(values.begin(), values.end(), found.begin());

  std::sort(expected.begin(), expected.end());
  std::partial_sum(expected.begin(), expected.end(), expected.begin());
  bool right = found == expected && total == std::accumulate(expected.begin(), expected.end(), 0u);
  puts(right ? "ok" : "wrong");
  return !right;
}
