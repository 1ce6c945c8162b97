"""Runs the samples of PyTorch's op_db. It is imported by a Python that has PyTorch, on a card or under vgpu."""

import itertools

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves

ENTRIES = {entry.full_name: entry for entry in op_db}
TYPES = [
    *("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32", "float64"),
    *("complex32", "complex64", "complex128"),
]


def name_of(dtype):
    return str(dtype).removeprefix("torch.")


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def operands_of(sample):
    return tensors_in((sample.input, sample.args, sample.kwargs))


def samples_of(entry, device, dtype, count):
    """Many entries begin with empty tensors and scalars, for which kernels return before they look at the type."""
    gradients = entry.supports_autograd and (dtype.is_floating_point or dtype.is_complex)
    first = list(itertools.islice(entry.sample_inputs(device, dtype, requires_grad=gradients), 3 * count))
    return sorted(first, key=lambda sample: not any(tensor.numel() > 1 for tensor in operands_of(sample)))[:count]


def forward(entry, sample):
    return entry(sample.input, *sample.args, **sample.kwargs)


def backward(sample, result, weights=torch.ones_like):
    results = [tensor for tensor in tensors_in(sample.output_process_fn_grad(result)) if tensor.requires_grad]
    operands = [tensor for tensor in operands_of(sample) if tensor.requires_grad]
    if not results or not operands:
        return ()
    return torch.autograd.grad(results, operands, [weights(tensor) for tensor in results], allow_unused=True)


def verdicts(entry, device, dtype, count=3):
    """A letter for each sample: `r` it runs, `b` its backward pass is refused, `f` its forward pass is."""
    try:
        samples = samples_of(entry, device, dtype, count)
    except Exception as error:
        return "", [f"no samples: {error}"[:160]]
    letters, messages = "", set()
    for sample in samples:
        letter = "f"
        try:
            result = forward(entry, sample)
            letter = "b"
            backward(sample, result)
            letter = "r"
        except Exception as error:
            messages.add(str(error)[:160])
        letters += letter
    return letters, sorted(messages)


def declared(entry):
    """What this version's op_db says of CUDA, forward and backward."""
    return [sorted(map(name_of, types("cuda"))) for types in (entry.supported_dtypes, entry.supported_backward_dtypes)]
