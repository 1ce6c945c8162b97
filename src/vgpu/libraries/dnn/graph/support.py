"""Which graphs a card has an engine for."""

from __future__ import annotations

from vgpu.libraries.dnn.graph.graphs import Graph
from vgpu.server.thread import Thread


def obstacle(thread: Thread, graph: Graph) -> str | None:
    return None
