"""Where a card's kernels take other types than the CPU's, as recorded on an H200 with PyTorch 2.11.

A name with no overload covers them all, and the form in place. tests/frameworks/torch_operators has the recording.
"""

from __future__ import annotations

from typing import NamedTuple

import torch

BOOL, BYTE, LONG = {torch.bool}, {torch.uint8}, {torch.int64}
INTEGERS = {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
UNSIGNED = {torch.uint16, torch.uint32, torch.uint64}
BFLOAT, HALF = {torch.bfloat16}, {torch.float16}
NARROW = HALF | BFLOAT
FP8 = {torch.float8_e4m3fn, torch.float8_e5m2}
COMPLEX32 = {torch.complex32}
COMPLEX = {torch.complex32, torch.complex64, torch.complex128}
# Some rules changed after the recording. 2.14 is the next release that we test, and its own checks show which.
AS_RECORDED = torch.__version__ < "2.14"


class Refusal(NamedTuple):
    kernel: str  # as the card's message names it
    types: set[torch.dtype]


def _refusals(*rows: tuple[str, str, set[torch.dtype]]) -> dict[str, Refusal]:
    return {name: Refusal(kernel or f"{name}_cuda", types) for names, kernel, types in rows for name in names.split()}


def _by_name(*rows: tuple[str, set[torch.dtype]]) -> dict[str, set[torch.dtype]]:
    return {name: types for names, types in rows for name in names.split()}


# The CPU has a kernel for these, and a card has none.
REFUSED = _refusals(
    ("mm addmm addbmm _addmm_activation", "addmm_cuda", INTEGERS | FP8),
    ("bmm baddbmm", "baddbmm_cuda", INTEGERS),
    ("addmv", "addmv_impl_cuda", INTEGERS),
    ("dot vdot", "dot", INTEGERS),
    ("_slow_conv2d_forward", "slow_conv2d_cuda", INTEGERS),
    ("slow_conv_dilated2d slow_conv_dilated3d", "slow_conv_dilated<>", LONG),
    ("slow_conv_transpose2d slow_conv_transpose3d", "", LONG),
    ("avg_pool2d avg_pool2d_backward avg_pool3d avg_pool3d_backward", "", LONG),
    ("max_pool2d_with_indices max_pool3d_with_indices mse_loss_backward", "", INTEGERS),
    ("upsample_bilinear2d upsample_bicubic2d _upsample_bilinear2d_aa _upsample_bicubic2d_aa", "", BYTE),
    ("all", "and_cuda", COMPLEX32 | FP8 | UNSIGNED),
    ("any", "or_cuda", COMPLEX32 | FP8 | UNSIGNED),
    ("abs", "", FP8),
    ("addcmul", "", COMPLEX32),
    ("histc igamma igammac", "", NARROW),
    ("bitwise_and bitwise_or bitwise_xor index sort", "", UNSIGNED),
    ("mul nonzero_static roll", "", FP8 | UNSIGNED),
    ("embedding_dense_backward", "embedding_backward", BOOL | INTEGERS | COMPLEX),
    ("embedding_renorm silu_backward", "", COMPLEX),
    ("batch_norm_update_stats", "batch_norm_stats_cuda", COMPLEX),
    ("index_reduce", "index_reduce", BOOL | COMPLEX | FP8 | UNSIGNED),
    ("native_dropout_backward", "masked_scale", BOOL | INTEGERS | COMPLEX),
    ("range _embedding_bag_per_sample_weights_backward", "", BFLOAT),
)

# A card has a kernel for these. The CPU has none, or one that rounds more often. They are computed in a wider type.
WIDENED = _by_name(
    ("acos acosh asin asinh atan atanh cos cosh sin sinh tan tanh tanh_backward sigmoid sigmoid_backward", COMPLEX32),
    ("angle div exp flip lerp log logaddexp pow rsqrt sqrt sum", COMPLEX32),
    ("prod", COMPLEX32 | NARROW),
    ("_upsample_bilinear2d_aa _upsample_bilinear2d_aa_backward", NARROW),
    ("_upsample_bicubic2d_aa _upsample_bicubic2d_aa_backward", NARROW),
    ("avg_pool3d avg_pool3d_backward multi_margin_loss multi_margin_loss_backward", NARROW),
    ("multilabel_margin_loss_forward multilabel_margin_loss_backward _standard_gamma_grad", NARROW),
    ("addmv dot vdot embedding_dense_backward _embedding_bag_dense_backward", NARROW),
    ("avg_pool2d_backward _adaptive_avg_pool3d adaptive_avg_pool3d col2im", NARROW),
    ("grid_sampler_2d grid_sampler_2d_backward grid_sampler_3d grid_sampler_3d_backward", NARROW),
    ("_slow_conv2d_forward _slow_conv2d_backward slow_conv_dilated2d slow_conv_dilated3d", NARROW),
    ("slow_conv_transpose2d slow_conv_transpose3d", NARROW),
    ("nll_loss_forward nll_loss2d_forward xlogy glu_backward upsample_bicubic2d", NARROW),
    ("upsample_nearest1d_backward upsample_nearest2d_backward upsample_nearest3d_backward", BYTE),
    ("_upsample_nearest_exact1d_backward _upsample_nearest_exact2d_backward _upsample_nearest_exact3d_backward", BYTE),
    ("abs median.default nanmedian.default", BOOL),
    ("channel_shuffle gather scatter.src scatter.src_out", COMPLEX32 | FP8 | UNSIGNED),
    ("isin", FP8 | UNSIGNED),
    ("eye", COMPLEX32 | UNSIGNED),
    ("fake_quantize_per_channel_affine_cachemask", BFLOAT),
    ("histc max_unpool2d max_unpool3d", INTEGERS),
)

# These are widened only when they are given a number, which the CPU would round to the narrow type of their tensor.
WIDENED_FOR_NUMBERS = {"add", "sub"}

# A card converts this operand, so its type need not be that of the others.
CONVERTED = {"slow_conv_dilated2d": "bias", "slow_conv_dilated3d": "bias"}

# All of their floats must have one type on a card, though not on the CPU.
UNMIXED = {"slow_conv_transpose2d"}

if AS_RECORDED:
    REFUSED["angle"] = Refusal("angle_cuda", NARROW)
    CONVERTED["addmv"] = "self"
else:
    WIDENED["polar"] = HALF
