"""Runs a few tcgen05 instructions between given contents of shared and tensor memory, and describes narrow floats."""

import numpy as np

from support.kernels import H100, run_kernel

B200, RTX5090 = H100._replace(capability=100), H100._replace(capability=120)
SHARED_BYTES, COLUMNS = 48 << 10, 512
FIRST_SHARED = 1024  # the address of the image
# The bits of the exponent and of the fraction
FLOATS = {
    "e4m3": (4, 3), "e5m2": (5, 2), "e2m3": (2, 3), "e3m2": (3, 2), "e2m1": (2, 1), "f16": (5, 10), "bf16": (8, 7),
    "tf32": (8, 23),
}  # fmt: skip


def header(target="sm_100a"):
    return f".version 9.0\n.target {target}\n.address_size 64\n"


def random_elements(random, name, shape):
    """Codes and their values. The values are few and near 1, so that no sum of their products is rounded."""
    if name not in FLOATS:
        values = random.integers(-128, 128, shape) + (128 if name == "u8" else 0)
        return values & 255, values
    exponent_bits, fraction_bits = FLOATS[name]
    bias, steps = (1 << exponent_bits - 1) - 1, 2
    sign, fraction = random.integers(0, 2, shape), random.integers(0, steps, shape)
    exponent = random.integers(bias - 1, bias + 2, shape)
    values = (1 - 2 * sign) * ((exponent > 0) + fraction / steps) * 2.0 ** (np.maximum(exponent, 1) - bias)
    return (sign << exponent_bits | exponent) << fraction_bits | fraction << fraction_bits - 1, values


def packed(codes, bits):
    """Each row's codes end to end, as bytes."""
    spread = np.asarray(codes, np.int64)[..., None] >> np.arange(bits) & 1
    return np.packbits(spread.reshape(*spread.shape[:-2], -1).astype(np.uint8), axis=-1, bitorder="little")


def sparsified(random, values, run=1, tf32=False):
    """Places each row's stored values among twice as many. Gives those, and a 4-bit selector for each chunk."""
    rows, stored = values.shape
    if tf32:
        odd = random.integers(0, 2, (rows, stored))
        return (values[..., None] * (odd[..., None] == [0, 1])).reshape(rows, -1), np.where(odd, 0b1110, 0b0100)
    chunks = values.reshape(rows, -1, 2, run)
    places = np.sort(random.random((*chunks.shape[:2], 4)).argsort()[..., :2])
    dense = np.zeros((*chunks.shape[:2], 4, run))
    np.put_along_axis(dense, places[..., None], chunks, axis=2)
    return dense.reshape(rows, -1), places[..., 0] | places[..., 1] << 2


def _each_column(statement):
    return f"""{{ mov.u32 %i, 0;
next: add.u32 %place, %lanes, %i; mad.wide.u32 %word, %i, 4, %own; {statement}
add.u32 %i, %i, 1; setp.lt.u32 %more, %i, {COLUMNS}; @%more bra next; }}"""


def kernel_text(body, blocks, target):
    """The body has %base, the warp's %lanes, %t, %leader and a block's %out. One commit and wait follow it."""
    group = f"cta_group::{blocks}"
    meet = "barrier.cluster.arrive; barrier.cluster.wait;"
    return f"""{header(target)}
.visible .entry probe(.param .u64 images, .param .u64 tensors, .param .u64 results) {{
.shared .align 1024 .b8 image[{SHARED_BYTES - 16}]; .shared .align 8 .b64 bar; .shared .b32 slot;
.reg .b32 %t, %b, %i, %v, %base, %lanes, %place, %r<128>; .reg .b64 %own, %word, %out, %rd<4>;
.reg .pred %more, %first, %leader, %allocates;
mov.u32 %t, %tid.x; mov.u32 %b, %ctaid.x; setp.lt.u32 %allocates, %t, 32; setp.eq.u32 %first, %t, 0;
setp.eq.and.u32 %leader, %b, 0, %first;
@%first mbarrier.init.shared.b64 [bar], 1;
@%allocates tcgen05.alloc.{group}.sync.aligned.shared::cta.b32 [slot], {COLUMNS};
ld.param.u64 %own, [images]; mad.wide.u32 %own, %b, {SHARED_BYTES}, %own; shl.b32 %i, %t, 2;
fill: mad.wide.u32 %word, %i, 1, %own; ld.global.b32 %v, [%word];
mov.u32 %place, image; add.u32 %place, %place, %i; st.shared.b32 [%place], %v;
add.u32 %i, %i, 512; setp.lt.u32 %more, %i, {SHARED_BYTES - 16}; @%more bra fill;
fence.proxy.async; bar.sync 0;
ld.shared.b32 %base, [slot]; and.b32 %lanes, %t, 96; mad.lo.u32 %lanes, %lanes, 65536, %base;
ld.param.u64 %own, [tensors]; mad.lo.u32 %i, %b, 128, %t; mad.wide.u32 %own, %i, {4 * COLUMNS}, %own;
ld.param.u64 %out, [results]; mad.wide.u32 %out, %i, 512, %out;
{_each_column("ld.global.b32 %v, [%word]; tcgen05.st.sync.aligned.32x32b.x1.b32 [%place], {%v};")}
tcgen05.wait::st.sync.aligned; tcgen05.fence::before_thread_sync; {meet} tcgen05.fence::after_thread_sync;
{body}
@%leader tcgen05.commit.{group}.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [bar], {2 * blocks - 1};
wait: mbarrier.try_wait.parity.shared.b64 %more, [bar], 0; @!%more bra wait;
{_each_column("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%v}, [%place]; st.global.b32 [%word], %v;")}
tcgen05.wait::ld.sync.aligned; {meet}
@%allocates tcgen05.dealloc.{group}.sync.aligned.b32 %base, {COLUMNS};
}}"""


class Blocks:
    """One block or a pair. `shared` holds bytes from the address FIRST_SHARED on, and `tensor` words by lane."""

    def __init__(self, count=1, seed=0):
        self.count, self.random = count, np.random.default_rng(seed)
        self.shared = self.random.integers(0, 256, (count, SHARED_BYTES), np.uint8)
        self.tensor = self.random.integers(0, 1 << 32, (count, 128, COLUMNS), np.uint32)
        self.results = np.zeros((count, 128, 128), np.uint32)

    def run(self, body, runner=run_kernel, capability=100, **options):
        arrays, launch = (self.shared, self.tensor, self.results), {"cluster": (self.count, 1, 1)}
        options |= {"grid": self.count, "block": 128, "hardware": H100._replace(capability=capability)}
        return runner(kernel_text(body, self.count, f"sm_{capability}a"), *arrays, launch=launch, **options)

    def place_matrix(self, block, start, codes, bits, room, span, flipped=False):
        """Lays rows of codes out in shared memory under a swizzle of `span` bytes, or 16. Gives the descriptor."""
        codes = codes.T if flipped else codes
        per_line = 128 // room
        lines = packed(codes.reshape(len(codes), -1, per_line), bits)
        wide = flipped and bits == 32
        height, across = (4 if wide else 8), span // 16
        down = -(-len(lines) // height) * height * span  # from one span of the rows to the next
        for row, line in np.ndindex(lines.shape[:2]):
            address = start + line // across * down + row * span + line % across * 16
            address ^= (address >> 7 & 3) << 5 if wide else (address >> 7 & across - 1) << 4
            self.shared[block, address - FIRST_SHARED :][: lines.shape[2]] = lines[row, line]
        leading, stride = (128, down) if flipped and span == 16 else (down, height * span)
        swizzle = 1 if wide else {16: 0, 32: 6, 64: 4, 128: 2}[span]
        return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | 1 << 46 | swizzle << 61
