"""A finding, or work that was not done, in the form that journals and JSON reports have it."""

import enum
from typing import NotRequired, TypedDict

NOT_RUN = "not-run"  # the kind of a record of work that was not done


class Cause(enum.StrEnum):
    """Why work was not done."""

    UNSUPPORTED = "unsupported"
    NO_CODE = "no-code"
    STEP_LIMIT = "max-steps"
    STUCK = "stuck"  # it waited for something that could never come
    DROPPED = "dropped"
    UNCHECKED = "unchecked"  # it ran, but without the checks that were asked for
    HOST = "host"  # the machine that runs vgpu lacks memory, or a permission
    INTERNAL_ERROR = "internal-error"


class StackFrame(TypedDict):
    file: str
    line: int
    function: str


class Place(TypedDict):
    file: str | None
    line: int | None
    role: str
    note: str
    stack: list[StackFrame]


class Record(TypedDict):
    """Some kinds have further fields, such as the block and the thread."""

    kind: str
    message: str
    kernel: str | None
    locations: list[Place]
    count: int
    fix: NotRequired[str]
    replay: NotRequired[str]
    cause: NotRequired[str]
    call: NotRequired[str | None]


def source_lines(record: Record) -> list[tuple[str, int, str]]:
    """The file, line and role of each place that has a line."""
    return [(at["file"], at["line"], at["role"]) for at in record["locations"] if at["file"] and at["line"]]
