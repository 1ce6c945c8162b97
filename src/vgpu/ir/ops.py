"""The closed set of operations. Front ends reach them through `builder.py` and `values.py`.

Every operation is defined for every input, so that a lane which is switched off can compute on garbage.
"""

# Operands and result have one width.
#   Shifts by the width or more give 0, or the sign for ashr.
#   Division by zero gives all ones, and the remainder is then the dividend. The lowest number over -1 wraps.
#   clz of 0 is the width.
INTEGER = frozenset({
    "add", "sub", "mul", "umulhi", "smulhi", "udiv", "sdiv", "urem", "srem", "and", "or", "xor",
    "shl", "lshr", "ashr", "umin", "umax", "smin", "smax", "popcount", "clz", "bitreverse",
})  # fmt: skip

# IEEE 754 on 32 or 64 bits, subnormals included. The attribute is a rounding: rn, rz, rm or rp.
# The bits of a NaN result are the host's: wrap it in `canonical` or `pick_nan` where they matter.
FLOAT_ARITHMETIC = frozenset({"fadd", "fsub", "fmul", "fdiv", "fsqrt", "fma"})

#   fmin, fmax  ignore a NaN operand, and put -0 below +0
#   fround      to a whole number; the attribute is a rounding
#   fconvert    between 16, 32 and 64 bits, but not between 16 and 64; the attribute is a rounding
#   itof        from 32 or 64 bits to 32 or 64, to nearest; the attribute says whether the source is signed
#   ftoi        from 32 or 64 bits to 32 or 64, toward zero, saturating, NaN to 0; the attribute says signed
#   fcmp        the attribute is one of LLVM's predicates: oeq, olt, une, uno ...
#   canonical   replaces any NaN with the attribute. Float operations look through it, so it is nearly free
#   pick_nan    result, operands: replaces a NaN with the first operand that is one, made quiet, or else the attribute
FLOAT = FLOAT_ARITHMETIC | {"fmin", "fmax", "fround", "fconvert", "itof", "ftoi", "fcmp", "canonical", "pick_nan"}

#   icmp        the attribute is eq, ne, or u or s with lt, le, gt or ge
#   select      condition, then, otherwise
ELEMENTWISE = INTEGER | FLOAT | {"icmp", "select", "zext", "sext", "trunc"}

# One value for the whole warp, fixed while a function runs. The attribute says which.
#   special     a key of `SPECIALS`
#   parameter   the kernel's parameter bytes at an offset
#   symbol      the address of a module variable
INPUTS = frozenset({"special", "parameter", "symbol"})

#   pack        a predicate's lanes as the bits of an integer, those of idle lanes being garbage
#   unpack      the reverse, from an integer that is the same in every lane
#   permute     value, lane: each lane reads the value in the lane that it names, modulo the warp size
#   compare_lanes  base, limit: made by `scalarize.py`, it packs `base + offset RELATION limit` for the attribute's two
#   array       its operand, the address of a variable; the attribute is (space, `Array`). Only the checks see it
PURE = ELEMENTWISE | INPUTS | {"pack", "unpack", "permute", "array", "compare_lanes"}

#   active      the running lanes as the bits of an integer
#   first       the value in the lowest running lane
#   clock       the attribute is cycles or nanoseconds
REMOVABLE = PURE | {"active", "first", "clock"}

# The attribute is an `Access`. The first two operands are a guard predicate and the address, which has 32 bits
# in shared, local and parameter space and 64 in the others.
#   load        gives `count` results
#   store       takes `count` more operands
#   atomic      takes the operand (for cas the expected value, then the new one) and gives the old value
MEMORY = frozenset({"load", "store", "atomic"})
ATOMICS = frozenset({
    "add", "and", "or", "xor", "umin", "umax", "smin", "smax", "inc", "dec", "exch", "cas",
    "fadd", "fadd_ftz", "fmin", "fmax",
})  # fmt: skip

# A warp may be suspended at these, and at the end of each loop iteration.
#   sync        members[, value]: waits for the lanes named; gives those present[, and the value in all of them]
#   barrier     id, threads (0 for the block), votes: gives the sums of votes and of threads. See `BARRIERS`
#   pause       lets other warps run
#   meet        made by the engine: the block's other warps take a turn. The attribute is a `Meeting`
#   host        calls the `Service` named by the attribute in each lane; 64-bit operands and result
#   call        the attribute is a `Function`
SUSPENDING = frozenset({"sync", "barrier", "pause", "meet", "host", "call"})
BARRIERS = ("sync", "arrive", "cluster_arrive", "cluster_wait")
UNALIGNED_BARRIER = "unaligned"  # a note: threads may reach the next barrier at different instructions

#   fence       the attribute is an `Access` whose order, scope and proxy count
#   trap        ends the kernel if its predicate holds in a running lane; the attribute is (fault kind, message)
#   native      guard, operands: calls a `vgpu.native` function once for the warp; the attribute is a `NativeCall`
#   note        does nothing, and tells passes what the source did: the completion of asynchronous copies, say
#   serial      made by the engine: it tries to run a loop one lane after another. See `compiler/passes/serial_loops.py`
#   return      the last operation of a called function
EFFECTS = MEMORY | SUSPENDING | {"fence", "trap", "native", "note", "serial", "return"}

ALL = REMOVABLE | EFFECTS

SPECIALS = {
    **{
        f"{name}_{axis}": 32
        for name in ("block_id", "block_size", "grid_size", "cluster_size")
        for axis in "xyz"
    },
    "warp_index": 32,  # in the block
    "cluster_rank": 32,  # of the block in its cluster
    "explicit_cluster": 32,
    "multiprocessor": 32,
    "multiprocessors": 32,
    "dynamic_shared_bytes": 32,
    "launch_number": 64,
    "grid_workspace": 64,  # the address of zeroed global memory that a cooperative launch synchronises through
    "local_base": 32,  # the local address of the running function's `local_bytes`
}  # fmt: skip
