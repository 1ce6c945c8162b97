"""PyCUDA has nvcc make machine code only. With line information, the PTX stays in it."""

import os


def install() -> None:
    flags = os.environ.get("NVCC_APPEND_FLAGS", "")
    if "-lineinfo" not in flags:
        os.environ["NVCC_APPEND_FLAGS"] = f"{flags} -lineinfo".strip()
