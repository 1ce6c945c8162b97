"""Pipelines of asynchronous copies and products, and the misuse of their instructions."""

from pathlib import Path

import numpy as np
import pytest
from support.kernels import run_kernel
from support.programs import build, output_of

from units.cases import SHARED_BYTES, Case
from units.copy_cases import SIGNAL
from vgpu.engine.launch import KernelFault
from vgpu.runtime.codes import FaultKind


@pytest.mark.parametrize(
    "options",
    [(), *(pytest.param(each.split(), marks=pytest.mark.slow) for each in ("--check all,-leak", "--scheduler random"))],
)
def test_pipelines_give_the_right_results_in_silence(options):
    program = build(
        Path(__file__).with_name("pipelines.cu"), "-gencode=arch=compute_90a,code=compute_90a", "-lcuda", "-w"
    )
    assert output_of(*options, program, timeout=300) == "cudaSuccess 0 0\n"


INIT = "@%first mbarrier.init.shared.b64 [%bar], 1;"
BULK = f"@%first cp.async.bulk.shared::cluster.global.{SIGNAL}"


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("@%first exit; movmatrix.sync.aligned.m8n8.trans.b16 %r0, %r1;", FaultKind.ILLEGAL, "needs all 32 threads"),
        ("mbarrier.arrive.shared.b64 _, [%bar];", FaultKind.ILLEGAL, "has not been initialised"),
        ("mbarrier.init.shared.b64 [%bar], 0;", FaultKind.ILLEGAL, "count must be from 1"),
        ("mbarrier.init.b64 [%in], 1;", FaultKind.ILLEGAL, "not in shared memory"),
        ("cp.async.ca.shared.global [%shared], [%in], 8, %thread;", FaultKind.ILLEGAL, "source size is larger"),
        (f"{INIT}{BULK} [%shared], [%in], 24, [%bar];", FaultKind.ILLEGAL, "multiple of 16"),
        (f"{INIT}{BULK} [%shared], [%in], 80, [%bar];", FaultKind.BAD_ADDRESS, ""),
        (f"{INIT}{BULK} [%shared+{SHARED_BYTES + 32}], [%in], 48, [%bar];", FaultKind.BAD_ADDRESS, ""),
        (f"{INIT}{BULK} [%shared+8], [%in], 16, [%bar];", FaultKind.MISALIGNED, ""),
        (f"{INIT}{BULK}.multicast::cluster [%shared], [%in], 16, [%bar], 2;", FaultKind.ILLEGAL, "multicast mask"),
        (
            f"{INIT} cp.async.bulk.tensor.1d.shared::cta.global.{SIGNAL} [%shared], [%map, {{0}}], [%bar];",
            FaultKind.ILLEGAL,
            "not a valid tensor map",
        ),
        ("mapa.shared::cluster.u32 %r0, %shared, 3; st.shared::cluster.b32 [%r0], 1;", FaultKind.BAD_ADDRESS, ""),
    ],
)
def test_misuse_faults_by_name(body, kind, words):
    with pytest.raises(KernelFault) as caught:
        run_kernel(Case("", body, None, 0).ptx, np.zeros(64, np.uint8), 0, bytes(128))
    assert caught.value.kind == kind
    assert words in caught.value.detail
