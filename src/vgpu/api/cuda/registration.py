"""The calls that nvcc's start-up code makes."""

from vgpu.api.cuda.runtime import runtime
from vgpu.device.status import DeviceError, Status, require
from vgpu.device.work.modules import Image
from vgpu.server.registry import Binary, binaries, function_handle, function_in, kernels, variables
from vgpu.server.thread import Thread
from vgpu.server.types import Out, Pointer, UInt


@runtime.entry("__cudaRegisterFatBinary", deferred=True)
def register_binary(thread: Thread, wrapper: Pointer) -> None:
    def read(user: Thread) -> Image:
        from vgpu.api.cuda.images import registered_image

        return registered_image(user.client, wrapper, user.system)

    def suitable_gpu(capability: int) -> str | None:
        from vgpu.api.cuda.images import gpu_for

        newest_first = reversed(list(binaries.of(thread).items()))
        wrappers = [key for key, each in newest_first if each.vendor == "nvidia" and each.keys]
        return gpu_for(thread.client, wrappers, capability, is_bridged=thread.session.settings.pytorch == "bridge")

    binaries.of(thread)[wrapper] = Binary(read)
    thread.session.vendors_with_code.add("nvidia")
    thread.session.suitable_gpu = suitable_gpu


@runtime.entry("__cudaRegisterFatBinaryEnd", "__cudaRegisterUnifiedTable", deferred=True)
def end_registration(thread: Thread, wrapper: Pointer) -> None:
    """Loading waits for the first use."""


@runtime.entry("__cudaUnregisterFatBinary", deferred=True)
def unregister_binary(thread: Thread, wrapper: Pointer) -> None:
    if binary := binaries.of(thread).pop(wrapper, None):
        binary.forget(thread)


@runtime.entry("__cudaRegisterFunction", deferred=True)
def register_kernel(thread: Thread, wrapper: Pointer, stub: Pointer, _device_stub: Pointer, name: Pointer) -> None:
    binaries.of(thread)[wrapper].add(kernels.of(thread), stub, name)


@runtime.entry("__cudaRegisterVar", deferred=True)
def register_variable(thread: Thread, wrapper: Pointer, shadow: Pointer, _address: Pointer, name: Pointer) -> None:
    binaries.of(thread)[wrapper].add(variables.of(thread), shadow, name)


@runtime.entry("__cudaRegisterManagedVar", deferred=True)
def register_managed(thread: Thread, wrapper: Pointer, pointer: Pointer, _address: Pointer, name: Pointer) -> None:
    binaries.of(thread)[wrapper].managed.append((pointer, name))


@runtime.entry("__cudaInitModule")
def load_managed_variables(thread: Thread, wrapper: Pointer) -> UInt:
    """The host is about to touch a managed variable."""
    binaries.of(thread)[wrapper].module(thread, thread.context)
    return True


@runtime.entry
def cudaGetKernel(thread: Thread, kernel: Out[Pointer], stub: Pointer) -> None:
    if stub not in kernels.of(thread):
        raise DeviceError(Status.INVALID_FUNCTION, f"{stub:#x} is not a kernel")
    kernel.set(stub)


@runtime.entry
def cudaGetFuncBySymbol(thread: Thread, function: Out[Pointer], stub: Pointer) -> None:
    require(stub in kernels.of(thread), f"{stub:#x} is not a kernel", Status.INVALID_FUNCTION)
    function.set(function_handle(thread, function_in(thread, thread.context, stub)))
