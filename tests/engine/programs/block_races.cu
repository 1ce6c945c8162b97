// Races in global memory, mostly between blocks. Prints, for each kernel, in how many launches the answer was wrong.
// The arguments are the number of launches, of blocks and of threads. A `safe` kernel gives the answer to compare with:
// it reads a copy of the output, uses an atomic, or does its two steps in two launches.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL(name) template <bool safe> __global__ void name(const int* in, int* out, int* copy, int step)
#define OLD (safe ? copy : out)
#define STEP(number) (!safe || step == number)
#define T threadIdx.x
#define N blockDim.x
#define MINE (blockIdx.x * N + T)
#define ALL (gridDim.x * N)
#define LAST (gridDim.x - 1)

__device__ int block_sum(int value) {
  __shared__ int total;
  if (T == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, value);
  __syncthreads();
  return total;
}

template <bool safe> __device__ void add(int* to, int value) {
  if (safe) atomicAdd(to, value);
  else *to += value;
}

KERNEL(shifted_up) {
  if (MINE > 0) out[MINE] = OLD[MINE - 1];
}

KERNEL(shifted_down) {
  if (MINE + 1 < ALL) out[MINE] = OLD[MINE + 1];
}

KERNEL(smoothed) {
  if (MINE > 0 && MINE + 1 < ALL) out[MINE] = OLD[MINE - 1] + OLD[MINE] + OLD[MINE + 1];
}

KERNEL(smoothed_through_a_tile) {
  __shared__ int tile[1026];
  tile[T + 1] = OLD[MINE];
  if (T == 0) tile[0] = blockIdx.x ? OLD[MINE - 1] : 0;
  if (T == N - 1) tile[N + 1] = blockIdx.x < LAST ? OLD[MINE + 1] : 0;
  __syncthreads();
  out[MINE] = tile[T] + tile[T + 1] + tile[T + 2];
}

KERNEL(reversed) { out[MINE] = OLD[ALL - 1 - MINE]; }

KERNEL(halves_folded) { out[MINE] = OLD[MINE] + OLD[(MINE + ALL / 2) % ALL]; }

KERNEL(pairs_packed) {
  if (MINE < ALL / 2) out[MINE] = OLD[2 * MINE] + OLD[2 * MINE + 1];
}

KERNEL(divided_by_the_first) { out[MINE] = OLD[MINE] * 1000 / (OLD[0] + 1001); }

KERNEL(total_added) {
  int sum = block_sum(in[MINE]);
  if (T == 0 && STEP(0)) add<safe>(out, sum);
}

KERNEL(columns_added) {
  if (STEP(0)) add<safe>(out + T, in[MINE]);
}

KERNEL(depth_split) {
  int sum = 0, half = gridDim.x / 2;
  for (int k = 0; k < 16; k++) sum += in[MINE + k] * in[k];
  if (STEP(0)) add<safe>(out + blockIdx.x % half * N + T, sum);
}

KERNEL(largest_kept) {
  int sum = block_sum(in[MINE]);
  if (T == 0 && safe) atomicMax(out, sum);
  if (T == 0 && !safe && sum > *out) *out = sum;
}

KERNEL(zeroed_first) {
  if (MINE == 0 && STEP(0)) *out = 0;
  int sum = block_sum(in[MINE]);
  if (T == 0 && STEP(1)) atomicAdd(out, sum);
}

KERNEL(zeroed_late) {
  int sum = block_sum(in[MINE]);
  if (MINE == 0 && STEP(0)) *out = 0;
  __syncthreads();
  if (T == 0 && STEP(1)) atomicAdd(out, sum);
}

KERNEL(bins_zeroed_by_all) {
  if (STEP(0)) out[MINE] = 0;
  __syncthreads();
  if (STEP(1)) atomicAdd(out + in[MINE] * 7919u % ALL, 1);
}

KERNEL(table_from_the_first_block) {
  if (blockIdx.x == 0 && STEP(0)) out[T] = in[T] * 3;
  __syncthreads();
  if (blockIdx.x > 0 && STEP(1)) out[MINE] = out[T] + in[MINE];
}

template <bool safe> __device__ void gather_sums(const int* in, int* out, int step, unsigned gatherer) {
  int sum = block_sum(in[MINE]), total = 0;
  if (T == 0 && STEP(0)) out[1 + blockIdx.x] = sum;
  __syncthreads();
  if (blockIdx.x != gatherer || !STEP(1)) return;
  for (int block = T; block < gridDim.x; block += N) total += out[1 + block];
  total = block_sum(total);
  if (T == 0) *out = total;
}

KERNEL(gathered_by_the_last_block) { gather_sums<safe>(in, out, step, LAST); }

KERNEL(gathered_by_the_first_block) { gather_sums<safe>(in, out, step, 0); }

KERNEL(total_read_by_the_last_block) {
  int sum = block_sum(in[MINE]);
  if (T == 0 && STEP(0)) atomicAdd(out, sum);
  __syncthreads();
  if (T == 0 && blockIdx.x == LAST && STEP(1)) out[1] = *out / 2;
}

KERNEL(counted_without_fences) {
  __shared__ bool is_last;
  int sum = block_sum(in[MINE]), total = 0;
  if (T == 0) {
    out[1 + blockIdx.x] = sum;
    if (safe) __threadfence();
    is_last = atomicInc((unsigned*)copy + ALL, LAST) == LAST;
  }
  __syncthreads();
  if (!is_last) return;
  for (int block = T; block < gridDim.x; block += N) total += out[1 + block];
  total = block_sum(total);
  if (T == 0) *out = total;
}

KERNEL(row_reversed_after_a_barrier) {
  int sum = block_sum(in[MINE]), row = blockIdx.x * N;
  out[MINE] = OLD[row + N - 1 - T] + sum;
}

KERNEL(row_shifted_after_a_barrier) {
  int sum = block_sum(in[MINE]), row = blockIdx.x * N;
  out[MINE] = OLD[row + (T + N - 1) % N] + sum;
}

KERNEL(row_divided_after_a_barrier) {
  int sum = block_sum(in[MINE]), row = blockIdx.x * N;
  out[MINE] = (OLD[MINE] + sum) / (OLD[row] + 1);
}

typedef void Kernel(const int*, int*, int*, int);
int *in, *out, *copy, launches, blocks, threads;

std::vector<int> run(Kernel* kernel, int steps, int seed) {
  std::vector<int> result(blocks * threads);
  cudaMemcpy(out, in + 77 + seed, 4 * result.size(), cudaMemcpyDefault);
  cudaMemcpy(copy, out, 4 * result.size(), cudaMemcpyDefault);
  for (int step = 0; step < steps; step++) kernel<<<blocks, threads>>>(in + 32 * seed, out, copy, step);
  cudaMemcpy(result.data(), out, 4 * result.size(), cudaMemcpyDefault);
  return result;
}

void compare(const char* name, Kernel* racy, Kernel* safe) {
  int lost = 0;
  for (int seed = 0; seed < launches; seed++) lost += run(racy, 1, seed) != run(safe, 2, seed);
  printf("%s %d %d: %d\n", name, blocks, threads, lost);
}

int main(int, char** arguments) {
  launches = atoi(arguments[1]), blocks = atoi(arguments[2]), threads = atoi(arguments[3]);
  std::vector<int> numbers(blocks * threads + 32 * launches + 128);
  for (int& number : numbers) number = rand() % 1000;
  for (int** array : {&in, &out, &copy}) cudaMalloc(array, 4 * numbers.size());
  cudaMemcpy(in, numbers.data(), 4 * numbers.size(), cudaMemcpyDefault);
  cudaMemset(copy, 0, 4 * numbers.size());
#define COMPARE(name) compare(#name, name<false>, name<true>)
  COMPARE(shifted_up);
  COMPARE(shifted_down);
  COMPARE(smoothed);
  COMPARE(smoothed_through_a_tile);
  COMPARE(reversed);
  COMPARE(halves_folded);
  COMPARE(pairs_packed);
  COMPARE(divided_by_the_first);
  COMPARE(total_added);
  COMPARE(columns_added);
  COMPARE(depth_split);
  COMPARE(largest_kept);
  COMPARE(zeroed_first);
  COMPARE(zeroed_late);
  COMPARE(bins_zeroed_by_all);
  COMPARE(table_from_the_first_block);
  COMPARE(gathered_by_the_last_block);
  COMPARE(gathered_by_the_first_block);
  COMPARE(total_read_by_the_last_block);
  COMPARE(counted_without_fences);
  COMPARE(row_reversed_after_a_barrier);
  COMPARE(row_shifted_after_a_barrier);
  COMPARE(row_divided_after_a_barrier);
  return cudaDeviceSynchronize();
}
