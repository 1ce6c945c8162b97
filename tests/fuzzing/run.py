"""Fuzzes one target with atheris: `python tests/fuzzing/run.py TARGET [-max_total_time=60 ...]`.

Needs the `fuzz` extra. The corpus, and any input that fails, go to build/fuzz/TARGET.
"""

import sys
from pathlib import Path

import atheris

sys.path[0] = str(Path(__file__).parents[1])
name, options = (sys.argv[1:] or [""])[0], sys.argv[2:]

with atheris.instrument_imports(include=["vgpu"], exclude=["vgpu.runtime"]):
    from fuzzing.targets import TARGETS, seeds

    if name not in TARGETS:
        sys.exit(f"name one of these targets: {', '.join(TARGETS)}")
    folder = Path("build/fuzz", name)
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(name)):
        (folder / "corpus" / f"seed{number}").write_bytes(seed)
        TARGETS[name](seed)  # so that what it imports lazily is instrumented too


def fuzz_once(data):
    TARGETS[name](data)


limits = ["-timeout=60", "-rss_limit_mb=3000", f"-artifact_prefix={folder}/"]
atheris.Setup([sys.argv[0], str(folder / "corpus"), *limits, *options], fuzz_once)
atheris.Fuzz()
