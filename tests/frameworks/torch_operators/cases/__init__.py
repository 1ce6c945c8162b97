"""Small programs whose answers were recorded on a card. Each returns tensors, or raises."""

import itertools

import torch

CASES = {}
HALF, BFLOAT, FLOAT, DOUBLE = torch.float16, torch.bfloat16, torch.float32, torch.float64
aten = torch.ops.aten


def case(**choices):
    """Declares a case for each combination of the choices."""

    def declare(function):
        for values in itertools.product(*choices.values()):
            name = " ".join([function.__name__, *map(str, values)]).replace("torch.", "")
            CASES[name] = (function, dict(zip(choices, values, strict=True)))
        return function

    return declare


def drawn(*shape, dtype=FLOAT, grad=False):
    """From the CPU's generator, which is seeded before each case."""
    return (torch.rand(shape) * 2 - 1).to(dtype).cuda().requires_grad_(grad)


def integers(values, dtype=torch.int32):
    return torch.tensor(values, dtype=dtype).cuda()


def with_gradients(results, *operands):
    results = list(results) if isinstance(results, tuple | list) else [results]
    weights = [drawn(*result.shape, dtype=result.dtype) for result in results]
    return results, torch.autograd.grad(results, operands, weights, allow_unused=True)


def layout(tensor):
    """For a result whose values mean nothing."""
    return None if tensor is None else f"{tensor.dtype} {tuple(tensor.shape)} {tensor.device.type}"
