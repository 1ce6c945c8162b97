"""In the bounds-checked mode an access outside an array stops the process, and says where."""

from __future__ import annotations

import ctypes
import multiprocessing
import os
import signal
from pathlib import Path
from typing import Annotated

import pytest

from vgpu.compiler.jit import Jit
from vgpu.native import bounds
from vgpu.native.compiler import compile_module
from vgpu.native.functions import NativeFunction, apart, native
from vgpu.native.intrinsics import copy_bytes, fill_bytes, stack_array
from vgpu.native.types import U8, U32, U64, PointsAt, Ptr, Struct

ROWS = 2


class Pair(Struct):
    both: Annotated[Ptr[U32], 2]


class Holder(Struct):
    inline: Annotated[Ptr[U32], 4]
    pairs: Annotated[Ptr[Pair], 4]
    columns: U64
    outside: Annotated[Ptr[U32], PointsAt("ROWS * columns")]
    spare: Annotated[Ptr[U32], 4]


@native
def member(holder: Holder, index: int) -> int:
    return holder.inline[index]  # member


@native
def stored(holder: Holder, index: int) -> None:
    holder.inline[index] += 1  # stored


@native
def of_structs(holder: Holder, index: int) -> int:
    return holder.pairs[index].both[1]  # of_structs


@native
def pointed_at(holder: Holder, index: int) -> int:
    return holder.outside[index]  # pointed_at


@native
def on_stack(holder: Holder, index: int) -> None:
    values = stack_array(U64, 4)
    values[index] = 1  # on_stack


@apart
def _read(values: Ptr[U32], index: int) -> int:
    return values[index]  # passed


@native
def passed(holder: Holder, index: int) -> int:
    return _read(holder.inline, index)


@native
def _choose(holder: Holder, index: int) -> Ptr[U32]:
    return holder.inline if index else holder.pairs[0].both


@native
def returned(holder: Holder, index: int) -> int:
    return _choose(holder, index)[index]  # returned


@native
def sliced(holder: Holder, index: int) -> int:
    return Ptr[U8](holder.inline.address)[8:12][index]  # sliced


@native
def slice_end(holder: Holder, index: int) -> int:
    return holder.inline[index : index + 1][0]  # slice_end


@native
def cast(holder: Holder, index: int) -> int:
    return Ptr[U8](holder.inline.address + 4 * index)[3]  # cast


@native
def filled(holder: Holder, index: int) -> None:
    fill_bytes(holder.inline.address + 4 * index, 0, 4)  # filled


@native
def copied(holder: Holder, index: int) -> None:
    copy_bytes(holder.spare.address, holder.inline.address + 4 * index, 4)  # copied


# Each reaches an array of four with its index.
FUNCTIONS = [
    member,
    stored,
    of_structs,
    pointed_at,
    on_stack,
    passed,
    returned,
    sliced,
    slice_end,
    cast,
    filled,
    copied,
]


def new_jit(checked):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(bounds.VARIABLE, str(int(checked)))
        return Jit()


@pytest.fixture(scope="module")
def jit():
    return new_jit(checked=True)


def outcome(jit, function, index):
    """The exit code of a process that makes the call, and what it says."""
    holder, outside = Holder.new(), (ctypes.c_uint32 * 8)()
    holder.columns, holder.outside = 2, Ptr(ctypes.addressof(outside))
    compiled = jit.callable(NativeFunction.of(function), 2)
    reading, writing = os.pipe()

    def call():
        signal.signal(signal.SIGABRT, signal.SIG_DFL)
        bounds.error_descriptor = writing
        compiled(holder.address, index)

    child = multiprocessing.get_context("fork").Process(target=call)
    child.start()
    os.close(writing)
    with open(reading) as pipe:
        said = pipe.read()
    child.join()
    return child.exitcode, said


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_ends_of_an_array_pass_and_their_neighbours_stop_at_their_line(jit, function):
    lines = Path(__file__).read_text().splitlines()
    line = next(number for number, text in enumerate(lines, 1) if text.endswith(f"# {function.__name__}"))
    name = "_read" if function is passed else function.__name__
    assert outcome(jit, function, 0) == outcome(jit, function, 3) == (0, "")
    for index in (-1, 4):
        code, said = outcome(jit, function, index)
        assert code == -signal.SIGABRT
        assert f"in {name} (" in said and f"test_bounds.py:{line})" in said


def test_the_message_gives_the_access_and_the_sizes(jit):
    assert "holder.inline[index] reaches 4 bytes at offset 20 of an array of 16 bytes" in outcome(jit, member, 5)[1]


def test_the_cache_keeps_the_modes_apart(monkeypatch, tmp_path):
    monkeypatch.setenv("VGPU_CACHE_DIR", str(tmp_path))
    codes = [outcome(new_jit(checked), member, 4)[0] for checked in (False, True, False)]
    assert codes == [0, -signal.SIGABRT, 0]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_no_trace_is_left_when_it_is_off(function):
    text = compile_module(NativeFunction.of(function)).text
    assert "bounds.check" not in text and bounds.EXTENT not in text


def test_the_default_tests_use_it(request):
    assert bounds.VARIABLE in os.environ or request.config.option.markexpr != "not slow"
