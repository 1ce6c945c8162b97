"""Finds the texels under a sample, and their weights."""

from __future__ import annotations

from typing import Annotated

from vgpu.ir.images import ONE, Addressing, Image, Level
from vgpu.ir.spaces import Space
from vgpu.native.functions import cold, inlined, native
from vgpu.native.intrinsics import below, float_bits, float_from_bits, floor, rarely, stack_array
from vgpu.native.types import F64, I64, Ptr, Struct
from vgpu.runtime.memory import locate
from vgpu.runtime.state import Action, Region, Strand
from vgpu.runtime.units.filtering import Taps, add_tap
from vgpu.runtime.units.images import texel_bytes

CENTRE = (ONE - 1) / 2  # half a texel, less half a step so that cutting rounds
_FAR = 2.0**30
_SMALLEST_NORMAL = 2.0**-126


class Sample(Struct):
    """One lane's request. A cube's direction has been turned into a face and a place on it."""

    strand: Strand
    image: Image
    memory: Region  # that holds the image's texels
    lane: I64
    normalized: I64
    slice: I64  # the layer and face
    face: I64
    is_line: I64  # of a layered texture; a plain line is a plane of one row, sampled at y = 0
    place: Annotated[Ptr[F64], 3]
    offsets: Annotated[Ptr[I64], 3]
    fixed: Annotated[Ptr[I64], 3]  # in texels, with 8 bits after the point


@inlined
def _addressing(sample: Sample, axis: int) -> int:
    mode = sample.image.addressing[axis]
    if sample.image.is_cube and sample.image.seamless:
        return Addressing.BORDER if sample.image.blends else Addressing.CLAMP
    return mode if sample.normalized or mode == Addressing.BORDER else Addressing.CLAMP


@inlined
def coordinate_steps(size: int) -> float:
    """A normalised coordinate is cut to a multiple of one over this."""
    return 2.0**21 if size <= 1 << 13 else 2.0**22 if size <= 1 << 16 else 2.0**23


@inlined
def _fixed_point(sample: Sample, axis: int, size: int, blends: int) -> int:
    """`blends` is 2 for tld4, which takes the corners of a footprint that is not clamped."""
    place, mode = sample.place[axis], _addressing(sample, axis)
    if not abs(place) >= _SMALLEST_NORMAL:
        place = 0.0
    place = -_FAR if place < -_FAR else _FAR if place > _FAR else place
    if sample.normalized:
        place = floor(place * coordinate_steps(size)) / coordinate_steps(size)
        if mode == Addressing.WRAP or mode == Addressing.MIRROR:
            place -= 2 * floor(place / 2)
        place *= size
    fixed = int(floor(place * ONE - (CENTRE if blends else 0.0))) + sample.offsets[axis] * ONE
    return min(max(fixed, 0), (size - 1) * ONE) if mode == Addressing.CLAMP and blends == 1 else fixed


@cold
def _bring_inside(index: int, size: int, mode: int) -> int:
    """Gives -1 for the border."""
    if mode == Addressing.BORDER:
        return -1
    if mode == Addressing.CLAMP:
        return min(max(index, 0), size - 1)
    period = size if mode == Addressing.WRAP else 2 * size
    index = (index % period + period) % period
    return index if index < size else period - 1 - index


@inlined
def _index(sample: Sample, level: Level, axis: int, step: int) -> int:
    index = (sample.fixed[axis] >> 8) + step
    if below(index, level.sizes[axis]):
        return index
    return _bring_inside(index, level.sizes[axis], _addressing(sample, axis))


@inlined
def texel_at(sample: Sample, level: Level, x: int, y: int, z: int) -> int:
    """Our address for it, or 0 for the border."""
    if x | y | z < 0:
        return 0
    size, memory = texel_bytes(sample.image), sample.memory
    address = level.start + (z * level.sizes[1] + y) * level.pitch + x * size
    if rarely(address < memory.start or address + size > memory.start + memory.size):
        return locate(sample.strand, Space.GLOBAL, address, size, 1, Action.READ, sample.lane)
    return address + memory.delta


@native
def choose_face(direction: Ptr[float], place: Ptr[float]) -> int:
    """The faces are +x, -x, +y, -y, +z and -z. Gives the place on the face, from 0 to 1."""
    x, y, z = direction[0], direction[1], direction[2]
    axis = 2 if abs(z) >= abs(x) and abs(z) >= abs(y) else 1 if abs(y) >= abs(x) else 0
    major = direction[axis]
    across = x if axis == 1 else (x if axis == 2 else -z) * (-1.0 if major < 0 else 1.0)
    down = z * (-1.0 if major < 0 else 1.0) if axis == 1 else -y
    scale = float_from_bits(float_bits(1 / abs(major))) if major != 0 else 0.0
    place[0] = float_from_bits(float_bits(across * scale)) / 2 + 0.5
    place[1] = float_from_bits(float_bits(down * scale)) / 2 + 0.5
    return axis * 2 + (major < 0)


@cold
def _across_seam(sample: Sample, level: Level, x: int, y: int) -> int:
    """The texel of the next face that stands just past an edge of this one."""
    size, face = level.sizes[0], sample.face
    direction, place = stack_array(F64, 3), stack_array(F64, 2)
    across, down, sign = (2 * x + 1) / size - 1, (2 * y + 1) / size - 1, -1.0 if face & 1 else 1.0
    direction[0] = sign if face < 2 else across if face < 4 else across * sign
    direction[1] = sign if face >> 1 == 1 else -down
    direction[2] = -across * sign if face < 2 else down * sign if face < 4 else sign
    slice = sample.slice - face + choose_face(direction, place)
    return texel_at(sample, level, int(place[0] * size), int(place[1] * size), slice)


@cold
def _add_across_seams(sample: Sample, level: Level, x: int, y: int, weight: int, taps: Taps) -> None:
    """Three faces meet at a corner of the cube, and share the weight of the fourth texel."""
    own_x, own_y = min(max(x, 0), level.sizes[0] - 1), min(max(y, 0), level.sizes[1] - 1)
    if x == own_x or y == own_y:
        add_tap(taps, _across_seam(sample, level, x, y), weight)
        return
    third = (weight + 1) // 3
    add_tap(taps, texel_at(sample, level, own_x, own_y, sample.slice), weight - 2 * third)
    if weight:
        add_tap(taps, _across_seam(sample, level, x, own_y), third)
        add_tap(taps, _across_seam(sample, level, own_x, y), third)


@inlined
def _add_corner(sample: Sample, level: Level, right: int, down: int, z: int, weight: int, taps: Taps) -> None:
    x, y = _index(sample, level, 0, right), _index(sample, level, 1, down)
    if rarely(x | y < 0) and sample.image.is_cube and sample.image.seamless:
        _add_across_seams(sample, level, (sample.fixed[0] >> 8) + right, (sample.fixed[1] >> 8) + down, weight, taps)
    else:
        add_tap(taps, texel_at(sample, level, x, y, z), weight)


@inlined
def share_of(weight: int, fraction: int, far: int, bias: int) -> int:
    beyond = weight * fraction + bias >> 8
    return beyond if far else weight - beyond


@inlined
def _is_reached(sample: Sample, right: int, down: int, behind: int) -> int:
    fixed, part = sample.fixed, ONE - 1
    return (not right or fixed[0] & part) and (not down or fixed[1] & part) and (not behind or fixed[2] & part)


@inlined
def add_footprint(sample: Sample, level: Level, weight: int, taps: Taps, *, volume: int) -> None:
    """A weight is shared out along z, then x, then y, with a rounding each time."""
    blends = sample.image.blends
    for axis in range(3 if volume else 2):
        sample.fixed[axis] = _fixed_point(sample, axis, level.sizes[axis], blends)
    if sample.is_line:
        sample.fixed[1] = 0
    if not blends:
        z = _index(sample, level, 2, 0) if volume else sample.slice
        _add_corner(sample, level, 0, 0, z, weight, taps)
        return
    for behind in range(2 if volume else 1):
        z = _index(sample, level, 2, behind) if volume else sample.slice
        plane = share_of(weight, sample.fixed[2] & ONE - 1, behind, ONE // 2 - 1) if volume else weight
        for right in range(2):
            column = share_of(plane, sample.fixed[0] & ONE - 1, right, ONE // 2)
            for down in range(2):
                share = share_of(column, sample.fixed[1] & ONE - 1, down, ONE // 2 - 1 + right)
                # A weight that only rounds to 0 still lets a NaN through.
                if share or _is_reached(sample, right, down, behind):
                    _add_corner(sample, level, right, down, z, share, taps)


@inlined
def add_square(sample: Sample, level: Level, taps: Taps) -> None:
    """The four texels that blending would read, in tld4's order."""
    for axis in range(2):
        sample.fixed[axis] = _fixed_point(sample, axis, level.sizes[axis], 2)
    for corner in range(4):
        _add_corner(sample, level, (corner ^ corner >> 1) & 1, corner < 2, sample.slice, 0, taps)
