"""Operators in CUDA graphs. The device process calls back for each when a replay reaches it."""

from __future__ import annotations

import ctypes
import functools
import sys
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeVar

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from . import streams
from .views import plain_dispatch

META = torch.device("meta")
T = TypeVar("T")


class Node(NamedTuple):
    name: str
    compute: Callable[[], object]
    results: list[torch.Tensor]  # views of where the new tensors among its results go


_nodes: list[Node] = []


def without_data(tensor: torch.Tensor) -> torch.Tensor:
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype, device=META)


def with_zeros(tensor: torch.Tensor) -> torch.Tensor:
    return torch.zeros_like(tensor, device="cpu")


def frozen(arguments: T) -> T:
    """A card reads an operand on the CPU at the capture, and never again."""
    return tree_map_only(torch.Tensor, lambda tensor: tensor.clone() if tensor.is_cpu else tensor, arguments)


def add(gpu: int, name: str, reads: Iterable[torch.Tensor], writes: Iterable[torch.Tensor], node: Node) -> None:
    _nodes.append(node)
    streams.capture(gpu, name, reads, writes, _callback, len(_nodes) - 1)


def _replay(number: int) -> int:
    node = _nodes[number]
    try:
        with plain_dispatch():
            results = [each for each in tree_leaves(node.compute()) if isinstance(each, torch.Tensor)]
            for target, result in zip(node.results, results, strict=bool(node.results)):
                if target.numel() and result.numel():  # the CPU leaves some results empty that a card has, and back
                    target.copy_(result)
    except Exception as error:
        print(f"vgpu: {node.name} failed in a CUDA graph: {error}", file=sys.stderr)
        return 1
    return 0


_callback = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(_replay)


def wait_after_replays() -> None:
    """The callbacks need the interpreter's lock, which a thread might hold when it next waits for the GPU."""
    replay = torch._C._CUDAGraph.replay

    @functools.wraps(replay)
    def replay_and_wait(graph: torch._C._CUDAGraph) -> None:
        replay(graph)
        streams.await_turn(torch.cuda.current_device())

    torch._C._CUDAGraph.replay = replay_and_wait
