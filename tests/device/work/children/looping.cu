// A graph's loop that only a fault can end, and the fault is in a child kernel.
#include <cstdio>

__global__ void crash(int* nowhere) { *nowhere = 1; }
__global__ void parent() { crash<<<1, 1>>>(nullptr); }

int main() {
  cudaGraph_t graph;
  cudaGraphCreate(&graph, 0);
  cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile, loop.conditional.size = 1;
  cudaGraphNode_t node;
  cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
  cudaKernelNodeParams kernel = {(void*)parent, 1, 1};
  cudaGraphAddKernelNode(&node, loop.conditional.phGraph_out[0], nullptr, 0, &kernel);
  cudaGraphExec_t executable;
  cudaGraphInstantiate(&executable, graph);
  cudaGraphLaunch(executable, 0);
  puts(cudaGetErrorName(cudaDeviceSynchronize()));
}
