"""The numbers that native code and the engine share. Importing them loads nothing else."""

import enum

TENSOR_SLICE_COLUMNS = 32  # tensor memory is allocated by these


class FaultKind(enum.IntEnum):
    BAD_ADDRESS = 1  # no mapping holds the whole access, or it is outside shared, local or parameter memory
    MISALIGNED = 2
    READ_ONLY = 3
    TRAP = 4  # the program's own trap, or a failed assert
    ILLEGAL = 5  # a wild call or a bad operand
    STACK_OVERFLOW = 6
    DEADLOCK = 7
    STEP_LIMIT = 8
    CANCELLED = 9
    OUT_OF_MEMORY = 10  # on the host, for the threads that must be resident at once
    UNSUPPORTED = 11  # something that vgpu lacks, and that shows only at run time
    WRAPPED_INDEX = 12  # only logged, with the unwrapped address as its pointer
    TENSOR_BOUNDS = 13  # the address and the size count columns, and the limit has a bit for each allocated slice
    TENSOR_LEAK = 14


class HazardKind(enum.IntEnum):
    MISSING_WAIT = 0  # the other access is an asynchronous operation's
    UNORDERED = 1  # the other is a write by another block or warp
    IDLE_READ = 2  # the same, but the warp that reads writes nothing afterwards
    # In tensor memory. The first three are missing waits, in the order of their queues.
    UNCOMMITTED = 3
    UNFINISHED_LOAD = 4
    UNFINISHED_STORE = 5
    UNFENCED_BEFORE = 6
    UNFENCED_AFTER = 7
    UNWRITTEN = 8  # there is no other access


class Order(enum.IntEnum):
    """Of blocks and warps. It holds for launches that have an instrument."""

    DETERMINISTIC = 0
    RANDOM = 1
    ADVERSARIAL = 2
