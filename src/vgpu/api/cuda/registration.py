"""The calls that nvcc's start-up code makes, and libraries of device code that a program loads itself."""

from vgpu.api.cuda.runtime import runtime
from vgpu.api.handles import Handles, new_handle
from vgpu.api.registry import Binary, binaries, function_handle, function_in, kernels, variables
from vgpu.api.thread import Thread
from vgpu.api.types import Out, Pointer, Ref, Size, Text, UInt
from vgpu.device.modules import Image
from vgpu.device.status import DeviceError, Status, require

libraries: Handles[Binary] = Handles("library")


@runtime.entry("__cudaRegisterFatBinary", deferred=True)
def register_binary(thread: Thread, wrapper: Pointer) -> None:
    def read(user: Thread) -> Image:
        from vgpu.api.cuda.images import registered_image

        return registered_image(user.client, wrapper, user.system)

    binaries[wrapper] = Binary(read)


@runtime.entry("__cudaRegisterFatBinaryEnd", "__cudaRegisterUnifiedTable", deferred=True)
def end_registration(thread: Thread, wrapper: Pointer) -> None:
    """Loading waits for the first use."""


@runtime.entry("__cudaUnregisterFatBinary", deferred=True)
def unregister_binary(thread: Thread, wrapper: Pointer) -> None:
    if binary := binaries.pop(wrapper, None):
        binary.forget(thread)


@runtime.entry("__cudaRegisterFunction", deferred=True)
def register_kernel(thread: Thread, wrapper: Pointer, stub: Pointer, _device_stub: Pointer, name: Pointer) -> None:
    binaries[wrapper].add(kernels, stub, name)


@runtime.entry("__cudaRegisterVar", deferred=True)
def register_variable(thread: Thread, wrapper: Pointer, shadow: Pointer, _address: Pointer, name: Pointer) -> None:
    binaries[wrapper].add(variables, shadow, name)


@runtime.entry("__cudaRegisterManagedVar", deferred=True)
def register_managed(thread: Thread, wrapper: Pointer, pointer: Pointer, _address: Pointer, name: Pointer) -> None:
    binaries[wrapper].managed.append((pointer, name))


@runtime.entry("__cudaInitModule")
def load_managed_variables(thread: Thread, wrapper: Pointer) -> UInt:
    """The host is about to touch a managed variable."""
    binaries[wrapper].module(thread, thread.context)
    return True


def _load_library(thread: Thread, blob: bytes) -> int:
    from vgpu.api.cuda.images import image_of

    image = image_of(blob, thread.system)
    return libraries.add(Binary(lambda _: image))


def kernel_handle(thread: Thread, binary: Binary, name: str) -> int:
    require(name in binary.image(thread).code.kernel_names, f"the library has no kernel {name}", Status.NOT_FOUND)
    known = next((key for key in binary.keys if kernels[key].name == name), None)
    if not known:
        binary.add(kernels, known := new_handle(), name)
    return known


@runtime.entry
def cudaLibraryLoadData(thread: Thread, library: Out[Pointer], code: Pointer) -> None:
    """The options that follow tune a compiler that vgpu does not use."""
    from vgpu.api.cuda.images import read_blob

    library.set(_load_library(thread, read_blob(thread.client, code)))


@runtime.entry
def cudaLibraryLoadFromFile(thread: Thread, library: Out[Pointer], path: Text) -> None:
    library.set(_load_library(thread, thread.client.read_file(path or "")))


@runtime.entry
def cudaLibraryUnload(thread: Thread, library: Pointer) -> None:
    binary = libraries.remove(library)
    binary.forget(thread)
    for context in [context for gpu in thread.system.gpus for context in gpu.contexts if binary in context.modules]:
        context.synchronize(thread.site)
        context.modules.pop(binary).unload()


@runtime.entry
def cudaLibraryGetKernel(thread: Thread, kernel: Out[Pointer], library: Pointer, name: Text) -> None:
    kernel.set(kernel_handle(thread, libraries.get(library), name or ""))


@runtime.entry
def cudaLibraryGetKernelCount(thread: Thread, count: Out[UInt], library: Pointer) -> None:
    count.set(len(libraries.get(library).image(thread).code.kernel_names))


@runtime.entry
def cudaLibraryEnumerateKernels(thread: Thread, found: Out[Pointer], most: UInt, library: Pointer) -> None:
    binary = libraries.get(library)
    found.set_many(kernel_handle(thread, binary, name) for name in list(binary.image(thread).code.kernel_names)[:most])


@runtime.entry("cudaLibraryGetGlobal", "cudaLibraryGetManaged")
def library_variable(thread: Thread, address: Ref[Pointer], size: Ref[Size], library: Pointer, name: Text) -> None:
    variable = libraries.get(library).module(thread, thread.context).variable(name or "")
    address.set_if_given(variable.address)
    size.set_if_given(variable.size)


@runtime.entry
def cudaGetKernel(thread: Thread, kernel: Out[Pointer], stub: Pointer) -> None:
    if stub not in kernels:
        raise DeviceError(Status.INVALID_FUNCTION, f"{stub:#x} is not a kernel")
    kernel.set(stub)


@runtime.entry
def cudaGetFuncBySymbol(thread: Thread, function: Out[Pointer], stub: Pointer) -> None:
    function.set(function_handle(function_in(thread, thread.context, stub)))
