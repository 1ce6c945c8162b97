"""The hook through which vgpu's code gets into the user's Python."""

import sys

from support.programs import output_of, run

SHOW = "import os, sys; print(os.environ.get('PYTHONPATH'), [p for p in sys.path if 'startup' in p])"
FINDERS = "import sys; print('FrameworkFinder' in str(sys.meta_path))"


def test_the_program_sees_its_own_path(tmp_path):
    assert output_of("env", "-u", "PYTHONPATH", sys.executable, "-c", SHOW) == "None []\n"
    assert output_of("env", f"PYTHONPATH={tmp_path}", sys.executable, "-c", SHOW) == f"{tmp_path} []\n"


def test_it_survives_a_script_that_sets_the_path(tmp_path):
    assert output_of("env", f"PYTHONPATH={tmp_path}", sys.executable, "-c", FINDERS) == "True\n"


def test_it_reaches_a_python_that_python_starts():
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {FINDERS!r}])"
    assert output_of(sys.executable, "-c", parent) == "True\n"


def test_the_users_own_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    assert output_of("env", f"PYTHONPATH={tmp_path}", sys.executable, "-c", FINDERS) == "mine\nTrue\n"


def test_a_release_that_cannot_be_set_up_fails_the_run_by_name(tmp_path):
    (tmp_path / "xgboost.py").write_text("__version__ = '99'")
    result = run(sys.executable, "-c", "import xgboost; print('imported')", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (69, "imported\n")
    assert "cannot set up xgboost 99" in result.stderr and "Traceback" not in result.stderr
