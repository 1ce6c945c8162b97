"""Instructions against what the ISA manuals say, written in NumPy. v1 to v3 are sources, and v4 the result."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from support.amd import WAVE_SIZES, run_lines

from vgpu.engine.launch import KernelFault
from vgpu.runtime.codes import FaultKind

U8, U16, U32, U64, I8, I16, I32, F16, F32, F64 = map(np.dtype, "u1 u2 u4 u8 i1 i2 i4 f2 f4 f8".split())  # noqa: SIM905
CDNA2, CDNA3, RDNA2, RDNA3, CDNA4, RDNA4 = WAVE_SIZES


class Sources:
    def __init__(self, kind, size):
        random = np.random.default_rng(7)
        if kind == "int":
            words = random.integers(0, 1 << 32, (4, size), U32)
            words[:3, :4] = [[0, 1 << 31, 0xFFFFFFFF, 5], [0, 1, 0xFFFFFFFF, 5], [0, 31, 1, 32]]
        else:
            words = (random.integers(-300, 300, (4, size * 4 // np.dtype(kind).itemsize)) / 16).astype(kind).view(U32)
        self.words = self.a, self.b, self.c, self.old = words
        self.lane = np.arange(size)


def low(word, kind=U16):
    return word.view(kind)[::2]


def high(word, kind=U16):
    return word.view(kind)[1::2]


def pack(lower, upper):
    return np.stack([lower, upper], 1).view(U32).ravel()


def single(word):
    return word.view(F32)


def wide(word):
    return word.view(I32).astype(np.int64)


def fields(word, kind):
    return word.view(kind).reshape(len(word), -1).astype(np.int64)


def everywhere(s, value):
    return np.full(len(s.lane), value)


def moved(s, source, valid=True, otherwise=None):
    return np.where(valid, s.a[source % len(s.lane)], s.old if otherwise is None else otherwise)


FIRST = "v_readlane_b32 s4, v1, 9; v_readlane_b32 s5, v2, 9;"
SCALAR = "; v_mov_b32 v4, s6"
FLAG = "; s_cselect_b32 s6, 1, 0" + SCALAR
IS_NAN = "; v_and_b32 v4, 0x7fffffff, v4; v_max_u32 v4, 0x7f800000, v4; v_bfe_u32 v4, v4, 22, 1"

INTEGERS = [
    (CDNA2, "v_add_u32 v4, v1, v2 clamp", lambda s: np.minimum(s.a.astype(U64) + s.b, 0xFFFFFFFF)),
    (RDNA2, "v_sub_nc_i32 v4, v1, v2 clamp", lambda s: np.clip(wide(s.a) - wide(s.b), -(1 << 31), (1 << 31) - 1)),
    (CDNA3, "v_sub_co_u32 v5, vcc, v1, v2; v_subbrev_co_u32 v4, vcc, v1, v3, vcc", lambda s: s.c - s.a - (s.a < s.b)),
    (RDNA3, "v_add_co_u32 v5, s4, v1, v2; v_add_co_ci_u32 v4, s4, v3, 7, s4", lambda s: s.c + 7 + (s.a + s.b < s.a)),
    (CDNA2, "v_mul_hi_i32_i24 v4, v1, v2", lambda s: (wide(s.a << 8) >> 8) * (wide(s.b << 8) >> 8) >> 32),
    (RDNA2, "v_mad_i64_i32 v[3:4], null, v1, v2, -1", lambda s: wide(s.a) * wide(s.b) - 1 >> 32),
    (RDNA3, "v_med3_i32 v4, v1, v2, v3", lambda s: np.sort(s.words[:3].view(I32), 0)[1]),
    (RDNA3, "v_maxmin_u32 v4, v1, v2, v3", lambda s: np.minimum(np.maximum(s.a, s.b), s.c)),
    (CDNA2, "v_bfe_i32 v4, v1, 5, 7", lambda s: s.a.view(I32) << 20 >> 25),
    (CDNA2, "v_bfe_i32 v4, v1, 28, 9", lambda s: s.a.view(I32) >> 28),
    (RDNA2, "v_alignbit_b32 v4, v1, v2, v3", lambda s: (s.a.astype(U64) << 32 | s.b) >> (s.c & 31)),
    (
        RDNA2,
        "v_perm_b32 v4, v1, v2, 0x0d0b0501",
        lambda s: s.b >> 8 & 255 | s.a & 0xFF00 | (s.a >> 31) * 0xFF0000 | 255 << 24,
    ),
    (RDNA3, "v_clz_i32_u32 v4, v1", lambda s: np.array([32 - int(x).bit_length() if x else -1 for x in s.a])),
    (CDNA3, "v_ffbl_b32 v4, v1", lambda s: np.array([(int(x) & -int(x)).bit_length() - 1 for x in s.a])),
    (CDNA2, "v_sad_u8 v4, v1, v2, v3", lambda s: abs(fields(s.a, U8) - fields(s.b, U8)).sum(1) + s.c),
    (CDNA2, "v_dot4_i32_i8 v4, v1, v2, v3", lambda s: (fields(s.a, I8) * fields(s.b, I8)).sum(1) + s.c),
    (RDNA3, "v_dot4_i32_iu8 v4, v1, v2, v3 neg_lo:[1,0,0]", lambda s: (fields(s.a, I8) * fields(s.b, U8)).sum(1) + s.c),
    (CDNA2, "v_mbcnt_lo_u32_b32 v4, -1, 0; v_mbcnt_hi_u32_b32 v4, -1, v4", lambda s: s.lane),
    # Sixteen bits: what becomes of the high half depends on the generation and the encoding.
    (CDNA2, "v_add_u16 v4, v1, v2", lambda s: low(s.a) + low(s.b)),
    (RDNA2, "v_add_nc_u16 v4, v1, v2", lambda s: pack(low(s.a) + low(s.b), high(s.old))),
    (CDNA2, "v_mad_u16 v4, v1, v2, v3 op_sel:[1,0,0,1]", lambda s: pack(low(s.old), high(s.a) * low(s.b) + low(s.c))),
    (
        CDNA3,
        "v_pk_sub_i16 v4, v1, v2 op_sel:[1,0] op_sel_hi:[0,1]",
        lambda s: pack(high(s.a) - low(s.b), low(s.a) - high(s.b)),
    ),
    (RDNA3, "v_pk_ashrrev_i16 v4, 3, v1 op_sel_hi:[0,1]", lambda s: (s.a.view(I16) >> 3).view(U32)),
    # SDWA
    (
        CDNA2,
        "v_add_u32_sdwa v4, sext(v1), v2 dst_sel:BYTE_2 dst_unused:UNUSED_PRESERVE src0_sel:BYTE_3 src1_sel:WORD_1",
        lambda s: s.old & 0xFF00FFFF | ((s.a >> 24) + (s.b >> 16) & 255) << 16,
    ),
    (
        RDNA2,
        "v_mov_b32_sdwa v4, v1 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT src0_sel:BYTE_0",
        lambda s: wide(s.a << 24) >> 16,
    ),
    (
        CDNA3,
        "v_cmp_lt_i32_sdwa s[4:5], sext(v1), v2 src0_sel:WORD_0 src1_sel:BYTE_1; v_cndmask_b32 v4, 0, 1, s[4:5]",
        lambda s: low(s.a, I16) < (s.b >> 8 & 255),
    ),
    # Dual issue reads both before it writes either.
    (RDNA3, "v_dual_mov_b32 v1, v2 :: v_dual_add_nc_u32 v4, v1, v3", lambda s: s.a + s.c),
    # Between lanes
    (CDNA2, "v_mov_b32_dpp v4, v1 quad_perm:[3,2,1,0]", lambda s: moved(s, s.lane ^ 3)),
    (CDNA2, "v_mov_b32_dpp v4, v1 row_shr:3", lambda s: moved(s, s.lane - 3, s.lane % 16 >= 3)),
    (RDNA2, "v_mov_b32_dpp v4, v1 row_shl:2 bound_ctrl:1", lambda s: moved(s, s.lane + 2, s.lane % 16 < 14, 0)),
    (CDNA3, "v_mov_b32_dpp v4, v1 row_bcast:15 row_mask:0xa", lambda s: moved(s, (s.lane & 48) - 1, s.lane & 16)),
    (CDNA3, "v_mov_b32_dpp v4, v1 wave_ror:1 bank_mask:0x1", lambda s: moved(s, s.lane - 1, s.lane % 16 < 4)),
    (RDNA3, "v_mov_b32_dpp v4, v1 dpp8:[7,6,5,4,3,2,1,0]", lambda s: moved(s, s.lane ^ 7)),
    (RDNA3, "v_add3_u32_e64_dpp v4, v1, v2, v3 row_xmask:5", lambda s: moved(s, s.lane ^ 5) + s.b + s.c),
    (
        RDNA2,
        "s_mov_b32 exec_lo, -3; v_mov_b32_dpp v4, v1 row_shr:1",
        lambda s: moved(s, s.lane - 1, ~np.isin(s.lane, (0, 1, 2, 16))),
    ),
    (RDNA2, "v_permlanex16_b32 v4, v1, -1, 0", lambda s: moved(s, (s.lane & 16 ^ 16) + 15 * (s.lane % 16 < 8))),
    (CDNA2, "ds_swizzle_b32 v4, v1 offset:swizzle(SWAP,16)", lambda s: moved(s, s.lane ^ 16)),
    (CDNA2, "ds_bpermute_b32 v4, v2, v1 offset:4", lambda s: moved(s, (s.b >> 2) + 1)),
    (RDNA3, "ds_permute_b32 v4, v15, v1 offset:12", lambda s: moved(s, s.lane - 3)),
    (
        CDNA2,
        "s_mov_b64 exec, 40; v_readfirstlane_b32 s6, v1; v_writelane_b32 v4, s6, 60",
        lambda s: np.where(s.lane == 60, s.a[3], s.old),
    ),
    # Indexed registers
    (RDNA2, "s_mov_b32 m0, 2; v_movrels_b32 v4, v1", lambda s: s.c),
    (CDNA2, "s_set_gpr_idx_on 2, gpr_idx(DST); v_mov_b32 v2, v1; s_set_gpr_idx_off", lambda s: s.a),
    (CDNA3, "v_accvgpr_write_b32 a1, v2; v_accvgpr_mov_b32 a2, a1; v_accvgpr_read_b32 v4, a2", lambda s: s.b),
    # The scalar unit
    (CDNA2, FIRST + "s_bfe_i32 s6, s4, 0x90003" + SCALAR, lambda s: everywhere(s, s.a.view(I32)[9] << 20 >> 23)),
    (RDNA3, FIRST + "s_pack_hl_b32_b16 s6, s4, s5" + SCALAR, lambda s: everywhere(s, s.a[9] >> 16 | s.b[9] << 16)),
    (RDNA3, "s_mov_b32 s4, 0x7fffffff; s_add_i32 s4, s4, 1" + FLAG, lambda s: everywhere(s, 1)),
    (CDNA2, "s_movk_i32 s4, 0xfff0; s_cmpk_lt_u32 s4, 0xffff" + FLAG, lambda s: everywhere(s, 0)),
    (CDNA2, "s_mov_b32 s4, 5; s_bitreplicate_b64_b32 s[6:7], s4" + SCALAR, lambda s: everywhere(s, 0b110011)),
    (RDNA2, "s_mov_b32 s4, 0; s_mov_b32 s5, 6; s_ff1_i32_b64 s6, s[4:5]" + SCALAR, lambda s: everywhere(s, 33)),
    # Memory
    (
        CDNA2,
        "global_load_sbyte_d16_hi v4, v15, s[2:3] offset:257",
        lambda s: pack(low(s.old), s.b.view(I8)[1::4].astype(I16).view(U16)),
    ),
    (
        RDNA3,
        "scratch_store_b64 off, v[1:2], off offset:8; v_mov_b32 v5, 2; scratch_load_b32 v4, v5, off offset:8",
        lambda s: pack(high(s.a), low(s.b)),
    ),
    (CDNA2, "ds_write2st64_b32 v15, v1, v2 offset1:2; ds_read_b32 v4, v15 offset:512", lambda s: s.b),
    (RDNA2, "ds_write_b32 v15, v1; ds_cmpst_b32 v15, v1, v2; ds_read_b32 v4, v15", lambda s: s.b),
    (RDNA3, "ds_store_b32 v15, v1; ds_cmpstore_b32 v15, v2, v1; ds_load_b32 v4, v15", lambda s: s.b),
    (CDNA3, "ds_write_b32 v15, v1; ds_rsub_u32 v15, v2; ds_read_b32 v4, v15", lambda s: s.b - s.a),
    (
        CDNA2,
        "global_atomic_smin v15, v2, s[2:3]; global_atomic_or v4, v15, v3, s[2:3] glc",
        lambda s: np.minimum(wide(s.a), wide(s.b)),
    ),
    (
        CDNA3,
        "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 40; s_mov_b32 s7, 0x20000; buffer_load_dword v4, v15, s[4:7], 0 offen",
        lambda s: np.where(s.lane < 10, s.a, 0),
    ),
    # CDNA4
    (CDNA4, "v_bitop3_b32 v4, v1, v2, v3 bitop3:0x9c", lambda s: s.b ^ (s.a & ~s.c)),
    (
        CDNA4,
        "v_bitop3_b16 v4, v1, v2, v3 bitop3:0xea op_sel:[1,0,0,0]",
        lambda s: pack(high(s.a) & low(s.b) | low(s.c), high(s.old)),
    ),
    (CDNA4, "v_prng_b32 v4, v1", lambda s: s.a << 1 ^ (s.a >> 31) * 197),
    (CDNA4, "v_permlane16_swap_b32 v4, v1", lambda s: moved(s, s.lane - 16, s.lane & 16)),
    (CDNA4, "v_permlane32_swap_b32 v1, v4", lambda s: moved(s, s.lane + 32, s.lane < 32)),
    (
        CDNA4,
        "v_ashr_pk_i8_i32 v4, v1, v2, 23",
        lambda s: (
            s.old & 0xFFFF0000 | sum((np.clip(wide(x) >> 23, -128, 127) & 255) << n for x, n in ((s.a, 0), (s.b, 8)))
        ),
    ),
    (
        CDNA4,
        "s_mov_b32 m0, 0; v_lshlrev_b32 v5, 4, v0; global_load_lds_dwordx4 v5, s[2:3]; ds_read_b32 v4, v15 offset:256",
        lambda s: s.b,
    ),
    (
        CDNA4,
        "v_lshlrev_b32 v5, 3, v0; ds_write2_b32 v5, v1, v2 offset1:1; ds_read_b64_tr_b16 v[4:5], v5",
        lambda s: pack(*np.stack([s.a, s.b], 1).view(U16).reshape(4, 4, 16).transpose(1, 0, 2).reshape(4, 64)[:2]),
    ),
    # RDNA4
    (RDNA4, "v_mad_co_u64_u32 v[3:4], null, v1, v2, 0", lambda s: s.a.astype(U64) * s.b >> 32),
    (RDNA4, "v_permlanex16_var_b32 v4, v1, v2", lambda s: moved(s, s.lane & 16 ^ 16 | s.b & 15)),
    (RDNA4, "v_swap_b16 v4.h, v1.l", lambda s: pack(low(s.old), low(s.a))),
    (
        RDNA4,
        FIRST + "s_mul_u64 s[6:7], s[4:5], -3; s_add_nc_u64 s[6:7], s[6:7], s[4:5]; v_mov_b32 v4, s7",
        lambda s: everywhere(s, -2 * (int(s.a[9]) | int(s.b[9]) << 32) % (1 << 64) >> 32),
    ),
    (RDNA4, "s_load_i8 s6, s[2:3], 7" + SCALAR, lambda s: everywhere(s, -128)),
    (RDNA4, "s_load_u16 s6, s[0:1], 2; s_lshr_b32 s7, s2, 16; s_sub_co_i32 s6, s6, s7" + SCALAR, lambda s: 0 * s.a),
    (RDNA4, "s_load_b96 s[4:6], s[2:3], 256" + SCALAR, lambda s: everywhere(s, s.b[2])),
    (RDNA4, "v_add_nc_u32 v5, 0x10100, v15; global_load_b32 v4, v5, s[2:3] offset:-65536", lambda s: s.b),
    (
        RDNA4,
        "global_atomic_cond_sub_u32 v5, v15, v2, s[2:3] th:TH_ATOMIC_RETURN; global_load_b32 v4, v15, s[2:3]",
        lambda s: np.where(s.a >= s.b, s.a - s.b, s.a),
    ),
    (
        RDNA4,
        "ds_store_b32 v15, v1; ds_sub_clamp_u32 v15, v2; ds_load_b32 v4, v15",
        lambda s: s.a - np.minimum(s.a, s.b),
    ),
    (
        RDNA4,
        "s_mov_b32 exec_lo, 1; ds_bpermute_fi_b32 v4, v15, v1 offset:20",
        lambda s: moved(s, s.lane + 5, s.lane < 1),
    ),
    (
        RDNA4,
        "s_mov_b64 s[4:5], s[2:3]; s_mov_b32 s6, 296; s_mov_b32 s7, 0x31004000;"
        "buffer_load_b32 v4, v15, s[4:7], null offen offset:256",
        lambda s: np.where(s.lane < 10, s.b, 0),
    ),
    # A lane that is switched off keeps its register, through a loop that each lane leaves at its own time.
    (
        CDNA2,
        "v_and_b32 v5, 7, v1; v_add_u32 v4, 3, v4; v_subrev_co_u32 v5, vcc, 1, v5;"
        "s_andn2_b64 exec, exec, vcc; s_cbranch_execnz 65532",
        lambda s: s.old + 3 * ((s.a & 7) + 1),
    ),
    (
        RDNA3,
        "v_cmpx_gt_u32 v1, v2; v_mov_b32 v3, v1; s_mov_b32 exec_lo, -1; v_xor_b32 v5, 4, v15;"
        "ds_bpermute_b32 v4, v5, v3",
        lambda s: np.where(s.a > s.b, s.a, s.c)[s.lane ^ 1],
    ),
]

FLOATS = [
    (CDNA2, "v_fma_f32 v4, -v1, |v2|, v3 mul:2", lambda s: (single(s.c) - single(s.a) * abs(single(s.b))) * 2),
    (RDNA3, "v_add_f32 v4, v1, 0.5 clamp", lambda s: np.clip(single(s.a) + 0.5, 0, 1)),
    (RDNA3, "v_fmamk_f32 v4, v1, 0x40400000, v2", lambda s: single(s.a) * 3 + single(s.b)),
    (
        CDNA3,
        "v_pk_mul_f32 v[4:5], v[2:3], v[2:3] op_sel_hi:[0,1] neg_hi:[1,0]; v_mov_b32 v4, v5",
        lambda s: -single(s.b) * single(s.c),
    ),
    (CDNA2, "v_fract_f32 v4, v1", lambda s: single(s.a) - np.floor(single(s.a))),
    (CDNA2, "v_frexp_exp_i32_f32 v4, v1", lambda s: np.frexp(single(s.a))[1]),
    (RDNA2, "v_ldexp_f32 v4, v1, 0xffffff70", lambda s: np.ldexp(single(s.a), -144)),
    (RDNA2, "v_cvt_u32_f32 v4, v1", lambda s: np.maximum(single(s.a), 0).astype(U32)),
    (RDNA3, "v_cvt_pk_rtz_f16_f32 v4, v1, v2", lambda s: pack(single(s.a).astype(F16), single(s.b).astype(F16))),
    (CDNA3, "v_cmp_class_f32 vcc, v1, 8; v_cndmask_b32 v4, v2, v3, vcc", lambda s: np.where(single(s.a) < 0, s.c, s.b)),
    (
        RDNA2,
        "s_round_mode 3; v_add_f32 v4, 0x4b7fff00, |v1|; s_round_mode 0",
        lambda s: np.floor(abs(single(s.a))) + 0xFFFF00,
    ),
    (RDNA2, "v_ldexp_f32 v1, |v1|, 0xffffff70; s_denorm_mode 12; v_mul_f32 v4, 1.0, v1", lambda s: everywhere(s, 0)),
    (CDNA3, "v_cvt_pk_fp8_f32 v5, 1.0, -4.0; v_and_b32 v4, 0xffff, v5", lambda s: everywhere(s, 0xD040)),
    (
        CDNA3,
        "v_rndne_f32 v1, v1; v_med3_f32 v1, v1, -4.0, 4.0; v_cvt_pk_bf8_f32 v5, v1, 0; v_cvt_f32_bf8 v4, v5",
        lambda s: np.clip(np.rint(single(s.a)), -4, 4) + 0,
    ),
    (CDNA4, "v_sqrt_f32 v1, v1; v_maximum3_f32 v4, v2, v3, v1" + IS_NAN, lambda s: single(s.a) < 0),
    (RDNA4, "v_sqrt_f32 v1, v1; v_max_num_f32 v4, v2, v1" + IS_NAN, lambda s: 0 * s.a),
    (
        RDNA4,
        "v_minimummaximum_f32 v4, v1, v2, v3",
        lambda s: np.maximum(np.minimum(single(s.a), single(s.b)), single(s.c)),
    ),
    (CDNA4, "v_cvt_pk_f16_f32 v4, v1, -v2", lambda s: pack(single(s.a).astype(F16), -single(s.b).astype(F16))),
    (
        CDNA4,
        "v_cvt_pk_bf16_f32 v5, v1, v2; v_cvt_f32_bf16_sdwa v4, v5 src0_sel:WORD_1",
        lambda s: single(s.b).astype(bfloat16).astype(F32),
    ),
    (
        RDNA4,
        FIRST + "s_fmamk_f32 s6, s4, 0x40400000, s5; s_fmac_f32 s6, s4, s5; s_floor_f32 s6, s6" + SCALAR,
        lambda s: everywhere(s, np.floor(single(s.a) * (3 + single(s.b)) + single(s.b))[9]),
    ),
    (
        RDNA4,
        FIRST + "s_mov_b32 s6, -1; s_cvt_f16_f32 s6, s4; s_add_f16 s6, s6, 1.0" + SCALAR,
        lambda s: everywhere(s, (single(s.a) + 1).astype(F16).view(U16)[9]),
    ),
    (RDNA4, FIRST + "s_cmp_nlt_f32 s4, s5" + FLAG, lambda s: everywhere(s, single(s.a)[9] >= single(s.b)[9])),
    (
        RDNA4,
        FIRST + "s_mov_b32 exec_lo, 0; v_s_rcp_f32 s6, -s4; s_mov_b32 exec_lo, -1" + SCALAR,
        lambda s: everywhere(s, -1 / single(s.a)[9]),
    ),
]

HALVES = [
    (
        CDNA2,
        "v_pk_fma_f16 v4, v1, v2, v3 neg_lo:[0,0,1] neg_hi:[0,0,1]",
        lambda s: (s.a.view(F16).astype(F64) * s.b.view(F16) - s.c.view(F16)).astype(F16).view(U32),
    ),
    (RDNA2, "v_pk_add_f16 v4, v1, 1.0 op_sel_hi:[1,0]", lambda s: (s.a.view(F16) + 1).view(U32)),
    (
        RDNA3,
        "v_fma_mixhi_f16 v4, v1, v2, 0 op_sel:[1,0,0] op_sel_hi:[1,1,0]",
        lambda s: pack(low(s.old, F16), high(s.a, F16) * low(s.b, F16) + 0),
    ),
    (
        CDNA2,
        "v_dot2_f32_f16 v4, v1, v2, 2.0",
        lambda s: (s.a.view(F16).astype(F32) * s.b.view(F16)).reshape(-1, 2).sum(1) + 2,
    ),
    (
        CDNA3,
        "global_atomic_pk_add_f16 v15, v2, s[2:3]; global_load_dword v4, v15, s[2:3]",
        lambda s: (s.a.view(F16) + s.b.view(F16)).view(U32),
    ),
]

CASES = [(kind, *case) for kind, cases in (("int", INTEGERS), (F32, FLOATS), (F16, HALVES)) for case in cases]


def as_words(values):
    return values.view(U32) if values.dtype == F32 else values.astype(np.int64).astype(U32)


@pytest.mark.parametrize(("kind", "target", "text", "expected"), CASES, ids=[case[2][:60] for case in CASES])
def test_instruction(kind, target, text, expected):
    sources = Sources(kind, WAVE_SIZES[target])
    with np.errstate(all="ignore"):
        wanted = as_words(expected(sources))
    assert run_lines(target, text, sources.words, tier=1)[3].tolist() == wanted.tolist()


def test_division_step_by_step_is_correctly_rounded():
    """The move hides the sequence from the shortcut, so each step runs, at every scale."""
    text = """
        v_div_scale_f32 v3, s[4:5], v2, v2, v1; v_rcp_f32 v4, v3; v_div_scale_f32 v5, vcc, v1, v2, v1
        v_fma_f32 v6, -v3, v4, 1.0; v_fmac_f32 v4, v6, v4; v_mul_f32 v6, v5, v4; v_fma_f32 v7, -v3, v6, v5
        v_fmac_f32 v6, v7, v4; v_fma_f32 v3, -v3, v6, v5; v_div_fmas_f32 v3, v3, v4, v6
        v_mov_b32 v7, v3; v_div_fixup_f32 v4, v7, v2, v1
    """
    for seed in range(20):
        words = np.random.default_rng(seed).integers(0, 0x7F800000, (2, 64), U32)
        with np.errstate(all="ignore"):
            wanted = single(words[0]) / single(words[1])
        assert single(run_lines(CDNA2, text, words, tier=1)[3]).tolist() == wanted.tolist()


def test_mfma_multiplies_sixteen_blocks():
    s = Sources(F32, 64)
    result = single(run_lines(CDNA3, "v_mfma_f32_4x4x1_16b_f32 v[4:7], v1, v2, 1.0", s.words, tier=1)[3:7].copy())
    for row in range(4):
        assert result[row].tolist() == (single(s.a)[s.lane & ~3 | row] * single(s.b) + 1).tolist()


def test_mfma_of_xf32_is_one_block_with_two_elements_in_a_lane():
    lane = np.arange(64)
    matrix = np.arange(16 * 8, dtype=np.float32).reshape(16, 8)  # both A and the transpose of B
    inputs = np.full((8, 64), 7, np.float32)
    inputs[1:3] = [matrix[lane % 16, lane // 16 * 2 + element] for element in range(2)]
    text = "v_mfma_f32_16x16x8_xf32 v[4:7], v[2:3], v[2:3], 0"
    result = single(run_lines(CDNA3, text, inputs.view(np.uint32), tier=1).copy())
    for row in range(4):
        assert result[3 + row].tolist() == (matrix @ matrix.T)[lane // 16 * 4 + row, lane % 16].tolist()
    assert set(result[7]) == {7}


@pytest.mark.parametrize(
    ("target", "text", "named"),
    [
        (CDNA2, "v_cubeid_f32 v4, v1, v2, v3", "v_cubeid_f32"),
        (RDNA2, "image_load v4, v1, s[8:15] dmask:1 dim:SQ_RSRC_IMG_1D", "image family"),
        (CDNA4, "ds_read_b96_tr_b6 v[4:6], v15", "ds_read_b96_tr_b6"),
        (RDNA4, "global_load_tr_b64 v[4:5], v15, s[2:3]", "global_load_tr_b64"),
        (RDNA4, "global_atomic_ordered_add_b64 v15, v[2:3], s[2:3]", "global_atomic_ordered_add_b64"),
        (RDNA4, "s_barrier_signal 3", "other than the block's"),
        (RDNA3, "s_sendmsg 5", "s_sendmsg: message 5"),
        (RDNA2, "v_readfirstlane_b32 s4, v1; s_setreg_b32 hwreg(HW_REG_MODE, 0, 2), s4", "computed at run time"),
    ],
)
def test_what_is_not_supported_stops_the_kernel_by_name(target, text, named):
    with pytest.raises(KernelFault, match=named) as caught:
        run_lines(target, text, [[1]], tier=1)
    assert caught.value.kind is FaultKind.UNSUPPORTED


def test_a_call_through_a_pointer_to_data_is_illegal():
    with pytest.raises(KernelFault, match="not the address of a function") as caught:
        run_lines(CDNA2, "s_swappc_b64 s[30:31], s[2:3]", [[1]], tier=1)
    assert caught.value.kind is FaultKind.ILLEGAL


def test_what_is_not_supported_does_no_harm_where_no_wave_goes():
    text = "s_cmp_lg_u32 s3, 0; s_cbranch_scc1 2; v_cubeid_f32 v4, v1, v2, v3; v_mov_b32 v4, 9"
    assert set(run_lines(CDNA2, text, [[1]], tier=1)[3]) == {9}


def test_an_atomic_must_be_aligned():
    with pytest.raises(KernelFault) as caught:
        run_lines(CDNA2, "global_atomic_add v15, v2, s[2:3] offset:2", [[1]], tier=1)
    assert caught.value.kind is FaultKind.MISALIGNED
