"""Each entry point takes all the parameters of NVIDIA's prototype, and declares its enumerations and flags."""

import pytest
from support.headers import library_folders, prototypes, toolkit_folders

from vgpu.server.accepted import Choice, Flags
from vgpu.shim.generate import all_libraries, exports

TOOLKIT = {"CUDA runtime": "cuda_runtime_api.h", "CUDA driver": "cuda.h"}
LIBRARIES = {
    "cuBLAS": "cublas_v2.h",
    "cuBLASLt": "cublasLt.h",
    "cuDNN": "cudnn.h",
    "cuFFT": "cufftXt.h",
    "CUPTI": "cupti.h",
    "cuRAND": "curand.h",
    "cuSOLVER": "cusolverDn.h",
    "cuSPARSE": "cusparse.h",
    "NCCL": "nccl.h",
    "NVML": "nvml.h",
}


def undeclared(title, header, folders):
    library = next(each for each in all_libraries() if each.title == title)
    theirs, faults = prototypes(header, folders), []
    implemented = [item for item in exports(library, max(library.files)) if item.entry and item.name in theirs]
    assert len(implemented) > 10
    for name, _, entry in implemented:
        ours = entry.signature()[0]
        if len(ours) != len(theirs[name]):
            faults.append(f"{name} takes {len(ours)} of {len(theirs[name])} parameters")
            continue
        for passed, parameter in zip(ours, theirs[name], strict=True):
            if parameter.is_choice and not isinstance(passed.convert, Choice | Flags):
                faults.append(f"{name} accepts any {parameter.name}")
    return faults


@pytest.mark.parametrize("title", TOOLKIT)
def test_runtime_and_driver_declare_what_they_take(title):
    assert undeclared(title, TOOLKIT[title], toolkit_folders()) == []


@pytest.mark.slow
@pytest.mark.parametrize("title", LIBRARIES)
def test_libraries_declare_what_they_take(title):
    assert undeclared(title, LIBRARIES[title], [*toolkit_folders(), *library_folders()]) == []
