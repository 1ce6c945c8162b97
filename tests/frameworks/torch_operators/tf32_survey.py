"""Prints which passes of a convolution round to TF32, for many shapes. recorded/tf32_survey.txt is an H200's answer.

A line has: channels last, window, batch, image side, channels, and a T or a dot for each of the result, the image's
gradient and the filter's. With a file as its argument, it takes the shapes from there and prints vgpu's rule instead.
"""

import itertools
import sys
from pathlib import Path

import torch


def measured(last, window, batch, side, channels):
    layout = torch.channels_last if last else torch.contiguous_format
    shapes = (batch, channels, side, side), (max(channels, 16), channels, window, window)
    operands = [torch.randn(shape, device="cuda").contiguous(memory_format=layout).requires_grad_() for shape in shapes]
    gradient = torch.randn(batch, max(channels, 16), side, side, device="cuda").contiguous(memory_format=layout)
    results = []
    for enabled in (True, False):
        torch.backends.cudnn.enabled = enabled
        result = torch.conv2d(*operands, padding=window // 2)
        results.append((result, *torch.autograd.grad(result, operands, gradient)))
    return [(ours - exact).norm() > 3e-5 * exact.norm() for ours, exact in zip(*results, strict=True)]


def by_rule(last, window, batch, side, channels):
    from vgpu_frameworks.torch.operators.convolution import BACKWARD_DATA, BACKWARD_FILTER, FORWARD

    problem = (max(channels, 16), channels, window, window), batch * side * side, 1, last
    return [way.suits_tensor_cores(*problem) for way in (FORWARD, BACKWARD_DATA, BACKWARD_FILTER)]


if __name__ == "__main__":
    shapes, answer = itertools.product([0, 1], [1, 3], [1, 8, 32], [8, 16, 56], [3, 8, 16, 32, 64, 256]), measured
    if sys.argv[1:]:
        shapes, answer = [[*map(int, line.split()[:5])] for line in Path(sys.argv[1]).read_text().splitlines()], by_rule
    for shape in shapes:
        print(*shape, "".join("T" if rounds else "." for rounds in answer(*shape)))
