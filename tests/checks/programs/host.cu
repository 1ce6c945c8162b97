// Bugs in how the host uses streams, graphs and libraries. With FIXED in the environment, each case is its correct twin.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>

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

// Programmatic dependent launches

void launch_early(cudaStream_t stream, void (*kernel)(int*), int* x) {
  cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {1, 4, 0, stream, &early, 1};
  cudaLaunchKernelEx(&config, kernel, x);
}

CASE(dependent_launch_that_never_waits) {
__global__ void first(int* x) {
  cudaTriggerProgrammaticLaunchCompletion();
  x[threadIdx.x] = 1;  // stream-race
}
__device__ __noinline__ void await() { cudaGridDependencySynchronize(); }
template <bool WAITS> __global__ void second(int* x) {
  if (WAITS) await();
  x[4 + threadIdx.x] = x[threadIdx.x];  // stream-race
}
void run() {
  Buffer<int> x(8, 0);
  Stream stream;
  cudaDeviceSynchronize();
  first<<<1, 4, 0, stream>>>(x);
  launch_early(stream, FIXED ? second<true> : second<false>, x);
  cudaStreamSynchronize(stream);
  x.print();
}
}

CASE(dependent_launches_that_need_no_wait) {
__global__ void lets_in(int* x) { cudaTriggerProgrammaticLaunchCompletion(), x[threadIdx.x]++; }
__global__ void same_part(int* x) { x[threadIdx.x] *= 2; }
void run() {
  Buffer<int> x(8, 0);
  Stream stream;
  cudaDeviceSynchronize();
  same_part<<<1, 8, 0, stream>>>(x);
  lets_in<<<1, 4, 0, stream>>>(x), launch_early(stream, same_part, x + 4);
  lets_in<<<1, 4, 0, stream>>>(x), same_part<<<1, 8, 0, stream>>>(x), launch_early(stream, same_part, x);
  lets_in<<<1, 4, 0, stream>>>(x), cudaStreamSynchronize(stream), launch_early(stream, same_part, x);
  cudaStreamSynchronize(stream);
  x.print();
}
}

// The host's own loads and stores

constexpr int PAGE_INTS = 1024;
int* pinned(int count = PAGE_INTS) {
  int* p;
  cudaMallocHost(&p, count * 4);
  return (int*)memset(p, 0, count * 4);
}
int* managed(int count = PAGE_INTS) {
  int* p;
  cudaMallocManaged(&p, count * 4);
  return (int*)memset(p, 0, count * 4);
}
void finish(int value) { printf("%d %s\n", FIXED ? value : 0, cudaGetErrorName(cudaDeviceSynchronize())); }
__global__ void set(int* x, int value) { x[threadIdx.x] = value; }

CASE(result_read_long_after_the_kernel_ended) {
__global__ void kernel(int* x) { x[threadIdx.x] = 7; }  // host-race
void run() {
  int* x = managed();
  kernel<<<1, 8>>>(x);
  if (FIXED) cudaDeviceSynchronize();
  else usleep(200000);
  finish(x[7]);  // host-race
}
}

CASE(input_changed_before_the_kernel_began) {
__global__ void slow() { for (int i = 0; i < 50; i++) __nanosleep(1000000); }
__global__ void kernel(int* x, int* out) { *out = x[3]; }  // host-race
void run() {
  Buffer<int> out(1);
  int* x = pinned();
  slow<<<1, 1>>>();
  kernel<<<1, 1>>>(x, out);
  x[FIXED ? 2 : 3] = 1;  // host-race
  finish(x[3]);
}
}

CASE(download_read_after_waiting_for_another_stream) {
void run() {
  Buffer<int> x(PAGE_INTS, 9);
  Stream stream, other;
  int *host = pinned(), copy[PAGE_INTS];
  cudaMemcpyAsync(host, x, sizeof copy, cudaMemcpyDeviceToHost, stream);  // host-race
  cudaStreamSynchronize(FIXED ? stream : other);
  memcpy(copy, host, x.n * 4);  // host-race
  finish(copy[5]);
}
}

CASE(event_recorded_before_the_upload) {
void run() {
  Buffer<int> x(PAGE_INTS);
  Event event;
  int* host = (int*)aligned_alloc(4096, 4096);
  cudaHostRegister(host, 4096, 0);
  if (!FIXED) cudaEventRecord(event);
  cudaMemcpyAsync(x, host, 4096, cudaMemcpyHostToDevice);  // host-race
  if (FIXED) cudaEventRecord(event);
  while (cudaEventQuery(event)) {}
  host[1000] = 1;  // host-race
  finish(cudaHostUnregister(host));
}
}

CASE(counter_read_in_a_loop_of_launches) {
__managed__ int total;
__global__ void kernel() { atomicAdd(&total, 1); }  // host-race
void run() {
  int sum = 0;
  for (int i = 0; i < 3; i++) {
    kernel<<<1, 32>>>();
    if (FIXED) cudaStreamSynchronize(0);
    sum += total;  // host-race
  }
  finish(sum);
}
}

CASE(file_read_into_a_buffer_in_flight) {
void run() {
  Buffer<int> x(100);
  int *host = pinned(), file = open("/dev/zero", O_RDONLY);
  cudaMemcpyAsync(x, host + 100, 400, cudaMemcpyHostToDevice);  // host-race
  finish(read(file, host, FIXED ? 400 : 401));  // host-race
}
}

CASE(another_thread_refills_a_graphs_source) {
void refill(int* host) { host[9] = 1; }  // host-race
void run() {
  Buffer<int> x(10);
  Stream stream;
  int* host = pinned();
  Graph(stream, [&] { cudaMemcpyAsync(x, host, 40, cudaMemcpyHostToDevice, stream); }).launch(stream);  // host-race
  if (FIXED) cudaStreamSynchronize(stream);
  std::thread([&] {
    sigset_t all;
    sigfillset(&all), pthread_sigmask(SIG_BLOCK, &all, nullptr);
    refill(host);
  }).join();
  finish(0);
}
}

CASE(far_end_of_a_large_array) {
__global__ void kernel(int* x) { x[threadIdx.x] = 1; }  // host-race
void run() {
  int *x = managed(64 * PAGE_INTS), sum = 0;
  kernel<<<1, PAGE_INTS>>>(x + 63 * PAGE_INTS);
  for (int i = 0; i < (FIXED ? 63 : 64) * PAGE_INTS; i++) sum += x[i];  // host-race
  finish(sum);
}
}

CASE(bytes_beside_those_in_use) {
__global__ void kernel(char* x) { x[2 * threadIdx.x] = x[200]; }
void run() {
  volatile char* x = (char*)managed();
  kernel<<<1, 64>>>((char*)x);
  for (int i = 0; i < 64; i++) x[2 * i + 1] = x[200] + 1;
  finish(x[1]);
}
}

CASE(flags_both_ways) {
__global__ void relay(volatile int* flags) {
  while (!flags[0]) {}
  __threadfence_system();
  flags[1] = 1;
}
void run() {
  Buffer<int> x(1);
  int *in = pinned(), *out = managed();
  volatile int* flags = pinned();
  set<<<1, 1>>>(out, 5);
  relay<<<1, 1>>>(flags);
  cudaMemcpyAsync(x, in, 4, cudaMemcpyHostToDevice);
  *in = 3, flags[0] = 1;
  while (!flags[1]) {}
  finish(*out);
  x.print();
}
}

CASE(a_copy_as_the_flag) {
void run() {
  Buffer<int> one(1, 1);
  int *out = managed(), *flag = pinned();
  input_changed_before_the_kernel_began::slow<<<1, 1>>>();
  set<<<1, 1>>>(out, 5);
  cudaMemcpyAsync(flag, one, 4, cudaMemcpyDeviceToHost);
  // A poll is known by its repeated read, and the copy may have landed before the first.
  for (int reads = 0; !*(volatile int*)flag || reads < 2; reads++) usleep(100);
  finish(*out);
}
}

CASE(host_function_between_two_copies) {
void run() {
  Buffer<int> x(1, 9);
  int* host = pinned();
  for (int i = 0; i < 3; i++) {
    cudaMemcpyAsync(host, x, 4, cudaMemcpyDeviceToHost);
    cudaLaunchHostFunc(0, [](void* host) { *(int*)host *= 2; }, host);
    cudaMemcpyAsync(x, host, 4, cudaMemcpyHostToDevice);
  }
  x.print();
}
}

CASE(calls_on_watched_memory) {
void run() {
  int *x = managed(8 * PAGE_INTS), *spare = x + 16, ends[2], moved = pipe(ends);
  FILE *zeros = fopen("/dev/zero", "r"), *file = tmpfile();
  iovec part = {spare, 8};
  set<<<1, 16>>>(x, 1);
  moved += write(ends[1], spare, 32);
  moved += read(ends[0], spare, 8) + readv(ends[0], &part, 1) + syscall(SYS_read, ends[0], spare, 8);
  moved += fread(spare, 4, 7000, zeros) + fwrite(spare, 4, 7000, file);
  moved += access(strcpy((char*)spare, "/dev/zero"), R_OK);
  cudaGetDeviceCount(spare);  // vgpu's own access to the program's memory
  std::thread blocked([&] { moved += read(ends[0], spare + 4, 64) + read(ends[0], spare + 4, 64); });
  usleep(20000);
  cudaDeviceSynchronize();
  set<<<1, 16>>>(x, 2);
  int sent = write(ends[1], "late", 4);
  blocked.join();
  if (!fork()) _exit(*spare);
  wait(&sent);
  finish(moved + sent + *spare);
}
}

CASE(own_handler_for_faults) {
sigjmp_buf back;
int caught;
void run() {
  int* x = managed();
  volatile int* closed = (int*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  set<<<1, 1>>>(x, 1);
  auto before = signal(SIGSEGV, [](int) { caught++, siglongjmp(back, 1); });
  signal(SIGTRAP, [](int) { caught += 10; });
  for (int i = 1; i < 3; i++) {
    x[i] = i;
    if (!sigsetjmp(back, 1)) *closed = 1;
  }
  raise(SIGTRAP);
  signal(SIGSEGV, before);
  finish(caught + 100 * (before == SIG_DFL));
}
}

CASE(small_stack_for_signals) {
__global__ void kernel(int* x) { *x = 1; }  // host-race
void touch(int* x) { *x += 1; }  // host-race
void run() {
  int* x = managed();
  size_t size = getauxval(AT_MINSIGSTKSZ) ? getauxval(AT_MINSIGSTKSZ) + 1024 : 8192;
  char* guard = (char*)mmap(nullptr, 4096 + size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(guard, 4096, PROT_NONE);
  struct sigaction own = {}, before;
  own.sa_handler = _exit, own.sa_flags = SA_ONSTACK;
  sigaction(SIGSEGV, &own, &before);
  kernel<<<1, 1>>>(x);
  std::thread([&] {
    stack_t stack = {guard + 4096, 0, size};
    sigaltstack(&stack, nullptr);
    touch(x + FIXED);
  }).join();
  sigaction(SIGSEGV, &before, nullptr);
  finish(x[1]);
}
}

CASE(child_of_vfork_resets_its_handlers) {
void run() {
  set<<<1, 1>>>(managed(), 1);
  auto before = signal(SIGSEGV, _exit);
  if (!vfork()) signal(SIGSEGV, SIG_DFL), _exit(0);
  wait(nullptr);
  finish(signal(SIGSEGV, before) == _exit);
}
}

CASE(loader_error_outlives_a_wrapped_call) {
void run() {
  char folder[4096];
  dlopen("no such library", RTLD_NOW);
  finish(getcwd(folder, sizeof folder) && dlerror());
}
}

CASE(threads_with_a_part_each) {
void run() {
  int* x = managed();
  std::thread threads[4];
  for (int i = 0; i < 4; i++)
    threads[i] = std::thread([part = x + 8 * i] {
      Stream stream;
      for (int round = 0; round < 10; round++) {
        set<<<1, 4, 0, stream>>>(part, part[0] + part[4]);
        part[4]++;
        cudaStreamSynchronize(stream);
      }
    });
  for (auto& thread : threads) thread.join();
  finish(x[0] + x[24]);
}
}

CASE(calls_that_wait_by_themselves) {
void run() {
  Buffer<int> x(1, 9);
  int *host = pinned(), *other = pinned(), *shared = managed(), pageable = 0, sum = 0;
  cudaMemset(host, 1, 4), sum += *host;
  cudaMemcpy(x, host, 4, cudaMemcpyHostToDevice), *host = 2;
  cudaMemcpyAsync(other, host, 4, cudaMemcpyHostToHost), sum += *other;
  cudaMemcpy(shared, &sum, 4, cudaMemcpyHostToDevice), sum += *shared;
  cudaMemcpy(shared, x, 4, cudaMemcpyDefault), sum += *shared;
  cudaMemset(shared, 0, 4), sum += *shared;
  set<<<1, 1>>>(shared, 3), cudaMemcpyAsync(&pageable, x, 4, cudaMemcpyDeviceToHost), sum += *shared;
  set<<<1, 1>>>(shared, 4), cudaFreeHost(other), sum += *shared;
  finish(sum);
}
}

CASE(alone_crash_while_watched) {
void run() {
  set<<<1, 1>>>(managed(), 1);
  if (!FIXED) *(volatile int*)mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  finish(0);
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
