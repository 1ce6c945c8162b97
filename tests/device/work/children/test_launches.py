"""Dynamic parallelism, against what launches.cu printed on an H100."""

from pathlib import Path

import pytest
from support.programs import build, run

HERE = Path(__file__).parent


def checksum_of_memory():
    values = list(range(64))
    values[2:4] = [0x01010101] * 2
    values[8:12] = values[:4]
    values[16:28:4] = [0x02020202] * 3
    for row in range(3):
        values[32 + 8 * row : 35 + 8 * row] = values[4 * row : 4 * row + 3]
    values[56::2] = [0x03030303] * 4
    return sum(value * 3 ** (63 - index) for index, value in enumerate(values)) % (1 << 32)


@pytest.mark.parametrize("options", [(), pytest.param(("--check", "all,-leak"), marks=pytest.mark.slow)])
def test_the_device_runtime_answers_as_the_card_does(options):
    result = run(*options, build(HERE / "launches.cu", "-rdc=true", "-w"), timeout=300)
    # The card's fills from a kernel wrote zeros, whatever value they were given. Ours write the value.
    expected = (HERE / "launches.h100.txt").read_text().replace("632229630", str(checksum_of_memory()))
    if options:  # a checked kernel goes on after a stray access
        expected = expected.replace("crash: cudaErrorIllegalAddress", "crash: cudaSuccess")
    assert result.stdout == expected
    (finding,) = [line for line in result.stderr.splitlines() if line.startswith("vgpu: ") and "kernel" in line]
    assert "out-of-bounds" in finding
    assert "in kernel crash(int*)" in finding


def test_a_child_takes_its_cluster_size_from_its_kernel_and_its_block_size_from_its_launch():
    result = run(build(HERE / "directives.cu", "-arch=compute_90", "-rdc=true", "-w"))
    assert result.stdout == (HERE / "directives.h200.txt").read_text()


def test_a_childs_fault_ends_a_graphs_loop():
    result = run(build(HERE / "looping.cu", "-rdc=true", "-w"))
    assert (result.returncode, result.stdout) == (66, "cudaErrorIllegalAddress\n")
