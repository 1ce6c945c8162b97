"""Float sums and output keep the order of the blocks, though those run on several cores."""

import functools

import numpy as np
import pytest

import vgpu

BLOCKS, THREADS = 600, 64
SOURCE = r"""
#include <cassert>
#include <cstdio>
#define I (blockIdx.x * blockDim.x + threadIdx.x)

// Takes longer in some blocks than in others, so that later ones overtake them.
__device__ float slowly(const float* x) {
  float value = x[I], mixed = value;
  for (int step = 0; step < 40 * (blockIdx.x % 37); step++) mixed = mixed * 0.5f + value;
  return mixed == -1 ? 0 : value;
}

__global__ void sums(const float* x, float* single, double* wide, int* counts) {
  float value = slowly(x);
  atomicAdd(single + I % 7, value), atomicAdd(wide + I % 3, value * 1e-9 + 1 / 3.), atomicAdd(counts + I % 5, 1);
}
__global__ void reads_its_sum(const float* x, float* total, float* own, float* seen) {
  atomicAdd(total, slowly(x)), atomicAdd(own + I, 1);
  __syncthreads();
  seen[I] = own[I ^ 33];
}
__global__ void flips_its_sum(const float* x, float* own) {
  atomicAdd(own + I, slowly(x));
  atomicXor((unsigned*)own + I, 1u << 31);
}
__global__ void sums_anywhere(const float* x, float* total, float* of_blocks) {
  __shared__ float part;
  if (!threadIdx.x) part = 0;
  __syncthreads();
  atomicAdd(threadIdx.x % 2 ? total : &part, slowly(x));
  __syncthreads();
  if (!threadIdx.x) of_blocks[blockIdx.x] = part;
}
__global__ void many_sums(const float* x, float* total, int rounds) {
  for (int round = 0; round < rounds; round++) atomicAdd(total, x[I]);
}
__global__ void prints(const float* x, int failing) {
  if (slowly(x) > 0 && !threadIdx.x) printf("%d\n", blockIdx.x);
  assert(blockIdx.x < failing || threadIdx.x);
}
"""
X = np.random.default_rng(0).uniform(0.1, 1000, BLOCKS * THREADS).astype(np.float32)
several_cores = pytest.mark.parametrize("threads", [2, 7])


@functools.cache
def module(threads, check="default"):
    return vgpu.Gpu(threads=threads, check=check).compile(SOURCE)


def in_order(values):
    return np.cumsum(values, dtype=values.dtype)[-1]


def zeros(count, dtype=np.float32):
    return np.zeros(count, dtype)


@pytest.mark.parametrize(("threads", "check"), [(2, "default"), (7, "default"), (7, "all")])
def test_sums_are_made_in_the_order_of_the_threads(threads, check):
    single, wide, counts = zeros(7), zeros(3, np.float64), zeros(5, np.int32)
    module(threads, check)["sums"].launch(BLOCKS, THREADS, X, single, wide, counts)
    alone = zeros(7), zeros(3, np.float64), zeros(5, np.int32)
    module(1)["sums"].launch(BLOCKS, THREADS, X, *alone)
    assert list(single) == [in_order(X[start::7]) for start in range(7)]
    assert (list(wide), list(counts)) == (list(alone[1]), [len(X) // 5] * 5)


@several_cores
def test_a_block_sees_its_own_sums(threads):
    total, own, seen = zeros(1), zeros(len(X)), zeros(len(X))
    module(threads)["reads_its_sum"].launch(BLOCKS, THREADS, X, total, own, seen)
    assert (total[0], set(seen)) == (in_order(X), {1})


@several_cores
def test_an_integer_atomic_comes_after_the_threads_own_sum(threads):
    own = zeros(len(X))
    module(threads)["flips_its_sum"].launch(BLOCKS, THREADS, X, own)
    assert np.array_equal(own, -X)


@several_cores
def test_a_generic_sum_in_shared_memory_is_not_held_back(threads):
    total, of_blocks = zeros(1), zeros(BLOCKS)
    module(threads)["sums_anywhere"].launch(BLOCKS, THREADS, X, total, of_blocks)
    assert total[0] == in_order(X[1::2])
    assert list(of_blocks) == [in_order(row[::2]) for row in X.reshape(BLOCKS, THREADS)]


def test_more_sums_than_a_core_can_hold():
    totals = [zeros(1), zeros(1)]
    for threads, total in zip((1, 2), totals, strict=True):
        module(threads)["many_sums"].launch(4, THREADS, X, total, np.int32(20000))
    assert totals[0][0] == totals[1][0] > 0


@several_cores
def test_output_is_in_the_order_of_the_blocks(threads):
    run = module(threads)["prints"].launch(BLOCKS, THREADS, X, np.int32(BLOCKS))
    assert run.output.split() == [str(block) for block in range(BLOCKS)]


@several_cores
def test_output_ends_at_the_first_block_that_fails(threads):
    run = module(threads)["prints"].launch(BLOCKS, THREADS, X, np.int32(400), raises=False)
    *numbers, message = run.output.splitlines()
    assert numbers == [str(block) for block in range(401)]
    assert (run.error, "block: [400,0,0]" in message) == ("ASSERT", True)
