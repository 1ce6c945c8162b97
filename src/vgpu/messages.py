"""What vgpu tells the user. Standard output belongs to the program."""

import contextlib
import os

_said: set[str] = set()


def printable(text: str) -> str:
    """A program's output must neither drive the terminal nor break XML."""
    return "".join(char if char.isprintable() or char in "\n\t" else ascii(char)[1:-1] for char in text)


def say(text: str) -> None:
    """One write, so that the messages of several threads and processes do not mix."""
    with contextlib.suppress(OSError):
        os.write(2, f"vgpu: {text}\n".encode(errors="backslashreplace"))


def say_once(text: str) -> None:
    if text not in _said:
        _said.add(text)
        say(text)


def internal_error(doing: str, error: BaseException) -> str:
    """The message for an exception that nothing expected."""
    import traceback

    if os.environ.get("VGPU_DEBUG"):
        say("".join(traceback.format_exception(error)))
    place = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error in {doing}: {type(error).__name__}: {error} ({os.path.basename(place.filename)}:"
        f"{place.lineno}). This is a fault of vgpu's; VGPU_DEBUG=1 shows the details for a bug report."
    )
