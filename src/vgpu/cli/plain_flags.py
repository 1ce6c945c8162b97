"""Reads the usual command lines of `vgpu run` without argparse, which would add a third to a brief run."""

from vgpu.settings import OPTIONS, RUN_KEYS

_BY_FLAG = {OPTIONS[key].flag: OPTIONS[key] for key in RUN_KEYS}


def read_plainly(line: list[str]) -> tuple[list[str], dict[str, object]] | None:
    """The program's words and the settings' flags. None for any line that has more to it, or a mistake."""
    words = list(line)
    given: dict[str, list[str]] = {}
    while words and words[0].startswith("-"):
        flag, equals, value = words.pop(0).partition("=")
        option = _BY_FLAG.get(flag)
        if not option or (equals and not option.metavar):
            return None
        if not option.metavar:
            value = "1"
        elif not equals and words:
            value = words.pop(0)
        if not value or value.startswith("-"):
            return None
        given.setdefault(option.key, []).append(value)
    if not words:
        return None
    return words, {key: values if key == "check" else values[-1] for key, values in given.items()}
