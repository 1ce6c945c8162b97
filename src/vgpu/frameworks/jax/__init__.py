"""Lets JAX find the simulated GPUs, and fails the run if it takes the CPU unasked. See docs/jax.md."""

from __future__ import annotations

import functools
import importlib
import logging
import os
import pkgutil
from collections.abc import Mapping

import jax
from jax._src import hardware_utils, xla_bridge

from .. import fallbacks, xla


def install() -> None:
    """A script may set its variables after the import, so ours wait until JAX starts its back ends."""
    start_backends = xla_bridge.backends

    @functools.wraps(start_backends)
    def backends() -> Mapping[str, object]:
        if xla_bridge._backends:
            return start_backends()
        plugins = _gpu_plugins()
        _prepare(plugins)
        started = start_backends()
        if not {"cuda", "rocm"} & started.keys() and not _chose_cpu():
            _report_fallback(plugins)
        return started

    xla_bridge.backends = backends


def _chose_cpu() -> bool:
    platforms = set((jax.config.jax_platforms or jax.config.read("jax_platform_name") or "gpu").split(","))
    return fallbacks.gpus_are_hidden() or not platforms & {"gpu", "cuda", "rocm"}


def _gpu_plugins() -> list[str]:
    package = xla_bridge.jax_plugins
    found = pkgutil.iter_modules(package.__path__, "jax_plugins.") if package else ()
    return [module.name for module in found if "xla_cuda" in module.name]


def _prepare(plugins: list[str]) -> None:
    xla.configure()
    # Each array is then an allocation of its own, with exact bounds, and not a piece of three quarters of the GPU.
    os.environ.setdefault("XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async")
    for name in plugins:
        hardware_utils.has_visible_nvidia_gpu = lambda: True  # it looks for /dev/nvidia0
        # It would load NVIDIA's libraries by their paths, beside ours.
        vars(importlib.import_module(name))["_load_nvidia_libraries"] = lambda: None
        # On Blackwell it warns of a bug in that release of NVIDIA's cuBLAS.
        logging.getLogger(name).addFilter(lambda record: "TMEM" not in record.getMessage())


def _report_fallback(plugins: list[str]) -> None:
    if plugins:
        reason = xla_bridge._backend_errors.get("cuda", "its CUDA plugin did not start, as it has logged above")
    else:
        reason = "it has no CUDA plugin, which `pip install 'jax[cuda13]'` adds"
    fallbacks.report_fallback(
        f"JAX cannot use the simulated GPU, and computes on the CPU: {reason.rstrip('.')}. "
        "If the CPU is what you want, set JAX_PLATFORMS=cpu."
    )
