"""The same passes on AMD code, in waves of 64 lanes and of 32."""

import pytest
from support.findings import PROGRAMS, checked, lines_of, marked_cases
from support.programs import output_of, vgpu

GPUS = {"gfx90a": "amd/mi250x", "gfx950": "amd/mi355x", "gfx1100": "amd/rx7900xtx", "gfx1201": "amd/rx9070xt"}


@pytest.mark.slow
@pytest.mark.parametrize("target", GPUS)
def test_bugs_are_found_and_correct_kernels_pass(target, tmp_path):
    source, gpu = PROGRAMS / "waves.hip", ("--gpu", GPUS[target])
    program = tmp_path / "waves"
    built = vgpu("hipcc", "-g", "-O2", "-w", f"--offload-arch={target}", source, "-o", program, timeout=1200)
    assert built.returncode == 0, built.stderr
    assert output_of(*gpu, "--check", "all", program) == output_of(*gpu, program)
    _, findings = checked(*gpu, "--check", "all", program, "bugs")
    wanted = {(line, kind) for line, kind in marked_cases(source)[None].items() if kind}
    assert len(findings) == 6
    assert wanted <= {(line, finding["kind"]) for finding in findings for line in lines_of(finding, source.name)}
