// Clusters take over the work of those that have not started. Every place of the grid must be done once.
#include <cstdio>
#include <cuda/ptx>
#include <cooperative_groups.h>
namespace ptx = cuda::ptx;

template <int WIDTH>
__global__ void __cluster_dims__(WIDTH, 1, 1) steal(int* done, int* started) {
  __shared__ uint4 response;
  __shared__ uint64_t barrier;
  auto cluster = cooperative_groups::this_cluster();
  unsigned at[4] = {blockIdx.x - cluster.block_rank(), blockIdx.y, blockIdx.z};
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    atomicAdd(started, 1);
  }
  for (int phase = 0;; phase ^= 1) {
    if (threadIdx.x == 0) {
      atomicAdd(&done[(at[2] * gridDim.y + at[1]) * gridDim.x + at[0] + cluster.block_rank()], 1);
      ptx::mbarrier_arrive_expect_tx(ptx::sem_relaxed, ptx::scope_cluster, ptx::space_shared, &barrier, 16);
    }
    ptx::fence_proxy_async();
    cluster.sync();
    if (cluster.thread_rank() == 0) {
      if (WIDTH > 1) ptx::clusterlaunchcontrol_try_cancel_multicast(&response, &barrier);
      else ptx::clusterlaunchcontrol_try_cancel(&response, &barrier);
    }
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, &barrier, phase)) {}
    if (!ptx::clusterlaunchcontrol_query_cancel_is_canceled(response)) break;
    if (WIDTH > 1) {
      ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid(at, response);
    } else {
      at[0] = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_x<unsigned>(response);
      at[1] = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_y<unsigned>(response);
      at[2] = ptx::clusterlaunchcontrol_query_cancel_get_first_ctaid_z<unsigned>(response);
    }
  }
  cluster.sync();
}

template <int WIDTH>
void run(dim3 grid) {
  int count = grid.x * grid.y * grid.z, once = 0, *done;
  cudaMallocManaged(&done, (count + 1) * sizeof(int));
  cudaMemset(done, 0, (count + 1) * sizeof(int));
  steal<WIDTH><<<grid, 1024>>>(done, done + count);
  cudaDeviceSynchronize();
  for (int index = 0; index < count; index++) once += done[index] == 1;
  printf("%d of %d done once, %s\n", once, count, done[count] < count ? "some taken over" : "all started");
  cudaFree(done);
}

int main() {
  // 296 blocks of this size fit on a B200.
  run<1>(dim3(4, 3, 2));
  run<1>(dim3(10, 7, 5));
  run<2>(dim3(10, 7, 5));
}
