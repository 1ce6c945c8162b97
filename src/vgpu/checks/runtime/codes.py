"""The numbers that the checks' passes, native code and reports share."""

from __future__ import annotations

import enum


class Strength(enum.IntEnum):
    """Among which threads an access is atomic. Any but a weak one is called strong."""

    WEAK = 0
    VOLATILE_SHARED = 1
    BLOCK = 2
    DEVICE = 3


class Queue(enum.IntEnum):
    """What completes an access."""

    NONE = 0
    COPIES = 1
    BULK = 2
    BARRIER = 3


class Trait(enum.IntFlag):
    """What is to be done at a probe."""

    SHARED_RACES = 1
    GLOBAL_RACES = 2
    DEFINEDNESS = 4
    SHADOWED = 8  # a store's values may be undefined
    OBSERVES = 16  # a strong read whose value is used
    ACQUIRES = 32
    RELEASES = 64
    VOLATILE = 128
    UPDATES = 256  # an atomic that computes with the old value
    UNRECORDED = 512  # checked against earlier accesses, but later ones are not checked against it
    NEEDS_PROXY_FENCE = 1024
    IGNORES_REWRITES = 2048  # a store to global memory does not count in lanes where it changes nothing
    PLAIN = 4096  # weak, synchronous and aligned to its size
    READ_ONLY = 8192  # a load through the cache that does not see the kernel's own writes
    PRODUCT = 16384  # a matrix product of a warpgroup, or in tensor memory
    HANDS_ON = 32768  # a store for other blocks of the launch, so an undefined value matters only if they use it
    RESETS = 65536  # a compare-and-swap that puts 0 back, so it takes a count and no lock
    CARRIES = 131072  # a compare-and-swap that may leave some bits of its word undefined
    CAREFUL = 262144  # on trial, it gets the full checks, and not just a footprint or a zone's bit
    TENSOR = 524288  # a use of tensor memory


class Manner(enum.IntEnum):
    """What a strong access is for. It belongs to the access's place, so a record of the same launch leads to it."""

    ATOMIC = 0
    WAITING = 1  # a loop waits for what it reads, which makes its location a flag
    AHEAD = 2  # no atomic at all, but a read ahead of one
    DATA = 3  # volatile, and none of these
    TESTING = 4  # a volatile read that is only compared with zero


class Idiom(enum.IntEnum):
    """A race that is let through. `docs/checks-races.md` describes each."""

    NONE = 0
    FLAG_ALREADY_READ = 1
    SAME_VALUE = 2
    HOST_SETS_FLAG = 3
    READ_BEFORE_FLAG = 4
    READ_AHEAD = 5
    BARRIER_FOR_FENCE = 6
    VOLATILE_AFTER_FLAG = 7
    TESTED_FLAG = 8
    SHUFFLE_FOR_BARRIER = 9
    READ_BEFORE_SIGNAL = 10
    DROPPED_ITEMS = 11
    FENCE_BEFORE_BARRIER = 12
    LOCK_TAKEN_FIRST = 13


class Leniency(enum.IntEnum):
    """Order that the memory model does not promise. A search that accepts one of these accepts the lower ones too."""

    NONE = 0
    FENCE = 1  # a writer fenced, and a thread that it then met set the flag
    BARRIER = 2  # an atomic update read a flag, and a barrier followed in place of a fence
    FLAG = 3  # a flag was read, and no fence followed
    ARRIVAL = 4  # an arrival at a barrier, or the wait for it, was relaxed


class WarpOrder(enum.IntEnum):
    """The strongest kind of warp operation that lies between two lanes' accesses."""

    NONE = 0
    VOTE = 1
    SHUFFLE = 2
    BARRIER = 3  # the only one that the memory model knows


class Problem(enum.IntEnum):
    RACE = 1
    PROXY_RACE = 2
    UNDEFINED = 3
    OTHER_ALLOCATION = 4
    OUTSIDE_ARRAY = 5
    DIVISION = 6
    OTHER_BARRIER = 7
    SKIPPED_BARRIER = 8
    NOT_IN_MASK = 9
    MASKS_DIFFER = 10
    NEVER_CAME = 11
    VOLATILE_RACE = 12  # stands only if the launch ends with no thread having waited on the location
    FLAG_AFTER_ALL = 13  # what that becomes otherwise
    READ_ONLY_RACE = 14
    OWNER_LEFT = 15


class Outcome(enum.IntEnum):
    """Of an attempt at a trial. It only ever gets worse."""

    CLEAN = 0
    RETRY = 1  # with the full checks for more places
    FAILED = 2
