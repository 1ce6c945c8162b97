// Each case is a namespace with a run(). The program runs those named on its command line, or else all of them.
#include <cstdio>
#include <cstring>
#include <vector>

constexpr unsigned FULL = 0xffffffffu;
struct Unwritten {};

template <class T>
struct Buffer {
  T* p = nullptr;
  size_t n;
  Buffer(size_t n, Unwritten) : n(n) { cudaMalloc(&p, n * sizeof(T)); }
  // Zeros, or numbers from 1 to `range`.
  explicit Buffer(size_t n, unsigned range = 0) : Buffer(n, Unwritten{}) {
    std::vector<T> host(n);
    unsigned seed = 7 + n;
    for (T& value : host) value = range ? T(1 + ((seed = seed * 1664525u + 1013904223u) >> 8) % range) : T();
    cudaMemcpy(p, host.data(), n * sizeof(T), cudaMemcpyHostToDevice);
  }
  ~Buffer() { cudaFree(p); }
  operator T*() const { return p; }
  void print() const {
    std::vector<unsigned char> bytes(n * sizeof(T));
    cudaError_t error = cudaMemcpy(bytes.data(), p, bytes.size(), cudaMemcpyDeviceToHost);
    unsigned hash = 0;
    for (unsigned char byte : bytes) hash = hash * 31 + byte;
    printf("%08x %s\n", hash, cudaGetErrorName(error));
  }
};

struct Stream {
  cudaStream_t s;
  Stream() { cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking); }
  ~Stream() { cudaStreamDestroy(s); }
  operator cudaStream_t() const { return s; }
};

struct Event {
  cudaEvent_t e;
  Event() { cudaEventCreate(&e); }
  ~Event() { cudaEventDestroy(e); }
  operator cudaEvent_t() const { return e; }
};

struct Case {
  const char* name;
  void (*run)();
  static std::vector<Case>& all() {
    static std::vector<Case> cases;
    return cases;
  }
  Case(const char* name, void (*run)()) : name(name), run(run) { all().push_back(*this); }
};
#define CASE(name) namespace name { void run(); Case entry(#name, run); } namespace name

__device__ inline unsigned shared_address(const void* p) { return __cvta_generic_to_shared(p); }
__device__ inline void copy_async(void* to, const void* from) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], 4;" ::"r"(shared_address(to)), "l"(from) : "memory");
}
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }
template <int PENDING> __device__ void wait_copies() { asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory"); }
__device__ inline void named_sync(int id, int threads) { asm volatile("bar.sync %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
__device__ inline void named_arrive(int id, int threads) { asm volatile("bar.arrive %0, %1;" ::"r"(id), "r"(threads) : "memory"); }
__device__ inline void store_release(int* p, int value) { asm volatile("st.release.gpu.b32 [%0], %1;" ::"l"(p), "r"(value) : "memory"); }
__device__ inline int load_acquire(const int* p) {
  int value;
  asm volatile("ld.acquire.gpu.b32 %0, [%1];" : "=r"(value) : "l"(p) : "memory");
  return value;
}
__device__ inline void mbarrier_init(void* barrier, int count) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(barrier)), "r"(count) : "memory");
}
__device__ inline void mbarrier_arrive(void* barrier) {
  asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}
__device__ inline void mbarrier_wait(void* barrier, int parity) {
  for (unsigned done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(shared_address(barrier)), "r"(parity) : "memory");
}
__device__ inline void proxy_fence() { asm volatile("fence.proxy.async;" ::: "memory"); }
__device__ inline void bulk_load(void* to, const void* from, unsigned bytes, void* barrier) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(barrier)), "r"(bytes) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];"
               ::"r"(shared_address(to)), "l"(from), "r"(bytes), "r"(shared_address(barrier)) : "memory");
}
__device__ inline void bulk_store(void* to, const void* from, unsigned bytes) {
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], %2; cp.async.bulk.commit_group;"
               ::"l"(to), "r"(shared_address(from)), "r"(bytes) : "memory");
}
__device__ inline void wait_bulk_reads() { asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory"); }
__device__ inline void cluster_sync() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }
__device__ inline void relaxed_cluster_sync() { asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory"); }
__device__ inline void relaxed_arrive(void* barrier) {
  asm volatile("mbarrier.arrive.relaxed.cta.shared.b64 _, [%0];" ::"r"(shared_address(barrier)) : "memory");
}
__device__ inline void relaxed_wait(void* barrier) {
  for (unsigned done = 0; !done;)
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.relaxed.cta.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(shared_address(barrier)) : "memory");
}
template <class T> __device__ T* in_block(T* p, int rank) {
  asm("mapa.u64 %0, %0, %1;" : "+l"(p) : "r"(rank));
  return p;
}

int main(int argc, char** argv) {
  for (Case& each : Case::all()) {
    bool chosen = argc == 1;
    for (int i = 1; i < argc; i++) chosen |= !strcmp(argv[i], each.name);
    if (chosen) each.run();
  }
}
