"""Fails the run if XGBoost is asked for a GPU and would train on the CPU, about which it only warns."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Iterable, Mapping

import xgboost

from .. import fallbacks

Parameters = Mapping[str, object] | Iterable[tuple[str, object]] | str


def install() -> None:
    set_own = xgboost.Booster.set_param

    @functools.wraps(set_own)
    def set_param(self: xgboost.Booster, params: Parameters, value: object = None) -> None:
        pairs = [(params, value)] if isinstance(params, str) else _pairs_of(params)
        if any(key == "device" and str(given).startswith(("cuda", "gpu")) for key, given in pairs):
            _require_gpu()
        set_own(self, pairs)  # a key may come several times, so these stay pairs

    xgboost.Booster.set_param = set_param


def _pairs_of(params: Mapping[str, object] | Iterable[tuple[str, object]]) -> list[tuple[str, object]]:
    return list(params.items() if isinstance(params, Mapping) else params)


def _require_gpu() -> None:
    if fallbacks.gpus_are_hidden():
        return
    if not xgboost.build_info()["USE_CUDA"]:
        reason = "this build has no CUDA code, which `pip install xgboost` brings"
    elif ctypes.CDLL("libcudart.so.13").cudaGetDeviceCount(ctypes.byref(ctypes.c_int())):
        reason = "it finds no NVIDIA GPU. Choose one, as with --gpu nvidia/h100"
    else:
        return
    fallbacks.report_fallback(
        f"XGBoost cannot use the simulated GPU, and computes on the CPU: {reason}. "
        'If the CPU is what you want, set device="cpu".'
    )
