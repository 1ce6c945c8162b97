"""The checks on a pool's pieces, and the Python lines that findings name. `scripts/cases.py` explains the marks."""

import ast
import sys
from pathlib import Path

import pytest
from support.findings import FINDING_EXIT, checked, lines_of
from support.python_stack import conda_python, python_with, python_with_conda_torch

from vgpu.settings import KINDS
from vgpu.settings.options import DEFAULT_KINDS

SCRIPTS = Path(__file__).parent / "scripts"
MODES = {"plain": ([], (*DEFAULT_KINDS, "global-race")), "checked": (["--check", "all"], KINDS)}
KIND_OF_MARK = {"sampled-race": "global-race"}  # as a plain run calls it


def marked_cases(script, kinds, allocator):
    """For each case, its lines, and each mark's kind and line. A mark may start with the allocator that it is for."""
    text, cases = script.read_text(), {}
    lines = text.splitlines()
    for function in ast.parse(text).body:
        if (
            isinstance(function, ast.FunctionDef)
            and function.decorator_list[:1]
            and "case" in lines[function.lineno - 2]
        ):
            numbers = set(range(function.lineno, function.end_lineno + 1))
            marks = {
                (lines[number - 1].rpartition("# ")[2].removeprefix(f"{allocator}: "), number) for number in numbers
            }
            cases[function.name] = numbers, {(kind, number) for kind, number in marks if kind in kinds}
    return cases


def hold_to_marks(python, name, mode, *only, allocator="native", env=None):
    flags, kinds = MODES[mode]
    result, findings = checked(*flags, python, SCRIPTS / name, *only, env=env, timeout=900)
    cases = {
        case: found
        for case, found in marked_cases(SCRIPTS / name, kinds, allocator).items()
        if case in only or not only
    }
    outcomes = dict(line.split(maxsplit=1) for line in result.stdout.splitlines())
    print(result.stderr)
    assert list(outcomes) == list(cases)
    named = {
        (KIND_OF_MARK.get(finding["kind"], finding["kind"]), line)
        for finding in findings
        for line in lines_of(finding, name)
    }
    problems = [f"in no case: {each['message']}" for each in findings if not lines_of(each, name)]
    for case, (numbers, marks) in cases.items():
        found = {(kind, line) for kind, line in named if line in numbers}
        if not marks <= found or {kind for kind, _ in found} != {kind for kind, _ in marks}:
            problems.append(f"{case}: wanted {sorted(marks)}, got {sorted(found)}")
        if outcomes[case] not in (("ended", "faulted") if marks else ("ended",)):
            problems.append(f"{case}: {outcomes[case]}")
    assert not problems, "\n".join(problems)
    assert result.returncode == FINDING_EXIT
    return findings


@pytest.mark.parametrize("mode", MODES)
def test_a_pool_that_declares_its_pieces(mode):
    messages = "\n".join(each["message"] for each in hold_to_marks(sys.executable, "pool_cases.py", mode))
    assert "is 0 bytes past the end of a 400-byte tensor" in messages
    assert "which has gone back to its pool" in messages
    assert ("record_stream" in messages) == (mode == "checked")


def test_a_lenient_run_ignores_pieces():
    result, findings = checked(
        "--check", "none", sys.executable, SCRIPTS / "pool_cases.py", "into_the_padding", "by_a_copy"
    )
    assert (result.returncode, result.stdout, findings) == (0, "into_the_padding ended\nby_a_copy ended\n", [])


LEAK = "import ctypes\ndef allocate():\n    ctypes.CDLL(None).cudaMalloc(ctypes.byref(ctypes.c_void_p()), 8)\n"


def leak_through_a_package(python, folder):
    (folder / "site-packages").mkdir()
    (folder / "site-packages/package.py").write_text(LEAK)
    script = folder / "prógram.py"
    script.write_text("import package\n\n\ndef main():\n    package.allocate()\n\n\nmain()\n")
    _, (leak,) = checked("--check", "leak", python, script, env={"PYTHONPATH": str(folder / "site-packages")})
    (place,) = leak["locations"]
    assert (place["file"], place["line"]) == (str(script), 5)
    assert [(each["line"], each["function"]) for each in place["stack"]] == [
        (3, "allocate"),
        (5, "main"),
        (8, "<module>"),
    ]


def test_the_users_line_comes_before_a_packages(tmp_path):
    leak_through_a_package(sys.executable, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.10", "3.12", "3.13", "3.14"])
def test_lines_in_other_pythons(version, tmp_path):
    leak_through_a_package(conda_python(version), tmp_path)


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--race"], 69)])
def test_a_pool_that_cannot_be_followed_is_not_passed_over(flags, status):
    code = "from vgpu_frameworks import pieces; pieces.cannot_follow('PyTorch 9')"
    result, _ = checked(*flags, sys.executable, "-c", code)
    assert result.returncode == status
    assert "cannot follow the allocator of PyTorch 9" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    ("environment", "mode"),
    [("pypi-torch", "plain"), ("pypi-torch", "checked"), ("torch-2.15", "checked"), ("torch-2.16", "checked")],
)
def test_pytorch(environment, mode):
    hold_to_marks(python_with(environment), "torch_cases.py", mode)


@pytest.mark.slow
def test_expandable_segments():
    env = {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    hold_to_marks(python_with("pypi-torch"), "torch_cases.py", "checked", env=env)


@pytest.mark.slow
def test_the_asynchronous_backend():
    """As on a card, it aborts if a tensor is dropped after a fault. And torch.compile makes no graphs with it."""
    python, env = python_with("pypi-torch"), {"PYTORCH_CUDA_ALLOC_CONF": "backend:cudaMallocAsync"}
    faults = marked_cases(SCRIPTS / "torch_cases.py", DEFAULT_KINDS, "async")
    only = [case for case, (_, marks) in faults.items() if not marks and case != "compiled_into_graphs"]
    hold_to_marks(python, "torch_cases.py", "checked", *only, allocator="async", env=env)
    _, (finding,) = checked(python, SCRIPTS / "torch_cases.py", "into_the_padding", env=env)
    assert "0 bytes past the end of a 400-byte" in finding["message"]


@pytest.mark.slow
def test_conda_forges_pytorch():
    hold_to_marks(python_with_conda_torch(), "torch_cases.py", "checked")


@pytest.mark.slow
@pytest.mark.parametrize("mode", MODES)
def test_cupy(mode):
    hold_to_marks(python_with("stack"), "cupy_cases.py", mode)
