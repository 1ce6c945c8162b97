"""The table that plain `nvidia-smi` prints."""

import time
from collections.abc import Iterator

from vgpu.machine.readings import Gpu
from vgpu.settings import Settings
from vgpu.shell.nvidia_smi.fields import FIELDS, mebibytes, printable

_CELL_WIDTHS = (41, 24, 22)
_WIDTH = 89
_EDGE = "+" + "-" * _WIDTH + "+"
_CELL_EDGE = "+" + "+".join("-" * width for width in _CELL_WIDTHS) + "+"


def summary(settings: Settings, gpus: list[Gpu]) -> Iterator[str]:
    driver = settings.driver_version
    yield time.ctime().ljust(31)
    yield _EDGE
    yield f"| NVIDIA-SMI {driver:<23}Driver Version: {driver:<15}CUDA Version: {settings.cuda_version:<9}|"
    yield _CELL_EDGE
    yield _row("GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC")
    yield _row("Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M.")
    yield _row("", "", "MIG M.")
    yield "|" + "+".join("=" * width for width in _CELL_WIDTHS) + "|"
    for gpu in gpus:
        yield from _gpu_rows(gpu)
        yield _CELL_EDGE
    yield ""
    yield from _process_table(gpus)


def _row(*cells: str) -> str:
    return "|" + "|".join(f"{cell} ".rjust(width) for cell, width in zip(cells, _CELL_WIDTHS, strict=True)) + "|"


def _wide_row(text: str) -> str:
    return f"|{text:<{_WIDTH}}|"


def _shown(value: object, unit: str = "") -> str:
    return "N/A" if value is None else f"{round(value) if isinstance(value, float) else value}{unit}"


def _gpu_rows(gpu: Gpu) -> Iterator[str]:
    name = printable(gpu.profile.name)
    if len(name) > 27:
        name = name[:24] + "..."
    persistence = "On " if gpu.faults.persistence else "Off"
    yield _row(f"{gpu.index}  {name:<31}{persistence}", f"{gpu.bus_id} Off", _shown(gpu.ecc_count("uncorrected")))
    state = f"{_shown(gpu.fan_percent, '%')}{gpu.temperature:>5}C    P{gpu.performance_state}"
    yield _row(
        f"{state}{_shown(gpu.power, 'W'):>16} /{_shown(gpu.power_limit, 'W'):>6}",
        f"{mebibytes(gpu.memory_used)}MiB /{mebibytes(gpu.memory_total):>7}MiB",
        f"{gpu.utilization}%      Default",
    )
    yield _row("", "", _shown(FIELDS["mig.mode.current"].read(gpu)))


def _process_table(gpus: list[Gpu]) -> Iterator[str]:
    yield _EDGE
    yield _wide_row(" Processes:")
    yield _wide_row("  GPU   GI   CI              PID   Type   Process name                        GPU Memory")
    yield _wide_row("        ID   ID                                                               Usage")
    yield "|" + "=" * _WIDTH + "|"
    for gpu in gpus:
        for pid, name, memory, _ in gpu.processes:
            name = printable(name if len(name) <= 35 else "..." + name[-32:])
            yield _wide_row(f"{gpu.index:>5}   N/A  N/A{pid:>16}      C   {name:<35}{mebibytes(memory):>8}MiB")
    if not any(gpu.processes for gpu in gpus):
        yield _wide_row("  No running processes found")
    yield _EDGE
