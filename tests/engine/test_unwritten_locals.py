"""Local memory that a kernel reads before writing is zero, and never what the host or another warp left there."""

import numpy as np
import pytest
from support.kernels import TIERS, run_kernel

HEADER = ".version 8.0\n.target sm_90\n.address_size 64\n"
# Gathers the bits of a frame's 64 bytes in %seen, and then fills the frame for whoever has it next.
READ_THEN_FILL = """
  .local .align 8 .b8 frame[64];
  .reg .b64 %seen, %word, %at, %end;
  .reg .pred %more;
  mov.b64 %seen, 0;
  mov.b64 %at, frame;
  add.u64 %end, %at, 64;
NEXT:
  ld.local.b64 %word, [%at];
  or.b64 %seen, %seen, %word;
  st.local.b64 [%at], -1;
  add.u64 %at, %at, 8;
  setp.lt.u64 %more, %at, %end;
  @%more bra NEXT;
  red.global.or.b64 [%out], %seen;
"""
CALL = "{ .param .b64 a; .param .b32 b; st.param.b64 [a], %out; st.param.b32 [b], %depth; call deeper, (a, b); }"


def function(recursion):
    return f""".func deeper(.param .b64 out, .param .b32 depth) {{
      .reg .b64 %out; .reg .b32 %depth; .reg .pred %last;
      ld.param.b64 %out, [out]; ld.param.b32 %depth, [depth];
      {READ_THEN_FILL}
      sub.u32 %depth, %depth, 1; setp.eq.u32 %last, %depth, 0; @%last ret;
      {recursion}
      ret;
    }}"""


SHAPES = {
    "alone": ("", ""),
    "with a barrier": ("", "bar.sync 0;"),
    "outside lockstep": ("", "bar.sync 1, 64;"),
    "with a call": (function(""), CALL),
    "with recursion": (function(CALL), CALL),
}


@pytest.mark.parametrize("tier", TIERS)
@pytest.mark.parametrize("shape", SHAPES)
def test_unwritten_local_memory_is_zero(shape, tier):
    functions, ending = SHAPES[shape]
    text = f"""{HEADER}{functions}
    .visible .entry probe(.param .b64 out) {{
      .reg .b64 %out; .reg .b32 %depth;
      ld.param.b64 %out, [out]; mov.b32 %depth, 3;
      {READ_THEN_FILL}
      red.global.add.u64 [%out+8], 1;
      {ending}
      ret;
    }}"""
    out = np.zeros(2, np.uint64)
    run_kernel(text, out, grid=3, block=64, tier=tier, threads=1)
    assert out.tolist() == [0, 3 * 64]
