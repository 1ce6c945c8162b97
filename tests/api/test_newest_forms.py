"""A program that asks cuGetProcAddress for the newest form of a call that works must get one that works."""

from support.programs import build, output_of

from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.driver.lookup import forms_by_name
from vgpu.shim.generate import all_libraries, exports

PROGRAM = r"""
#include <cstdio>
#include <cuda.h>
__global__ void store(int* place, int value) { *place = value; }
void say(void* text) { puts((const char*)text); }
template <class... Arguments> int newest(const char* name, Arguments... arguments) {
  void* function;
  cuGetProcAddress(name, &function, 13050, 0, nullptr);
  return ((int (*)(Arguments...))function)(arguments...);
}
int main() {
  int *place, value = 1;
  cudaMallocManaged(&place, sizeof *place);
  for (unsigned mode = 0; mode < 3; mode++) {
    int status = newest("cuLaunchHostFunc", nullptr, say, "called", mode);
    cudaDeviceSynchronize();
    printf("mode %u: %d\n", mode, status);
  }

  CUcontext own, other;
  cuCtxGetCurrent(&own);
  cuCtxCreate(&other, nullptr, 0, 0);
  cuCtxSetCurrent(own);
  CUgraph graph;
  CUgraphNode node;
  cuGraphCreate(&graph, 0);
  void* arguments[] = {&place, &value};
  CUgraphNodeParams given = {CU_GRAPH_NODE_TYPE_KERNEL};
  given.kernel = {nullptr, 1, 1, 1, 1, 1, 1, 0, arguments};
  cudaGetFuncBySymbol(&given.kernel.func, (void*)store);
  for (CUcontext context : {other, own}) {
    given.kernel.ctx = context;
    printf("add: %d\n", newest("cuGraphAddNode", &node, graph, nullptr, nullptr, size_t(0), &given));
  }
  for (CUcontext context : {own, other}) {
    given.kernel.ctx = context;
    value++;
    printf("set: %d\n", newest("cuGraphNodeSetParams", node, &given));
  }
  CUgraphExec executable;
  cuGraphInstantiate(&executable, graph, 0);
  cuGraphLaunch(executable, 0);
  cudaDeviceSynchronize();
  printf("stored %d\n", *place);
}
"""


def test_the_newest_form_of_every_working_call_works():
    all_libraries()  # declares the entry points
    working = {export.name for export in exports(driver, 13) if export.entry}
    newest = set()
    for forms in forms_by_name().values():
        if any(form.symbol in working for form in forms):
            newest.add(max(forms).symbol)
            newest.add(max(form for form in forms if not form.per_thread).symbol)
    assert "cuLaunchHostFunc_v2" in newest
    assert newest - working == set()


def test_host_functions_and_graph_nodes_in_their_newest_forms():
    output = output_of(build(PROGRAM, "-lcuda"), env={"VGPU_CUDA_VERSION": "13.5"})
    assert output.splitlines() == [
        *("called", "mode 0: 0", "called", "mode 1: 0", "mode 2: 1"),
        *("add: 201", "add: 0", "set: 0", "set: 201", "stored 2"),
    ]
