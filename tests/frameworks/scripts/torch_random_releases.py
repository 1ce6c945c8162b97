"""Prints how far random operators advance the generator, whether or not their kernels can run.

With the argument `numbers`, it also checks the draws that differ between releases against `torch.rand`'s numbers.
"""

import contextlib
import sys
from pathlib import Path

import torch
import torch.nn.functional as F

OPERATORS = {
    "dropout": F.dropout,
    "exponential": torch.Tensor.exponential_,
    "normal": torch.Tensor.normal_,
    "rrelu": lambda x: F.rrelu(x, training=True),
}
SAMPLERS = {"poisson": torch.poisson, "gamma": torch._standard_gamma, "binomial": lambda x: torch.binomial(x, x)}


def seeded(call, *arguments, **keywords):
    torch.manual_seed(7)
    return call(*arguments, **keywords)


def offset_after(call, count, dtype):
    values = torch.ones(count, dtype=dtype).cuda()
    with contextlib.suppress(torch.AcceleratorError):
        seeded(call, values)
    return torch.cuda.default_generators[0].get_offset()


def check_exponential():
    header = Path(torch.__file__).with_name("include") / "ATen/native/cuda/DistributionTemplates.h"
    units = seeded(torch.rand, 1000, device="cuda").double()
    wanted = -torch.log1p(-units) if "standard_exponential" in header.read_text() else -units.log()
    torch.testing.assert_close(seeded(torch.empty(1000, device="cuda").exponential_), wanted.float(), rtol=1e-4, atol=0)


def check_multinomial():
    """The CPU's operator is the same function, so it shows which type the waits have."""

    def types_that_explain(device):
        weights = torch.ones(4, 50_000, dtype=torch.bfloat16, device=device)
        chosen = seeded(torch.multinomial, weights, 500)
        waits = [seeded(torch.empty_like(weights, dtype=each).exponential_) for each in (torch.bfloat16, torch.float32)]
        return [torch.equal(chosen, (weights / each).topk(500).indices) for each in waits]

    assert types_that_explain("cuda") == types_that_explain("cpu") != [False, False]


def check_dropout_of_pairs():
    """The release that reserves 8 words for vectors of eight also uses all four words of a block for pairs."""
    gpu = torch.cuda.get_device_properties()
    threads = gpu.multi_processor_count * gpu.max_threads_per_multi_processor
    units = seeded(torch.rand, 8, threads, device="cuda")  # a row for each number of a thread
    _, kept = seeded(torch.native_dropout, torch.ones(2, threads, 2, dtype=torch.float64, device="cuda"), 0.5, True)
    second = 2 if offset_after(F.dropout, 1000, torch.float16) == 8 else 4
    assert torch.equal(kept.mT, torch.stack([units[:2], units[second : second + 2]]) < 0.5)


for dtype in torch.float16, torch.float32, torch.float64:
    for name, call in OPERATORS.items():
        print(name, dtype, [offset_after(call, count, dtype) for count in (1000, 1002, 2_400_008)])
for name, call in SAMPLERS.items():
    print(name, offset_after(call, 1000, torch.float32))
if sys.argv[1:] == ["numbers"]:
    check_exponential()
    check_multinomial()
    check_dropout_of_pairs()
