"""What usually fixes a finding of each kind. A finding that knows better brings its own sentence."""

USUAL_FIXES = {
    "out-of-bounds": "Test the index against the array's length, and check the size that was allocated.",
    "misaligned": "Align the pointer, offset or pitch to the size of the access, or use a narrower type.",
    "use-after-free": "Free the memory only after all work that uses it, and update every copy of the pointer.",
    "invalid-free": "Free each allocation once, by the pointer that was returned and with the matching call.",
    "aborted": "Look at the inputs that reach the assertion or trap.",
    "api-misuse": "Correct the call's arguments, and check its result or cudaGetLastError() after it.",
    "missing-wait": "Wait for the operation's group or mbarrier before this access.",
    "sampled-race": "Use an atomic, or split the work into two kernels. --race shows every such access.",
    "index-overflow": "Compute the index in 64 bits: cast to size_t before multiplying.",
    "leak": "Free it on every path, also before its pointer is overwritten.",
    "shared-race": "Put a barrier between the two accesses.",
    "global-race": "Use an atomic, give each thread its own element, or split the work into two kernels.",
    "stream-race": "Record an event after the first and make the other stream wait for it, or use one stream.",
    "host-race": "Wait for the stream, or for an event after that work, before the host touches the memory.",
    "uninitialized": "Write or clear the memory first, or keep the read to the part that was written.",
    "barrier-divergence": "Move the barrier out of the condition, so that every thread of the block reaches it.",
    "warp-mask": "Name exactly the lanes that take part, for instance with a __ballot_sync ahead of the branch.",
    "division-by-zero": "Test the divisor first.",
    "deadlock": "Check that every thread which is waited for can get there, and that counts of arrivals agree.",
}


def fix_lines(fix: str) -> list[str]:
    """What ends a finding's text."""
    return [f"usual fix: {fix}"] if fix else []
