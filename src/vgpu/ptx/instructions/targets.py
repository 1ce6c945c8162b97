"""Instructions that only some targets have. NVIDIA's assembler refuses them for any other, and so do we."""

from __future__ import annotations

from vgpu.ptx.operands import Instruction
from vgpu.ptx.tokens import Malformed

WITH_TENSOR_MEMORY = ("100a", "100f", "101a", "101f", "103a", "103f", "110a", "110f")
GEFORCE_BLACKWELL = ("120a", "120f", "121a", "121f")


def require_target(op: Instruction, targets: tuple[str, ...]) -> None:
    own = op.frame.routine.unit.target
    if own.removeprefix("sm_") not in targets:
        names = ", ".join(f"sm_{each}" for each in targets)
        raise Malformed(f"the code's target is {own}, and only these have the instruction: {names}")
