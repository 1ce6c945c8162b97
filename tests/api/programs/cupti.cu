// Profiles itself through CUPTI, and prints what does not change from run to run. cupti.h200.txt is an H200's output.
#include <cuda.h>
#include <cupti.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <map>
#include <string>
#include <vector>

#define SHOW(call) printf("%s = %d\n", #call, (int)(call))
template <class... Values> std::string text(const char* format, Values... values) {
  char line[512];
  snprintf(line, sizeof line, format, values...);
  return line;
}

__device__ int variable[4];
__global__ void scale(float* data, float factor) {
  __shared__ float staged[64];
  staged[threadIdx.x] = data[threadIdx.x];
  __syncthreads();
  if (blockIdx.x + blockIdx.y + threadIdx.y == 0) data[threadIdx.x + 64] = staged[31 - threadIdx.x] * factor;
}

struct Line { uint32_t correlation; CUpti_ActivityKind kind; std::string words; uint64_t start, end; };
std::vector<Line> lines;
cudaStream_t stream;
cudaGraphExec_t executable;
CUcontext context;
uint32_t context_id, own_stream, legacy_stream, graph_id, main_thread = pthread_self();
float *device, *pinned, *managed, pageable[256];
size_t buffer_bytes = 1 << 20, requested, completed;
uint64_t shift;  // of the program's own clock

uint64_t wall_clock() {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}
uint64_t own_clock() { return wall_clock() - shift; }

std::string where(uint32_t context, uint32_t stream) {
  const char* name = stream == own_stream ? "own" : stream == legacy_stream ? "legacy" : stream == ~0u ? "no" : "another";
  return text("in %s context, %s stream", context == context_id ? "the" : "another", name);
}

template <class Record> std::string graph_of(Record* record) {
  return text("graph %s, node %d", !record->graphId ? "none" : record->graphId == graph_id ? "launched" : "another", !!record->graphNodeId);
}

const char* name_of(CUpti_CallbackDomain domain, uint32_t id) {
  const char* name = "?";
  cuptiGetCallbackName(domain, id, &name);
  return name;
}

void note(CUpti_Activity* any) {
  auto add = [&](auto* r, std::string words) { lines.push_back({r->correlationId, any->kind, words, r->start, r->end}); };
  switch (any->kind) {
    case CUPTI_ACTIVITY_KIND_RUNTIME:
    case CUPTI_ACTIVITY_KIND_DRIVER: {
      auto r = (CUpti_ActivityAPI*)any;
      auto domain = any->kind == CUPTI_ACTIVITY_KIND_DRIVER ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
      const char* thread = r->threadId == main_thread ? "pthread" : r->threadId == getpid() ? "system" : "another";
      return add(r, text("%s (%d) = %d, process %d, thread %s", name_of(domain, r->cbid), r->cbid, r->returnValue, r->processId == getpid(), thread));
    }
    case CUPTI_ACTIVITY_KIND_KERNEL:
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL: {
      auto r = (CUpti_ActivityKernel10*)any;
      return add(r, text("%s grid %d %d %d, block %d %d %d, cluster %d %d %d, shared %d + %d, local %d, registers %d, type %d, device %d %s, %s",
                         r->name, r->gridX, r->gridY, r->gridZ, r->blockX, r->blockY, r->blockZ, r->clusterX, r->clusterY, r->clusterZ,
                         r->staticSharedMemory, r->dynamicSharedMemory, r->localMemoryPerThread, r->registersPerThread, r->launchType,
                         r->deviceId, where(r->contextId, r->streamId).c_str(), graph_of(r).c_str()));
    }
    case CUPTI_ACTIVITY_KIND_MEMCPY: {
      auto r = (CUpti_ActivityMemcpy6*)any;
      return add(r, text("copy %d of %zu bytes, from %d to %d, flags %d, count %zu, %s, %s", r->copyKind, r->bytes, r->srcKind, r->dstKind,
                         r->flags, r->copyCount, where(r->contextId, r->streamId).c_str(), graph_of(r).c_str()));
    }
    case CUPTI_ACTIVITY_KIND_MEMSET: {
      auto r = (CUpti_ActivityMemset4*)any;  // in a graph, a card reports the value of an earlier fill
      return add(r, text("fill of %zu bytes of %d with %#x, flags %d, %s, %s", r->bytes, r->memoryKind, r->graphId ? 0 : r->value, r->flags,
                         where(r->contextId, r->streamId).c_str(), graph_of(r).c_str()));
    }
    case CUPTI_ACTIVITY_KIND_SYNCHRONIZATION: {
      auto r = (CUpti_ActivitySynchronization2*)any;
      return add(r, text("wait %d = %d, event %d, %s", r->type, r->returnValue, r->cudaEventId != ~0u, where(r->contextId, r->streamId).c_str()));
    }
    case CUPTI_ACTIVITY_KIND_CUDA_EVENT: {
      auto r = (CUpti_ActivityCudaEvent2*)any;
      return lines.push_back({r->correlationId, any->kind, text("event, time %d, %s", !!r->deviceTimestamp, where(r->contextId, r->streamId).c_str())});
    }
    case CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION: {
      auto r = (CUpti_ActivityExternalCorrelation*)any;
      return lines.push_back({r->correlationId, any->kind, text("external %d: %zu", r->externalKind, r->externalId)});
    }
    default:
      lines.push_back({0, any->kind, "unexpected"});
  }
}

void give_buffer(uint8_t** buffer, size_t* size, size_t* most_records) {
  *buffer = (uint8_t*)malloc(*size = buffer_bytes), *most_records = 0, requested++;
}

void take_buffer(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid) {
  for (CUpti_Activity* record = nullptr; cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) note(record);
  free(buffer), completed++;
}

// Prints the records of `work`, grouped by their correlation.
template <class Work> void profile(const char* title, std::vector<CUpti_ActivityKind> kinds, Work work) {
  printf("\n== %s\n", title);
  uint64_t before = own_clock();
  for (auto kind : kinds) cuptiActivityEnable(kind);
  work();
  for (auto kind : kinds) cuptiActivityDisable(kind);
  cudaDeviceSynchronize();
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  uint64_t after = own_clock(), slack = 50000000;
  std::sort(lines.begin(), lines.end(), [](auto& a, auto& b) { return std::tie(a.correlation, a.kind, a.words) < std::tie(b.correlation, b.kind, b.words); });
  uint32_t last = 0;
  for (auto& line : lines) {
    bool in_time = !line.start || (before - slack <= line.start && line.start <= line.end && line.end <= after + slack);
    printf("%s kind %d: %s%s\n", line.correlation == last ? " " : "*", line.kind, line.words.c_str(), in_time ? "" : ", AT A WRONG TIME");
    last = line.correlation;
  }
  lines.clear();
  printf("buffers left %zu\n", requested - completed);
}

void launch() { scale<<<dim3(2, 3), dim3(32, 2), 128, stream>>>(device, 2); }

void launches() {
  float factor = 3;
  void* arguments[] = {&device, &factor};
  for (int i = 0; i < 3; i++) launch();
  scale<<<1, 32>>>(device, 1);
  cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {2, 1, 1};
  cudaLaunchConfig_t configuration = {dim3(4), dim3(32), 0, stream, &cluster, 1};
  cudaLaunchKernelExC(&configuration, (void*)scale, arguments);
  CUfunction function;
  cudaGetFuncBySymbol(&function, (void*)scale);
  cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr);
  cudaLaunchCooperativeKernel((void*)scale, 1, 32, arguments, 0, stream);
  printf("refused: %d\n", cudaSetDevice(99));
}

void transfers() {
  cudaMemcpy(device, pageable, 1024, cudaMemcpyDefault);
  cudaMemcpy(pageable, device, 512, cudaMemcpyDefault);
  cudaMemcpyAsync(device, pinned, 256, cudaMemcpyDefault, stream);
  cudaMemcpyAsync(pinned, device, 128, cudaMemcpyDefault, stream);
  cudaMemcpyAsync(device + 128, device, 64, cudaMemcpyDefault, stream);
  cudaMemcpy2DAsync(device, 64, pinned, 32, 16, 3, cudaMemcpyDefault, stream);
  cudaMemcpy(managed, device, 32, cudaMemcpyDefault);
  cudaMemcpyToSymbol(variable, pageable, 16);
  cudaMemcpy(pinned, pageable, 8, cudaMemcpyDefault);
  cuMemcpyDtoHAsync(pageable, (CUdeviceptr)device, 4, stream);
  cudaMemset(device, 7, 100);
  cudaMemsetAsync(managed, 1, 40, stream);
  cuMemsetD32Async((CUdeviceptr)device, 0x12345678, 5, stream);
}

cudaEvent_t event;
void waits() {
  cudaEventRecord(event, stream);
  cudaStreamWaitEvent(nullptr, event);
  cudaEventSynchronize(event);
  cudaStreamSynchronize(stream);
  cudaDeviceSynchronize();
  cuStreamSynchronize(stream);
  cudaEventQuery(event);
  cudaStreamQuery(stream);
}

void capture() {
  cudaGraph_t graph;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  cudaMemsetAsync(device, 0, 64, stream);
  launch();
  cudaMemcpyAsync(pinned, device, 64, cudaMemcpyDefault, stream);
  cudaStreamEndCapture(stream, &graph);
  cudaGraphInstantiate(&executable, graph);
  cudaGraphDestroy(graph);
}

void correlated() {
  uint64_t popped = 0;
  cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 10);
  launch();
  cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, 11);
  cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM1, 20);
  cudaStreamSynchronize(stream);
  for (int i = 0; i < 3; i++) {
    int status = cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM0, &popped);
    printf("popped %d: %zu\n", status, popped);
  }
  SHOW(cuptiActivityPopExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_CUSTOM1, nullptr));
  launch();
}

void called(void* user, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* given) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
    auto data = (const CUpti_ResourceData*)given;
    printf("resource %d", id);
    if (id >= CUPTI_CBID_RESOURCE_GRAPH_CREATED && id <= CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED) {
      auto graph = (const CUpti_GraphData*)data->resourceDescriptor;
      printf(": graph %d from %d, node %d from %d, executable %d", !!graph->graph, !!graph->originalGraph, !!graph->node, !!graph->originalNode, !!graph->graphExec);
    }
    return (void)puts("");
  }
  auto data = (const CUpti_CallbackData*)given;
  uint32_t ordinal = 99;
  cuptiGetDeviceId(data->context, &ordinal);
  printf("%s: %s %s (%d, %d), context %d %d, device %d", (char*)user, data->callbackSite ? "leaves" : "enters", data->functionName, domain, id,
         data->context == context, data->contextUid == context_id, ordinal);
  if (data->callbackSite == CUPTI_API_ENTER)
    *data->correlationData = data->correlationId;
  else
    printf(", result %d, same call %d", *(int*)data->functionReturnValue, *data->correlationData == data->correlationId);
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000) {
    auto p = (const cudaLaunchKernel_v7000_params*)data->functionParams;
    printf(", %s, grid %d, block %d, shared %zu, stream %d", data->symbolName, p->gridDim.y, p->blockDim.x, p->sharedMem, p->stream == stream);
  } else if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && id == CUPTI_RUNTIME_TRACE_CBID_cudaMemcpyAsync_v3020) {
    auto p = (const cudaMemcpyAsync_v3020_params*)data->functionParams;
    printf(", %zu bytes, kind %d, to %d, stream %d", p->count, p->kind, p->dst == device, p->stream == stream);
  } else if (domain == CUPTI_CB_DOMAIN_DRIVER_API && id == CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel) {
    auto p = (const cuLaunchKernel_params*)data->functionParams;
    printf(", %s, block %d, stream %d", data->symbolName, p->blockDimX, p->hStream == stream);
  }
  puts("");
}

void callbacks() {
  puts("\n== callbacks");
  CUpti_SubscriberHandle subscriber, second;
  uint32_t enabled = 9;
  float factor = 3;
  void* arguments[] = {&device, &factor};
  CUfunction function;
  cudaGetFuncBySymbol(&function, (void*)scale);
  SHOW(cuptiSubscribe(&subscriber, called, (void*)"ours"));
  SHOW(cuptiSubscribe(&second, called, nullptr));
  SHOW(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_INVALID, 1));
  SHOW(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, 0));
  SHOW(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, 99999));
  SHOW(cuptiEnableCallback(1, nullptr, CUPTI_CB_DOMAIN_RUNTIME_API, 1));
  SHOW(cuptiEnableDomain(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
  launch();
  cudaMemcpyAsync(device, pinned, 256, cudaMemcpyDefault, stream);
  cudaSetDevice(99);
  SHOW(cuptiEnableCallback(0, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020));
  cuptiGetCallbackState(&enabled, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaStreamSynchronize_v3020);
  SHOW(enabled);
  cudaStreamSynchronize(stream);
  SHOW(cuptiEnableDomain(0, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API));
  SHOW(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel));
  cuLaunchKernel(function, 1, 1, 1, 32, 1, 1, 0, stream, arguments, nullptr);
  SHOW(cuptiEnableDomain(0, subscriber, CUPTI_CB_DOMAIN_DRIVER_API));

  puts("\n== resources");
  for (int id : {1, 2, 3, 4, 9, 10, 11, 13, 18, 19, 20}) cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  cudaStream_t other;
  cudaGraph_t graph, clone;
  cudaGraphNode_t node;
  cudaGraphExec_t made;
  SHOW(cudaStreamCreate(&other));
  SHOW(cudaStreamDestroy(other));
  SHOW(cudaGraphCreate(&graph, 0));
  SHOW(cudaGraphAddEmptyNode(&node, graph, nullptr, 0));
  SHOW(cudaGraphClone(&clone, graph));
  SHOW(cudaGraphInstantiate(&made, graph));
  SHOW(cudaGraphExecDestroy(made));
  SHOW(cudaGraphDestroy(graph));
  for (int id : {3, 4, 10, 19}) cuptiEnableCallback(0, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id);
  SHOW(cudaDeviceReset());
  SHOW(cudaFree(nullptr));
  SHOW(cuptiUnsubscribe(subscriber));
  SHOW(cuptiUnsubscribe(subscriber));
}

void statuses() {
  puts("== statuses");
  const char* name;
  uint32_t id;
  uint64_t now = 0;
  size_t dropped = 9, size = sizeof(size_t), value = 1 << 22;
  SHOW(cuptiActivityFlushAll(0));
  SHOW(cuptiActivityRegisterCallbacks(nullptr, nullptr));
  SHOW(cuptiActivityRegisterCallbacks(give_buffer, take_buffer));
  SHOW(cuptiActivityFlushAll(0));
  SHOW(cuptiActivityFlushAll(64));
  SHOW(cuptiActivityEnable(CUPTI_ACTIVITY_KIND_INVALID));
  SHOW(cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY));
  SHOW(cuptiActivityPushExternalCorrelationId(CUPTI_EXTERNAL_CORRELATION_KIND_INVALID, 1));
  SHOW(cuptiActivityPushExternalCorrelationId((CUpti_ExternalCorrelationKind)99, 1));
  SHOW(cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped));
  SHOW(dropped);
  SHOW(cuptiActivitySetAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_SIZE, &size, &value));
  SHOW(cuptiActivitySetAttribute((CUpti_ActivityAttribute)99, &size, &value));
  SHOW(cuptiActivityEnableRuntimeApi(99999, 1));
  SHOW(cuptiGetVersion(nullptr));
  SHOW(cuptiGetContextId(nullptr, &id));
  SHOW(cuptiGetTimestamp(&now));
  SHOW(wall_clock() - now + 1000000000 < 3000000000);
  SHOW(cuptiGetCallbackName(CUPTI_CB_DOMAIN_RUNTIME_API, 99999, &name));
  SHOW(cuptiGetResultString((CUptiResult)500, &name));
  for (int result : {0, 1, 12, 27, 39, 999}) cuptiGetResultString((CUptiResult)result, &name), puts(name);
  for (int id : {1, 211, 214, 440}) puts(name_of(CUPTI_CB_DOMAIN_RUNTIME_API, id));
  for (int id : {1, 243, 442}) puts(name_of(CUPTI_CB_DOMAIN_DRIVER_API, id));
}

int main() {
  const auto RUNTIME = CUPTI_ACTIVITY_KIND_RUNTIME, DRIVER = CUPTI_ACTIVITY_KIND_DRIVER, KERNELS = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
             COPIES = CUPTI_ACTIVITY_KIND_MEMCPY, FILLS = CUPTI_ACTIVITY_KIND_MEMSET;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  statuses();
  cudaMalloc(&device, 1024), cudaMallocHost(&pinned, 1024), cudaMallocManaged(&managed, 1024);
  cudaStreamCreate(&stream), cudaEventCreate(&event), cuCtxGetCurrent(&context);
  launch(), launch(), transfers(), cudaDeviceSynchronize();  // loads the code
  SHOW(cuptiGetContextId(context, &context_id));
  SHOW(cuptiGetStreamId(context, stream, &own_stream));
  SHOW(cuptiGetStreamIdEx(context, nullptr, 0, &legacy_stream));

  profile("launches", {RUNTIME, DRIVER, KERNELS}, launches);
  profile("serial kernels", {CUPTI_ACTIVITY_KIND_KERNEL}, launch);
  profile("transfers", {RUNTIME, DRIVER, COPIES, FILLS}, transfers);
  profile("waits", {RUNTIME, DRIVER, CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, CUPTI_ACTIVITY_KIND_CUDA_EVENT}, waits);
  profile("capture", {KERNELS, COPIES, FILLS}, capture);
  SHOW(cuptiGetGraphExecId(executable, &graph_id));
  profile("graph", {RUNTIME, KERNELS, COPIES, FILLS}, [] { cudaGraphLaunch(executable, stream); });
  profile("external", {RUNTIME, KERNELS, CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION}, correlated);
  profile("one call left out", {RUNTIME}, [] {
    cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 0);
    launch(), cudaStreamSynchronize(stream);
  });
  profile("one call alone", {}, [] {
    cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 1);
    launch(), cudaStreamSynchronize(stream);
    cuptiActivityEnableRuntimeApi(CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000, 0);
  });
  buffer_bytes = 1024;
  SHOW(cuptiSetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM));
  profile("small buffers", {RUNTIME, KERNELS}, [] { for (int i = 0; i < 6; i++) launch(); });
  shift = 1000000000000000;
  SHOW(cuptiActivityRegisterTimestampCallback(own_clock));
  profile("the program's clock", {RUNTIME}, launch);
  callbacks();
  SHOW(cuptiFinalize());
}
