// Thrust, CUB, cooperative groups and libcu++, used as their manuals show, at sizes that leave partial tiles.
#include <cooperative_groups.h>
#include <cooperative_groups/memcpy_async.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <thrust/device_vector.h>
#include <thrust/merge.h>
#include <thrust/partition.h>
#include <thrust/remove.h>
#include <thrust/set_operations.h>
#include <thrust/sort.h>
#include <thrust/unique.h>

#include <cub/cub.cuh>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda/latch>
#include <cuda/pipeline>
#include <cuda/semaphore>

#include "harness.h"

namespace cg = cooperative_groups;
constexpr int N = 20011;

template <class Call>
void with_storage(Call call) {
  size_t bytes = 0;
  call(nullptr, bytes);
  call(Buffer<char>(bytes, Unwritten{}).p, bytes);
}
struct Odd { __device__ bool operator()(int v) const { return v & 1; } };
struct ByLastDigit { __device__ bool operator()(int a, int b) const { return a % 10 < b % 10; } };

CASE(thrust_in_place) {
void run() {
  Buffer<int> x(N, 1 << 30), y(N, 99);
  thrust::unique(thrust::device, x.p, x + N);
  thrust::remove_if(thrust::device, y.p, y + N, Odd());
  thrust::inclusive_scan(thrust::device, y.p, y + N, y.p);
  x.print(), y.print();
}
}

CASE(thrust_merging) {
void run() {
  Buffer<int> a(N, 9999), b(777, 999), out(N + 777);
  thrust::stable_sort(thrust::device, a.p, a + N, ByLastDigit());
  thrust::sort(thrust::device, a.p, a + N), thrust::sort(thrust::device, b.p, b + 777);
  thrust::merge(thrust::device, a.p, a + N, b.p, b + 777, out.p);
  thrust::set_intersection(thrust::device, a.p, a + N, b.p, b + 777, out.p);
  out.print();
}
}

CASE(cub_device_wide) {
void run() {
  Buffer<int> keys(N, 3), unique(N), counts(N), runs(1), bins(3);
  Buffer<double> values(N, 99), sums(N);
  with_storage([&](void* p, size_t& n) { cub::DeviceReduce::ReduceByKey(p, n, keys.p, unique.p, values.p, sums.p, runs.p, cuda::std::plus<>(), N); });
  with_storage([&](void* p, size_t& n) { cub::DeviceRunLengthEncode::NonTrivialRuns(p, n, keys.p, unique.p, counts.p, runs.p, N); });
  with_storage([&](void* p, size_t& n) { cub::DevicePartition::If(p, n, keys.p, unique.p, runs.p, N, Odd()); });
  with_storage([&](void* p, size_t& n) { cub::DeviceHistogram::HistogramEven(p, n, keys.p, bins.p, 4, 1, 4, N); });
  sums.print(), counts.print(), unique.print(), bins.print();
}
}

// The last input of an exclusive scan bears on no output.
CASE(scan_of_sizes) {
template <class T>
void scan(int n) {
  Buffer<T> sizes(n, 9), x(n + 1, Unwritten{});
  cudaMemcpy(x, sizes, n * sizeof(T), cudaMemcpyDeviceToDevice);
#ifdef __CUDACC_DEBUG__  // only optimised code shows that the thread's own sum is taken off again
  cudaMemset(x + n, 0, sizeof(T));
#endif
  with_storage([&](void* p, size_t& bytes) { cub::DeviceScan::ExclusiveSum(p, bytes, x.p, x.p, n + 1); });
  x.print();
}
void run() { scan<int>(5), scan<int>(N), scan<long long>(N), scan<float>(N); }
}

CASE(cub_partial_blocks) {
__global__ void kernel(int* x, int n, int* total) {
  using Load = cub::BlockLoad<int, 64, 4, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<int, 64>;
  using Reduce = cub::BlockReduce<int, 64, cub::BLOCK_REDUCE_RAKING>;
  using Sort = cub::BlockMergeSort<int, 64, 4>;
  using Store = cub::BlockStore<int, 64, 4, cub::BLOCK_STORE_TRANSPOSE>;
  __shared__ union { Load::TempStorage load; Scan::TempStorage scan; Reduce::TempStorage reduce; Sort::TempStorage sort; Store::TempStorage store; } temp;
  int items[4];
  Load(temp.load).Load(x, items, n, 0);
  __syncthreads();
  Sort(temp.sort).Sort(items, cuda::std::less<>(), n, 1 << 30);
  __syncthreads();
  Scan(temp.scan).ExclusiveSum(items, items);
  __syncthreads();
  int sum = Reduce(temp.reduce).Sum(items[0], n / 4);
  __syncthreads();
  Store(temp.store).Store(x, items, n);
  if (threadIdx.x == 0) *total = sum;
}
void run() { Buffer<int> x(150, 99), total(1); kernel<<<1, 64>>>(x, 150, total); x.print(), total.print(); }
}

CASE(groups) {
__global__ void kernel(const int* x, int* out, int* next) {
  __shared__ alignas(16) int staged[128];
  auto block = cg::this_thread_block();
  cg::memcpy_async(block, staged, x + blockIdx.x * 128, sizeof staged);
  cg::wait(block);
  int v = staged[127 - threadIdx.x], i = cg::this_grid().thread_rank();
  auto pair = cg::tiled_partition<64>(block);
  out[i] = cg::reduce(pair, v, cg::plus<int>()) + cg::exclusive_scan(pair, v) + pair.shfl(v, 40);
  out[i] += cg::inclusive_scan(cg::binary_partition(cg::tiled_partition<32>(block), v & 1), v);
  if (v % 3) {
    auto active = cg::coalesced_threads();
    int first = 0;
    if (active.thread_rank() == 0) first = atomicAdd(next, active.size());
    atomicMax(next + 1, active.shfl(first, 0) + active.thread_rank());
  }
  cg::this_grid().sync();
  out[384 + i] = out[383 - i];
}
void run() {
  Buffer<int> x(384, 99), out(768), next(2);
  void* args[] = {&x.p, &out.p, &next.p};
  cudaLaunchCooperativeKernel((void*)kernel, 3, 128, args);
  out.print(), next.print();
}
}

CASE(barriers_and_pipelines) {
__global__ void kernel(const int* x, int* out) {
  __shared__ alignas(16) int tiles[3][64];
  __shared__ cuda::barrier<cuda::thread_scope_block> filled;
  __shared__ cuda::pipeline_shared_state<cuda::thread_scope_block, 2> state;
  auto block = cg::this_thread_block();
  if (threadIdx.x == 0) init(&filled, 64);
  auto pipe = cuda::make_pipeline(block, &state);
  cuda::memcpy_async(block, tiles[2], x, cuda::aligned_size_t<16>(256), filled);
  filled.arrive_and_wait();
  int sum = tiles[2][63 - threadIdx.x];
  for (int used = 0, fetched = 0; used < 5; used++) {
    for (; fetched < 5 && fetched < used + 2; fetched++) {
      pipe.producer_acquire();
      cuda::memcpy_async(block, tiles[fetched & 1], x + fetched * 64, 256, pipe);
      pipe.producer_commit();
    }
    pipe.consumer_wait();
    sum += tiles[used & 1][63 - threadIdx.x] * used;
    pipe.consumer_release();
  }
  out[threadIdx.x] = sum;
}
void run() { Buffer<int> x(320, 99), out(64); kernel<<<1, 64>>>(x, out); out.print(); }
}

CASE(atomics_and_semaphores) {
struct State {
  cuda::binary_semaphore<cuda::thread_scope_device> mutex{1};
  cuda::latch<cuda::thread_scope_device> all_added{8};
  cuda::atomic<char, cuda::thread_scope_device> published{0};
};
__global__ void prepare(State* state) { new (state) State; }
__global__ void kernel(State* state, int* x) {
  auto& [mutex, all_added, published] = *state;
  mutex.acquire();
  x[0] += blockIdx.x + 1;
  mutex.release();
  all_added.arrive_and_wait();
  if (blockIdx.x == 3 && threadIdx.x == 0) {
    x[1] = x[0] * 2;
    published.store(1, cuda::memory_order_release);
    published.notify_all();
  }
  published.wait(0, cuda::memory_order_acquire);
  cuda::atomic_ref<int, cuda::thread_scope_device>(x[2]).fetch_add(x[1], cuda::memory_order_relaxed);
}
void run() {
  Buffer<int> x(3);
  Buffer<State> state(1, Unwritten{});
  prepare<<<1, 1>>>(state), kernel<<<4, 2>>>(state, x);
  x.print();
}
}
