"""For each operator that PyTorch's samples reach, tries each of its tensors on the CPU while the rest stay on the GPU.

usage: torch_placement.py OUTPUT [SHARD SHARDS]. It appends lines of "operator parameter scalar|array taken|refused".
"""

import itertools
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

SAMPLES = 4
tried = set()


def outcome(operator, arguments):
    try:
        operator(**tree_map_only(torch.Tensor, torch.clone, arguments))
    except Exception as error:
        return "refused" if any(word in str(error).lower() for word in ("device", "cuda", "cpu", "gpu")) else "error"
    return "taken"


def variants(value):
    """Each kind, with a value for the GPU and the same for the CPU. In a list, the last tensor moves."""
    *kept, last = value if isinstance(value, list | tuple) and value else [value]
    if not (isinstance(last, torch.Tensor) and last.is_cuda and last.numel() and last.layout == torch.strided):
        return
    for kind, tensor in [("scalar", last.flatten()[0])] + [("array", last)] * bool(last.dim()):
        both = [tensor, tensor.cpu()]
        yield kind, *([[*kept, each] for each in both] if isinstance(value, list | tuple) else both)


def try_each(operator, arguments, output):
    if sum(isinstance(each, torch.Tensor) and each.is_cuda for each in tree_leaves(arguments)) < 2:
        return
    for name, value in arguments.items():
        for kind, on_gpu, on_cpu in variants(value):
            key = f"{operator.__name__} {name} {kind}"
            # A scalar in the place of an array is tried only where shapes alone decide whether it fits.
            is_safe = kind == "array" or tree_leaves(value)[-1].dim() == 0 or torch.Tag.pointwise in operator.tags
            if key not in tried and is_safe and outcome(operator, {**arguments, name: on_gpu}) == "taken":
                tried.add(key)
                result = outcome(operator, {**arguments, name: on_cpu})
                torch.cuda.synchronize()
                print(key, result, file=output, flush=True)


class Trying(TorchDispatchMode):
    def __init__(self, output):
        super().__init__()
        self.output = output

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        names = [each.name for each in operator._schema.arguments]
        if operator.namespace == "aten" and torch.Tag.inplace_view not in operator.tags:
            try_each(operator, {**dict(zip(names, args, strict=False)), **(kwargs or {})}, self.output)
        return operator(*args, **(kwargs or {}))


def main(path, shard="0", shards="1"):
    warnings.simplefilter("ignore")
    with open(path, "a") as output:
        for info in op_db[int(shard) :: int(shards)]:
            if "jiterator" in info.name or torch.float32 not in info.supported_dtypes("cuda"):
                continue
            for sample in itertools.islice(info.sample_inputs("cuda", torch.float32), SAMPLES):
                for function in filter(None, (info.op, info.inplace_variant)):
                    try:
                        with Trying(output):
                            function(sample.input, *sample.args, **sample.kwargs)
                    except Exception:
                        torch.cuda.synchronize()  # raises only if the GPU has failed for good


if __name__ == "__main__":
    main(*sys.argv[1:])
