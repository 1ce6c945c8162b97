"""The card's answers as the repository keeps them: a digest of each exact output, and approximate outputs whole."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from differential.catalogue import all_cases
from differential.judging import digest, settled, wrong_samples
from differential.programs import all_programs

_PATH = Path(__file__).with_name("answers.npz")
_VERSION = 1


class Answers(NamedTuple):
    card: str
    digests: dict[str, str]  # by the key of a case or a program
    approximate: dict[str, np.ndarray]

    def has(self, job):
        return _key(job) in self.digests

    def agrees(self, job, outputs):
        key = _key(job)
        if key in self.approximate:
            return not len(wrong_samples(job, outputs, self.approximate[key]))
        return _digest_of(job, outputs) == self.digests[key]


def _key(job):
    """Changes with the code, so that an edited case is never judged by an old answer."""
    return digest((job.name + getattr(job, "ptx", "")).encode())


def _digest_of(job, outputs):
    return digest(settled(job, outputs).astype("<u8").tobytes())


def store(card, recorded):
    """What the recording leaves out keeps its answer."""
    digests, whole = {}, {}
    for job in (*all_cases().values(), *all_programs()):
        key = _key(job)
        if job.name in recorded or load().has(job):
            digests[key] = _digest_of(job, recorded[job.name]) if job.name in recorded else load().digests[key]
            if job.family == "approximate":
                whole[f"outputs_{key}"] = recorded[job.name] if job.name in recorded else load().approximate[key]
    table = np.array([(int(key, 16), int(answer, 16)) for key, answer in digests.items()], np.uint64)
    np.savez_compressed(_PATH, version=_VERSION, card=card, digests=table, **whole)


@cache
def load():
    with np.load(_PATH) as archive:
        if archive["version"] != _VERSION:
            raise ValueError(f"{_PATH} has version {archive['version']}, and this code reads version {_VERSION}")
        digests = {f"{key:012x}": f"{answer:012x}" for key, answer in archive["digests"].tolist()}
        whole = {name.removeprefix("outputs_"): archive[name] for name in archive if name.startswith("outputs_")}
        return Answers(str(archive["card"]), digests, whole)


def recorded_cases(family):
    return [case for case in all_cases().values() if case.family == family and load().has(case)]
