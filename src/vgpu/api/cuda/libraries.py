"""Libraries of device code, which a program loads itself, and which then load into each context that uses them."""

from vgpu.api.cuda.capturing import guard_unsafe_call
from vgpu.api.cuda.driver.jit import compile_image, read_code
from vgpu.api.cuda.driver.jit_options import Options
from vgpu.api.cuda.images import read_blob
from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import Status, require
from vgpu.device.work.modules import Module
from vgpu.server.accepted import Choice
from vgpu.server.handles import Handles
from vgpu.server.registry import Binary, kernels, symbol_name
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, UInt

# The code is always copied, so it does not matter whether the program keeps its own.
LIBRARY_OPTION = Choice(
    "option of a library", {1: "the code is preserved"}, lacking={0: "for a table of host functions"}
)

libraries: Handles[Binary] = Handles("library")


def kernel_handle(thread: Thread, binary: Binary, name: str) -> int:
    require(name in binary.image(thread).code.kernel_names, f"the library has no kernel {name}", Status.NOT_FOUND)
    table = kernels.of(thread)
    for key in binary.keys:  # those of the program's own code include its variables
        if key in table and symbol_name(thread, table, key) == name:
            return key
    key = thread.session.new_handle()
    binary.add(table, key, name)
    return key


def _load(thread: Thread, blob: bytes, options: Options, names: Ref[Int], count: int) -> int:
    for name in names.get_many(count):
        LIBRARY_OPTION(thread, name)
    image = compile_image(thread, blob, options)
    return libraries.add(thread, Binary(lambda _: image))


@runtime.entry
def cudaLibraryLoadData(
    thread: Thread,
    library: Out[Pointer],
    code: Pointer,
    names: Ref[Int],
    values: Pointer,
    count: UInt,
    own_names: Ref[Int],
    _own_values: Pointer,
    own_count: UInt,
) -> None:
    library.set(
        _load(thread, read_blob(thread.client, code), Options(thread, count, names, values), own_names, own_count)
    )


@runtime.entry
def cudaLibraryLoadFromFile(
    thread: Thread,
    library: Out[Pointer],
    path: Text,
    names: Ref[Int],
    values: Pointer,
    count: UInt,
    own_names: Ref[Int],
    _own_values: Pointer,
    own_count: UInt,
) -> None:
    library.set(_load(thread, read_code(thread, path), Options(thread, count, names, values), own_names, own_count))


@runtime.entry
def cudaLibraryUnload(thread: Thread, library: Pointer) -> None:
    libraries.find(thread, library)
    guard_unsafe_call(thread)
    binary = libraries.remove(thread, library)
    binary.forget(thread)
    for context in [context for context in thread.system.contexts if binary in context.modules]:
        context.synchronize(thread.site)
        context.modules.pop(binary).unload()


@runtime.entry
def cudaLibraryGetKernel(thread: Thread, kernel: Out[Pointer], library: Pointer, name: Text) -> None:
    require(name is not None, "the name is null")
    kernel.set(kernel_handle(thread, libraries.find(thread, library), name or ""))


@runtime.entry
def cudaLibraryGetKernelCount(thread: Thread, count: Out[UInt], library: Pointer) -> None:
    count.set(len(libraries.find(thread, library).image(thread).code.kernel_names))


@runtime.entry
def cudaLibraryEnumerateKernels(thread: Thread, found: Out[Pointer], most: UInt, library: Pointer) -> None:
    binary = libraries.find(thread, library)
    found.set_many(kernel_handle(thread, binary, name) for name in list(binary.image(thread).code.kernel_names)[:most])


def tell_variable(module: Module, name: str | None, address: Ref[int], size: Ref[int]) -> None:
    require(name and (address or size), "the name is empty, or both pointers for results are null")
    require(name not in module.image.code.kernel_names, f"{name} is a kernel")
    variable = module.variable(name or "")
    address.set_if_given(variable.address)
    size.set_if_given(variable.size)


@runtime.entry
def cudaLibraryGetGlobal(thread: Thread, address: Ref[Pointer], size: Ref[Size], library: Pointer, name: Text) -> None:
    tell_variable(libraries.find(thread, library).module(thread, thread.context), name, address, size)


@runtime.entry
def cudaLibraryGetManaged(thread: Thread, address: Ref[Pointer], size: Ref[Size], library: Pointer, name: Text) -> None:
    module = libraries.find(thread, library).module(thread, thread.context)
    require(not name or name in module.image.managed, f"the library has no managed variable {name}", Status.NOT_FOUND)
    tell_variable(module, name, address, size)
