"""variables.txt is what cuda-gdb 13.0 printed on an H200 for the commands of variables.gdb, each given with -ex.

The program was built with `nvcc -g -G -arch=sm_90`, and run with CUDA_MODULE_LOADING=EAGER.
"""

import re

import pytest
from support.debugging import PROGRAMS, batch, printed
from support.programs import build

COMMANDS = (PROGRAMS / "variables.gdb").read_text()
CARD = (PROGRAMS / "variables.txt").read_text()
ANSWER = re.compile(r"(?m)^(?:\$\d+ = (.*)|(No symbol .*|There is no member .*|value has been optimized out))")
# Where the card's debugger fails, or is wrong: the command, its answer and ours.
DIFFERENCES = [
    ("print odd", "<optimized out>", "<unavailable>"),
    ("print odd && index > 200", "value has been optimized out", "false"),
    ("print limits::most", 'No symbol "most" in namespace "limits".', "77"),
    ("print calls", "32765", "10"),  # the card itself shows 10 through each callee's reference to it
    ("print mode", "_ZN4Mode2ONE", "Mode::ON"),
    ("print this->sides", "There is no member named sides.", "4"),
]


@pytest.fixture(scope="module")
def program():
    return build(PROGRAMS / "variables.cu", "-G")


@pytest.fixture(scope="module", params=["1", "2"])
def result(program, request):
    result = batch([program], COMMANDS, env={"VGPU_TIER": request.param})
    assert (result.returncode, result.stderr) == (0, "")
    return result


def test_values_are_those_of_the_card(result):
    asked = [line for line in COMMANDS.splitlines() if line.startswith("print")]
    rows = list(zip(asked, map("".join, ANSWER.findall(CARD)), printed(result), strict=True))
    assert len(rows) == 95
    assert [row for row in rows if row[1] != row[2]] == DIFFERENCES


@pytest.mark.parametrize("pattern", [r"^(?:#\d|CUDA thread hit|\d+\t).*", r"^\w+ = .*", r"block \(\S+ thread \(\S+"])
def test_frames_lines_locals_and_focus_are_those_of_the_card(result, pattern):
    def comparable(text):
        text = re.sub(r"0x\w+ in |0x\w+|(?<=breakpoint 1)\.2|(?<= at )\S*/", "", text)
        return re.findall(pattern, text, re.MULTILINE)

    assert comparable(result.stdout) == comparable(CARD) != []


def test_expressions_follow_the_rules_of_c(program):
    expected = {
        "-1 < 1u": "false",
        "0xffffffff + 1": "0",
        "4294967295 + 1": "4294967296",
        "1 / (threadIdx.x - 3)": "<unavailable>",
        "threadIdx.x > 2 ? own.mass : 7": "0.10000000000000001",
        "(unsigned char)-1": "255 '\\377'",
        "~0ul >> 60": "15",
        "-7 >> 1": "-4",
        "'a' + 1": "98",
        "010 + 0x10 + 1e1f": "34",
        "((Point*)pointer)->y": "-8",
        "*(int*)&own.at.x == 0x40880000": "true",
        "&own.ids[2] - own.ids": "2",
        "sizeof(Particle) + sizeof(long long)": "48",
        "0 && *(int*)0": "false",
        "*(@global double*)out": "-2.5",
    }
    result = batch([program], "break variables.cu:49 if threadIdx.x == 3; run;" + ";".join(f"p {e}" for e in expected))
    assert dict(zip(expected, printed(result), strict=True)) == expected


def test_what_is_not_yet_written_is_unavailable(program):
    commands = "break integers; run; next; print index; print small; print small + 1; break variables.cu:65"
    result = batch([program], f"{commands}; disable 1; continue; print tile[0][3]; print spill[0]; print centre")
    assert printed(result) == ["0", "<unavailable>", "<unavailable>", "3", "<unavailable>", "<unavailable>"]


def test_a_variable_in_every_lane(program):
    result = batch([program], "break variables.cu:100 if round == 2; run; lanes term / 40; lanes total")
    lines = [line for line in result.stdout.splitlines() if line.startswith("lane")]
    assert lines[:2] == ["lanes 0-19: 0", "lanes 20-31: 1"]
    # The even lanes have not entered the block that declares a second `total`.
    assert lines[2:] == [f"lane {lane}: {2 * lane + 1000 if lane % 2 else lane}" for lane in range(32)]


def test_a_bad_command_is_refused_and_the_session_goes_on(program):
    refusals = {
        "print nothing": 'No symbol "nothing" in current context.',
        "print own.nothing": "There is no member named nothing in Particle.",
        "print *(int*)8": "Cannot access memory at address 0x8",
        "print 1 +": "A syntax error in the expression `1 +`.",
        "print own.tag = 3": "The debugger only reads: it cannot change a variable or call a function.",
        "print own + 1": "A value of type Particle is not a number.",
        "print/z 1": "The format /z is not one of x, d, u, t, o, c, f.",
        "watch threadIdx.x": "threadIdx.x is not in memory to watch. A breakpoint's condition can test it.",
        "cuda thread 32": "Invalid coordinates requested. CUDA focus unchanged.",
        "cuda sm 3": "`cuda` takes block, thread, warp, lane and kernel, not `sm 3`.",
        "up": "No frame at level 1.",
        "finish": '"finish" not meaningful in the outermost frame.',
        "disassemble": 'vgpu\'s debugger has no command "disassemble". Try "help".',
        "set cuda memcheck on": 'vgpu\'s debugger has no command "set cuda memcheck". Try "help".',
        "break *0x10": "`*0x10` is not FILE:LINE, a line or a function.",
    }
    result = batch([program], f"break variables.cu:49; run; {';'.join(refusals)}; print own.tag")
    assert (result.returncode, printed(result)) == (1, ["113 'q'"])
    assert dict(zip(refusals, result.stderr.splitlines(), strict=True)) == refusals
