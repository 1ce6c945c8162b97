"""Each way of installing gives a vgpu that works away from the checkout, and with no C compiler."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from support.programs import environment

CHECKOUT = Path(__file__).parents[2]
NOBODY = 65534


@pytest.mark.slow
@pytest.mark.parametrize("way", ["folder", "wheel", "git"])
def test_installed_vgpu_runs_the_demo(way, tmp_path):
    home = tmp_path / "with space"
    subprocess.run([sys.executable, "-m", "venv", home], check=True)
    pip, source = [home / "bin/python", "-m", "pip", "-q"], CHECKOUT
    if way == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "-w", tmp_path, CHECKOUT], check=True)
        (source,) = tmp_path.glob("vgpu_sim-*-linux_*.whl")
    subprocess.run([*pip, "install", f"git+file://{CHECKOUT}" if way == "git" else source], check=True)
    variables = environment(PATH=os.devnull, PYTHONPATH="", VGPU_CACHE_DIR=str(tmp_path / "cache"))
    demo = [home / "bin/python", "-m", "vgpu", "demo"]
    assert subprocess.check_output(demo, cwd=tmp_path, env=variables, text=True).endswith("PASS\n")
    assert not (tmp_path / "cache/shim").exists()


@pytest.mark.slow
def test_sixteen_programs_run_at_once_for_a_user_other_than_root():
    """From a folder with spaces in its name, with an installation that they cannot write to and a cold cache."""
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    python = next((each for each in (sys.executable, "/usr/bin/python3") if runs_for(user, each)), None)
    if not python:
        pytest.skip("no Python here can be run by another user")
    with tempfile.TemporaryDirectory(prefix="with space ") as name:
        packages, home = Path(name, "packages"), Path(name, "my home")
        subprocess.run([sys.executable, "-m", "pip", "-q", "install", "--target", packages, CHECKOUT], check=True)
        home.mkdir()
        os.chmod(name, 0o755)
        os.chown(home, user.get("user", -1), -1)
        variables = {"HOME": str(home), "PYTHONPATH": str(packages), "PATH": os.defpath}
        options = {"cwd": home, "env": variables, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        demos = [subprocess.Popen([python, "-m", "vgpu", "demo"], **options, **user) for _ in range(16)]
        outputs = {demo.communicate(timeout=600)[0] for demo in demos}
        assert len(outputs) == 1 and outputs.pop().splitlines()[1:] == ["PASS"]
        assert (home / ".cache/vgpu").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_the_default_tests_pass_under_conda_forges_python(tmp_path):
    """It is built for an old C library, and lacks some calls. VGPU_TEST_SUBSET may name the tests to run."""
    if not shutil.which("micromamba"):
        pytest.skip("installing conda-forge's Python needs micromamba")
    home = tmp_path / "conda"
    subprocess.run(["micromamba", "create", "-qy", "-p", home, "-c", "conda-forge", "python=3.12", "pip"], check=True)
    python, variables = home / "bin/python", environment(PYTHONPATH="", PATH=f"{home}/bin:{os.environ['PATH']}")
    subprocess.run([python, "-m", "pip", "-q", "install", "-e", f"{CHECKOUT}[nvcc,test]"], check=True, env=variables)
    tests = [python, "-m", "pytest", "-q", *os.environ.get("VGPU_TEST_SUBSET", "-n 2").split()]
    assert subprocess.run([*tests, "--basetemp", tmp_path / "tests"], cwd=CHECKOUT, env=variables).returncode == 0


def runs_for(user, python):
    same_version = f"import sys; sys.exit(sys.version_info[:2] != {sys.version_info[:2]})"
    try:
        return subprocess.run([python, "-c", same_version], cwd="/", capture_output=True, **user).returncode == 0
    except OSError:
        return False
