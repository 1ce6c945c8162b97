"""GPU profiles: one data file for each card, over the defaults of its architecture."""

import marshal
import os

from vgpu.paths import cache_folder
from vgpu.profiles import catalogue
from vgpu.profiles.catalogue import ids, resolve
from vgpu.profiles.profile import Board, Profile, from_dict

__all__ = ["Board", "Profile", "ids", "load", "resolve"]

_Stamp = tuple[str, int, int]


def load(name: str) -> Profile:
    """The profile for a catalogue name (`nvidia/l4`, `L4`) or a file. Raises `VgpuError`."""
    gpu_id = resolve(name)
    # Parsing YAML costs more than the rest of a small run's start, so the checked result is kept.
    cache_file = os.path.join(cache_folder("profiles"), catalogue.file_of(gpu_id).replace("/", "%")[-200:])
    return _read_cached(cache_file, gpu_id) or _parse_and_cache(cache_file, gpu_id)


def _stamp(path: str) -> _Stamp:
    status = os.stat(path)
    return path, status.st_ctime_ns, status.st_size


def _read_cached(cache_file: str, gpu_id: str) -> Profile | None:
    try:
        with open(cache_file, "rb") as file:
            stamps, fields = marshal.loads(file.read())
        if fields["id"] == gpu_id and all(_stamp(stamp[0]) == stamp for stamp in stamps):
            return from_dict(fields)
    except (OSError, EOFError, ValueError, TypeError, LookupError):
        pass
    return None


def _parse_and_cache(cache_file: str, gpu_id: str) -> Profile:
    from vgpu.profiles import parser, profile

    result, files = parser.parse(gpu_id)
    try:
        stamps = [_stamp(path) for path in (*files, parser.__file__, profile.__file__)]
        partial = f"{cache_file}.{os.getpid()}"
        with open(partial, "wb") as file:
            marshal.dump((stamps, result.as_dict()), file)
        os.replace(partial, cache_file)
    except OSError:
        pass  # a read-only or full cache only costs time
    return result
