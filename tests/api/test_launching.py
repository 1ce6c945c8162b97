"""What the sweep cannot reach: a build's options, and files that calls write."""

from pathlib import Path

import pytest
from support.programs import build, output_of

PROGRAMS = Path(__file__).parent / "programs"

DOT = r"""
#include <cstdio>
#include <cstdlib>
int main(int, char** words) {
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaMemsetParams fill = {nullptr, 0, 0x5a, 1, 24, 1};
  cudaMalloc(&fill.dst, 24);
  cudaGraphCreate(&graph, 0);
  cudaGraphAddMemsetNode(&node, graph, nullptr, 0, &fill);
  return cudaGraphDebugDotPrint(graph, words[1], atoi(words[2]));
}
"""


@pytest.mark.parametrize(("flags", "recording"), [((), "registers"), (("-maxrregcount=32",), "registers_limited")])
def test_ptx_alone_has_the_registers_that_a_card_gives_it(flags, recording):
    program = build(PROGRAMS / "registers.cu", "-arch=compute_90", *flags)
    assert output_of(program) == (PROGRAMS / f"{recording}.h200.txt").read_text()


@pytest.mark.parametrize(("flags", "shown"), [(0, False), (1, True), (1 << 4, True), (1 << 3, False)])
def test_the_flags_choose_what_a_dot_file_shows(tmp_path, flags, shown):
    output_of(build(DOT), tmp_path / "graph.dot", str(flags))
    text = (tmp_path / "graph.dot").read_text()
    assert "FILL" in text
    assert ("with 5a" in text) == shown
