"""The names by which reports and the docs know the races that are let through."""

from vgpu.checks.runtime.codes import Idiom

IDIOM_NAMES = {
    Idiom.SAME_VALUE: "same-value",
    Idiom.READ_AHEAD: "read-ahead-of-atomic",
    Idiom.BARRIER_FOR_FENCE: "barrier-for-fence",
    Idiom.FENCE_BEFORE_BARRIER: "fence-before-barrier",
    Idiom.VOLATILE_AFTER_FLAG: "volatile-after-flag",
    Idiom.TESTED_FLAG: "tested-flag",
    Idiom.FLAG_ALREADY_READ: "flag-reused",
    Idiom.READ_BEFORE_FLAG: "read-before-flag",
    Idiom.READ_BEFORE_SIGNAL: "read-before-signal",
    Idiom.SHUFFLE_FOR_BARRIER: "shuffle-for-barrier",
    Idiom.DROPPED_ITEMS: "dropped-items",
    Idiom.HOST_SETS_FLAG: "host-sets-flag",
    Idiom.LOCK_TAKEN_FIRST: "lock-taken-first",
}
