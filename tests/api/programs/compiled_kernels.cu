// Calls on kernels and variables that nvcc has registered. The sweep covers those that a program loads itself.
#include "scenario.h"

__device__ unsigned seen[4];
__device__ int table[4] = {1, 2, 3, 4};

__device__ void note() {
  if (threadIdx.x) return;
  atomicAdd(&seen[0], 1);
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(seen[1]));
  seen[2] = gridDim.x, seen[3] = blockDim.x;
}
__global__ void plain() { note(); }
__global__ void __cluster_dims__() any_cluster() { note(); }
__global__ void __cluster_dims__(2) pairs() { note(); }
__global__ void __launch_bounds__(128, 1, 2) at_most_pairs() { note(); }
__global__ void __block_size__((64, 1, 1)) sized() { note(); }
__global__ void __block_size__((64, 1, 1), (2, 1, 1)) sized_pairs() { note(); }
__global__ void count_down(int* x, cudaGraphConditionalHandle handle) { cudaGraphSetConditional(handle, ++*x < 3); }
static void (*const kernels[])() = {plain, any_cluster, pairs, at_most_pairs, sized, sized_pairs};

static void report(int status) {
  unsigned found[4], zero[4] = {};
  OK(cudaMemcpyFromSymbol(found, seen, sizeof found));
  OK(cudaMemcpyToSymbol(seen, zero, sizeof zero));
  printf("status %d: %u blocks in clusters of %u, gridDim %u, blockDim %u\n", status, found[0], found[1], found[2], found[3]);
}

SCENARIO(directives) {
  for (auto kernel : kernels)
    for (int threads : {1, 32, 64})
      for (int repeat = 0; repeat < 2; repeat++) kernel<<<6, threads>>>(), report(cudaGetLastError());
}

SCENARIO(captured_directives) {
  cudaStream_t stream;
  OK(cudaStreamCreate(&stream));
  for (auto kernel : {pairs, sized, sized_pairs}) {
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t node;
    cudaKernelNodeParams back;
    size_t one = 1;
    OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    kernel<<<6, 1, 0, stream>>>();
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphGetNodes(graph, &node, &one));
    OK(cudaGraphKernelNodeGetParams(node, &back));
    SHOW(back.func == kernel), SHOW(back.gridDim.x), SHOW(back.blockDim.x);
    for (int repeat = 0; repeat < 2; repeat++) {
      OK(cudaGraphInstantiate(&exec, graph, 0));
      report(cudaGraphLaunch(exec, 0));
      SAY(cudaGraphKernelNodeSetParams(node, &back));
    }
  }
}

#define AFTER(...) (cudaSetDevice(99), (void)(__VA_ARGS__), printf("after %s: %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())))

SCENARIO(last_error) {
  int number;
  size_t size;
  void* address;
  const char* name;
  cudaKernel_t kernel;
  cudaFunction_t function;
  cudaFuncAttributes attributes;
  cudaLaunchConfig_t configuration = {dim3(2), dim3(1)};
  for (int repeat = 0; repeat < 2; repeat++) {
    AFTER(cudaFuncSetAttribute(plain, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 16));
    AFTER(cudaFuncSetAttribute(plain, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    AFTER(cudaFuncSetAttribute(plain, cudaFuncAttributeNonPortableClusterSizeAllowed, 1));
    AFTER(cudaFuncSetAttribute(plain, cudaFuncAttributeMaxDynamicSharedMemorySize, 1 << 30));
    AFTER(cudaFuncSetCacheConfig(pairs, cudaFuncCachePreferShared));
    AFTER(cudaFuncGetAttributes(&attributes, sized));
    AFTER(cudaFuncGetName(&name, plain));
    AFTER(cudaFuncGetParamInfo((const void*)count_down, 0, &size, &size));
    AFTER(cudaGetKernel(&kernel, plain));
    AFTER(cudaKernelSetAttributeForDevice(kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 50, 0));
    AFTER(cudaFuncSetAttribute((const void*)kernel, cudaFuncAttributePreferredSharedMemoryCarveout, 50));
    AFTER(cudaGetFuncBySymbol(&function, (const void*)plain));
    AFTER(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&number, plain, 32, 0));
    AFTER(cudaOccupancyMaxPotentialBlockSize(&number, &number, plain));
    AFTER(cudaOccupancyAvailableDynamicSMemPerBlock(&size, plain, 1, 32));
    AFTER(cudaOccupancyMaxActiveClusters(&number, pairs, &configuration));
    AFTER(cudaLaunchKernelEx(&configuration, plain));
    AFTER(cudaLaunchCooperativeKernel(plain, 1, 1, nullptr));
    AFTER(plain<<<1, 1>>>());
    AFTER(cudaGetSymbolAddress(&address, table));
    AFTER(cudaMemcpyFromSymbol(&number, table, 4));
  }
}

SCENARIO(symbol_nodes) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaGraphNode_t to, from;
  int* x = zeros<int>(4);
  OK(cudaGraphCreate(&graph, 0));
  for (size_t size : {0, 8, 20})
    for (size_t offset : {0, 12})
      for (int kind : {1, 2, 3, 4, 5}) {
        int first = cudaGraphAddMemcpyNodeToSymbol(&to, graph, 0, 0, table, x, size, offset, (cudaMemcpyKind)kind);
        int second = cudaGraphAddMemcpyNodeFromSymbol(&from, graph, 0, 0, x, table, size, offset, (cudaMemcpyKind)kind);
        printf("size %zu, offset %zu, kind %d: %d %d\n", size, offset, kind, first, second);
      }
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphAddMemcpyNodeFromSymbol(&from, graph, 0, 0, x, table, 4, 0, cudaMemcpyDefault));
  SAY(cudaGraphMemcpyNodeSetParamsFromSymbol(from, x, table, 4, 4, cudaMemcpyDefault));
  OK(cudaGraphInstantiate(&exec, graph, 0));
  OK(cudaGraphLaunch(exec, 0));
  SHOW(fetch(x));
  SAY(cudaGraphExecMemcpyNodeSetParamsFromSymbol(exec, from, x, table, 4, 8, cudaMemcpyDefault));
  OK(cudaGraphLaunch(exec, 0));
  SHOW(fetch(x));
  SAY(cudaGraphMemcpyNodeSetParamsToSymbol(from, table, x, 4, 0, cudaMemcpyDefault));
  OK(cudaGraphInstantiate(&exec, graph, 0));
  OK(cudaGraphLaunch(exec, 0));
  SAY(cudaGraphExecMemcpyNodeSetParamsToSymbol(exec, from, table, x, 4, 12, cudaMemcpyDefault));
  OK(cudaGraphLaunch(exec, 0));
  int found[4];
  OK(cudaMemcpyFromSymbol(found, table, sizeof found));
  SHOW(found[0]), SHOW(found[3]);
}

static cudaGraph_t loop(int* x, unsigned first) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphNodeParams given = {cudaGraphNodeTypeConditional};
  OK(cudaGraphCreate(&graph, 0));
  OK(cudaGraphConditionalHandleCreate(&given.conditional.handle, graph, first, cudaGraphCondAssignDefault));
  given.conditional.type = cudaGraphCondTypeWhile, given.conditional.size = 1;
  OK(cudaGraphAddNode(&node, graph, 0, 0, 0, &given));
  void* values[] = {&x, &given.conditional.handle};
  cudaKernelNodeParams kernel = {(void*)count_down, dim3(1), dim3(1), 0, values};
  OK(cudaGraphAddKernelNode(&node, given.conditional.phGraph_out[0], 0, 0, &kernel));
  return graph;
}

SCENARIO(updated_loop) {
  cudaGraphExec_t exec = nullptr;
  cudaGraphExecUpdateResultInfo result;
  for (unsigned first : {1, 0, 1}) {
    int* x = zeros<int>(1);
    cudaGraph_t graph = loop(x, first);
    SAY(exec ? cudaGraphExecUpdate(exec, graph, &result) : cudaGraphInstantiate(&exec, graph, 0));
    OK(cudaGraphDestroy(graph));
    OK(cudaGraphLaunch(exec, 0));
    SHOW(fetch(x));
  }
}
