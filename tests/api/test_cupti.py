"""CUPTI, against its headers and against what an H200 reported."""

import ctypes
from pathlib import Path

import pytest
from support.programs import build, output_of, run

from vgpu.api.cupti import abi

PROGRAMS = Path(__file__).parent / "programs"
# The card's lines and ours, where we mean to differ.
DIFFERENCES = {
    # A call that NVIDIA's runtime makes of its driver.
    "* kind 4: cuKernelGetName (719) = 0, process 1, thread pthread\n": "",
    # The graphs that the driver makes for an executable, and destroys with it.
    "resource 9: graph 1 from 0, node 0 from 0, executable 0\n"
    "resource 13: graph 1 from 0, node 1 from 0, executable 0\n"
    "resource 20: graph 1 from 1, node 1 from 1, executable 0\n"
    "resource 9: graph 1 from 0, node 0 from 0, executable 0\n": "",
    "resource 10: graph 1 from 0, node 0 from 0, executable 0\n" * 2: "",
}

# `argument` chooses what it does. Each record is printed as the program gets it.
SIMULATED = r"""
#include <cupti.h>
#include <cstdio>
#include <string>
extern "C" int cublasCreate_v2(void**);
extern "C" int cublasSscal_v2(void*, int, const float*, float*, int);
__global__ void spin(volatile int* flag) { while (!*flag); }
size_t buffer_bytes = 4096;
void give(uint8_t** buffer, size_t* size, size_t*) { *buffer = (uint8_t*)malloc(*size = buffer_bytes); }
void take(CUcontext, uint32_t, uint8_t* buffer, size_t, size_t valid) {
  for (CUpti_Activity* any = nullptr; !cuptiActivityGetNextRecord(buffer, valid, &any);) {
    auto kernel = (CUpti_ActivityKernel10*)any;
    auto copy = (CUpti_ActivityMemcpyPtoP4*)any;
    if (any->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) printf("%s\n", kernel->name);
    if (any->kind == CUPTI_ACTIVITY_KIND_MEMCPY2) printf("from %d to %d\n", copy->srcDeviceId, copy->dstDeviceId);
  }
}
int main(int, char** words) {
  std::string argument = words[1];
  cuptiActivityRegisterCallbacks(give, take);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  cuptiActivityEnable(CUPTI_ACTIVITY_KIND_MEMCPY2);
  float *data, *other, two = 2;
  int* flag;
  cudaMalloc(&data, 64), cudaMemset(data, 0, 64), cudaMallocHost(&flag, 4);
  *flag = argument != "unfinished";
  if (argument == "library") {
    void* handle;
    cublasCreate_v2(&handle), cublasSscal_v2(handle, 16, &two, data, 1);
  } else if (argument == "peers") {
    cudaSetDevice(1), cudaMalloc(&other, 64), cudaMemcpyPeer(other, 1, data, 0, 64);
  } else if (argument == "lacking") {
    printf("%d\n", cuptiActivityEnable(CUPTI_ACTIVITY_KIND_PC_SAMPLING));
  } else {
    if (argument == "no-room") buffer_bytes = 8, cuptiActivityFlushAll(0);
    spin<<<1, 1>>>(flag);
    cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), cuptiActivityDisable(CUPTI_ACTIVITY_KIND_MEMCPY2);
    if (!*flag) cuptiActivityFlushAll(0), puts("flushed"), *flag = 1;
    spin<<<1, 1>>>(flag);
  }
  size_t dropped;
  cudaDeviceSynchronize(), cuptiActivityFlushAll(0), cuptiActivityGetNumDroppedRecords(nullptr, 0, &dropped);
  printf("dropped %zu\n", dropped);
}
"""


def simulated():
    return build(SIMULATED, "-lcupti", "-lcublas")


@pytest.mark.parametrize("options", [(), ("--race",)])
def test_reports_what_the_card_did(options):
    expected = (PROGRAMS / "cupti.h200.txt").read_text()
    for card, ours in DIFFERENCES.items():
        assert card in expected
        expected = expected.replace(card, ours)
    program = build(PROGRAMS / "cupti.cu", "-arch=sm_90", "-lcuda", "-lcupti")
    assert run("--gpu", "nvidia/h200", *options, program).stdout == expected


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ("library", "cublasSscal_v2\ndropped 0\n"),
        ("peers", "from 0 to 1\ndropped 0\n"),
        ("unfinished", "flushed\n_Z4spinPVi\ndropped 0\n"),
        ("no-room", "dropped 1\n"),
    ],
)
def test_records(argument, expected):
    assert output_of("--count", 2, simulated(), argument) == expected


def test_another_kind_fails_by_name():
    result = run(simulated(), "lacking")
    assert result.stdout == "27\ndropped 0\n"
    assert "the kind of activity PC_SAMPLING is not supported" in result.stderr


def test_structures_are_the_headers():
    tests = []
    for record in (each for each in vars(abi).values() if hasattr(each, "C_NAME")):
        tests.append(f"sizeof({record.C_NAME}) == {ctypes.sizeof(record)}")
        tests += [f"offsetof({record.C_NAME}, {name}) == {getattr(record, name).offset}" for name, _ in record._fields_]
    tests += [f"CUPTI_ACTIVITY_KIND_{kind.name} == {kind.value}" for kind in abi.Activity]
    assert build("#include <cupti.h>\n" + "".join(f"static_assert({test});\n" for test in tests), "-ptx").exists()
