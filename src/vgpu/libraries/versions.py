"""Declares the vendors' libraries by their releases, and the calls with which they tell their versions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated

from vgpu.device.host import Trait
from vgpu.device.status import Status
from vgpu.server.accepted import Choice, numbers
from vgpu.server.library import Library
from vgpu.server.thread import Thread
from vgpu.server.types import Int, Out, Ref

_QUERIES = "Get|Query|Logger"
_PARTS = numbers(range(3))
Property = Annotated[int, Choice("property", _PARTS, in_library={"cuFFT": Choice("property", _PARTS, status=3)})]


def library_traits(queries: str = _QUERIES) -> dict[Trait, str]:
    """`queries` is the pattern of the calls that only ask, if any do."""
    return {Trait.COMPUTED_ON_HOST: ".", Trait.ASYNCHRONOUS: "Async", **({Trait.QUERY: queries} if queries else {})}


def nvidia_library(
    title: str,
    releases: Mapping[int, tuple[int, int, int]],
    status: Callable[[Status], int],
    names: str,
    queries: str = _QUERIES,
    needs: str = "",
) -> Library:
    """`releases` gives the major, minor and patch level that each of the library's files stands for."""
    stem = title.lower().replace("blaslt", "blasLt")  # as its file and its calls spell it
    files = {major: f"lib{stem}.so.{major}" for major in releases}
    library = Library(
        title,
        files,
        status=status,
        names=names,
        symbol_version="{soname}",
        traits=library_traits(queries),
        vendor="nvidia",
        needs=needs,
    )

    @library.entry(f"{stem}GetProperty")
    def entry(thread: Thread, which: Property, value: Out[Int]) -> None:
        value.set(releases[thread.version][which])

    return library


def amd_library(title: str, majors: Sequence[int], status: Callable[[Status], int], queries: str = _QUERIES) -> Library:
    """Its names are in a file that is called after it. The first of its `majors` answers to the plain file name."""
    stem = title.lower()
    return Library(
        title,
        {major: f"lib{stem}.so.{major}" for major in majors},
        status=status,
        names=f"{stem}_names.txt",
        traits=library_traits(queries),
        vendor="amd",
        preload=False,
    )


def tell_version(thread: Thread, version: Ref[int], releases: Mapping[int, tuple[int, int, int]], major: int) -> None:
    """`major` is what the major version is multiplied by."""
    release = releases[thread.version]
    version.set(release[0] * major + release[1] * 100 + release[2])
