// The runtime's calls, on two GPUs: properties, memory, streams, events, graphs and errors.
#include "check.h"

__device__ int offsets[4] = {1, 2, 3, 4};
__global__ void add(int* data, int amount) { data[blockIdx.x * blockDim.x + threadIdx.x] += amount + offsets[3]; }

int first_of(const int* data) {
  int value = 0;
  OK(hipMemcpy(&value, data, sizeof value, hipMemcpyDeviceToHost));
  return value;
}

void devices() {
  int count = 0, value = 0;
  hipDeviceProp_t card;
  OK(hipGetDeviceCount(&count)), OK(hipGetDeviceProperties(&card, 1));
  EXPECT(count == 2 && !strncmp(card.name, "AMD ", 4) && !strncmp(card.gcnArchName, "gfx", 3));
  int shared_bytes = strncmp(card.gcnArchName, "gfx950", 6) ? 65536 : 163840;
  EXPECT(card.warpSize == wave_size() && card.sharedMemPerBlock == shared_bytes && card.maxGridSize[1] == 65536);
  EXPECT(card.arch.hasDoubles && card.arch.has3dGrid && !card.arch.hasDynamicParallelism && card.managedMemory);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMultiprocessorCount, 1)), EXPECT(value == card.multiProcessorCount);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributeMaxSharedMemoryPerMultiprocessor, 1)), EXPECT(value == shared_bytes);
  OK(hipDeviceGetAttribute(&value, hipDeviceAttributePciBusId, 1)), EXPECT(value == card.pciBusID);
  OK(hipRuntimeGetVersion(&value)), EXPECT(value / 10000000 == HIP_VERSION_MAJOR);
  hipFuncAttributes attributes;
  OK(hipFuncGetAttributes(&attributes, (const void*)add)), EXPECT(attributes.maxThreadsPerBlock == 1024 && attributes.numRegs > 0);
  OK(hipOccupancyMaxActiveBlocksPerMultiprocessor(&value, add, 256, 0)), EXPECT(value == 8);
}

void graphs(int* data, hipStream_t stream) {
  hipGraph_t graph;
  hipGraphExec_t executable;
  OK(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  OK(hipMemsetAsync(data, 0, 1024, stream));
  add<<<2, 128, 0, stream>>>(data, 10);
  OK(hipStreamEndCapture(stream, &graph));
  hipGraphNode_t nodes[2], last;
  size_t count = 2;
  hipGraphNodeType type;
  hipMemsetParams fill;
  OK(hipGraphGetNodes(graph, nodes, &count)), OK(hipGraphNodeGetType(nodes[1], &type)), EXPECT(type == hipGraphNodeTypeKernel);
  OK(hipGraphMemsetNodeGetParams(nodes[0], &fill)), EXPECT(fill.dst == data && fill.width == 1024 && fill.elementSize == 1);
  int amount = 100;
  void* arguments[] = {&data, &amount};
  hipKernelNodeParams kernel = {};
  kernel.func = (void*)add, kernel.gridDim = dim3(4), kernel.blockDim = dim3(64), kernel.kernelParams = arguments;
  OK(hipGraphAddKernelNode(&last, graph, &nodes[1], 1, &kernel));
  OK(hipGraphInstantiate(&executable, graph, nullptr, nullptr, 0));
  OK(hipGraphLaunch(executable, stream)), OK(hipStreamSynchronize(stream));
  EXPECT(first_of(data + 255) == 118);
  OK(hipGraphExecDestroy(executable)), OK(hipGraphDestroy(graph));
}

int main() {
  devices();
  int *data, *pinned, *far;
  hipStream_t stream;
  hipEvent_t start, stop;
  float milliseconds = -1;
  OK(hipMalloc(&data, 1024)), OK(hipHostMalloc(&pinned, 1024, hipHostMallocCoherent));
  OK(hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, -1));
  OK(hipEventCreate(&start)), OK(hipEventCreateWithFlags(&stop, hipEventReleaseToSystem));
  OK(hipEventRecord(start, stream)), OK(hipMemsetD32Async(data, 7, 256, stream));
  add<<<1, 256, 0, stream>>>(data, 1);
  OK(hipMemcpyDtoHAsync(pinned, data, 1024, stream)), OK(hipEventRecord(stop, stream)), OK(hipEventSynchronize(stop));
  OK(hipEventElapsedTime(&milliseconds, start, stop)), EXPECT(pinned[255] == 12 && milliseconds >= 0);
  graphs(data, stream);

  hipPointerAttribute_t attributes;
  OK(hipPointerGetAttributes(&attributes, data + 1));
  EXPECT(*(hipMemoryType*)&attributes == hipMemoryTypeDevice && attributes.devicePointer == data + 1);

  int other = 40;
  OK(hipSetDevice(1)), OK(hipMalloc(&far, 1024)), OK(hipMemcpyPeer(far, 1, data, 0, 1024));
  OK(hipMemcpyToSymbol(offsets, &other, sizeof other, 12)), OK(hipDeviceEnablePeerAccess(0, 0));
  add<<<1, 256>>>(far, 0), add<<<1, 256>>>(data, 1);
  EXPECT(first_of(far) == 158 && first_of(data) == 159);

  EXPECT(hipMemcpyToSymbol(offsets, pinned, 8, 12) == hipErrorInvalidValue && hipSetDevice(2) == hipErrorInvalidDevice);
  add<<<1, 1025>>>(data, 0);
  EXPECT(hipGetLastError() == hipErrorInvalidConfiguration && hipGetLastError() == hipSuccess);
  EXPECT(!strcmp(hipGetErrorName(hipErrorOutOfMemory), "hipErrorOutOfMemory"));
  OK(hipFree(far)), OK(hipFree(data)), OK(hipHostFree(pinned)), OK(hipStreamDestroy(stream));
  puts("done");
}
