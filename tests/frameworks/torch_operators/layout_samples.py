"""Runs op_db's sparse samples on the GPU and on the CPU: python layout_samples.py FILE. See against_cpu.py."""

import itertools
import json
import sys
import unittest
import warnings
from pathlib import Path

import torch
from against_cpu import check, described
from samples import ENTRIES
from torch.testing._internal.opinfo.core import SampleInput, UnaryUfuncInfo

LAYOUTS = {
    torch.sparse_coo: None,
    torch.sparse_csr: None,
    torch.sparse_csc: None,
    torch.sparse_bsr: 2,
    torch.sparse_bsc: 2,
}


def samples_in(entry, layout):
    if isinstance(entry, UnaryUfuncInfo):
        matrix = (torch.rand(4, 6, device="cuda") - 0.5).relu()
        return [SampleInput(matrix.to_sparse(layout=layout, blocksize=LAYOUTS[layout]))]
    try:
        return list(itertools.islice(entry.sample_inputs_sparse(layout, "cuda", torch.float32), 0, 16, 4))
    except (NotImplementedError, unittest.SkipTest):  # op_db has none
        return []


def verdicts():
    for entry, layout in itertools.product(ENTRIES.values(), LAYOUTS):
        if entry.supports_sparse_layout(layout) and (samples := samples_in(entry, layout)):
            try:
                for sample in samples:
                    check(entry, sample, torch.float32)
            except Exception as error:
                yield f"{entry.full_name} {layout}", described(error)
            else:
                yield f"{entry.full_name} {layout}", None


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with torch.no_grad():
        Path(sys.argv[1]).write_text(json.dumps(dict(verdicts())))
