"""Runs the cases, and writes their answers as JSON: python answers.py FILE [PATTERN]."""

import fnmatch
import json
import lzma
import sys
import warnings

import torch
from cases import CASES, attention, layers, layouts, mixtures, numbers, products, rounding  # noqa: F401
from torch.utils._pytree import tree_leaves


def described(value):
    if not isinstance(value, torch.Tensor):
        return value
    strides = [stride if size > 1 else 0 for size, stride in zip(value.shape, value.stride(), strict=True)]
    form = f"{value.dtype} {tuple(value.shape)} {strides if value.numel() else []} {value.device.type}"
    values = value.detach().cpu()
    if values.is_complex():
        values = torch.view_as_real(values)
    listed = values.flatten().tolist()
    digits = 7 if values.element_size() > 2 else 4
    return {"form": form, "values": [float(f"{x:.{digits}g}") if isinstance(x, float) else int(x) for x in listed]}


def answer(function, choices):
    torch.manual_seed(0)
    try:
        return [described(value) for value in tree_leaves(function(**choices))]
    except Exception as error:
        return f"{type(error).__name__}: {error}"[:400]


def main(path, pattern="*"):
    warnings.simplefilter("ignore")
    answers = {name: answer(*CASES[name]) for name in fnmatch.filter(CASES, pattern)}
    with lzma.open(path, "wt") as file:
        json.dump(answers, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
