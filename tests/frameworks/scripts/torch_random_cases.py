"""`python torch_random_cases.py FILE [PREFIX ...]` records what PyTorch's random operators give on a GPU.

On a card, that makes ../answers/torch_random.json.xz. A case's record has the generator's offset after it, and its
error or its results. A result is a sample of its values and a checksum of them all.
"""

import json
import lzma
import math
import sys
import warnings
import zlib
from functools import partial

import torch
import torch.nn.functional as F
from torch.utils.checkpoint import checkpoint

FLOATS = [torch.float32, torch.float64, torch.float16, torch.bfloat16]
INTEGERS = [torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool]
OTHERS = [torch.complex64, torch.complex128, torch.uint16, torch.uint32, torch.uint64, torch.float8_e4m3fn]
LARGE = 2_400_008  # more than two turns of all an H200's threads, even with four numbers from each
LAYOUTS = {
    "transposed": lambda make: make(30, 20).T,
    "odd transposed": lambda make: make(31, 21).T,
    "permuted": lambda make: make(4, 6, 5, 8).permute(2, 0, 3, 1),
    "gaps": lambda make: make(30, 20)[::2, 3:15],
    "transposed gaps": lambda make: make(30, 40)[:, ::2].T,
    "expanded": lambda make: make(1, 20).expand(6, 20),
    **{f"after {skipped}": lambda make, skipped=skipped: make(600 + skipped)[skipped:] for skipped in (1, 2, 4)},
    "scalar": lambda make: make(),
    "empty": lambda make: make(0, 3),
}
cases = {}


def spread(low, high, dtype, *shape):
    """Values between the bounds, in no order, that every machine computes alike."""
    steps = torch.arange(math.prod(shape), dtype=torch.float64) * 389 % 1021 / 1020
    return (low + (high - low) * steps).reshape(shape).to(dtype).cuda()


def for_tensors(name, call, low=0, high=0, layouts=True, large=FLOATS[:2]):
    """Declares the cases of an operator that takes one tensor, which holds values between the bounds."""
    for dtype in FLOATS + INTEGERS + OTHERS:
        cases[f"{name}: {dtype}"] = lambda dtype=dtype: call(spread(low, high, dtype, 1000))
    for dtype in large:
        cases[f"{name}: {dtype} large"] = lambda dtype=dtype: call(spread(low, high, dtype, LARGE))
    for label, lay_out in LAYOUTS.items() if layouts else ():
        cases[f"{name}: {label}"] = lambda lay_out=lay_out: call(lay_out(partial(spread, low, high, torch.float32)))


def zeros(*shape, dtype=torch.float32):
    return torch.zeros(shape, dtype=dtype, device="cuda")


def declare(name, call, *arguments, **keywords):
    cases[name] = partial(call, *arguments, **keywords)


for_tensors("uniform", lambda x: x.uniform_(-0.3, 1.7))
for_tensors("normal", lambda x: x.normal_(0.5, 2))
for name, call in {
    "uniform 0 to 1": lambda x: x.uniform_(),
    "exponential": lambda x: x.exponential_(0.7),
    "log_normal": lambda x: x.log_normal_(0.1, 0.5),
    "cauchy": lambda x: x.cauchy_(1, 3),
    "geometric": lambda x: x.geometric_(0.2),
    "geometric rarely": lambda x: x.geometric_(0.002),
    "bernoulli": lambda x: x.bernoulli_(0.3),
    "random": lambda x: x.random_(),
    "random to": lambda x: x.random_(2),
    "random between": lambda x: x.random_(-100, 101),
    "random from": lambda x: x.random_(1, None),
    "random all": lambda x: x.random_(-(2**63), None),
    "random wide": lambda x: x.random_(5, 2**28 + 5),
    "random just narrow": lambda x: x.random_(2**28 - 1),
    "random rounded": lambda x: x.random_(-5003, 4099),
    "random huge": lambda x: x.random_(-(2**62) - 3, 2**62 + 2**40 + 1),
}.items():
    for_tensors(name, call, layouts=False, large=[torch.int64] if name in ("random", "random between") else [])

for_tensors("bernoulli of", torch.bernoulli, 0, 1, large=FLOATS[:1])
for_tensors("bernoulli into", lambda x: x.bernoulli_(spread(0, 1, torch.float64, *x.shape)), large=[])
for_tensors("bernoulli alike", lambda x: x.bernoulli_(x.clone()), 0, 1, large=[])
for_tensors("bernoulli broadcast", lambda x: x.bernoulli_(torch.tensor(0.4)), large=[])
for_tensors("dropout", lambda x: torch.native_dropout(x, 0.3, True), -2, 2, large=FLOATS)
for_tensors("dropout fused", lambda x: torch._fused_dropout(x, 0.6), -2, 2, large=[])
for_tensors("normal of means", lambda x: torch.normal(x, 0.5), -2, 2, large=[])
for_tensors("normal of deviations", lambda x: torch.normal(1.5, x), 0, 2, large=[])
for_tensors("normal of both", lambda x: torch.normal(x, x), 0, 2, large=[])
for_tensors("rrelu", lambda x: F.rrelu(x, 0.1, 0.4, training=True), -2, 1, large=FLOATS[:1])
for_tensors("rrelu in place", lambda x: F.rrelu(x, training=True, inplace=True), -2, 1, large=[])
for_tensors("poisson", torch.poisson, 0, 63, large=[])
for_tensors("gamma", torch._standard_gamma, 0, 4, large=FLOATS[:1])
for_tensors("dirichlet", torch._sample_dirichlet, 0.05, 3, large=[])
for_tensors("binomial", lambda x: torch.binomial(x.round(), spread(0, 1, x.dtype, *x.shape).flip(-1)), 0, 90, large=[])
for_tensors("multinomial once", lambda x: torch.multinomial(x, 1), 0, 1, large=[])
for_tensors("multinomial", lambda x: torch.multinomial(x, 5), 0, 1, large=[])
for_tensors("multinomial with replacement", lambda x: torch.multinomial(x, 300, True), 0, 1, large=[])

for dtype in FLOATS:
    for low, high in (64, 4000), (4001, 60_000):
        declare(f"poisson: {dtype} from {low}", lambda *a: torch.poisson(spread(*a, 2000)), low, high, dtype)
    for count, skipped in (LARGE - 4, 0), (LARGE - 6, 0), (LARGE - 1, 0), (1004, 0), (1002, 0), (1000, 2), (1000, 4):
        call = lambda t, count, skipped: F.dropout(spread(1, 2, t, count + skipped)[skipped:], 0.1)  # noqa: E731
        declare(f"dropout: {dtype} {count} after {skipped}", call, dtype, count, skipped)
    call = lambda t: torch.ops.aten.rrelu_with_noise(spread(-1, 1, t, 99), n := zeros(99, dtype=t), 0.1, 0.3, True) + n  # noqa: E731
    declare(f"rrelu: {dtype} noise", call, dtype)
for dtype in FLOATS + INTEGERS:
    declare(f"randperm: {dtype}", torch.randperm, 100, dtype=dtype, device="cuda")
for count in [*range(12), 300, 5000, 29_000, 30_084, 31_000, 400_000, -1]:
    declare(f"randperm: {count}", torch.randperm, count, device="cuda")


def on_floats(method, *arguments, **keywords):
    return getattr(zeros(4), method)(*arguments, **keywords)


for method, *arguments in [
    ("uniform_", 2, 1), ("uniform_", 0, 1e39), ("uniform_", 3, 3), ("normal_", 0, -1), ("normal_", 2, 0),
    ("log_normal_", 0, 0), ("exponential_", 0), ("exponential_", math.inf), ("cauchy_", 0, 0), ("geometric_", 1),
    ("bernoulli_", 1.5), ("bernoulli_", 0), ("bernoulli_", 1), ("random_", 3, 3), ("multinomial", 0),
    ("multinomial", 5),
]:  # fmt: skip
    declare(f"{method.rstrip('_')}: with {arguments}", on_floats, method, *arguments)


def graphed(generator):
    """Replays draw what the same calls would draw outside a graph."""
    graph, x = torch.cuda.CUDAGraph(), spread(1, 2, torch.float32, 1000)
    graph.register_generator_state(generator)
    with torch.cuda.graph(graph):
        made = [F.dropout(x), torch.rand(50, device="cuda", generator=generator), torch.randperm(9, device="cuda")]
    results = []
    for seed in (None, None, 5):
        if seed:
            torch.cuda.manual_seed(seed)
        graph.replay()
        results += [*(each.clone() for each in made), torch.rand(3, device="cuda")]
    return [*results, torch.tensor(generator.get_offset())]


def checkpointed():
    x = spread(1, 2, torch.float32, 1000).requires_grad_()
    y = checkpoint(lambda x: F.dropout(F.dropout(x)), x, use_reentrant=False)
    between = torch.rand(5, device="cuda")
    y.sum().backward()
    return y.detach(), between, x.grad


def forked():
    with torch.random.fork_rng():
        inside = torch.rand(5, device="cuda")
    return inside, torch.rand(5, device="cuda")


def own_generator(offset):
    own = torch.Generator("cuda").manual_seed(2**64 - 3).set_offset(offset)
    x = spread(0.1, 0.9, torch.float32, 40)
    calls = [torch.bernoulli, torch.poisson, partial(torch.multinomial, num_samples=9, replacement=True)]
    drawn = [call(x, generator=own) for call in calls]
    return *drawn, torch.randperm(40, generator=own, device="cuda"), x.uniform_(generator=own), own.get_state()


def swapped_in_a_graph():
    """As activation checkpointing does under capture."""
    default, other = torch.cuda.default_generators[0], torch.Generator("cuda").manual_seed(9)
    graph, usual = torch.cuda.CUDAGraph(), default.graphsafe_get_state()
    graph.register_generator_state(other)
    with torch.cuda.graph(graph):
        default.graphsafe_set_state(other)
        first = torch.rand(5, device="cuda")
        default.graphsafe_set_state(usual)
        second = torch.rand(5, device="cuda")
    graph.replay()
    graph.replay()
    return first, second, other.get_state()


def layers():
    with torch.device("cuda"):
        made = [torch.nn.Linear(30, 20), torch.nn.Conv2d(3, 4, 3), torch.nn.Embedding(10, 6)]
    x = spread(1, 2, torch.float32, 4, 6, 5, 5)
    dropped = F.dropout2d(x), F.alpha_dropout(x, training=True), F.dropout(x.clone(), inplace=True)
    return *(each.detach() for layer in made for each in layer.parameters()), *dropped


def autocast():
    with torch.autocast("cuda"):
        x = spread(0.5, 2, torch.float16, 8, 4)
        return torch.normal(x, x), F.dropout(x), F.rrelu(x - 1, training=True), torch.multinomial(x, 2)


def attention_mask():
    return torch.ops.aten._fill_mem_eff_dropout_mask_(zeros(2, 3, 7, 9), 0.5, 11, 8)


cases |= {
    "uniform: over 2 GiB": lambda: torch.empty(2**28 + 5, dtype=torch.float64, device="cuda").uniform_()[::999_983],
    "uniform: a generator of the CPU": lambda: zeros(4).uniform_(generator=torch.Generator()),
    "uniform: in a graph": lambda: graphed(torch.Generator("cuda").manual_seed(3)),
    "uniform: swapped in a graph": swapped_in_a_graph,
    "uniform: forked": forked,
    "uniform: own generator": partial(own_generator, 0),
    "uniform: far offset": partial(own_generator, 2**34 - 4),
    "uniform: for attention": attention_mask,
    "uniform: doubles": lambda: zeros(50, dtype=torch.float64).uniform_(0.1, 0.8),
    "uniform: nothing, of a refused type": lambda: zeros(0, dtype=torch.int32).uniform_(),
    "normal: nothing, of a refused type": lambda: zeros(0, dtype=torch.int32).normal_(),
    "normal: out of a wrong shape": lambda: torch.normal(zeros(7), 2.0, out=zeros(5, 7)),
    "normal: scalar on the CPU": lambda: torch.normal(spread(0, 1, torch.float32, 5), torch.tensor(2.0)),
    "dropout: channels last": lambda: F.dropout(
        spread(1, 2, torch.float16, 2, 8, 3, 5).contiguous(memory_format=torch.channels_last)
    ),
    "dropout: out of range": lambda: torch.native_dropout(zeros(5) + 1, 1.5, True),
    "bernoulli: a number on the CPU for each": lambda: zeros(9).bernoulli_(torch.full((9,), 0.5)),
    "bernoulli: out on the CPU": lambda: torch.bernoulli(zeros(9), out=torch.zeros(9)),
    "dropout: checkpointed": checkpointed,
    "dropout: everything": lambda: torch.native_dropout(zeros(5) + 1, 1, True),
    "dropout: nothing": lambda: torch.native_dropout(zeros(5) + 1, 0, True),
    "dropout: not training": lambda: torch.native_dropout(zeros(5) + 1, 0.5, False),
    "dropout: training by default": lambda: torch.native_dropout(zeros(5) + 1, 0.5, None),
    "dropout: infinities": lambda: F.dropout(zeros(12) + math.inf),
    "normal: layers": layers,
    "normal: broadcast": lambda: torch.normal(spread(0, 1, torch.float32, 5, 1), spread(0, 1, torch.float64, 7)),
    "normal: out": lambda: torch.normal(zeros(5, 7), 2.0, out=zeros(7, 5).T),
    "normal: out resized": lambda: torch.normal(2.0, zeros(5, 7) + 1, out=zeros(0)),
    "normal: means on the CPU": lambda: torch.normal(torch.zeros(3), zeros(3)),
    "normal: conjugated": lambda: zeros(9, dtype=torch.complex64).conj().normal_().resolve_conj(),
    "normal: autocast": autocast,
    "bernoulli: out": lambda: torch.bernoulli(spread(0, 1, torch.float32, 5, 7), out=zeros(0, dtype=torch.int8)),
    "bernoulli: of a wrong shape": lambda: zeros(4).bernoulli_(zeros(2, 4)),
    "rrelu: not training": lambda: F.rrelu(spread(-1, 1, torch.float32, 9)),
    "randperm: out with gaps": lambda: torch.randperm(9, out=zeros(18)[::2]),
    "randperm: too many for the type": lambda: torch.randperm(3000, dtype=torch.float16, device="cuda"),
    "randperm: often": lambda: torch.cat([torch.randperm(4, device="cuda") for _ in range(100)]),
    "multinomial: rows": lambda: torch.multinomial(spread(0, 1, torch.float32, 70_000, 3), 2, True),
    "multinomial: zeros": lambda: torch.multinomial(spread(-1, 1, torch.float32, 9, 7).relu(), 200, True),
    "multinomial: out": lambda: torch.multinomial(zeros(3, 9) + 1, 4, out=zeros(0, dtype=torch.int64)),
    "multinomial: out of floats": lambda: torch.multinomial(zeros(9) + 1, 4, out=zeros(0)),
    "binomial: many": lambda: torch.binomial(zeros(600_000) + 5000, spread(0, 1, torch.float32, 600_000)),
    "binomial: broadcast": lambda: torch.binomial(zeros(40, 30) + 20, spread(0, 1, torch.float32, 30)),
    "binomial: both transposed": lambda: torch.binomial(zeros(40, 30).T + 20, spread(0, 1, torch.float32, 40, 30).T),
    "binomial: two types": lambda: torch.binomial(zeros(4), zeros(4, dtype=torch.float64)),
    "binomial: on two devices": lambda: torch.binomial(zeros(4), torch.zeros(4)),
    "binomial: edges": lambda: torch.binomial(
        torch.tensor([5, 5, 5, 5, 0, -1, 5.0]).cuda(), torch.tensor([0, 1, 2, -1, 0.7, 0.7, math.nan]).cuda()
    ),
}


def described(tensor):
    values = tensor.cpu().reshape(-1).clone(memory_format=torch.contiguous_format)
    values = torch.view_as_real(values).reshape(-1) if values.is_complex() else values
    sample = values[:: len(values) // 60 + 1]
    return {
        "form": [str(tensor.dtype), list(tensor.shape), list(tensor.stride()) if tensor.numel() > 1 else None],
        "checksum": zlib.crc32(values.view(torch.uint8).numpy()) if len(values) else 0,
        "sample": sample.tolist(),
    }


def record(case):
    torch.manual_seed(7)
    host = torch.get_rng_state()
    try:
        results = case()
    except (RuntimeError, IndexError, ValueError) as error:
        return {"error": str(error).splitlines()[0]}
    return {
        "offset": torch.cuda.default_generators[0].get_offset(),
        "host untouched": torch.equal(host, torch.get_rng_state()),
        "results": [described(each) for each in ([results] if torch.is_tensor(results) else results)],
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    records = {label: record(case) for label, case in cases.items() if label.startswith(tuple(sys.argv[2:]) or "")}
    with lzma.open(sys.argv[1], "wt") as file:
        json.dump(records, file, separators=(",", ":"))
