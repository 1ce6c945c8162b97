"""What PyTorch hands to cuDNN, forward and backward, against the CPU in double precision."""

import copy

import torch
from torch import nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.utils import rnn


def results(function, inputs, device, dtype):
    function = copy.deepcopy(function).to(device, dtype) if isinstance(function, nn.Module) else function
    inputs = [each.to(device, dtype).requires_grad_() for each in inputs]
    output = function(*inputs)
    weights = torch.linspace(-1, 2, output.numel()).view(output.shape).to(device, output.dtype)
    parameters = list(function.parameters()) if isinstance(function, nn.Module) else []
    return output, *torch.autograd.grad(output, inputs + parameters, weights)


def compare(function, *inputs, node, dtype=torch.float32, tolerance=3e-3):
    """`node` is part of the name of the step that autograd must have recorded, to show that cuDNN was used."""
    found = results(function, inputs, "cuda", dtype)
    steps = [found[0].grad_fn]
    for step in steps:
        steps += [before for before, _ in step.next_functions if before]
    assert any(node in step.name() for step in steps), [step.name() for step in steps]
    for ours, wanted in zip(found, results(function, inputs, "cpu", torch.float64), strict=True):
        error = (ours.cpu().double() - wanted).abs().max() / wanted.abs().max()
        assert error < tolerance, (node, error)


class Recurrent(nn.Module):
    def __init__(self, layers, lengths=None):
        super().__init__()
        self.layers, self.lengths = layers, lengths

    def forward(self, x):
        if not self.lengths:
            return self.layers(x)[0]
        return self.layers(rnn.pack_padded_sequence(x, self.lengths))[0].data


def attention(**options):
    def attend(q, k, v, *bias):
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION if q.is_cuda else SDPBackend.MATH):
            return functional.scaled_dot_product_attention(q, k, v, *bias, **options)

    return attend


def ctc(scores):
    targets, lengths = torch.tensor([1, 2, 2, 3, 1], dtype=torch.int32), torch.tensor([3, 2], dtype=torch.int32)
    return functional.ctc_loss(scores.log_softmax(2), targets, torch.full_like(lengths, 9), lengths, reduction="none")


def warped(images, maps):
    grid = functional.affine_grid(maps, (2, 3, 5, 4), align_corners=True)
    return functional.grid_sample(images, grid, align_corners=True)


torch.manual_seed(0)
assert torch.backends.cudnn.version() >= 90000
images, sequences = torch.randn(2, 8, 9, 7), torch.randn(5, 3, 6)
compare(nn.Conv2d(8, 16, 3, 2, 1, groups=2), images, node="Convolution")
compare(nn.Conv2d(8, 8, 3), images.to(memory_format=torch.channels_last), node="Convolution", dtype=torch.half)
compare(nn.ConvTranspose2d(8, 4, 3, 2), images, node="Convolution")
compare(nn.Conv1d(3, 4, 2), sequences, node="Convolution", dtype=torch.float64, tolerance=1e-6)
compare(Recurrent(nn.LSTM(6, 8, 2, bidirectional=True, proj_size=4)), sequences, node="CudnnRnn")
compare(Recurrent(nn.GRU(6, 8, 2, bidirectional=True), [5, 3, 1]), sequences, node="CudnnRnn")
compare(Recurrent(nn.RNN(6, 8, batch_first=True, bias=False)), sequences, node="CudnnRnn")
compare(ctc, torch.randn(9, 2, 4), node="CudnnCtc")
compare(warped, torch.randn(2, 3, 6, 6), torch.randn(2, 2, 3) / 2, node="CudnnGridSampler")
q, k, v = torch.randn(3, 2, 4, 24, 32).half()
compare(attention(is_causal=True), q, k, v, node="CudnnAttention", dtype=torch.half)
compare(attention(enable_gqa=True), q, k[:, :2], v[:, :2], node="CudnnAttention", dtype=torch.half)
print("ok")
