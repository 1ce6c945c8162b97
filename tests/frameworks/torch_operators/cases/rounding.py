"""Which kernels for halves and bfloats compute in floats, and round only their results."""

import torch
from torch.nn import functional
from torch.utils._pytree import tree_leaves

from . import BFLOAT, HALF, aten, case, drawn

ROWS, COLUMNS = 96, 1000
MEAN = 1


def images(values):
    return values.view(4, -1, 20, 50)


def labels():
    return torch.arange(ROWS).cuda()


def mean_loss(values):
    return torch.stack([aten.nll_loss_forward(values, labels() + shift, None, MEAN, -100)[0] for shift in range(40)])


# Each is one kernel on a card. Both operands are between -2 and 2.
CALLS = {
    "softmax": lambda x, y: x.softmax(1),
    "softmax of columns": lambda x, y: x.softmax(0),
    "log_softmax": lambda x, y: x.log_softmax(1),
    "log_softmax of columns": lambda x, y: x.log_softmax(0),
    "softmax_backward": lambda x, y: aten._softmax_backward_data(x, y, 1, x.dtype),
    "softmax_backward of columns": lambda x, y: aten._softmax_backward_data(x, y, 0, x.dtype),
    "log_softmax_backward": lambda x, y: aten._log_softmax_backward_data(x, y, 1, x.dtype),
    "log_softmax_backward of columns": lambda x, y: aten._log_softmax_backward_data(x, y, 0, x.dtype),
    "nll_loss": lambda x, y: mean_loss(x),
    "sum": lambda x, y: (x.sum(0), x.sum(1)),
    "mean": lambda x, y: (x.mean(0), x.mean(1)),
    "var": lambda x, y: (x.var(0), x.std(1)),
    "norm": lambda x, y: (x.norm(dim=0), x.norm(1, dim=1), x.norm(3, dim=1)),
    "layer_norm": lambda x, y: functional.layer_norm(x, [COLUMNS], y[0], y[1]),
    "group_norm": lambda x, y: functional.group_norm(images(x), 4),
    "add": lambda x, y: torch.add(x, y, alpha=0.3),
    "add a number": lambda x, y: x + 0.3,
    "subtract from a number": lambda x, y: 0.3 - x,
    "multiply by a number": lambda x, y: x * 0.3,
    "divide by a number": lambda x, y: x / 0.3,
    "addcmul": lambda x, y: torch.addcmul(x, x, y, value=0.3),
    "addcdiv": lambda x, y: torch.addcdiv(x, x, y, value=0.3),
    "lerp": lambda x, y: torch.lerp(x, y, 0.3),
    "cube": lambda x, y: x**3,
    "rsqrt": lambda x, y: x.abs().rsqrt(),
    "logaddexp": torch.logaddexp,
    "xlogy": lambda x, y: torch.xlogy(x, y.abs()),
    "mse_loss": lambda x, y: functional.mse_loss(x, y, reduction="none"),
    "smooth_l1_loss": lambda x, y: functional.smooth_l1_loss(x, y, reduction="none"),
    "sigmoid": lambda x, y: x.sigmoid(),
    "silu": lambda x, y: aten.silu(x),
    "gelu": lambda x, y: aten.gelu(x),
    "gelu by tanh": lambda x, y: aten.gelu(x, approximate="tanh"),
    "mish": lambda x, y: aten.mish(x),
    "elu": lambda x, y: aten.elu(x),
    "leaky_relu": lambda x, y: aten.leaky_relu(x, 0.3),
    "softplus": lambda x, y: aten.softplus(x),
    "log_sigmoid": lambda x, y: aten.log_sigmoid(x),
    "hardswish": lambda x, y: aten.hardswish(x),
    "glu": lambda x, y: aten.glu(x),
    "sigmoid_backward": aten.sigmoid_backward,
    "tanh_backward": aten.tanh_backward,
    "silu_backward": aten.silu_backward,
    "gelu_backward": aten.gelu_backward,
    "gelu_backward by tanh": lambda x, y: aten.gelu_backward(x, y, approximate="tanh"),
    "mish_backward": aten.mish_backward,
    "softplus_backward": lambda x, y: aten.softplus_backward(x, y, 1, 20),
    "glu_backward": lambda x, y: aten.glu_backward(x[:, : COLUMNS // 2], y, 1),
    "avg_pool2d": lambda x, y: functional.avg_pool2d(images(x), 5),
    "adaptive_avg_pool2d": lambda x, y: functional.adaptive_avg_pool2d(images(x), 3),
    "bilinear": lambda x, y: functional.interpolate(images(x), (23, 57), mode="bilinear"),
    "bicubic": lambda x, y: functional.interpolate(images(x), (23, 57), mode="bicubic"),
}


def share_rounded_once(name, dtype):
    operands = [drawn(ROWS, COLUMNS, dtype=dtype) * 2 for _ in range(2)]
    narrow, floats = (tree_leaves(CALLS[name](*(each.to(to) for each in operands))) for to in (dtype, torch.float32))
    return min((found == exact.to(dtype)).float().mean().item() for found, exact in zip(narrow, floats, strict=True))


@case(name=CALLS, dtype=[HALF, BFLOAT])
def rounds_once(name, dtype):
    """Not every element, since sums of floats in another order can round the other way."""
    return share_rounded_once(name, dtype) > 0.97


@case()
def smoothed_labels_of_a_vocabulary():
    """The gradient needs a sum of one large term and 32,000 small ones, which drifts if it is made in sequence."""
    logits = drawn(8, 32000, grad=True)
    found, exact = (
        torch.autograd.grad(functional.cross_entropy(each, labels()[:8], label_smoothing=0.2), each)[0]
        for each in (logits, logits.double())
    )
    return bool((found - exact)[:, 8:].abs().max() < 5e-6 * exact[:, 8:].abs().max())
