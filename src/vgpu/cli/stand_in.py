"""The command line of a command that stands in for one of NVIDIA's."""

from __future__ import annotations

import argparse
from typing import NoReturn

from vgpu import __version__
from vgpu.errors import VgpuError


class StandInParser(argparse.ArgumentParser):
    """It raises, since each tool has its own status and form for a mistake."""

    def __init__(self, name: str, description: str | None) -> None:
        super().__init__(prog=name, description=description, allow_abbrev=False)
        self.add_argument("-v", "--version", action="version", version=f"{name} of vgpu {__version__}")

    def error(self, message: str) -> NoReturn:
        raise VgpuError(f"{message}. --help lists what vgpu's {self.prog} takes.")
