"""Calls of operators that the first samples of op_db do not reach."""

import torch
from torch import nn
from torch.nn import functional

aten = torch.ops.aten


def rare_calls(device):
    def drawn(*shape):
        return torch.rand(shape, device=device, requires_grad=True)

    def plain(*shape):
        return drawn(*shape).detach()

    def optimise(kind):
        weight = drawn(4)
        weight.grad = plain(4)
        kind([weight], fused=True).step()

    index, zeros = torch.tensor([0, 2, 1], device=device), torch.zeros(3, dtype=torch.int32, device=device)
    return [
        lambda: functional.fold(functional.unfold(drawn(2, 2, 4, 4), 2), 4, 2),
        lambda: torch.arange(4, out=plain(4)),
        lambda: torch.range(0, 3, out=plain(4)),
        lambda: torch.eye(3, out=plain(3, 3)),
        lambda: torch._weight_norm(drawn(3, 4), drawn(3, 1)),
        lambda: torch.embedding_renorm_(plain(3, 4), index, 0.5, 2),
        lambda: functional.embedding_bag(index[None], plain(3, 4)),
        lambda: aten._embedding_bag_dense_backward(
            plain(1, 4), index, index * 0, index[1:2] + 1, index[:1], 3, 0, 0, None
        ),
        lambda: torch._masked_softmax(drawn(3, 4), plain(3, 4) > 0.9, 1, 2),
        lambda: torch.fake_quantize_per_tensor_affine(drawn(3, 4), 0.1, 0, 0, 255),
        lambda: torch.fake_quantize_per_channel_affine(drawn(3, 4), plain(3), zeros, 0, 0, 255),
        lambda: torch._unique(plain(4), True, True),
        lambda: torch.unique_consecutive(plain(4, 2), dim=0),
        lambda: torch._addmm_activation(plain(4), plain(4, 4), plain(4, 4)),
        lambda: functional.interpolate(drawn(2, 2, 4, 4), 3, mode="bicubic", antialias=True),
        lambda: functional.adaptive_avg_pool3d(drawn(2, 2, 4, 4, 4), 3),
        lambda: aten._slow_conv2d_forward(drawn(2, 2, 4, 4), drawn(2, 2, 2, 2), [2, 2], None, [1, 1], [0, 0]),
        lambda: torch.batch_norm_update_stats(plain(2, 3, 4), plain(3), plain(3), 0.1),
        lambda: torch.repeat_interleave(index.int()),
        lambda: torch.poisson(plain(4)),
        lambda: torch.binomial(plain(4).ceil(), plain(4)),
        lambda: torch._standard_gamma(drawn(4) + 1),
        lambda: torch.distributions.Dirichlet(drawn(4) + 1).rsample(),
        lambda: torch.native_dropout(drawn(4), 0.5, True)[0],
        lambda: torch.randperm(4, out=plain(4)),
        lambda: index.int() << 1 >> zeros,
        lambda: torch.linalg.eigvals(plain(3, 3)),
        lambda: torch.matrix_exp(plain(2, 3, 3)),
        lambda: torch._amp_foreach_non_finite_check_and_unscale_([plain(4)], plain(1), plain(1)),
        *(lambda kind=kind: optimise(kind) for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD)),
        lambda: nn.GroupNorm(2, 4, device=device)(drawn(2, 4, 3, 3)),
    ]
