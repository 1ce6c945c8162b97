"""What `vgpu debug` and the debugger in a device process tell each other."""

from __future__ import annotations

import enum
from typing import NamedTuple

from vgpu.errors import VgpuError

Dim3 = tuple[int, int, int]


class DebuggerError(VgpuError):
    """A command that cannot be carried out. The session goes on."""


class Trigger(enum.Enum):
    """Of a watchpoint."""

    CHANGE = "watchpoint"
    READ = "read watchpoint"
    ACCESS = "access watchpoint"


class Watched(NamedTuple):
    """Memory, as one process names it."""

    process: int
    launch: int | None  # for shared and local memory, which last no longer
    handle: int  # of the value, in that process
    expression: str


class Point(NamedTuple):
    """A breakpoint at a line or a function, or a watchpoint."""

    number: int
    file: str = ""
    line: int = 0
    function: str = ""
    watched: Watched | None = None
    trigger: Trigger = Trigger.CHANGE
    condition: str = ""
    temporary: bool = False
    enabled: bool = True


class Wishes(NamedTuple):
    """Sent when a process joins, and after each change."""

    points: tuple[Point, ...] = ()
    records_all: bool = False
    stops_at_launch: bool = False


class Go(enum.Enum):
    CONTINUE = enum.auto()
    STEP = enum.auto()
    NEXT = enum.auto()
    FINISH = enum.auto()
    TO_THREAD = enum.auto()  # to a time at which a thread is running
    TO_WRITE = enum.auto()  # the last one to some memory, or else the other access of the race at hand


class Motion(NamedTuple):
    go: Go = Go.CONTINUE
    backwards: bool = False
    thread: tuple[Dim3, Dim3] | None = None  # its block, and itself
    memory: Watched | None = None


class Interrupt(NamedTuple):
    """Asks for a stop as soon as a kernel runs."""

    wanted: bool = True  # False withdraws that, since another process has stopped


class Question(NamedTuple):
    """A call of a method of `Inspector`, or of `Traveller.start` or `go_on`."""

    method: str
    arguments: tuple[object, ...]


class Answer(NamedTuple):
    result: object
    error: str = ""


class Placed(NamedTuple):
    """These breakpoints lie in a kernel that has been launched."""

    numbers: frozenset[int]


class Shown(NamedTuple):
    """A value."""

    name: str
    text: str
    type: str = ""
    handle: int = 0  # good until the program goes on
    parts: int = 0  # members or elements
    is_array: bool = False


class FrameInfo(NamedTuple):
    function: str
    file: str
    line: int
    is_kernel: bool = False


class Focus(NamedTuple):
    kernel: str
    launch: int
    grid: Dim3
    block_size: Dim3
    block: Dim3
    thread: Dim3
    warp: int
    lane: int
    warp_size: int


class ThreadRun(NamedTuple):
    """Neighbouring threads that are all in one state."""

    first: tuple[Dim3, Dim3]
    last: tuple[Dim3, Dim3]
    threads: int
    state: str  # empty for those that are running
    file: str
    line: int
    has_focus: bool


class Reason(enum.Enum):
    """The values are those of the Debug Adapter Protocol."""

    BREAKPOINT = "breakpoint"
    WATCHPOINT = "data breakpoint"
    FINDING = "exception"
    STEP = "step"
    ENTRY = "entry"
    INTERRUPT = "pause"
    MOVED = "goto"


class Stop(NamedTuple):
    reason: Reason
    focus: Focus
    point: int = 0  # its number
    text: str = ""  # what there is to say besides
