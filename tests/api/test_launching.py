"""What the sweep cannot reach: a build's options, and files that calls write."""

from pathlib import Path

import pytest
from support.findings import FINDING_EXIT, checked
from support.programs import build, output_of

PROGRAMS = Path(__file__).parent / "programs"

DOT = r"""
#include <cstdio>
#include <cstdlib>
int main(int, char** words) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaMemsetParams fill = {nullptr, 0, 0x5a, 1, 24, 1};
  cudaMalloc(&fill.dst, 24);
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);
  return cudaGraphDebugDotPrint(graph, words[1], atoi(words[2]));
}
"""


@pytest.mark.parametrize(("flags", "recording"), [((), "registers"), (("-maxrregcount=32",), "registers_limited")])
def test_ptx_alone_has_the_registers_that_a_card_gives_it(flags, recording):
    program = build(PROGRAMS / "registers.cu", "-arch=compute_90", *flags)
    assert output_of(program) == (PROGRAMS / f"{recording}.h200.txt").read_text()


@pytest.mark.parametrize(("flags", "shown"), [(0, False), (1, True), (1 << 4, True), (1 << 3, False)])
def test_the_flags_choose_what_a_dot_file_shows(tmp_path, flags, shown):
    output_of(build(DOT), tmp_path / "graph.dot", str(flags))
    text = (tmp_path / "graph.dot").read_text()
    assert "FILL" in text
    assert ("with 5a" in text) == shown


ATTRIBUTES = r"""
#include <cstdio>
#include <cuda.h>
__global__ void empty() {}
int main() {
  CUkernel kernel;
  CUfunction function;
  cudaFree(0);
  cudaGetKernel(&kernel, empty);
  cuKernelGetFunction(&function, kernel);
  const auto dynamic = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
  auto show = [&] {
    int own, inherited;
    cuFuncGetAttribute(&own, dynamic, function);
    cuKernelGetAttribute(&inherited, dynamic, kernel, 0);
    printf("%d %d %d\n", own, inherited, cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 80000, 0, 0, 0));
  };
  cuKernelSetAttribute(dynamic, 50000, kernel, 0), show();
  cuFuncSetAttribute(function, dynamic, 100000), show();
  cuKernelSetAttribute(dynamic, 60000, kernel, 0), show();
}
"""


def test_a_function_inherits_its_kernels_attribute_until_it_has_its_own():
    program = build(ATTRIBUTES, "-lcuda")
    assert output_of(program).splitlines() == ["50000 50000 1", "100000 50000 0", "100000 60000 0"]


OWN_LIBRARY = r"""
#include <cuda.h>
__device__ int variable;
__global__ void first() { variable = 1; }
extern "C" __global__ void second() {}
int main() {
  CUkernel kernel, found;
  CUlibrary library;
  cudaFree(0);
  cudaGetKernel(&kernel, first);
  cuKernelGetLibrary(&library, kernel);
  return cuLibraryGetKernel(&found, library, "second") || cuLibraryEnumerateKernels(&found, 1, library);
}
"""


def test_kernels_are_found_in_the_programs_own_library_beside_its_variables():
    assert output_of(build(OWN_LIBRARY, "-lcuda")) == ""


FREED = r"""
#include <cuda.h>
int main(int, char** words) {
  char *freed, *kept;
  cudaStream_t stream;
  cudaGraph_t graph;
  cudaGraphExec_t executable;
  cudaMalloc(&freed, 64), cudaMalloc(&kept, 64), cudaStreamCreate(&stream);
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  switch (words[1][0]) {
    case 'f': cudaMemsetAsync(freed, 1, 64, stream); break;
    case 's': cudaMemcpyAsync(kept, freed, 64, cudaMemcpyDeviceToDevice, stream); break;
    case 'd': cudaMemcpyAsync(freed, kept, 64, cudaMemcpyDeviceToDevice, stream); break;
    case 'v': cuStreamWriteValue32(stream, (CUdeviceptr)freed, 1, 0);
  }
  cudaStreamEndCapture(stream, &graph), cudaGraphInstantiate(&executable, graph, 0);
  cudaFree(freed);
  cudaGraphLaunch(executable, stream);
  return cudaStreamSynchronize(stream) == cudaErrorIllegalAddress ? 0 : 1;
}
"""


@pytest.mark.parametrize("use", ["fill", "source", "destination", "value"])
def test_a_graph_that_uses_freed_memory_outside_kernels_is_a_finding(use):
    result, findings = checked(build(FREED, "-lcuda"), use)
    assert (result.returncode, [finding["kind"] for finding in findings]) == (FINDING_EXIT, ["use-after-free"])
