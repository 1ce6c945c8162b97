"""For frameworks that compute on the CPU, unasked, when they cannot use a GPU."""

from __future__ import annotations

import ctypes
import os

from . import device


def gpus_are_hidden() -> bool:
    """The usual way to choose the CPU."""
    return os.environ.get("CUDA_VISIBLE_DEVICES", "0").strip().partition(",")[0] in ("", "-1")


def report_fallback(message: str) -> None:
    device.entry("vgpuFellBack", ctypes.c_char_p)(message.encode())
