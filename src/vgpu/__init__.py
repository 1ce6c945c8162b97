"""vgpu runs unmodified CUDA and HIP programs on a simulated GPU."""

from vgpu.version import __version__ as __version__

__all__ = ["Finding", "Gpu", "Kernel", "KernelError", "Location", "Module", "Run", "VgpuError"]

TYPE_CHECKING = False  # importing `typing` would slow every command
if TYPE_CHECKING:
    from vgpu.errors import VgpuError
    from vgpu.python.gpu import Gpu, Kernel, Module
    from vgpu.python.results import Finding, KernelError, Location, Run


def __getattr__(name: str) -> object:
    """The Python API loads on first use."""
    if name not in __all__:
        raise AttributeError(f"module 'vgpu' has no attribute {name!r}")
    import importlib

    homes = {"VgpuError": "errors", "Gpu": "python.gpu", "Kernel": "python.gpu", "Module": "python.gpu"}
    return getattr(importlib.import_module(f"vgpu.{homes.get(name, 'python.results')}"), name)
