"""NVIDIA's samples raise no finding but their real bugs, which docs/samples.md explains."""

import re

import pytest
from support import samples

from vgpu.settings import KINDS

BUGS = {
    "HSOpticalFlow": {"uninitialized"},
    "NV12toBGRandResize": {"uninitialized"},
    "StreamPriorities": {"leak"},
    "cdpAdvancedQuicksort": {"global-race"},
    "cdpQuadtree": {"leak"},
    "cdpSimpleQuicksort": {"leak"},
    "conjugateGradientMultiDeviceCG": {"stream-race"},
    "dxtc": {"shared-race"},
    "globalToShmemAsyncCopy": {"shared-race"},
    "p2pBandwidthLatencyTest": {"stream-race"},
    "simpleAssert": {"aborted"},
    "segmentationTreeThrust": {"global-race"},
    "simpleAttributes": {"shared-race", "global-race"},
    "warpAggregatedAtomicsCG": {"leak"},
}


@pytest.mark.slow
def test_findings_are_the_known_bugs():
    found = {}
    for sample in samples.samples(short=True):
        if not samples.build_error(sample):
            assert "took over" not in (samples.failure(sample, "--check", "all") or ""), sample.name
            said = re.findall(r"(?m)^vgpu: ([\w-]+):", (sample.work_folder / "output.txt").read_text())
            found[sample.name] = set(said) & set(KINDS)
    assert {name: kinds for name, kinds in found.items() if kinds} == BUGS
