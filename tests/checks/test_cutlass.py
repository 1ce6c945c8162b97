"""CUTLASS's examples pass their own checks, and raise no finding but the real bugs that docs/cutlass.md explains."""

import re
from pathlib import Path

import pytest
from support import cutlass
from support.findings import FINDING_EXIT

# Each finding's kind, and a line that it names.
BUGS = {
    "37": [("out-of-bounds", "mma_layernorm_mainloop_fusion_multistage.h:506"), ("uninitialized", "gemm.h:171")],
    "41": [("uninitialized", "gemm_complex.h:169"), ("uninitialized", "gemm_complex.h:169")],
}
# These also show that the sizes are large enough to reach the code in question.
IDIOMS = {
    "47": {"barrier-for-fence"},
    "49": {"same-value"},
    "54": {"same-value"},
    "55": {"same-value", "read-ahead-of-atomic"},
    "61": {"same-value"},
}


def places_of(finding):
    return {f"{Path(frame['file']).name}:{frame['line']}" for place in finding["locations"] for frame in place["stack"]}


@pytest.mark.slow
@pytest.mark.parametrize("example", cutlass.EXAMPLES, ids=lambda example: example.number)
def test_an_example_passes_with_only_its_known_bugs(example):
    result, findings = cutlass.checked_run(example)
    assert "Passed" in result.stdout and not re.search("(?i)fail|error -|waived", result.stdout), result.stdout
    bugs = BUGS.get(example.number, [])
    assert result.returncode == (FINDING_EXIT if bugs else 0), result.stderr
    assert [finding["kind"] for finding in findings] == [kind for kind, _ in bugs], result.stderr
    for finding, (_, place) in zip(findings, bugs, strict=True):
        assert place in places_of(finding)
    let_through = "".join(re.findall(r"(?m)^vgpu: let through .*\((.*)\)", result.stderr))
    assert set(re.findall(r"[a-z][a-z-]+", let_through)) == IDIOMS.get(example.number, set())
