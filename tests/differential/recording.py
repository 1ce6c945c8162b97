"""Records every output of a card, in a folder of NumPy archives."""

import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from differential.card import Card, accepted, assemble
from differential.cases import Batch, batches
from differential.catalogue import all_cases
from differential.programs import all_programs

_ARCHIVES = 6


def record(folder, pattern):
    cases = [case for case in all_cases().values() if re.search(pattern, case.name)]
    with ThreadPoolExecutor() as pool:
        valid = [Batch(cases) for cases in pool.map(accepted, batches(cases)) if cases]
        jobs = valid + [program for program in all_programs() if re.search(pattern, program.name)]
        list(pool.map(assemble, [job.ptx for job in jobs]))
    card, outputs = Card(), {}
    try:
        for job in jobs:
            outputs |= job.run(card)
    finally:  # a fault on the card ends the run, and what came before it is still worth having
        _save(Path(folder), card.name, outputs)
        print(f"recorded {len(outputs)} cases and programs on {card.name}", file=sys.stderr)


def _save(folder, card_name, outputs):
    folder.mkdir(parents=True, exist_ok=True)
    for part in range(_ARCHIVES):
        names = list(outputs)[part::_ARCHIVES]
        arrays = [outputs[name].astype(np.min_scalar_type(outputs[name].max())) for name in names]
        np.savez_compressed(folder / f"outputs{part}.npz", *arrays, names=names, card=card_name)


def load(folder):
    """The card's name, and its outputs by the name of each case or program."""
    card_name, outputs = "", {}
    for path in sorted(Path(folder).glob("outputs*.npz")):
        with np.load(path) as archive:
            card_name = str(archive["card"])
            outputs |= {str(name): archive[f"arr_{n}"].astype(np.uint64) for n, name in enumerate(archive["names"])}
    if not outputs:
        raise SystemExit(f"{folder} holds no recording; make one with `python -m differential record {folder}`")
    return card_name, outputs
