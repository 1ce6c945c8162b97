import numpy as np
from support.kernels import run_kernel

WIDENED_LOAD = """
.version 7.0
.target sm_70
.address_size 64
.extern .shared .align 16 .b32 words[];
.visible .entry last(.param .u64 out) {
  .reg .b32 %r<4>;
  .reg .b64 %p;
  st.shared.u32 [words+8], 7;
  ld.shared.v4.u32 {%r0, %r1, %r2, %r3}, [words];
  ld.param.u64 %p, [out];
  st.global.u32 [%p], %r2;
  ret;
}
"""


def test_a_lenient_run_keeps_the_part_of_a_vector_that_is_inside_shared_memory():
    out = np.zeros(1, np.uint32)
    run_kernel(WIDENED_LOAD, out, block=1, launch={"dynamic_shared": 12}, lenient=True)
    assert out[0] == 7
