"""Runs op_db's sparse samples on the GPU and on the CPU: python layout_samples.py FILE. See against_cpu.py."""

import itertools
import json
import sys
import warnings
from pathlib import Path

import torch
from against_cpu import check, described
from samples import ENTRIES

LAYOUTS = [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc, torch.sparse_bsr, torch.sparse_bsc]


def verdict(entry, layout):
    try:
        for sample in itertools.islice(entry.sample_inputs_sparse(layout, "cuda", torch.float32), 0, 16, 4):
            check(entry, sample, torch.float32)
    except Exception as error:
        return described(error)


def main(path):
    warnings.simplefilter("ignore")
    pairs = [
        (entry, layout) for entry in ENTRIES.values() for layout in LAYOUTS if entry.supports_sparse_layout(layout)
    ]
    with torch.no_grad():
        Path(path).write_text(
            json.dumps({f"{each.full_name} {layout}": verdict(each, layout) for each, layout in pairs})
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
