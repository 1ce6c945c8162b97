"""cuSOLVER's handle, matrices and ways of calling, for its areas."""

from functools import cache

import numpy as np

from sweep.areas._outcomes import CUDA_TYPES, work
from sweep.calling import Device, Library, made, numbers

solver = Library("libcusolver.so.12")
LETTERS = {"f4": "S", "f8": "D", "c8": "C", "c16": "Z"}
REAL = {"f4": "f4", "f8": "f8", "c8": "f4", "c16": "f8"}
TYPES = list(LETTERS)
APIS = ["classic", "typed"]
FILLS = [0, 1, 2, -1]
PADS = [1, 0, -1]  # how far a leading dimension is above the number of rows
LOWER, UPPER = 0, 1
_COMPLEX_NAMES = {"syev": "heev", "orgq": "ungq", "ormq": "unmq"}


@cache
def handle():
    return made(solver.cusolverDnCreate)


@cache
def parameters():
    return made(solver.cusolverDnCreateParams)


def general(t, *shape):
    """With no two candidates for a pivot alike."""
    shape = [max(size, 0) for size in shape]
    return numbers(t, *shape) + numbers(t, *shape) / 64


def hermitian(t, n, batch=()):
    """Positive definite, with eigenvalues well apart."""
    a, n = general(t, *batch, n, n), max(n, 0)
    return ((a + a.conj().swapaxes(-1, -2)) / 8 + np.diag(np.roll(np.arange(n), 2) * 2 + 3)).astype(t)


def spoiled(a, content):
    a = a.copy()
    if content == "zero":
        a[...] = 0
    elif content == "singular":
        a[..., 2, :] = a[..., :, 2] = 0
    elif content:
        a[..., 1, 1] = float(content)
    return a


class Matrix:
    """Unpacks to its data and its leading dimension."""

    def __init__(self, values, pad=1):
        *batch, self.rows, columns = values.shape
        self.leading, self.kind = self.rows + pad, CUDA_TYPES[values.dtype.str[1:]]
        self.stored = np.full((*batch, max(columns, 1), max(self.rows, self.leading, 1)), 9, values.dtype)
        self.stored[..., :columns, : self.rows] = values.swapaxes(-1, -2)
        self.data, self.columns = Device(self.stored), columns

    def __iter__(self):
        return iter((self.data, self.leading))

    @property
    def typed(self):
        return self.kind, *self

    @property
    def pointers(self):
        starts = self.data.address + np.arange(len(self.stored), dtype="u8") * self.stored[0].nbytes
        return Device(starts), self.leading

    def get(self):
        return self.data.get()

    def values(self):
        return self.get()[..., : self.columns, : self.rows].swapaxes(-1, -2)


def routine(t, name):
    stem = _COMPLEX_NAMES.get(name[:4], name[:4]) if t[0] == "c" else name[:4]
    return f"cusolverDn{LETTERS[t]}{stem}{name[4:]}"


def new_info(count=1):
    return Device(np.full(max(count, 1), 77, "i4"))


def sized(t, name, *arguments, after=()):
    """The status of a _bufferSize call, and the work space to pass."""
    size = np.zeros((), "i4")
    status = solver[routine(t, name) + "_bufferSize"](handle(), *arguments, size, *after)
    return status, (work(), 1 << 20 if status else int(size))


def classic(t, name, *arguments, asked=None, after=(), count=1):
    """Gives the status, that of the _bufferSize call, and info."""
    (first, space), info = sized(t, name, *asked or arguments, after=after), new_info(count)
    return solver[routine(t, name)](handle(), *arguments, *space, info, *after), first, info.get()


def typed(name, *arguments, asked=None, after=(), count=1, with_parameters=True):
    start, sizes, info = (handle(), *[parameters()] * with_parameters), np.zeros(2, "u8"), new_info(count)
    first = solver[f"cusolverDnX{name}_bufferSize"](*start, *asked or arguments, sizes[:1], sizes[1:], *after)
    on_device, on_host = (1 << 22, 1 << 22) if first else sizes
    space = work(), on_device, np.zeros(on_host + 1, "u1"), on_host
    return solver[f"cusolverDnX{name}"](*start, *arguments, *space, info, *after), first, info.get()


def plainly(name, *arguments, after=(), count=1):
    """For routines with no work space."""
    info = new_info(count)
    return solver[name](handle(), *arguments, info, *after), 0, info.get()


def then(statuses, *outputs):
    """Adds the outputs, which may be functions, if the call has succeeded."""
    return statuses if statuses[0] else (*statuses, *(getattr(each, "get", each)() for each in outputs))
