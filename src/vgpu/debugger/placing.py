"""Finds the sites at which a breakpoint stops, and the blocks in which it can."""

from __future__ import annotations

import os
from collections import defaultdict

import numpy as np

from vgpu.debugger.messages import Point
from vgpu.debugger.recording.history import Truths
from vgpu.debugger.recording.launches import Code, Frame, Recording
from vgpu.debugger.values.expressions import may_hold
from vgpu.debugger.values.scopes import BlockScope


def is_same_file(asked: str, path: str) -> bool:
    """A relative name may be any end of the path."""
    asked, path = os.path.normpath(asked), os.path.normpath(path)
    return f"/{path}".endswith(f"/{asked}") or os.path.realpath(asked) == os.path.realpath(path)


def _is_named(asked: str, function: str) -> bool:
    asked = asked.partition("(")[0].replace(" ", "")
    names = function.replace(" ", ""), function.partition("<")[0]
    return any(name == asked or name.endswith(f"::{asked}") for name in names)


class Placer:
    """For one compiled kernel."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._placed: dict[tuple[str, int, str], list[int]] = {}

    def sites_of(self, point: Point) -> list[int]:
        key = point.file, point.line, point.function
        if key not in self._placed:
            self._placed[key] = self._at_function(point.function) if point.function else self._at_line(*key[:2])
        return self._placed[key]

    def _copies(self) -> dict[object, list[tuple[int, Frame]]]:
        """The lines of each copy of a function, in the order of the code. Inlined code counts in its callers too."""
        copies: dict[object, list[tuple[int, Frame]]] = defaultdict(list)
        for number, site in enumerate(self._code.table.sites):
            frames = self._code.frames(number) if site.starts_line else []
            own = [frame for frame in frames if frame.activation == site.activation]
            for depth, frame in enumerate(own):
                callers = tuple(outer.call.place for outer in own[depth + 1 :])
                entry = frame.call.scopes[-1].offset if frame.call.scopes else None
                copies[site.activation, frame.call.function, callers, entry].append((number, frame))
        return copies

    def _at_function(self, name: str) -> list[int]:
        activations = self._code.table.activations
        return [
            lines[0][0]
            for lines in self._copies().values()
            if _is_named(name, lines[0][1].call.function)
            or (name == activations[lines[0][1].activation].symbol and self._is_outermost(*lines[0]))
        ]

    def _is_outermost(self, site: int, frame: Frame) -> bool:
        return [each for each in self._code.frames(site) if each.activation == frame.activation][-1] is frame

    def _at_line(self, file: str, line: int) -> list[int]:
        """A line with no code stands for the next that has some, if a function lies around it."""
        table, copies = self._code.table, list(self._copies().values())
        paths = {frame.call.place[0] for lines in copies for _, frame in lines if frame.call.place}
        paths = {path for path in paths if is_same_file(file, path)}
        later: list[list[tuple[int, int, bool]]] = []
        for lines in copies:
            own = [
                (f.call.place[1], site, bool(f.call.scopes))
                for site, f in lines
                if f.call.place and f.call.place[0] in paths
            ]
            heading = table.activations[lines[0][1].activation].heading if self._is_outermost(*lines[0]) else ()
            if own and min([*(each[0] for each in own), *(at for path, at in heading[-1:] if path in paths)]) <= line:
                later.append([each for each in own if each[0] >= line])
        nearest = min((each[0] for own in later for each in own), default=0)
        # Unoptimised code enters a line at its first instruction. Optimised code can have a copy in each straight run.
        first: dict[object, int] = {}
        for copy, own in enumerate(later):
            for at, site, is_unoptimised in own:
                if at == nearest:
                    first.setdefault((copy, -1 if is_unoptimised else table.sites[site].run), site)
        return sorted(set(first.values()))


def blocks_that_may_stop(recording: Recording, points: list[Point]) -> Truths:
    """As far as their conditions tell from `blockIdx` and the launch's shape."""
    scope, wanted = BlockScope(recording, np.arange(recording.blocks)), np.zeros(recording.blocks, bool)
    for point in points:
        wanted |= may_hold(point.condition, scope) if point.condition else True
    return wanted
