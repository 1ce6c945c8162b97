"""JAX and TensorFlow, as pip installs them, under `vgpu run`. Each test installs what it needs."""

from pathlib import Path

import pytest
from support.programs import complaints, run
from support.python_stack import python_with

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parent / "scripts"
HOUR = 3600
ALL_CHECKS = ("--check", "all")
BACKEND = ("-c", "import jax; print(jax.default_backend())")
TRITON = ("triton-sum", "triton-product", "triton-normalisation", "triton-attention")
CAPABILITIES = ("t4", "a100", "rtx3090", "l4", "b200", "b300", "rtx5090", "gb10")


def passes(options, packages, script, *cases, **variables):
    result = run(*options, python_with(packages), SCRIPTS / script, *cases, env=variables, timeout=HOUR)
    assert (result.returncode, result.stdout) == (0, "ok\n"), result.stderr[-3000:]
    assert "vgpu:" not in complaints(result)


@pytest.mark.parametrize("script", ["jax_operations.py", "jax_pallas.py", "jax_training.py", "jax_profiler.py"])
def test_jax_gives_the_cpus_answers_and_no_findings(script):
    passes(("--count", 2, *ALL_CHECKS), "jax", script)


@pytest.mark.parametrize("gpu", CAPABILITIES)
def test_jax_on_other_gpus(gpu):
    """Its prebuilt kernels have PTX for capability 12.0 only. This is what lets them run from that on the others."""
    cases = ("long-sort", "random", "solve", "batched-linalg", "narrow-products", "convolution")
    passes(("--gpu", gpu), "jax", "jax_operations.py", *cases)


@pytest.mark.parametrize("gpu", ["a100", "b200", "rtx5090"])
def test_pallas_through_triton_on_other_gpus(gpu):
    passes(("--gpu", gpu), "jax", "jax_pallas.py", *TRITON)


def test_mosaics_products_in_tensor_memory():
    passes(("--gpu", "b200", *ALL_CHECKS), "jax", "jax_pallas.py", "one-block", "two-blocks")


def test_an_overrun_in_pallas_is_found_in_a_plain_run():
    result = run(python_with("jax"), SCRIPTS / "jax_overrun.py", timeout=HOUR)
    assert result.returncode == 66
    assert "is 0 bytes past the end of a 400-byte allocation" in result.stderr
    assert "jax_overrun.py:16" in result.stderr


def test_jax_keeps_flags_that_a_script_sets_after_the_import():
    code = """import os, jax
os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=3")
print(len(jax.devices("cpu")), jax.numpy.arange(4).sum(), jax.default_backend())"""
    assert run(python_with("jax"), "-c", code, timeout=HOUR).stdout == "3 6 gpu\n"


def test_jax_knows_its_share_of_the_memory():
    code = "import jax; print(jax.devices()[0].memory_stats()['bytes_limit'] >> 30)"
    assert run(python_with("jax"), "-c", code, timeout=HOUR).stdout == "59\n"


def test_jax_reads_back_its_persistent_cache(tmp_path):
    variables = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path), "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0"}
    passes((), "jax", "jax_operations.py", "vmap", **variables)
    entries = set(tmp_path.glob("*-cache"))
    passes((), "jax", "jax_operations.py", "vmap", **variables)
    assert entries and set(tmp_path.glob("*-cache")) == entries


@pytest.mark.parametrize(
    ("options", "packages", "reason"),
    [((), "jax-for-cpus", "pip install 'jax[cuda13]'"), (("--gpu", "amd/mi300x"), "jax", "CUDA plugin did not start")],
)
def test_jax_never_takes_the_cpu_in_silence(options, packages, reason):
    result = run(*options, python_with(packages), *BACKEND, timeout=HOUR)
    assert (result.returncode, result.stdout) == (69, "cpu\n")
    assert "JAX cannot use the simulated GPU" in result.stderr and reason in result.stderr


@pytest.mark.parametrize(
    "choice", [{"JAX_PLATFORMS": "cpu"}, {"JAX_PLATFORM_NAME": "cpu"}, {"CUDA_VISIBLE_DEVICES": ""}], ids=str
)
def test_jax_takes_the_cpu_when_asked(choice):
    result = run(python_with("jax"), *BACKEND, env=choice, timeout=HOUR)
    assert (result.returncode, result.stdout) == (0, "cpu\n"), result.stderr


def test_tensorflow_gives_the_cpus_answers_and_no_findings():
    passes(ALL_CHECKS, "tensorflow", "tensorflow_operations.py")


@pytest.mark.parametrize("gpu", ["t4", "a100", "rtx5090"])
def test_tensorflow_on_other_gpus(gpu):
    """Its kernels have PTX for capability 9.0 only. This is what lets them run from that on the others."""
    cases = ("elementwise", "types", "reductions", "scans", "indexing", "sort", "embedding", "random", "xla")
    passes(("--gpu", gpu), "tensorflow", "tensorflow_operations.py", *cases)


@pytest.mark.parametrize(("variables", "status"), [({}, 69), ({"CUDA_VISIBLE_DEVICES": "-1"}, 0)])
def test_tensorflow_takes_the_cpu_only_when_asked(variables, status):
    code = "import tensorflow; print(tensorflow.ones(1).device[-5:])"
    result = run("--gpu", "amd/mi300x", python_with("tensorflow"), "-c", code, env=variables, timeout=HOUR)
    assert (result.returncode, result.stdout) == (status, "CPU:0\n")
    assert ("TensorFlow cannot use the simulated GPU" in result.stderr) == bool(status)


def test_torch_profiler():
    passes((), "pypi-torch", "torch_profiler.py")
