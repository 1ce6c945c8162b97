"""What an operation can be told beside its operands. `ops.py` says which operation takes which."""

from __future__ import annotations

import enum
from typing import NamedTuple

from vgpu.native.functions import NativeFunction

Offsets = tuple[int, ...]  # one for each lane


class Rounding(enum.StrEnum):
    NEAREST = "rn"  # ties go to even
    TO_ZERO = "rz"
    DOWN = "rm"
    UP = "rp"


class Relation(enum.StrEnum):
    """Between integers, read without sign (U) or with (S). The values are LLVM's names."""

    EQ = "eq"
    NE = "ne"
    ULT = "ult"
    ULE = "ule"
    UGT = "ugt"
    UGE = "uge"
    SLT = "slt"
    SLE = "sle"
    SGT = "sgt"
    SGE = "sge"

    @property
    def is_equality(self) -> bool:
        return self in ("eq", "ne")

    @property
    def is_signed(self) -> bool:
        return self[0] == "s"

    @property
    def test(self) -> str:
        """eq, ne, lt, le, gt or ge."""
        return self[-2:]

    @property
    def swapped(self) -> Relation:
        """What holds of the operands in the other order."""
        return Relation(self.translate(str.maketrans("lg", "gl")))


class FloatRelation(enum.StrEnum):
    """If an operand is NaN, an ordered one (O) is false and an unordered one (U) true. The values are LLVM's names."""

    OEQ = "oeq"
    ONE = "one"
    OLT = "olt"
    OLE = "ole"
    OGT = "ogt"
    OGE = "oge"
    ORD = "ord"  # neither is NaN
    UEQ = "ueq"
    UNE = "une"
    ULT = "ult"
    ULE = "ule"
    UGT = "ugt"
    UGE = "uge"
    UNO = "uno"  # either is NaN


class LaneComparison(NamedTuple):
    relation: Relation
    offsets: Offsets


class Special(enum.IntEnum):
    """What the scheduler tells a warp. Each value is an index into `Worker.specials`, and y and z follow x."""

    BLOCK_ID_X = 0
    BLOCK_ID_Y = 1
    BLOCK_ID_Z = 2
    BLOCK_SIZE_X = 3
    BLOCK_SIZE_Y = 4
    BLOCK_SIZE_Z = 5
    GRID_SIZE_X = 6
    GRID_SIZE_Y = 7
    GRID_SIZE_Z = 8
    CLUSTER_SIZE_X = 9
    CLUSTER_SIZE_Y = 10
    CLUSTER_SIZE_Z = 11
    WARP_INDEX = 12  # in the block
    CLUSTER_RANK = 13  # of the block in its cluster
    EXPLICIT_CLUSTER = 14
    MULTIPROCESSOR = 15
    MULTIPROCESSORS = 16
    DYNAMIC_SHARED_BYTES = 17
    LAUNCH_NUMBER = 18
    GRID_WORKSPACE = 19  # the address of zeroed global memory that a cooperative launch synchronises through
    LOCAL_BASE = 20  # the local address of the running function's `local_bytes`

    @property
    def bits(self) -> int:
        return 64 if self in _WIDE_SPECIALS else 32

    def along(self, axis: int) -> Special:
        """Of one that ends in X: itself, or the one for y or z."""
        return Special(self + axis)


_WIDE_SPECIALS = (Special.LAUNCH_NUMBER, Special.GRID_WORKSPACE)


class ClockUnit(enum.StrEnum):
    CYCLES = "cycles"
    NANOSECONDS = "nanoseconds"


class Space(enum.IntEnum):
    GENERIC = 0
    GLOBAL = 1
    CONSTANT = 2  # addressed like global memory
    SHARED = 3
    LOCAL = 4
    PARAMETER = 5
    INTERLEAVED = 6  # the compiler's own: the local memory of a whole warp, with its lanes side by side

    @property
    def address_bits(self) -> int:
        return 32 if self in _SMALL_SPACES else 64


# A generic address is a global address, or one of these plus an offset. Each window is 4 GiB.
# AMD's code can name a window by its top 16 bits alone.
WINDOWS = {Space.SHARED: 1 << 48, Space.LOCAL: 2 << 48, Space.PARAMETER: 3 << 48}
WINDOW_BYTES = 1 << 32
# Bits of a shared address from here up hold 0 for the block's own memory, or 1 + a rank in its cluster.
CLUSTER_SHIFT = 24
_SMALL_SPACES = frozenset({*WINDOWS, Space.INTERLEAVED})


class MemoryOrder(enum.StrEnum):
    WEAK = "weak"
    VOLATILE = "volatile"
    RELAXED = "relaxed"
    ACQUIRE = "acquire"
    RELEASE = "release"
    ACQ_REL = "acq_rel"
    SEQ_CST = "seq_cst"

    @property
    def acquires(self) -> bool:
        return self in ("acquire", "acq_rel", "seq_cst")

    @property
    def releases(self) -> bool:
        return self in ("release", "acq_rel", "seq_cst")


class MemoryScope(enum.StrEnum):
    WARP = "warp"
    BLOCK = "block"
    CLUSTER = "cluster"
    GPU = "gpu"
    SYSTEM = "system"

    @property
    def is_within_block(self) -> bool:
        return self in ("warp", "block")


class Proxy(enum.StrEnum):
    """PTX's name for the path by which memory is reached. Accesses by different ones need a proxy fence."""

    GENERIC = "generic"
    ASYNC = "async"
    TENSORMAP = "tensormap"
    ALIAS = "alias"


class CacheHint(enum.StrEnum):
    """PTX's cache operators and eviction priorities."""

    NONE = ""
    CA = "ca"  # cache at all levels
    CG = "cg"  # cache in L2 only
    CS = "cs"  # streaming
    LU = "lu"  # last use
    CV = "cv"  # fetch again
    NC = "nc"  # the kernel never writes it
    WB = "wb"  # write back
    WT = "wt"  # write through
    EVICT_NORMAL = "evict_normal"
    EVICT_UNCHANGED = "evict_unchanged"
    EVICT_FIRST = "evict_first"
    EVICT_LAST = "evict_last"
    NO_ALLOCATE = "no_allocate"

    @property
    def sees_other_blocks(self) -> bool:
        """Programs poll with these, although the access is weak."""
        return self in ("cg", "cv")


class Atomic(enum.StrEnum):
    NONE = ""  # the access is a load or a store
    ADD = "add"
    AND = "and"
    OR = "or"
    XOR = "xor"
    UMIN = "umin"
    UMAX = "umax"
    SMIN = "smin"
    SMAX = "smax"
    INC = "inc"
    DEC = "dec"
    EXCH = "exch"
    CAS = "cas"
    FADD = "fadd"
    FADD_FTZ = "fadd_ftz"
    FMIN = "fmin"
    FMAX = "fmax"

    @property
    def commutes(self) -> bool:
        """Whether any order of several leaves the same bits in memory."""
        return self in ("add", "and", "or", "xor", "umin", "umax", "smin", "smax")

    @property
    def is_floating(self) -> bool:
        return self.startswith("f")


class Access(NamedTuple):
    """Of a load, store or atomic."""

    space: Space
    bits: int  # of one element
    count: int = 1  # type: ignore[assignment]  # elements, side by side
    order: MemoryOrder = MemoryOrder.WEAK
    scope: MemoryScope = MemoryScope.GPU
    proxy: Proxy = Proxy.GENERIC
    hint: CacheHint = CacheHint.NONE
    operation: Atomic = Atomic.NONE
    alignment: int = 0  # 0 is the natural one, the size of the whole access

    @property
    def size(self) -> int:
        return self.bits // 8 * self.count


class Fence(NamedTuple):
    order: MemoryOrder
    scope: MemoryScope
    proxy: Proxy = Proxy.GENERIC


class Array(NamedTuple):
    """A variable in shared or local memory, for diagnostics. Dynamic shared memory has the size 0."""

    name: str
    offset: int
    size: int


class ArrayInSpace(NamedTuple):
    space: Space
    array: Array


class BarrierKind(enum.StrEnum):
    SYNC = "sync"
    ARRIVE = "arrive"  # counts towards the barrier, and goes on
    CLUSTER_ARRIVE = "cluster_arrive"
    CLUSTER_WAIT = "cluster_wait"


class Remark(enum.Enum):
    """A note that needs no more said. `asynchrony.py` has the others."""

    UNALIGNED_BARRIER = enum.auto()  # threads may reach the next barrier at different instructions


class Meeting(enum.Enum):
    """When a `meet` operation takes effect."""

    ALWAYS = enum.auto()
    IF_UNCROWDED = enum.auto()  # the launch leaves a card's multiprocessors room to keep its warps in step


class Stop(enum.Enum):
    TRAP = enum.auto()  # the program's own
    ILLEGAL = enum.auto()
    UNSUPPORTED = enum.auto()


class Trap(NamedTuple):
    kind: Stop
    message: str = ""


class NativeCall(NamedTuple):
    function: NativeFunction
    # For each parameter after the strand and the mask: 0 for a scalar, n for n rows of lanes, -n for n result rows.
    rows: tuple[int, ...]

    @property
    def result_rows(self) -> int:
        return sum(-rows for rows in self.rows if rows < 0)
