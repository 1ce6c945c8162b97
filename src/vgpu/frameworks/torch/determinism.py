"""The operators that a card refuses under torch.use_deterministic_algorithms, though their CPU kernels run."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence

import torch

from .declaring import Kernel

_MAX_MODE, _NO_REDUCTION = 2, 0
_ALWAYS = """
    _adaptive_avg_pool2d_backward _adaptive_avg_pool3d_backward adaptive_max_pool2d_backward avg_pool3d_backward
    fractional_max_pool2d_backward fractional_max_pool3d_backward grid_sampler_2d_backward grid_sampler_3d_backward
    reflection_pad1d_backward reflection_pad3d_backward upsample_linear1d_backward upsample_bicubic2d_backward
    _upsample_bilinear2d_aa_backward _ctc_loss_backward index_reduce index_reduce_ put_ _upsample_bicubic2d_aa_backward
    upsample_bilinear2d_backward upsample_trilinear3d_backward max_pool3d_with_indices_backward
    replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward
"""
# Each says, from the positional arguments, whether this call is refused.
_WHEN: dict[str, Callable[[Sequence[torch.Tensor]], bool]] = {
    **dict.fromkeys(_ALWAYS.split(), lambda args: True),
    **dict.fromkeys(("median", "nanmedian"), lambda args: len(args) > 1),  # with a dimension, and so indices
    **dict.fromkeys(("scatter_reduce", "scatter_reduce_"), lambda args: args[4] == "prod"),
    "bincount": lambda args: len(args) > 1 and args[1] is not None,
    "histc": lambda args: args[0].is_floating_point(),
    "nll_loss2d_forward": lambda args: args[3] != _NO_REDUCTION,
    "_embedding_bag_dense_backward": lambda args: args[7] == _MAX_MODE,
}


def with_refusal(name: str, kernel: Kernel) -> Kernel:
    operator = name.partition(".")[0]
    if operator not in _WHEN:
        return kernel

    def refusing(*args: torch.Tensor, **kwargs: object) -> object:
        if torch.are_deterministic_algorithms_enabled() and _WHEN[operator](args):
            message = (
                f"{operator}_cuda does not have a deterministic implementation, "
                "but you set 'torch.use_deterministic_algorithms(True)'."
            )
            if not torch.is_deterministic_algorithms_warn_only_enabled():
                raise RuntimeError(message)
            warnings.warn(message, stacklevel=1)
        return kernel(*args, **kwargs)

    return refusing
