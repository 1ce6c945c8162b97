"""The texture unit: tex, tld4 and the queries."""

from __future__ import annotations

from vgpu.ir.images import ONE, TEXTURE, Image, Numeric
from vgpu.native.functions import inlined, native
from vgpu.native.intrinsics import (
    below,
    double_bits,
    double_from_bits,
    fill_bytes,
    floor,
    lanes,
    sign_extend,
    stack_array,
)
from vgpu.native.types import F32, F64, I32, U32, U64, Ptr
from vgpu.runtime.regions import find_region
from vgpu.runtime.state import Region, Strand
from vgpu.runtime.units.filtering import Taps, add_tap, blend_channel, gather_channel, read_channel
from vgpu.runtime.units.footprints import Sample, add_footprint, add_square, choose_face, texel_at
from vgpu.runtime.units.images import find_image
from vgpu.runtime.units.interiors import sample_interior

NO_GATHER = -1
BAD_HANDLE, ANISOTROPIC = 1, 2


@native
def _length(x: float, y: float, z: float) -> float:
    """The card's estimate."""
    x, y, z = abs(x), abs(y), abs(z)
    longest, shortest = max(max(x, y), z), min(min(x, y), z)
    if not 2.0**-64 < longest < 2.0**64:
        return longest
    unit = double_from_bits(double_bits(longest) & 0x7FF << 52) / 512
    middle = x + y + z - longest - shortest
    return (floor(longest / unit) + floor(middle * (11 / 32) / unit) + floor(shortest / 4 / unit)) * unit


@native
def _logarithm(value: float) -> int:
    """To base 2, with 8 bits after the point."""
    if not value > 2.0**-64:
        return -64 * ONE
    bits = double_bits(value)
    result, rest = (bits >> 52) - 1023, 1 + ((bits >> 44 & 0xFF) + 0.5) / 256
    for _ in range(9):
        rest, result = rest * rest, result * 2
        if rest >= 2:
            rest, result = rest / 2, result + 1
    return result + 1 >> 1


@native
def _step_on_cube(face: int, direction: Ptr[float], step: Ptr[float]) -> int:
    """Turns a step of the direction into one on its face, of which each neighbour is folded out. Says if it leaves."""
    major, end, place = face >> 1, stack_array(F64, 3), stack_array(F64, 2)
    for axis in range(3):
        end[axis] = direction[axis] + step[axis]
    other = choose_face(end, place)
    reach, own = abs(end[other >> 1]), direction[major]
    beyond = 1 - end[major] / reach * (-1.0 if own < 0 else 1.0)
    for axis in range(3):
        unfolded = end[axis] / reach * (1 + beyond if axis == other >> 1 else 1.0)
        step[axis] = 0.0 if axis == major else (unfolded - direction[axis] / abs(own)) / 2
    if other == face ^ 1:  # the whole way round
        step[major] = 2.0
    return other != face


@native
def _level_of_gradients(sample: Sample, direction: Ptr[float], steps: Ptr[F32], axes: int) -> int:
    """The steps are three rows for the screen's x, and three for its y."""
    image, texels, moved, leaves = sample.image, stack_array(F64, 6), stack_array(F64, 3), 0
    for screen in range(2):
        for axis in range(3):
            moved[axis] = steps[(screen * 3 + axis) * 32 + sample.lane]
        if image.is_cube:
            leaves |= _step_on_cube(sample.face, direction, moved)
        for axis in range(3):
            size = image.levels[0].sizes[0 if image.is_cube else axis]
            texels[screen * 3 + axis] = moved[axis] * size if axis < axes else 0.0
    ax, ay, az, bx, by, bz = texels[0], texels[1], texels[2], texels[3], texels[4], texels[5]
    diagonal = max(_length(ax + bx, ay + by, az + bz), _length(ax - bx, ay - by, az - bz)) * (11 / 16)
    return _logarithm(max(max(_length(ax, ay, az), _length(bx, by, bz)), 0.0 if leaves else diagonal))


@inlined
def _add_levels(sample: Sample, detail: int, taps: Taps, *, volume: int) -> None:
    image = sample.image
    detail = min(max(detail + image.bias, image.lowest_level), image.highest_level)
    if not image.blends_levels:
        detail = detail + ONE // 2 & -ONE
    for step in range(2 if detail & ONE - 1 else 1):
        weight = detail & ONE - 1 if step else ONE - (detail & ONE - 1)
        add_footprint(sample, image.levels[(detail >> 8) + step], weight, taps, volume=volume)


@inlined
def _set_place(
    sample: Sample, coordinates: Ptr[F32], layer: int, direction: Ptr[float], *, axes: int, cube: int, whole: int
) -> None:
    image, lane = sample.image, sample.lane
    for axis in range(3):
        if whole:
            direction[axis] = float(Ptr[I32](coordinates.address)[axis * 32 + lane]) if axis < axes else 0.0
        else:
            direction[axis] = coordinates[axis * 32 + lane] if axis < axes else 0.0
        sample.place[axis] = direction[axis]
    sample.normalized = image.normalized
    sample.slice, sample.face = min(layer, max(image.layers - 1, 0)), 0
    if cube:
        sample.face, sample.normalized = choose_face(direction, sample.place), 1
        sample.slice = min(sample.slice * 6 + sample.face, image.levels[0].sizes[2] - 1)


@inlined
def _fetch(sample: Sample, taps: Taps, *, axes: int) -> None:
    """By integer coordinates, with zeros outside. Only linear memory can be fetched from along one axis."""
    level = sample.image.levels[0]
    x, y, z = int(sample.place[0]), int(sample.place[1]), int(sample.place[2]) if axes == 3 else sample.slice
    inside = below(x, level.sizes[0]) and below(y, level.sizes[1]) and below(z, level.sizes[2])
    if inside and sample.image.is_buffer == (axes == 1 and not sample.is_line):
        add_tap(taps, texel_at(sample, level, x, y, z), ONE)


@native
def sample(
    strand: Strand, mask: int, handles: Ptr[U64], coordinates: Ptr[F32], layers: Ptr[U32], detail: Ptr[F32],
    offsets: Ptr[U32], results: Ptr[U32],
    *, axes: int, layered: int, cube: int, whole: int, mipmap: str, offset: int, gather: int,
) -> int:  # fmt: skip
    """`whole` coordinates are integers. `detail` is a level, gradients or nothing. Gives 0, or why it could not."""
    request, taps, known = stack_array(Sample, 1)[0], stack_array(Taps, 1)[0], 0
    direction, values, image = stack_array(F64, 3), stack_array(F64, 32), Image(0)
    request.strand, request.memory = strand, stack_array(Region, 1)[0]
    request.is_line = layered and axes == 1
    fill_bytes(results.address, 0, 4 * 32 * 4)
    left = mask
    for lane in lanes(mask):
        if handles[lane] != known or not image:
            known = handles[lane]
            request.image = image = find_image(strand, known, TEXTURE)
            if not image:
                return BAD_HANDLE
            find_region(strand.worker.table, image.levels[0].start, request.memory)
            if axes < 3 and not layered and not offset and gather == NO_GATHER:
                left = sample_interior(
                    image, request.memory, left, handles, known, coordinates, results, axes=axes, whole=whole
                )
        if not left:
            break
        if not left >> lane & 1:
            continue
        request.lane, taps.length = lane, 0
        _set_place(request, coordinates, layers[lane], direction, axes=axes, cube=cube, whole=whole)
        for axis in range(3):
            request.offsets[axis] = sign_extend(offsets[axis * 32 + lane], bits=4) if offset and axis < axes else 0
        if gather != NO_GATHER:
            add_square(request, image.levels[0], taps)
            for corner in range(4 if gather < image.channels else 0):
                results[corner * 32 + lane] = gather_channel(image, taps.texels[corner], gather)
        else:
            level = int(floor(min(max(detail[lane], -64.0), 64.0) * ONE)) if mipmap == "level" else 0
            if mipmap == "grad" and image.level_count > 1:
                if image.anisotropy > 1:
                    return ANISOTROPIC
                level = _level_of_gradients(request, direction, detail, axes)
            if whole:
                _fetch(request, taps, axes=axes)
            elif image.is_buffer:
                continue
            elif axes == 3 and not cube:
                _add_levels(request, level, taps, volume=1)
            else:
                _add_levels(request, level, taps, volume=0)
            filters = not whole and image.numeric >= Numeric.FLOAT and (image.blends or image.blends_levels)
            for channel in range(image.channels if taps.length else 0):
                if filters:
                    results[channel * 32 + lane] = blend_channel(image, taps, channel, values)
                else:
                    results[channel * 32 + lane] = read_channel(image, taps.texels[0], channel)
    return 0


@native
def query(
    strand: Strand, mask: int, handles: Ptr[U64], levels: Ptr[U32], results: Ptr[U32], *, kind: int, what: str
) -> int:
    for lane in lanes(mask):
        image = find_image(strand, handles[lane], kind)
        if not image:
            return BAD_HANDLE
        sizes = image.levels[min(levels[lane], image.level_count - 1)].sizes
        if what == "depth":
            results[lane] = 1 if image.layers or image.is_cube else sizes[2]
        elif what in ("width", "height"):
            results[lane] = sizes[what == "height"]
        elif what == "array_size":
            results[lane] = image.layers
        elif what == "num_mipmap_levels":
            results[lane] = image.level_count
        elif what == "normalized_coords":
            results[lane] = image.normalized
        else:
            results[lane] = image.blends
    return 0
