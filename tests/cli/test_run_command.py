import json
import os
import signal
import subprocess

import pytest
from support.programs import VGPU, environment, output_of, run, vgpu

PROGRAM = r"""
#include <cstdio>
#include "number.h"
__global__ void speak() { printf("%d on sm_%d\n", NUMBER, __CUDA_ARCH_LIST__ / 10); }
int main(int, char** words) {
  speak<<<1, 1>>>();
  cudaDeviceSynchronize();
  puts(words[1]);
}
"""


def test_source_is_compiled_for_the_gpu_and_again_when_a_header_changes(tmp_path):
    folder = tmp_path / "with space"
    folder.mkdir()
    (folder / "app.cu").write_text(PROGRAM)
    (folder / "number.h").write_text("#define NUMBER 1\n")
    assert output_of("--gpu", "nvidia/l4", "app.cu", "--check", cwd=folder) == "1 on sm_89\n--check\n"
    (folder / "number.h").write_text("#define NUMBER syntax error\n")
    result = run("--gpu", "nvidia/l4", "app.cu", cwd=folder)
    assert (result.returncode, result.stdout) == (1, "")
    assert "app.cu did not compile" in result.stderr


@pytest.mark.parametrize("options", [(), ("--check", "default")])
def test_status_signals_and_input_are_the_programs(options):
    assert run(*options, "sh", "-c", "read status; exit $status", input="37\n").returncode == 37
    assert run(*options, "--", "sh", "-c", "kill -PIPE $$").returncode == -signal.SIGPIPE


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        (["./absent"], 127, "cannot run ./absent: there is no such file"),
        (["--strict", "absent"], 127, "no such command on PATH"),
        (["absent.cu"], 2, "cannot compile absent.cu: there is no such file"),
        (["./notes.txt"], 126, "chmod +x"),
        (["./"], 126, "it is a folder"),
        (["--gpu", "nvidia/h10", "true"], 2, "nvidia/h100"),
        ([], 2, "name a program"),
        ([""], 2, "name a program"),
        (["--chek=all", "true"], 2, "--check"),
        (["--report", "same", "--sarif", "same", "true"], 2, "a file of their own"),
        (["--report", "/dev/full", "true"], 2, "cannot write /dev/full"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, words, status, message):
    (tmp_path / "notes.txt").write_text("words")
    result = run(*words, cwd=tmp_path)
    assert result.returncode == status
    assert message in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_printed_environment_is_enough(simulated):
    script = f"{output_of('--gpu', 'nvidia/l4', '--print-env')}exec {simulated} correct"
    result = subprocess.run(["sh", "-c", script], env=environment(), capture_output=True, text=True, timeout=120)
    assert result.stdout.endswith("fetch(value) = 7\n")


def test_a_program_that_is_another_python_does_not_disturb_ours(simulated, tmp_path):
    (tmp_path / "struct.py").write_text("raise SystemExit('the wrong module')")
    variables = [f"PYTHONHOME={tmp_path}", f"PYTHONPATH={tmp_path}"]
    assert output_of("env", "-C", tmp_path, *variables, simulated, "correct").endswith("fetch(value) = 7\n")


def test_demo_needs_no_compiler():
    result = vgpu("demo", "vectoradd", "--gpu", "nvidia/t4", "-n", 1001, env={"PATH": os.devnull})
    assert result.stdout == "vectoradd on Tesla T4: 1001 elements, grid 4, block 256\nPASS\n"


def test_doctor_finds_the_installation_healthy():
    result = vgpu("doctor")
    assert result.returncode == 0
    assert "a trial kernel runs" in result.stdout


def test_a_source_that_does_not_compile_leaves_no_old_report(tmp_path):
    (tmp_path / "report.json").write_text('{"findings": ["old"]}')
    assert run("--report", "report.json", "absent.cu", cwd=tmp_path).returncode == 2
    assert json.loads((tmp_path / "report.json").read_text())["findings"] == []


def test_several_check_flags_make_one_list():
    assert output_of("--check", "race", "--check", "leak", "printenv", "VGPU_CHECK") == "race,leak\n"


def test_a_full_disk_gets_a_message():
    with open("/dev/full", "w") as full:
        result = subprocess.run([*VGPU, "list-gpus"], env=environment(), stdout=full, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, result.stderr) == (2, "vgpu: cannot write the output: No space left on device.\n")


@pytest.mark.parametrize("words", [("--html", "/proc/none/page.html", "true"), ("./absent",)])
def test_ncu_keeps_an_old_export_if_it_cannot_make_a_new_one(tmp_path, words):
    (tmp_path / "old.vgpu-prof").write_text("old")
    assert vgpu("ncu", "-f", "-o", "old", *words, cwd=tmp_path).returncode in (2, 127)
    assert (tmp_path / "old.vgpu-prof").read_text() == "old"


def test_a_starter_file_keeps_the_flags_given(tmp_path):
    assert vgpu("config", "init", "new.yaml", "--gpu", "l4", "--count", 2, cwd=tmp_path).returncode == 0
    shown = json.loads(vgpu("config", "--config", "new.yaml", "--json", cwd=tmp_path).stdout)["settings"]
    assert (shown["gpu"]["value"], shown["count"]["value"]) == ("nvidia/l4", 2)


def test_standard_error_may_be_closed():
    assert run("sh", "-c", "exit 3", preexec_fn=lambda: os.close(2)).returncode == 3
