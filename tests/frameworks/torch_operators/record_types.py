"""Records on a card which types each op_db entry and each ATen operator takes, and where it differs from the CPU.

python record_types.py FOLDER cuda collect operators entries. Several may share a folder, and so the work. One that
meets a device assert exits with 1, and can be started again. `collect` also works on the CPU.
"""

import contextlib
import hashlib
import json
import os
import sys
import warnings
from operator import attrgetter
from pathlib import Path

import torch
from rare_calls import rare_calls
from samples import ENTRIES, TYPES, backward, declared, forward, name_of, samples_of, tensors_in, verdicts
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

RARE_TYPES = ["uint16", "uint32", "uint64", "float8_e4m3fn", "float8_e5m2"]
MIXTURES = [("float32", "float16"), ("float16", "float32"), ("bfloat16", "float32"), ("float32", "float64")]
SLOW_TO_COMPILE = ["float32", "float64", "int8", "int16"]  # a card compiles many pointwise kernels on first use
COMPOSITE = torch._C.DispatchKey.CompositeExplicitAutograd
MOST_CALLS = 12


def has_kernel(operator, key):
    return torch._C._dispatch_has_kernel_for_dispatch_key(operator.name(), key)


def claim(path):
    try:
        path.mkdir(parents=True)
    except FileExistsError:
        return False
    return True


class Calls(TorchDispatchMode):
    """Keeps a few calls of each operator that has a kernel, with their operands on the host."""

    def __init__(self, claims):
        super().__init__()
        self.claims, self.seen = claims, set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if has_kernel(operator, "CUDA"):
            names = [argument.name for argument in operator._schema.arguments]
            with contextlib.suppress(Exception):
                self.keep(operator, {**dict(zip(names, args, strict=False)), **kwargs})
        elif has_kernel(operator, COMPOSITE) and not operator.is_view and "copy" not in operator.name():
            with self, contextlib.suppress(Exception):
                return operator._op_dk(COMPOSITE, *args, **kwargs)
        return operator(*args, **kwargs)

    def keep(self, operator, arguments):
        tensors = tensors_in(arguments)
        if operator.is_view or any(tensor.layout != torch.strided for tensor in tensors):
            return
        kinds = [tensor.dtype for tensor in tensors if tensor.dtype in (torch.float32, torch.complex64, torch.int32)]
        if (
            not kinds
            or "_to_sparse" in operator.name()
            or (tensors[0].numel() < 2 and not any(tensor.numel() > 1 for tensor in tensors))
        ):
            return
        choices = [value for value in arguments.values() if value is None or isinstance(value, bool | str)]
        form = repr((operator, choices, {tensor.dtype for tensor in tensors}, max(tensors[0].dim(), 3)))
        if form in self.seen:
            return
        self.seen.add(form)
        folder = self.claims / str(operator) / hashlib.md5(form.encode()).hexdigest()
        if claim(folder) and len(os.listdir(folder.parent)) <= MOST_CALLS:
            on_host = tree_map_only(torch.Tensor, lambda tensor: tensor.detach().to("cpu", copy=True), arguments)
            torch.save((str(operator), on_host, kinds[0]), folder / "part")
            (folder / "part").rename(folder / "call.pt")


def layout_of(tensor):
    strides = [stride if size > 1 else 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True)]
    return [name_of(tensor.dtype), list(tensor.shape), strides if tensor.numel() else []]


def attempt(operator, arguments, device):
    moved = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device, copy=True), arguments)
    try:
        results = tensors_in(operator(**moved))
        return [layout_of(tensor) for tensor in results], results
    except Exception as error:
        return f"{type(error).__name__}: {error}".split("\n")[0][:240], []


def compare(operator, arguments, device, values=False):
    """The card's answer, and the CPU's where it differs."""
    (card, ours), (cpu, theirs) = attempt(operator, arguments, device), attempt(operator, arguments, "cpu")
    if card != cpu:
        return {"card": card, "cpu": cpu}
    if isinstance(card, str):
        return {"both": card}
    if values and torch.Tag.nondeterministic_seeded not in operator.tags:
        pairs = enumerate(zip(ours, theirs, strict=True))
        apart = [index for index, (a, b) in pairs if not torch.allclose(a.cpu(), b, 1e-2, 1e-2, equal_nan=True)]
        return {"values": apart} if apart else {}
    return {}


def rearranged(tensor):
    """With channels last, or by columns."""
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1) if tensor.dim() > 2 else tensor.t().contiguous().t()


def trials(operator, arguments, kind, device):
    typed = [name for name, value in arguments.items() if any(tensor.dtype == kind for tensor in tensors_in(value))]

    def changed(change, names, start=arguments):
        return {**start, **{name: tree_map_only(torch.Tensor, change, start[name]) for name in names}}

    def cast(dtype, names, start=arguments):
        return changed(lambda tensor: tensor.to(getattr(torch, dtype)), names, start)

    pointwise = torch.Tag.pointwise in operator.tags or "special_" in operator.name()
    types = [name for name in TYPES + RARE_TYPES if not (pointwise and name in SLOW_TO_COMPILE)]
    found = {name: compare(operator, cast(name, typed), device, name == name_of(kind)) for name in types}
    shown = repr(tree_map_only(torch.Tensor, layout_of, arguments))
    call = {"operator": str(operator), "schema": str(operator._schema), "typed": typed, "call": shown}
    yield {**call, "trials": found}
    if "special_" in operator.name() or (pointwise and len(typed) == 1):
        return
    found = {"rearranged": compare(operator, changed(rearranged, typed), device)}
    torch.use_deterministic_algorithms(True)
    found["deterministic"] = compare(operator, arguments, device)
    torch.use_deterministic_algorithms(False)
    if len(typed) > 1 and kind == torch.float32:
        found["rearranged first"] = compare(operator, changed(rearranged, typed[:1]), device)
        for most, odd in MIXTURES:
            for name in typed:
                found[f"{most} {name}={odd}"] = compare(operator, cast(odd, [name], cast(most, typed)), device)
    for name, value in arguments.items():
        if isinstance(value, torch.Tensor) and value.dtype == torch.int64:
            found[f"{name}=int32"] = compare(operator, cast("int32", [name]), device)
    yield {**call, "trials": found}


def collect(folder, device):
    calls = Calls(folder / "calls")
    for name, entry in ENTRIES.items():
        if not claim(folder / "collected" / name):
            continue
        kinds = [kind for kind in (torch.float32, torch.complex64, torch.int32) if entry.supports_dtype(kind, "cuda")]
        with contextlib.suppress(Exception):
            for sample in samples_of(entry, device, kinds[0], 16):
                with calls, contextlib.suppress(Exception):
                    backward(sample, forward(entry, sample))
    for call in rare_calls(device):
        with calls, contextlib.suppress(Exception):
            call().sum().backward()
    return []


def operators(folder, device):
    for path in sorted(folder.glob("calls/*/*/call.pt")):
        if claim(path.parent / "tried"):
            name, arguments, kind = torch.load(path, weights_only=False)
            with contextlib.suppress(AttributeError):  # collected by a later version
                yield from trials(attrgetter(name)(torch.ops), arguments, kind, device)


def entries(folder, device):
    for name, entry in ENTRIES.items():
        if claim(folder / "entries" / name):
            found = {dtype: verdicts(entry, device, getattr(torch, dtype)) for dtype in TYPES}
            yield {"entry": name, "declared": declared(entry), "verdicts": found}


def main(folder, device, *stages):
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    for stage in stages:
        for record in {"collect": collect, "operators": operators, "entries": entries}[stage](Path(folder), device):
            torch.ones(1, device=device).item()  # fails after a device assert, which spoils all later answers
            with Path(folder, f"{os.getpid()}.jsonl").open("a") as file:
                print(json.dumps(record), file=file)


if __name__ == "__main__":
    main(*sys.argv[1:])
