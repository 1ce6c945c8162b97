// Launches from the device: their order, their errors, and the rest of the device runtime.
#include <cstdio>

#define SHOW(...) printf("%s: %d\n", #__VA_ARGS__, int(__VA_ARGS__))

__device__ unsigned long long history;
__global__ void append(int digit) { history = history * 10 + digit; }
__global__ void branch(int digit) {
  history = history * 10 + digit;
  __threadfence();
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(digit + 2);
  append<<<1, 1>>>(digit + 1);
}
__global__ void order() {
  branch<<<1, 1, 0, cudaStreamTailLaunch>>>(5);
  append<<<1, 1, 0, cudaStreamTailLaunch>>>(8);
  branch<<<1, 1>>>(1);
  append<<<1, 1>>>(4);
}
__global__ void named_streams() {
  cudaStream_t first, second;
  cudaEvent_t event;
  SHOW(cudaStreamCreateWithFlags(&first, cudaStreamDefault));
  SHOW(cudaStreamCreateWithFlags(&first, cudaStreamNonBlocking));
  SHOW(cudaStreamCreateWithFlags(&second, cudaStreamNonBlocking));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventDefault));
  SHOW(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  append<<<1, 1, 0, first>>>(1);
  SHOW(cudaEventRecord(event, first));
  SHOW(cudaStreamWaitEvent(second, event, 0));
  append<<<1, 1, 0, second>>>(2);
  SHOW(cudaEventRecord(event, cudaStreamTailLaunch));
  SHOW(cudaStreamWaitEvent(cudaStreamFireAndForget, event, 0));
  SHOW(cudaEventDestroy(event));
  SHOW(cudaStreamDestroy(first));
  SHOW(cudaStreamDestroy(second));
}

struct Mixed { char letter; double number; short pair[3]; };
__global__ void arguments(char first, Mixed mixed, int* nothing) {
  extern __shared__ int room[];
  room[threadIdx.x] = blockIdx.y;
  if (blockIdx.y == 2 && threadIdx.x == 3 && threadIdx.z == 1)
    printf("%c %c %.1f %d %d, grid %d %d block %d %d\n", first, mixed.letter, mixed.number, mixed.pair[2], !nothing, gridDim.x, gridDim.y, blockDim.x, blockDim.z);
}
__global__ void errors() {
  append<<<1, 2000>>>(1);
  SHOW(cudaPeekAtLastError()); SHOW(cudaGetLastError()); SHOW(cudaGetLastError());
  append<<<0, 1>>>(1);
  SHOW(cudaGetLastError());
  append<<<1, 1, 100 << 10>>>(1);
  SHOW(cudaGetLastError());
  printf("%s; %s\n", cudaGetErrorName(cudaErrorInvalidValue), cudaGetErrorString(cudaErrorInvalidValue));
  int number = -1;
  size_t limit = 0;
  SHOW(cudaGetDevice(&number)); SHOW(number);
  SHOW(cudaGetDeviceCount(&number)); SHOW(number);
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrMultiProcessorCount, 0)); SHOW(number);
  SHOW(cudaDeviceGetAttribute(&number, cudaDevAttrWarpSize, 5));
  SHOW(cudaDeviceGetLimit(&limit, cudaLimitDevRuntimePendingLaunchCount)); SHOW(limit);
  SHOW(cudaRuntimeGetVersion(&number));
  cudaFuncCache preference;
  SHOW(cudaDeviceGetCacheConfig(&preference)); SHOW(preference);
  cudaFuncAttributes attributes;
  SHOW(cudaFuncGetAttributes(&attributes, (const void*)append)); SHOW(attributes.maxThreadsPerBlock);
  SHOW(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, (const void*)append, 256, 0)); SHOW(number);
  arguments<<<dim3(1, 3), dim3(4, 1, 2), 64, cudaStreamTailLaunch>>>('a', {'b', 2.5, {1, 2, 3}}, nullptr);
}

__global__ void total(int* values) {
  unsigned sum = 0;
  for (int index = 0; index < 64; index++) sum = sum * 3 + values[index];
  history = sum;
  SHOW(cudaFree(values));
}
__global__ void memory() {
  int* values;
  SHOW(cudaMalloc(&values, size_t(1) << 40));
  SHOW(cudaMalloc(&values, 256));
  for (int index = 0; index < 64; index++) values[index] = index;
  SHOW(cudaMemsetAsync(values + 2, 1, 8));
  SHOW(cudaMemcpyAsync(values + 8, values, 16, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemset2DAsync(values + 16, 16, 2, 4, 3));
  SHOW(cudaMemcpy2DAsync(values + 32, 32, values, 16, 12, 3, cudaMemcpyDeviceToDevice));
  SHOW(cudaMemset3DAsync({values + 56, 8, 8, 2}, 3, {4, 2, 2}));
  total<<<1, 1, 0, cudaStreamTailLaunch>>>(values);
}

__global__ void descend(int depth) {
  history++;
  __threadfence();
  if (depth) descend<<<1, 1>>>(depth - 1);
}
__global__ void chain(int length) {
  history++;
  if (length) chain<<<1, 1, 0, cudaStreamTailLaunch>>>(length - 1);
}
__global__ void count() { atomicAdd(&history, 1); }
__global__ void fan_out() { count<<<2, 3>>>(); }
__device__ int refused;
__global__ void flood() {
  for (int index = 0; index < 3000; index++) {
    count<<<1, 1, 0, cudaStreamTailLaunch>>>();
    if (cudaError_t error = cudaGetLastError()) refused = error;
  }
}
__global__ void crash(int* nothing) { *nothing = 1; }
__global__ void start_crash() { crash<<<1, 1>>>(nullptr); }

static void report(const char* name) {
  unsigned long long value = 0, zero = 0;
  cudaError_t error = cudaDeviceSynchronize();
  cudaMemcpyFromSymbol(&value, history, 8), cudaMemcpyToSymbol(history, &zero, 8);
  printf("%s: %s %llu\n", name, cudaGetErrorName(error), value);
}

int main() {
  order<<<1, 1>>>(), append<<<1, 1>>>(9), report("order");
  named_streams<<<1, 1>>>(), report("named streams");
  errors<<<1, 1>>>(), report("errors");
  memory<<<1, 1>>>(), report("memory");
  descend<<<1, 1>>>(100), report("depth");
  chain<<<1, 1>>>(3000), report("chain");
  fan_out<<<4, 50>>>(), report("fan out");
  flood<<<1, 1>>>(), report("flood");
  int status = 0;
  cudaMemcpyFromSymbol(&status, refused, 4), SHOW(status);
  start_crash<<<1, 1>>>(), report("crash");
}
