"""The declarations against CUDA's headers, and the C that is generated from them."""

import ctypes
import re
import struct
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.programs import build
from support.toolkits import OLDER_VERSIONS, newest_toolkit, older_nvcc

from vgpu.api.cuda import abi, properties
from vgpu.api.cuda.driver import abi as driver_abi
from vgpu.api.cuda.errors import statuses
from vgpu.api.cuda.graphs import abi as graph_abi
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import DeviceError, Status
from vgpu.device.work.kernels import LaunchAttributeId
from vgpu.server.binding import Binding
from vgpu.server.handles import Handles
from vgpu.server.library import Library
from vgpu.server.types import Double, Float, Int, KernelArguments, Out, Pointer
from vgpu.shim import generate, listing
from vgpu.shim.locate import shim_folder

RECORDS = [kind for module in (abi, driver_abi, graph_abi) for kind in vars(module).values() if hasattr(kind, "C_NAME")]
ENUMS = {
    abi.Direction: "cudaMemcpy",
    abi.LocationType: "cudaMemLocationType",
    LaunchAttributeId: "cudaLaunchAttribute",
}


def layout_assertions(record):
    yield f"sizeof({record.C_NAME}) >= {ctypes.sizeof(record)}"
    for name, *_ in record._fields_:
        field = getattr(record, name)
        yield f"offsetof({record.C_NAME}, {name}) == {field.offset}"
        yield f"sizeof({record.C_NAME}::{name}) == {field.size}"


def argument_assertions(version):
    """Each declared parameter has the size and the register class of the header's."""
    generate.all_libraries()  # declares the entry points
    for export in generate.exports(runtime, version):
        if export.entry and re.fullmatch(r"cuda\w+(?<!_ptsz)(?<!_ptds)", export.name):
            for index, passed in enumerate(export.entry.signature()[0]):
                size, floating = struct.calcsize("<" + passed.code), str(passed.code in "fd").lower()
                yield export.name, f"has<{index}, {size}, {floating}>({export.name})"


def compile_assertions(assertions, nvcc=None):
    text = "#include <cstddef>\n#include <cuda.h>\n" + "".join(
        f'static_assert({test}, "{test}");\n' for test in assertions
    )
    assert build(text, "-ptx", nvcc=nvcc).exists()


def test_structures_enums_and_statuses_are_the_headers():
    assertions = [test for record in (*RECORDS, properties.layout(13)) for test in layout_assertions(record)]
    for kind, prefix in ENUMS.items():
        assertions += [f"{prefix}{item.name.title().replace('_', '')} == {item.value}" for item in kind]
    assertions += [f"{name} == {code}" for code, (name, _) in statuses().items()]
    assertions += [f"{name} == {code}" for code, (name, _) in statuses("driver/statuses.txt").items()]
    compile_assertions(assertions)
    assert set(Status) <= set(statuses())


@pytest.mark.slow
@pytest.mark.parametrize("version", OLDER_VERSIONS)
def test_device_properties_are_the_older_headers(version):
    compile_assertions(layout_assertions(properties.layout(int(version[:2]))), older_nvcc(version))


@pytest.mark.slow
def test_structures_are_the_newest_headers():
    records = (*RECORDS, properties.layout(13))
    reserved = "sizeof(cudaMemPoolProps::reserved)"
    in_two_fields = f"{reserved} + sizeof(cudaMemPoolProps::reserved1)"  # the same bytes, which must all be 0
    assertions = [test.replace(reserved, in_two_fields) for each in records for test in layout_assertions(each)]
    compile_assertions(assertions, [f"{newest_toolkit()}/bin/nvcc"])


def test_parameters_are_passed_as_the_header_declares(tmp_path):
    preamble = """#include <cuda_runtime_api.h>
#include <tuple>
template <int index, int size, bool floating, class Result, class... Parameters>
constexpr bool has(Result (*)(Parameters...)) {
  using Type = std::tuple_element_t<index, std::tuple<Parameters...>>;
  return sizeof(Type) == size && std::is_floating_point_v<Type> == floating;
}
"""
    declared = set(re.findall(r"\b(cuda\w+)\(", build("", "-E", name="header.ii").read_text()))
    tests = [test for name, test in argument_assertions(13) if name in declared]
    assert len(tests) > 500
    source = tmp_path / "parameters.cpp"
    source.write_text(preamble + "".join(f"static_assert({test});\n" for test in tests))
    assert build(source, "-c", "-w").exists()


def test_every_listed_name_is_exported_with_its_version_and_no_data_is():
    table = subprocess.check_output(["nm", "-D", "--defined-only", f"{shim_folder()}/libcudart.so.12"], text=True)
    symbols = {name: kind for _, kind, name in map(str.split, table.splitlines())}
    assert symbols["cudaGetDeviceProperties_v2@@libcudart.so.12"] == "T"
    assert symbols["cudaGLGetDevices@@libcudart.so.12"] == "T"
    assert not [name for name in symbols if name.startswith("cudaBindTexture")]
    assert set(symbols.values()) <= {"T", "A"}


@pytest.fixture
def library(monkeypatch):
    monkeypatch.setattr(Library, "declared", {})
    monkeypatch.setattr(Library, "entries_by_module", {})
    monkeypatch.setattr("vgpu.server.library._importing_module", lambda: __name__)
    return Library("example", {1: "libexample.so.1"})


def test_stub_passes_floats_and_structures_as_c_does(library):
    class Pair(ctypes.Structure):
        _fields_ = (("real", ctypes.c_float), ("counts", ctypes.c_int * 2))

    @library.entry
    def scale(thread: object, factor: Double, pair: Pair, result: Out[Float]) -> None: ...

    source, _ = generate.generate(library, 1)
    assert "typedef struct { float m0; uint32_t m1[2]; } record0;" in source
    assert "int scale(double a0, record0 a1, uint64_t a2)" in source


def test_only_a_launch_can_go_without_waiting(library):
    @library.entry
    def launch(thread: object, arguments: KernelArguments, count: Int) -> None: ...

    @library.entry
    def other(thread: object, pointer: Pointer) -> None: ...

    source, _ = generate.generate(library, 1)
    assert source.count("vgpu_launch(") == 1
    assert "m = {a1, a0};" in source


def test_untyped_parameter_is_refused(library):
    @library.entry
    def careless(thread: object, count: int) -> None: ...

    with pytest.raises(TypeError, match="how it is passed"):
        generate.generate(library, 1)


def test_variants_share_a_function_and_are_not_parameters_in_c(library):
    @library.entry("narrow", variant={"bits": 32})
    @library.entry("wide", variant={"bits": 64})
    def width(thread: object, count: Int, *, bits: int) -> Int:
        return count * bits

    assert "int32_t wide(int32_t a0) {" in generate.generate(library, 1)[0]
    bindings = [Binding(f"{entry.module} {entry.key} {entry.names[0]} 1") for entry in library.entries]
    assert {binding.name: binding.function(None, 2) for binding in bindings} == {"narrow": 64, "wide": 128}


def test_each_program_has_its_own_handles():
    first, second = (SimpleNamespace(session=SimpleNamespace(state={}, new_handle=lambda: 64)) for _ in range(2))
    plans = Handles("plan")
    value = plans.add(first, "a plan")
    assert plans.find(first, value) == "a plan"
    with pytest.raises(DeviceError, match="not a live plan"):
        plans.find(second, value)


def test_a_module_that_finds_a_shared_function_by_name_imports_what_declares_it():
    """The device process imports only the module of the call that it gets."""
    modules = {entry.module for library in generate.all_libraries() for entry in library.entries}
    finding = [name for name in sorted(modules) if ".function_of(" in Path(sys.modules[name].__file__).read_text()]
    assert finding
    for name in finding:
        subprocess.run([sys.executable, "-c", f"import {name}"], check=True)


def test_the_page_of_entry_points_claims_only_what_works():
    def supported(page):
        return set(re.findall(r"`(\w+)`", " ".join(re.findall(r"(?s)### Supported\n(.*?)(?:\n#|$)", page))))

    claimed = supported((Path(__file__).parents[2] / "docs/entry-points.md").read_text())
    assert "cudaMalloc" in claimed
    assert claimed <= supported(listing.page())
