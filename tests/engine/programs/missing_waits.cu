// Asynchronous work that is not waited for. Prints, for each kernel, in how many launches the answer was wrong.
// `safe` adds the missing wait, and so gives the answer to compare with. The argument is the number of launches.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define KERNEL(name) template <bool safe> __global__ void name(int* in, int* out)
#define MISSING(wait) if (safe) wait
#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")
#define T threadIdx.x
constexpr int N = 128, BYTES = 4 * N;

#define INLINE __device__ __forceinline__
INLINE unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }
INLINE void copy(int* to, const int* from) { PTX("cp.async.ca.shared.global [%0], [%1], 4;", "r"(address(to)), "l"(from)); }
INLINE void commit() { PTX("cp.async.commit_group;"); }
template <int pending> INLINE void wait() { PTX("cp.async.wait_group %0;", "n"(pending)); }

INLINE void publish() {
  PTX("fence.proxy.async;");
  __syncthreads();
}

INLINE void start(uint64_t* barrier, int count) {
  if (T == 0) PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(address(barrier)), "r"(count));
  publish();
}

INLINE void pass(uint64_t* barrier) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }", "r"(address(barrier)));
}

INLINE void bulk_load(int* to, const int* from, uint64_t* barrier, int bytes = BYTES) {
  if (T != 0) return;
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(address(barrier)), "r"(bytes));
  PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];", "r"(address(to)),
      "l"(from), "r"(bytes), "r"(address(barrier)));
}

INLINE void bulk_store(int* to, const int* from) {
  if (T != 0) return;
  PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2;", "l"(to), "r"(address(from)), "n"(BYTES));
  PTX("cp.async.bulk.commit_group;");
}

INLINE void wait_for_bulk_reads() { PTX("cp.async.bulk.wait_group.read 0;"); }
INLINE void wait_for_bulk() { PTX("cp.async.bulk.wait_group 0;"); }

// The operands are bytes: 64 by 32 on the left, and then 32 by 8 on the right.
constexpr int OPERAND_WORDS = 5 * N;
INLINE void multiply(int (&d)[4], const int* operands) {
  uint64_t left = address(operands) >> 4 & 0x3FFF | 8ull << 16 | 16ull << 32;
  PTX("wgmma.fence.sync.aligned;");
#pragma unroll
  for (int round = 0; round < 8; round++)
    asm volatile("wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {%0, %1, %2, %3}, %4, %5, 1;"
                 : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "l"(left), "l"(left + 128) : "memory");
  PTX("wgmma.commit_group.sync.aligned;");
}

INLINE void wait_for_product(int (&d)[4]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])::"memory");
}

INLINE void fill(int* operands, const int* in) {
  for (int index = T; index < OPERAND_WORDS; index += N) operands[index] = in[index];
  publish();
}

KERNEL(copy_read_at_once) {
  __shared__ int tile[N];
  copy(tile + T, in + T);
  commit();
  MISSING(wait<0>());
  __syncthreads();
  out[T] = tile[T ^ 32];
}

KERNEL(copy_read_much_later) {
  __shared__ int tile[N];
  copy(tile + T, in + T);
  commit();
  unsigned busy = T;
  for (int round = 0; round < 2000; round++) busy = busy * busy + round;
  out[N + T] = busy;
  MISSING(wait<0>());
  __syncthreads();
  out[T] = tile[T ^ 32];
}

KERNEL(newest_group_left) {
  __shared__ int tiles[2][N];
  int sum = 0;
  copy(tiles[0] + T, in + T);
  commit();
  for (int round = 0; round < 4; round++) {
    if (round < 3) copy(tiles[~round & 1] + T, in + (round + 1) * 4096 + T);
    if (round < 3 || safe) commit();
    wait<1>();
    __syncthreads();
    sum += tiles[round & 1][T ^ 32];
    __syncthreads();
  }
  out[T] = sum;
}

KERNEL(copy_not_committed) {
  __shared__ int tile[N];
  copy(tile + T, in + T);
  MISSING(commit());
  wait<0>();
  out[T] = tile[T];
}

KERNEL(copy_not_tied_to_the_mbarrier) {
  __shared__ int tile[N];
  __shared__ uint64_t barrier;
  start(&barrier, N);
  copy(tile + T, in + T);
  MISSING(PTX("cp.async.mbarrier.arrive.shared.b64 [%0];", "r"(address(&barrier))));
  PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(address(&barrier)));
  pass(&barrier);
  out[T] = tile[T ^ 32];
}

KERNEL(copy_target_overwritten) {
  __shared__ int tile[N];
  copy(tile + T, in + T);
  commit();
  MISSING(wait<0>());
  __syncthreads();
  tile[T ^ 32] = T;
  wait<0>();
  __syncthreads();
  out[T] = tile[T];
}

KERNEL(copy_source_overwritten) {
  __shared__ int tile[N];
  copy(tile + T, in + T);
  commit();
  MISSING(wait<0>());
  in[T] = T;
  wait<0>();
  out[T] = tile[T];
}

KERNEL(bulk_load_read_at_once) {
  __shared__ alignas(16) int tile[N];
  __shared__ uint64_t barrier;
  start(&barrier, 1);
  bulk_load(tile, in, &barrier);
  MISSING(pass(&barrier));
  __syncthreads();
  out[T] = tile[T];
  __syncthreads();
  pass(&barrier);
}

KERNEL(bulk_load_with_another_mbarrier) {
  __shared__ alignas(16) int tiles[2][N];
  __shared__ uint64_t barriers[2];
  start(barriers, 1);
  start(barriers + 1, 1);
  bulk_load(tiles[0], in, barriers);
  pass(barriers);
  bulk_load(tiles[1], in + 4096, barriers + 1);
  pass(barriers + safe);
  out[T] = tiles[1][T];
  __syncthreads();
  pass(barriers + 1);
}

KERNEL(bulk_load_stored_at_once) {
  __shared__ alignas(16) int tile[N];
  __shared__ uint64_t barrier;
  start(&barrier, 1);
  bulk_load(tile, in, &barrier);
  MISSING(pass(&barrier));
  bulk_store(out, tile);
  pass(&barrier);
  wait_for_bulk();
}

KERNEL(bulk_load_source_overwritten) {
  __shared__ alignas(16) int tile[N];
  __shared__ uint64_t barrier;
  start(&barrier, 1);
  bulk_load(tile, in, &barrier);
  MISSING(pass(&barrier));
  __syncthreads();
  in[T] = T;
  pass(&barrier);
  out[T] = tile[T];
}

KERNEL(bulk_store_source_overwritten) {
  __shared__ alignas(16) int tile[N];
  tile[T] = in[T];
  publish();
  bulk_store(out, tile);
  MISSING(wait_for_bulk_reads());
  __syncthreads();
  tile[T] = T;
  wait_for_bulk();
}

KERNEL(bulk_store_read_back) {
  __shared__ alignas(16) int tile[N];
  tile[T] = in[T];
  publish();
  bulk_store(out, tile);
  MISSING(wait_for_bulk());
  __syncthreads();
  out[N + T] = out[T];
  wait_for_bulk();
}

KERNEL(bulk_store_read_back_after_its_reads) {
  __shared__ alignas(16) int tile[N];
  tile[T] = in[T];
  publish();
  bulk_store(out, tile);
  wait_for_bulk_reads();
  MISSING(wait_for_bulk());
  __syncthreads();
  out[N + T] = out[T];
}

KERNEL(bulk_store_left_at_exit) {
  __shared__ alignas(16) int tile[N];
  tile[T] = in[T];
  publish();
  bulk_store(out, tile);
  MISSING(wait_for_bulk());
}

KERNEL(product_read_at_once) {
  __shared__ alignas(128) int operands[OPERAND_WORDS];
  int d[4] = {};
  fill(operands, in);
  multiply(d, operands);
  MISSING(wait_for_product(d));
  out[T] = d[0] + d[1] + d[2] + d[3];
}

KERNEL(product_read_with_its_group_left) {
  __shared__ alignas(128) int operands[OPERAND_WORDS];
  int d[4] = {};
  fill(operands, in);
  multiply(d, operands);
  asm volatile("wgmma.wait_group.sync.aligned %4;" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "n"(safe ? 0 : 1) : "memory");
  out[T] = d[0] + d[1] + d[2] + d[3];
  wait_for_product(d);
}

KERNEL(product_read_in_a_loop) {
  __shared__ alignas(128) int operands[OPERAND_WORDS];
  int d[4] = {};
  fill(operands, in);
#pragma unroll 1
  for (int round = 0; round < 4; round++) {
    multiply(d, operands);
    asm volatile("wgmma.wait_group.sync.aligned %4;" : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "n"(safe ? 0 : 1) : "memory");
  }
  out[T] = d[0] + d[1] + d[2] + d[3];
}

KERNEL(product_operands_overwritten) {
  __shared__ alignas(128) int operands[OPERAND_WORDS];
  int d[4] = {};
  fill(operands, in);
  multiply(d, operands);
  MISSING(wait_for_product(d));
  __syncthreads();
  operands[4 * N + T] = T;
  wait_for_product(d);
  out[T] = d[0] + d[1] + d[2] + d[3];
}

KERNEL(product_of_operands_on_their_way) {
  __shared__ alignas(128) int operands[OPERAND_WORDS];
  __shared__ uint64_t barrier;
  int d[4] = {};
  start(&barrier, 1);
  bulk_load(operands, in, &barrier, 4 * OPERAND_WORDS);
  MISSING(pass(&barrier));
  __syncthreads();
  multiply(d, operands);
  wait_for_product(d);
  out[T] = d[0] + d[1] + d[2] + d[3];
  pass(&barrier);
}

typedef void Kernel(int*, int*);
int *in, *out, launches;
std::vector<int> numbers(4 * 4096);

std::vector<int> run(Kernel* kernel) {
  std::vector<int> result(2 * N);
  cudaMemcpy(in, numbers.data(), 4 * numbers.size(), cudaMemcpyDefault);
  cudaMemset(out, 0, 4 * result.size());
  kernel<<<1, N>>>(in, out);
  cudaMemcpy(result.data(), out, 4 * result.size(), cudaMemcpyDefault);
  return result;
}

void compare(const char* name, Kernel* racy, Kernel* safe) {
  int lost = 0;
  for (int launch = 0; launch < launches; launch++) {
    for (int& number : numbers) number = rand();
    // First, so that the right answer is not lying in shared memory.
    std::vector<int> answer = run(racy);
    lost += answer != run(safe);
  }
  printf("%s: %d\n", name, lost);
}

int main(int, char** arguments) {
  launches = atoi(arguments[1]);
  cudaMalloc(&in, 4 * numbers.size());
  cudaMalloc(&out, 2 * BYTES);
#define COMPARE(name) compare(#name, name<false>, name<true>)
  COMPARE(copy_read_at_once);
  COMPARE(copy_read_much_later);
  COMPARE(newest_group_left);
  COMPARE(copy_not_committed);
  COMPARE(copy_not_tied_to_the_mbarrier);
  COMPARE(copy_target_overwritten);
  COMPARE(copy_source_overwritten);
  COMPARE(bulk_load_read_at_once);
  COMPARE(bulk_load_with_another_mbarrier);
  COMPARE(bulk_load_stored_at_once);
  COMPARE(bulk_load_source_overwritten);
  COMPARE(bulk_store_source_overwritten);
  COMPARE(bulk_store_read_back);
  COMPARE(bulk_store_read_back_after_its_reads);
  COMPARE(bulk_store_left_at_exit);
  COMPARE(product_read_at_once);
  COMPARE(product_read_with_its_group_left);
  COMPARE(product_read_in_a_loop);
  COMPARE(product_operands_overwritten);
  COMPARE(product_of_operands_on_their_way);
  return cudaDeviceSynchronize();
}
