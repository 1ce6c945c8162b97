"""libcudart."""

from vgpu.server.library import Library

runtime = Library(
    "CUDA runtime",
    {13: "libcudart.so.13", 12: "libcudart.so.12", 11: "libcudart.so.11.0"},
    names="runtime_names.txt",
    symbol_version="{soname}",
    per_thread_suffixes=("_ptsz", "_ptds"),
    sets_last_error=True,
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
