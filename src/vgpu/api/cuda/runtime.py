"""libcudart."""

from vgpu.device.host import Trait
from vgpu.server.library import Library

TRAITS = {  # the driver and HIP name their calls in the same way
    Trait.QUERY: "Get|Query|Occupancy|Profiler",
    Trait.WORK: "Launch|Memcpy|Memset",
    Trait.ASYNCHRONOUS: "Async",
    Trait.ASYNCHRONOUS_COPY: "Memcpy.*Async",
    Trait.KERNEL_LAUNCH: "Launch.*Kernel",
    Trait.CONFIGURATION_FIRST: "LaunchKernelEx",
    Trait.GRAPH_LAUNCH: "GraphLaunch",
}

runtime = Library(
    "CUDA runtime",
    {13: "libcudart.so.13", 12: "libcudart.so.12", 11: "libcudart.so.11.0"},
    names="runtime_names.txt",
    symbol_version="{soname}",
    per_thread_suffixes=("_ptsz", "_ptds"),
    sets_last_error=True,
    traits=TRAITS,
    vendor="nvidia",
    native={
        "__cudaPushCallConfiguration": "push_configuration",
        "__cudaPopCallConfiguration": "pop_configuration",
        "__cudaGetKernel": "kernel_of_stub",
        "cudaCreateChannelDesc": "channels_of",
        "cudaGetLastError": "take_last_error",
        "cudaPeekAtLastError": "peek_last_error",
    },
)
