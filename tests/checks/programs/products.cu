// A loading warp refills the one stage that a warpgroup's products read. One thread hands it back for its whole group.
#include "harness.h"

constexpr int STEPS = 3, LEFT = 64 * 16, STAGE = LEFT + 8 * 16, GROUP = 128;

__device__ unsigned long long descriptor(const void* p) { return shared_address(p) >> 4 | 8ull << 16 | 16ull << 32; }

template <bool WAITS>
__global__ void kernel(const short* tiles, float* out) {
  __shared__ alignas(128) short stage[STAGE];
  __shared__ long long full, empty;
  if (threadIdx.x == 0) mbarrier_init(&full, 1), mbarrier_init(&empty, 1), proxy_fence();
  __syncthreads();
  for (int step = 0; step < STEPS && threadIdx.x == GROUP; step++) {
    if (step) mbarrier_wait(&empty, step - 1 & 1);
    bulk_load(stage, tiles + step * STAGE, sizeof stage, &full);
  }
  if (threadIdx.x >= GROUP) return;
  float d[4] = {};
  for (int step = 0; step < STEPS; step++) {
    mbarrier_wait(&full, step & 1);
    __syncwarp();
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, 1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "l"(descriptor(stage)), "l"(descriptor(stage + LEFT)) : "memory");
    if (!WAITS) named_sync(1, GROUP);
    if (!WAITS && threadIdx.x == 0) mbarrier_arrive(&empty);
    asm volatile("wgmma.wait_group.sync.aligned 0;" : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])::"memory");
    if (WAITS && threadIdx.x == 0) mbarrier_arrive(&empty);
  }
  out[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}

template <bool WAITS>
void multiply() {
  Buffer<short> tiles(STEPS * STAGE, 9);
  Buffer<float> out(GROUP);
  kernel<WAITS><<<1, GROUP + 32>>>(tiles, out);
  out.print();
}

CASE(handed_back_after_the_wait) { void run() { multiply<true>(); } }
CASE(handed_back_before_the_wait) { void run() { multiply<false>(); } }
