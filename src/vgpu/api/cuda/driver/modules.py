"""Modules, which belong to one context, and libraries, which load into each."""

from typing import Annotated

from vgpu.api.cuda import libraries as loading
from vgpu.api.cuda.capturing import guard_unsafe_call
from vgpu.api.cuda.driver.functions import GivenFunction
from vgpu.api.cuda.driver.jit import compile_image, read_code
from vgpu.api.cuda.driver.jit_options import Options
from vgpu.api.cuda.driver.library import driver
from vgpu.api.cuda.images import read_blob
from vgpu.api.cuda.libraries import libraries, tell_variable
from vgpu.device.context import whole_context
from vgpu.device.status import Status, require
from vgpu.device.work.modules import Module
from vgpu.server.handles import Handles
from vgpu.server.registry import FunctionHandle, function_handle, functions, kernels
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Ref, Size, Text, UInt, handle

EAGER_LOADING, LAZY_LOADING = 1, 2

modules: Handles[Module] = Handles("module")


def find_module(thread: Thread, value: int) -> Module:
    module = modules.find(thread, value)
    require(module.generation == module.context.generation, "its context has ended", Status.CONTEXT_DESTROYED)
    return module


ModuleHandle = Annotated[Module, handle(find_module)]

driver.share(loading.cudaLibraryLoadData, "cuLibraryLoadData")
driver.share(loading.cudaLibraryLoadFromFile, "cuLibraryLoadFromFile")
driver.share(loading.cudaLibraryUnload, "cuLibraryUnload")
driver.share(loading.cudaLibraryGetKernel, "cuLibraryGetKernel")
driver.share(loading.cudaLibraryGetKernelCount, "cuLibraryGetKernelCount")
driver.share(loading.cudaLibraryEnumerateKernels, "cuLibraryEnumerateKernels")
driver.share(loading.cudaLibraryGetGlobal, "cuLibraryGetGlobal")
driver.share(loading.cudaLibraryGetManaged, "cuLibraryGetManaged")


def module_handle(thread: Thread, module: Module) -> int:
    module.handle = module.handle or modules.add(thread, module)
    return module.handle


def _load(thread: Thread, blob: bytes, options: Options, address: int = 0) -> int:
    return module_handle(thread, Module(thread.context, compile_image(thread, blob, options, address)))


@driver.entry
def cuModuleLoad(thread: Thread, module: Out[Pointer], path: Text) -> None:
    module.set(_load(thread, read_code(thread, path), Options(thread)))


@driver.entry("cuModuleLoadData", "cuModuleLoadFatBinary")
def cuModuleLoadData(thread: Thread, module: Out[Pointer], code: Pointer) -> None:
    module.set(_load(thread, read_blob(thread.client, code), Options(thread), code))


@driver.entry
def cuModuleLoadDataEx(
    thread: Thread, module: Out[Pointer], code: Pointer, count: UInt, names: Ref[Int], values: Pointer
) -> None:
    module.set(_load(thread, read_blob(thread.client, code), Options(thread, count, names, values), code))


@driver.entry(traced=True)
def cuModuleUnload(thread: Thread, module: ModuleHandle) -> None:
    loaded_on_use = whole_context(module.context).modules.values()
    require(module not in loaded_on_use, "the module is a library's", Status.NOT_PERMITTED)
    guard_unsafe_call(thread)
    module.context.wait_on_host(thread.site, [stream.mark for stream in module.context.streams])
    modules.remove(thread, module.handle).unload()
    for function in module.functions.values():
        functions.of(thread).pop(function.handle, None)


@driver.entry
def cuModuleGetLoadingMode(thread: Thread, mode: Out[Int]) -> None:
    thread.system.gpu(0)
    mode.set(EAGER_LOADING if thread.client.environment().get("CUDA_MODULE_LOADING") == "EAGER" else LAZY_LOADING)


@driver.entry
def cuModuleGetFunction(thread: Thread, function: Out[Pointer], module: ModuleHandle, name: Text) -> None:
    require(name, "the name is empty")
    function.set(function_handle(thread, module.function(name or "")))


@driver.entry
def cuModuleGetFunctionCount(thread: Thread, count: Out[UInt], module: ModuleHandle) -> None:
    count.set(len(module.image.code.kernel_names))


@driver.entry
def cuModuleEnumerateFunctions(thread: Thread, found: Out[Pointer], most: UInt, module: ModuleHandle) -> None:
    found.set_many(
        function_handle(thread, module.function(name)) for name in list(module.image.code.kernel_names)[:most]
    )


@driver.entry
def cuModuleGetGlobal_v2(
    thread: Thread, address: Ref[Pointer], size: Ref[Size], module: ModuleHandle, name: Text
) -> None:
    address.set_if_given(0)
    size.set_if_given(0)
    tell_variable(module, name, address, size)


@driver.entry
def cuFuncGetModule(thread: Thread, module: Out[Pointer], function: GivenFunction) -> None:
    module.set(module_handle(thread, function.module))


@driver.entry
def cuKernelGetFunction(thread: Thread, function: Out[Pointer], kernel: FunctionHandle) -> None:
    function.set(function_handle(thread, kernel))


@driver.entry
def cuLibraryGetModule(thread: Thread, module: Out[Pointer], library: Pointer) -> None:
    module.set(module_handle(thread, libraries.find(thread, library).module(thread, thread.context)))


@driver.entry
def cuKernelGetLibrary(thread: Thread, library: Out[Pointer], kernel: Pointer) -> None:
    require(kernel in kernels.of(thread), f"{kernel:#x} is not a kernel", Status.INVALID_HANDLE)
    binary = kernels.of(thread)[kernel].binary
    known = next((key for key, each in libraries.of(thread).items() if each is binary), None)
    library.set(known or libraries.add(thread, binary))  # the program's own code has no handle until it is asked for
