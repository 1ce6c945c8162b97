"""The quick reader of `vgpu run`'s command line agrees with argparse, or leaves the line to it."""

import itertools

from vgpu.cli.parsing import build_parser
from vgpu.cli.plain_flags import read_plainly
from vgpu.settings import OPTIONS, RUN_KEYS

WORDS = ("--gpu", "--gpu=l4", "--gpu=", "--check", "--check=all", "--race", "--race=1", "--seed", "--", "-h", "app", "")


def test_it_agrees_with_argparse():
    parser = build_parser("run")
    lines = [list(line) for length in range(5) for line in itertools.product(WORDS, repeat=length)]
    lines += [[OPTIONS[key].flag, "1", "app"] for key in RUN_KEYS]
    read = [(line, plain) for line in lines if (plain := read_plainly(line))]
    assert len(read) > 1000
    for line, (program, flags) in read:
        expected = vars(parser.parse_args(["run", *line]))
        assert program == expected["program"], line
        assert flags == {key: expected[key] for key in RUN_KEYS if expected[key] is not None}, line


def test_other_lines_are_left_alone():
    for line in ([], ["--race"], ["--gpu"], ["--help"], ["--config", "x", "app"], ["--gpus", "l4", "app"]):
        assert read_plainly(line) is None
