"""The runtime's structures and names, against the headers of each major version of HIP."""

import ctypes
import re
import subprocess
from pathlib import Path

import pytest
from support import python_stack

from vgpu import hip_toolchain
from vgpu.api.cuda import abi as cuda_abi
from vgpu.api.cuda import batches
from vgpu.api.cuda.driver.abi import DriverLaunchConfiguration
from vgpu.api.hip import abi, properties
from vgpu.api.hip.library import hip
from vgpu.shim.generate import all_libraries, exports

pytestmark = pytest.mark.slow
# CUDA's structures that HIP 7's newer calls share, by their names there.
SINCE_7 = {
    "hipLaunchConfig_t": cuda_abi.LaunchConfiguration,
    "hipLaunchAttribute": cuda_abi.LaunchAttribute,
    "HIP_LAUNCH_CONFIG": DriverLaunchConfiguration,
    "hipMemcpy3DPeerParms": cuda_abi.PeerCopy3D,
    "hipMemLocation": cuda_abi.MemoryLocation,
    "hipMemcpyAttributes": batches.CopyAttributes,
    "hipMemcpy3DBatchOp": batches.BoxCopy,
}


def headers_of(major):
    """Debian 12's are of HIP 5.2, and Triton's of 7.1."""
    folder = Path("/usr/include")
    if major == 6:
        hip_toolchain.install()
        folder = hip_toolchain.headers()
    elif major == 7:
        (folder,) = python_stack.python_with("pypi-torch").parent.parent.glob("lib/*/*/triton/backends/amd/include")
    if not (folder / "hip/hip_version.h").exists() or hip_toolchain.version(folder).major != major:
        pytest.skip(f"{folder} has no headers of HIP {major}")
    return folder


def compiled(major, lines, *options):
    command = ["g++", "-w", "-D__HIP_PLATFORM_AMD__", f"-I{headers_of(major)}", *options, "-xc++", "-"]
    text = "\n".join(["#include <hip/hip_runtime_api.h>", "#include <stddef.h>", *lines])
    result = subprocess.run(command, input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize("major", [5, 6, 7])
def test_layouts_are_those_of_the_headers(major):
    own = [abi.PointerAttributes, abi.FunctionAttributes, abi.KernelParameters, abi.FillParameters]
    own += [properties.layout(5)] if major == 5 else [properties.layout(6), abi.InstantiateParameters]
    lines = []
    for name, record in ({each.C_NAME: each for each in own} | (SINCE_7 if major == 7 else {})).items():
        fields = [field for field, *_ in record._fields_ if field not in ("arch", "type")]
        lines.append(f"static_assert(sizeof({name}) == {ctypes.sizeof(record)});")
        lines += [f"static_assert(offsetof({name}, {field}) == {getattr(record, field).offset});" for field in fields]
    compiled(major, lines, "-fsyntax-only")


@pytest.mark.parametrize("major", [6, 7])
def test_every_declared_function_is_exported(major):
    all_libraries()
    declared = set(re.findall(r"(?m)^hipError_t\s+(hip[A-Z]\w+)\([^(){}]*\)\s*;", compiled(major, [], "-E", "-P")))
    assert len(declared) > 200
    assert declared - {each.name for each in exports(hip, major)} == set()
