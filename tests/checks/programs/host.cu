// Bugs in how the host uses streams, graphs and libraries. With FIXED in the environment, each case is its correct twin.
#include <cstdlib>

#include "harness.h"

extern "C" {
int cublasCreate_v2(void**);
int cublasSetPointerMode_v2(void*, int);
int cublasSgemm_v2(void*, int, int, int, int, int, const float*, const float*, int, const float*, int, const float*, float*, int);
int cublasSaxpy_v2(void*, int, const float*, const float*, int, float*, int);
int cublasSdot_v2(void*, int, const float*, int, const float*, int, float*);
}

const bool FIXED = getenv("FIXED");
const float ONE = 1, ZERO = 0;

struct Blas {
  void* handle;
  Blas() { cublasCreate_v2(&handle); }
  operator void*() const { return handle; }
};

struct Graph {
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  template <class F> Graph(cudaStream_t stream, F captured) {
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    captured();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
  }
  void launch(cudaStream_t stream) { cudaGraphLaunch(executable, stream); }
};

// Unwritten data

CASE(product_added_to_fresh_memory) {
void run() {
  Buffer<float> x(16, 4), sum(16, Unwritten{});
  cublasSgemm_v2(Blas(), 0, 0, 4, 4, 4, &ONE, x, 4, x, 4, FIXED ? &ZERO : &ONE, sum, 4);  // uninitialized
  sum.print();
}
}

CASE(beta_in_device_memory) {
void run() {
  Buffer<float> x(16, 4), sum(16, Unwritten{}), beta(1, FIXED ? 0 : 1);
  Blas blas;
  cublasSetPointerMode_v2(blas, 1);
  cublasSgemm_v2(blas, 0, 0, 4, 4, 4, x, x, 4, x, 4, beta, sum, 4);  // uninitialized
  sum.print();
}
}

CASE(factor_with_an_unwritten_column) {
void run() {
  Buffer<float> x(16, Unwritten{}), product(16, Unwritten{});
  cudaMemset2D(x, 16, 0, 12, FIXED ? 4 : 3);
  cublasSgemm_v2(Blas(), 0, 0, 3, 3, 4, &ONE, x, 4, Buffer<float>(16, 4).p, 4, &ZERO, product, 4);  // uninitialized
}
}

CASE(dot_past_what_was_written) {
void run() {
  Buffer<float> x(16, Unwritten{});
  float total;
  cudaMemset(x, 0, 60);
  cublasSdot_v2(Blas(), 8, x, 2, x + !FIXED, 2, &total);  // uninitialized
}
}

CASE(padding_of_a_result) {
__global__ void kernel(float* x, int step) { x[threadIdx.x * step] *= 2; }  // uninitialized
void run() {
  Buffer<float> x(16, 4), product(16, Unwritten{});
  cublasSgemm_v2(Blas(), 0, 0, 2, 4, 4, &ONE, x, 4, x, 4, &ZERO, product, 4);
  kernel<<<1, 4>>>(product, FIXED ? 4 : 1);
}
}

CASE(unwritten_after_an_interprocess_event) {
__global__ void kernel(float* x) { x[threadIdx.x] *= 2; }  // uninitialized
void run() {
  Buffer<float> x(4, Unwritten{});
  cudaEvent_t event;
  if (FIXED) cudaMemset(x, 0, 16);
  cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming);
  cudaEventRecord(event);
  kernel<<<1, 4>>>(x);
}
}

CASE(graph_memory_kept_from_the_last_launch) {
__global__ void kernel(int* scratch, int* launches, bool always) {
  if (always || !*launches) *scratch = 1;
  *launches += *(volatile int*)scratch;  // uninitialized
}
void run() {
  Buffer<int> launches(1);
  Stream stream;
  Graph graph(stream, [&] {
    int* scratch;
    cudaMallocAsync(&scratch, 4, stream);
    kernel<<<1, 1, 0, stream>>>(scratch, launches, FIXED);
    cudaFreeAsync(scratch, stream);
  });
  for (int i = 0; i < 2; i++) graph.launch(stream);
  cudaStreamSynchronize(stream);
  launches.print();
}
}

// Uploads

CASE(upload_that_has_not_landed) {
__global__ void kernel(int* x, int* out) { *out = x[99999]; }  // stream-race
void run() {
  Stream stream;
  Event event;
  Buffer<int> out(1), x(100000, Unwritten{});
  std::vector<int> host(x.n, 5);
  cudaMemcpy(x, host.data(), 400000, cudaMemcpyHostToDevice);  // stream-race
  if (FIXED) cudaEventRecord(event), cudaStreamWaitEvent(stream, event);
  kernel<<<1, 1, 0, stream>>>(x, out);
  cudaStreamSynchronize(stream);
  out.print();
}
}

CASE(uploads_while_setting_up) {
__global__ void kernel(int* x) { x[99999]++; }
void run() {
  Stream early;
  Buffer<int> first(100000), second(100000);
  kernel<<<1, 1, 0, early>>>(first);
  Stream late;
  kernel<<<1, 1, 0, late>>>(second);
}
}

// These end their context, so each is run alone.

CASE(alone_free_node_before_the_join) {
__global__ void kernel(int* x) { *x = 1; }  // use-after-free
void run() {
  Stream origin, side;
  Event fork, join;
  Graph(origin, [&] {
    int* scratch;
    cudaMallocAsync(&scratch, 4, origin);
    cudaEventRecord(fork, origin), cudaStreamWaitEvent(side, fork);
    kernel<<<1, 1, 0, side>>>(scratch);
    cudaEventRecord(join, side);
    if (FIXED) cudaStreamWaitEvent(origin, join);
    cudaFreeAsync(scratch, origin);  // use-after-free
    cudaStreamWaitEvent(origin, join);
  }).launch(origin);
  cudaDeviceSynchronize();
}
}

CASE(alone_graph_memory_copied_after_its_free) {
void run() {
  Stream stream;
  Buffer<int> copy(1);
  int* result;
  Graph graph(stream, [&] { cudaMallocAsync(&result, 4, stream), cudaMemsetAsync(result, 1, 4, stream); });
  for (int i = 0; i < 2; i++) {
    graph.launch(stream);
    if (!FIXED) cudaFreeAsync(result, stream);  // use-after-free
    cudaMemcpyAsync(copy, result, 4, cudaMemcpyDeviceToDevice, stream);  // use-after-free
    if (FIXED) cudaFreeAsync(result, stream);
  }
  cudaDeviceSynchronize();
}
}
