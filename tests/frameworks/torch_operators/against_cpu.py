"""Runs op_db on the GPU and on the CPU, forward and backward: python against_cpu.py FILE [PATTERN].

Writes a verdict for each entry and type that op_db declares for CUDA: null, or the first difference.
"""

import fnmatch
import json
import sys
import warnings
from pathlib import Path

import torch
from samples import ENTRIES, backward, forward, name_of, samples_of, tensors_in
from torch.testing._internal.opinfo.core import SampleInput
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

SAMPLES = 4
TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 2e-2}  # relative to a result's largest value
SAVING_STATISTICS = {"native_batch_norm", "_native_batch_norm_legit"}  # only on a card, outside training
ONLY_FOR_THE_CPU = {"sparse.mm.reduce", "torch.ops.aten._scaled_dot_product_flash_attention_for_cpu"}


class Randomness(TorchDispatchMode):
    """Notes whether numbers were drawn from the CPU's generator, which are not a GPU's."""

    def __enter__(self):
        self.found = False
        return super().__enter__()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        before = torch.get_rng_state() if torch.Tag.nondeterministic_seeded in operator.tags else None
        result = operator(*args, **(kwargs or {}))
        self.found |= before is not None and not torch.equal(before, torch.get_rng_state())
        return result


def on_cpu(sample, dtype, to):
    def move(value):
        if isinstance(value, torch.Tensor):
            moved = value.detach().cpu().to(to if value.dtype == dtype else value.dtype)
            if value.layout == torch.strided:  # as_strided sees the rest of the storage
                whole = value.new_empty(0).set_(value.untyped_storage()).cpu()
                moved = whole.to(moved.dtype).as_strided(value.shape, value.stride(), value.storage_offset())
            return moved.requires_grad_(value.requires_grad)
        if isinstance(value, torch.device | str) and str(value).startswith("cuda"):
            return "cpu"
        return to if value is dtype else value

    with torch.no_grad():
        first, args, kwargs = tree_map(move, (sample.input, sample.args, sample.kwargs))
    return SampleInput(first, args=args, kwargs=kwargs, output_process_fn_grad=sample.output_process_fn_grad)


def weights(result):
    steps = torch.arange(result.numel(), device=result.device) % 7 / 4 - 0.5
    return steps.view(result.shape).to(result.dtype) if result.layout == torch.strided else result.detach()


def results(entry, sample):
    result = forward(entry, sample)
    gradients = backward(sample, result, weights) if torch.is_grad_enabled() else ()
    return tree_leaves((result[0] if entry.name in SAVING_STATISTICS else result, gradients))


def expected(entry, sample):
    if not entry.name.startswith("jiterator"):
        return results(entry, sample)
    return tree_leaves(entry.ref(sample.input, *sample.args, **sample.kwargs))  # they run only on a GPU


def compare(ours, theirs, tolerance, has_values):
    assert len(ours) == len(theirs), f"{len(ours)} results, not {len(theirs)}"
    for found, wanted in zip(ours, theirs, strict=True):
        if isinstance(wanted, torch.Tensor):
            assert found.shape == wanted.shape, f"{found.shape}, not {wanted.shape}"
            found, wanted = found.detach().cpu().to_dense(), wanted.detach().to_dense()
        elif not isinstance(wanted, int | float | complex):
            assert found == wanted, f"{found}, not {wanted}"
            continue
        found, wanted = torch.as_tensor(found), torch.as_tensor(wanted)
        is_exact = not (wanted.is_floating_point() or wanted.is_complex())
        largest = 0 if is_exact or not wanted.numel() else wanted.abs().nan_to_num(0, 0).max().item()
        if has_values:
            slack = 0 if is_exact else tolerance * max(largest, 0.01)
            torch.testing.assert_close(found, wanted.to(found.dtype), rtol=0, atol=slack, equal_nan=True)


def check(entry, sample, dtype):
    """Where the CPU rounds more often than a card, or has no kernel, its result for floats is the standard."""
    references = {to: on_cpu(sample, dtype, to) for to in (dtype, torch.float32)}
    ours = results(entry, sample)
    for to, reference in references.items():
        try:
            with Randomness() as randomness:
                theirs = expected(entry, reference)
            if to == dtype:
                assert [each.dtype for each in tensors_in(ours)] == [each.dtype for each in tensors_in(theirs)]
            return compare(ours, theirs, TOLERANCES[dtype], not (randomness.found or entry.has_nondeterministic_output))
        except Exception:
            if to == torch.float32:
                raise


def described(error):
    return " ".join(f"{type(error).__name__}: {error}".split())[:300]


def verdict(entry, dtype):
    try:
        for sample in samples_of(entry, "cuda", dtype, SAMPLES):
            with torch.set_grad_enabled(dtype in entry.supported_backward_dtypes("cuda")):
                check(entry, sample, dtype)
    except Exception as error:
        return described(error)


def main(path, pattern="*"):
    warnings.simplefilter("ignore")
    torch._C._set_cudnn_allow_tf32(False)  # importing op_db locks the public flag
    pairs = [(name, dtype) for name in fnmatch.filter(ENTRIES, pattern) for dtype in TOLERANCES]
    found = {
        f"{name} {name_of(dtype)}": verdict(ENTRIES[name], dtype)
        for name, dtype in pairs
        if ENTRIES[name].supports_dtype(dtype, "cuda") and name not in ONLY_FOR_THE_CPU
    }
    Path(path).write_text(json.dumps(found))


if __name__ == "__main__":
    main(*sys.argv[1:])
