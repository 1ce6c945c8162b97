"""Modules and libraries of device code that a program loads itself."""

from vgpu.api.cuda import libraries, registration
from vgpu.api.cuda.driver import functions, modules
from vgpu.api.cuda.driver.modules import module_handle
from vgpu.api.hip.code import image_at, image_of
from vgpu.api.hip.launches import launch_between
from vgpu.api.hip.library import hip
from vgpu.device.status import Status, require
from vgpu.device.work.kernels import Shape
from vgpu.device.work.modules import Image, Module
from vgpu.errors import Unsupported
from vgpu.server.handles import StreamHandle
from vgpu.server.registry import Binary, FunctionHandle
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Pointer, Size, Text, UInt

_EXTENDED_PARAMETERS = "P18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_"

hip.share(registration.cudaGetFuncBySymbol, "hipGetFuncBySymbol")
hip.share(modules.cuModuleUnload, "hipModuleUnload")
hip.share(modules.cuModuleGetFunction, "hipModuleGetFunction")
hip.share(modules.cuModuleGetGlobal_v2, "hipModuleGetGlobal")
hip.share(functions.cuLaunchKernel, "hipModuleLaunchKernel")
hip.share(functions.cuLaunchCooperativeKernel, "hipModuleLaunchCooperativeKernel")
hip.share(functions.cuLaunchKernelEx, "hipDrvLaunchKernelEx")
hip.share(functions.cuFuncGetAttribute, "hipFuncGetAttribute")
hip.share(modules.cuModuleGetFunctionCount, "hipModuleGetFunctionCount")
hip.share(libraries.cudaLibraryUnload, "hipLibraryUnload")
hip.share(libraries.cudaLibraryGetKernel, "hipLibraryGetKernel")
hip.share(libraries.cudaLibraryGetKernelCount, "hipLibraryGetKernelCount")
hip.share(libraries.cudaLibraryEnumerateKernels, "hipLibraryEnumerateKernels")
hip.share(libraries.cudaLibraryGetGlobal, "hipLibraryGetGlobal")
hip.share(modules.cuKernelGetLibrary, "hipKernelGetLibrary")
hip.share(modules.cuKernelGetFunction, "hipKernelGetFunction")
hip.share(functions.cuKernelGetName, "hipKernelGetName")


def _image_in_file(thread: Thread, path: str | None) -> Image:
    from vgpu.amdgpu.bundle import reader_of

    return image_of(reader_of(thread.client.read_file(path or "")), thread.system.profile)


@hip.entry
def hipLibraryLoadFromFile(thread: Thread, library: Out[Pointer], path: Text) -> None:
    """HIP ignores the options that follow, here and in the next call."""
    image = _image_in_file(thread, path)
    library.set(libraries.libraries.add(thread, Binary(lambda _: image)))


@hip.entry
def hipLibraryLoadData(thread: Thread, library: Out[Pointer], code: Pointer) -> None:
    image = image_at(thread, code)
    library.set(libraries.libraries.add(thread, Binary(lambda _: image)))


@hip.entry
def hipModuleLoad(thread: Thread, module: Out[Pointer], path: Text) -> None:
    image = _image_in_file(thread, path)
    module.set(module_handle(thread, Module(thread.context, image)))


@hip.entry("hipModuleLoadData", "hipModuleLoadDataEx", "hipModuleLoadFatBinary")
def hipModuleLoadData(thread: Thread, module: Out[Pointer], code: Pointer) -> None:
    """HIP ignores the options that may follow."""
    module.set(module_handle(thread, Module(thread.context, image_at(thread, code))))


@hip.entry(
    "hipOccupancyMaxPotentialBlockSize",
    "hipModuleOccupancyMaxPotentialBlockSize",
    "hipModuleOccupancyMaxPotentialBlockSizeWithFlags",
)
def best_block(
    thread: Thread, grid: Out[Int], block: Out[Int], function: FunctionHandle, shared: Size, limit: Int
) -> None:
    functions.cuOccupancyMaxPotentialBlockSize(thread, grid, block, function, 0, shared, limit)


@hip.entry(
    "hipExtModuleLaunchKernel",
    "hipHccModuleLaunchKernel",
    f"_Z24hipExtModuleLaunchKernel{_EXTENDED_PARAMETERS}j",
    f"_Z24hipHccModuleLaunchKernel{_EXTENDED_PARAMETERS}",
    traced=True,
)
def launch_threads(
    thread: Thread,
    function: FunctionHandle,
    threads_x: UInt,
    threads_y: UInt,
    threads_z: UInt,
    block_x: UInt,
    block_y: UInt,
    block_z: UInt,
    shared: Size,
    stream: StreamHandle,
    arguments: Pointer,
    extra: Pointer,
    start: Pointer,
    stop: Pointer,
) -> None:
    """The grid is given in threads."""
    require(block_x and block_y and block_z, "the block is empty", Status.INVALID_CONFIGURATION)
    if threads_x % block_x or threads_y % block_y or threads_z % block_z:
        raise Unsupported("a grid that is not made of whole blocks is not supported.")
    shape = Shape(
        (threads_x // block_x, threads_y // block_y, threads_z // block_z), (block_x, block_y, block_z), shared
    )
    launch_between(
        thread, function, stream, shape, functions.arguments_of(thread, function, arguments, extra), start, stop
    )
