"""A case's result as JSON, the files of them, and when two agree."""

import ctypes
import json
import lzma
from pathlib import Path

import numpy as np

# Of the largest magnitude in an array. Sums run in another order on a card.
TOLERANCES = {"f2": 1e-3, "f4": 5e-5, "c8": 5e-5, "f8": 1e-11, "c16": 1e-11}
CRASHED = "crashed"  # or hung. On a card that makes the case undefined, and it is not replayed


def near(values, tolerance):
    """Floats that need only agree to within this fraction of the largest. 0 asks for equal values."""
    values = np.asarray(values).ravel()
    parts = [*values.real, *values.imag] if values.dtype.kind == "c" else values
    return {"tolerance": tolerance, "floats": [float(str(each)) for each in parts]}


def plain(value):
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    if isinstance(value, np.ndarray | np.generic):
        tolerance = TOLERANCES.get(value.dtype.str[1:])
        return value.ravel().tolist() if tolerance is None else near(value, tolerance)
    if isinstance(value, ctypes._SimpleCData):
        return plain(value.value)
    if isinstance(value, float):
        return near(value, 0)
    return value.decode("latin-1") if isinstance(value, bytes) else value


def agree(ours, cards):
    if isinstance(ours, list) and isinstance(cards, list):
        return len(ours) == len(cards) and all(map(agree, ours, cards))
    if isinstance(ours, dict) and isinstance(cards, dict):
        got, wanted = np.array(ours["floats"]), np.array(cards["floats"])
        allowed = ours["tolerance"] * np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        return got.shape == wanted.shape and np.allclose(got, wanted, rtol=0, atol=allowed, equal_nan=True)
    return ours == cards


def save(path, recording):
    Path(path).write_bytes(lzma.compress(json.dumps(recording, separators=(",", ":")).encode()))


def load(path):
    """Has the card's name as "card", each case's result under "results", and the entry points "called"."""
    return json.loads(lzma.decompress(Path(path).read_bytes()))
