"""Write a profile from a real NVIDIA card. It needs the card's driver, but no compiler."""

import argparse
import os
import sys

from vgpu.characterize import characterize
from vgpu.errors import VgpuError
from vgpu.machine.folder import MACHINE_VARIABLE

EXAMPLES = """\
  vgpu characterize -o my-card.yaml
  vgpu run --gpu my-card.yaml ./app"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", type=int, default=0, metavar="N", help="which card, as CUDA numbers them")
    parser.add_argument("-o", "--output", metavar="FILE", help="where to write; standard output by default")


def main(arguments: argparse.Namespace) -> int:
    if os.environ.get(MACHINE_VARIABLE) or os.environ.get("VGPU_PYTHON"):
        raise VgpuError("this machine's GPUs are simulated. Run characterize outside `vgpu shell` and `vgpu run`.")
    text = characterize(arguments.device)
    if not arguments.output:
        sys.stdout.write(text)
        return 0
    try:
        with open(arguments.output, "w", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        sys.stdout.write(text)
        raise VgpuError(f"cannot write {arguments.output}: {error.strerror}. The profile is above.") from None
    return 0
