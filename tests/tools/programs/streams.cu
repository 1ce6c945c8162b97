// Work in two streams, in NVTX ranges of each kind.
#include <nvtx3/nvToolsExt.h>

__global__ void produce(float* data) { data[blockIdx.x * 256 + threadIdx.x] = 1; }
__global__ void consume(float* data) { data[blockIdx.x * 256 + threadIdx.x] += 1; }

int main() {
  constexpr int BYTES = 4 << 20;
  float *data, *host;
  cudaStream_t first, second;
  cudaEvent_t produced;
  nvtxRangePushW(L"set-up \u00e9");
  cudaMalloc(&data, BYTES), cudaMallocHost(&host, BYTES);
  cudaStreamCreate(&first), cudaStreamCreate(&second), cudaEventCreate(&produced);
  if (nvtxRangePop() != 0 || nvtxRangePop() >= 0) return 1;

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  nvtxEventAttributes_t step = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  step.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  step.message.registered = nvtxDomainRegisterStringA(domain, "a \"step\"");
  nvtxDomainRangePushEx(domain, &step);
  nvtxRangeId_t span = nvtxRangeStartA("span");
  cudaMemsetAsync(data, 0, BYTES, first);
  produce<<<4096, 256, 0, first>>>(data);
  cudaEventRecord(produced, first);
  cudaStreamWaitEvent(second, produced);
  for (int round = 0; round < 5; round++) consume<<<4096, 256, 0, second>>>(data);
  cudaMemcpyAsync(host, data, BYTES, cudaMemcpyDeviceToHost, second);
  nvtxMarkA("submitted");
  cudaDeviceSynchronize();
  nvtxRangeEnd(span);
  nvtxDomainRangePop(domain);
  cudaSetDevice(99);
  nvtxRangePushA("never closed");
}
