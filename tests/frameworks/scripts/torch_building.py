"""Kernels that are built while the program runs: torch.compile's, and a CUDA extension with its default flags."""

import tempfile

import torch
from torch.utils.cpp_extension import load_inline

SOURCE = """
#include <ATen/cuda/CUDAContext.h>
__global__ void negate(float* values) { values[threadIdx.x] *= -1; }
at::Tensor negated_total(at::Tensor values) {
  at::Tensor copy = values + 1;
  negate<<<1, copy.numel(), 0, at::cuda::getCurrentCUDAStream()>>>(copy.data_ptr<float>());
  return copy.sum();
}
"""


def layer(values, weight):
    return (values @ weight).tanh().cumsum(1).logsumexp(0).sum()


values, weight = torch.randn(20, 30, device="cuda", requires_grad=True), torch.randn(30, 30, device="cuda")
(expected,) = torch.autograd.grad(layer(values, weight), values)
compiled = torch.compile(layer, mode="reduce-overhead")
for _ in range(3):  # it warms up, captures and replays
    (gradient,) = torch.autograd.grad(compiled(values, weight), values)
    torch.testing.assert_close(gradient, expected, atol=1e-4, rtol=1e-4)

with tempfile.TemporaryDirectory() as folder:
    declaration = "at::Tensor negated_total(at::Tensor values);"
    extension = load_inline("negating", declaration, SOURCE, functions="negated_total", build_directory=folder)
assert extension.negated_total(torch.arange(4.0, device="cuda")).item() == -10
print("ok")
