"""--query-gpu and its relatives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from vgpu.machine.readings import Gpu
from vgpu.shell.nvidia_smi.errors import SmiError
from vgpu.shell.nvidia_smi.fields import FIELDS, mebibytes, printable

Row = dict[str, object]  # a row's own values, beside those of its GPU

_GPU_COLUMNS = ("timestamp", "gpu_name", "gpu_bus_id", "gpu_serial", "gpu_uuid")


class Column(NamedTuple):
    heading: str
    unit: str = ""


class Query(NamedTuple):
    columns: dict[str, Column]  # by name and by alias
    rows: Callable[[Gpu], Iterator[Row]]


def _one_row(gpu: Gpu) -> Iterator[Row]:
    yield {}


def _process_rows(gpu: Gpu) -> Iterator[Row]:
    for process in gpu.processes:
        yield {
            "pid": process.pid,
            "process_name": printable(process.name),
            "used_gpu_memory": mebibytes(process.memory),
        }


def _retired_page_rows(gpu: Gpu) -> Iterator[Row]:
    def row(address: str | None, cause: str) -> Row:
        return {"retired_pages.address": address, "retired_pages.timestamp": None, "retired_pages.cause": cause}

    if not gpu.retires_pages:
        yield row(None, "Single Bit ECC")
        yield row(None, "Double Bit ECC")
    yield from (row(f"0x{address:016x}", "Double Bit ECC") for address in gpu.retired_pages)


def _with_gpu_columns(*names: str, **aliases: Column) -> dict[str, Column]:
    return {name: Column(name) for name in (*_GPU_COLUMNS, *names)} | aliases


_USED_MEMORY = Column("used_gpu_memory", "MiB")
QUERIES = {
    "--query-gpu": Query({name: Column(field.name, field.unit) for name, field in FIELDS.items()}, _one_row),
    "--query-compute-apps": Query(
        _with_gpu_columns(
            "pid", "process_name", name=Column("process_name"), used_gpu_memory=_USED_MEMORY, used_memory=_USED_MEMORY
        ),
        _process_rows,
    ),
    "--query-remapped-rows": Query(
        _with_gpu_columns(*(name for name in FIELDS if name.startswith("remapped_rows."))), _one_row
    ),
    "--query-retired-pages": Query(
        _with_gpu_columns("retired_pages.address", "retired_pages.timestamp", "retired_pages.cause"), _retired_page_rows
    ),
}


class CsvReport:
    """Prints its heading once, however often it loops."""

    def __init__(self, query: Query, names: str, modifiers: str) -> None:
        for name in names.split(","):
            if name not in query.columns:
                raise SmiError(f'Field "{name}" is not a valid field to query.\n')
        words = {word.strip() for word in modifiers.split(",")}
        if words - {"csv", "noheader", "nounits"}:
            raise SmiError("Format modifier is not recognized.")
        self._rows = query.rows
        self._columns = [query.columns[name] for name in names.split(",")]
        self._heading_due = "noheader" not in words
        self._units = "nounits" not in words

    def __call__(self, gpus: list[Gpu]) -> Iterator[str]:
        if self._heading_due:
            self._heading_due = False
            yield ", ".join(f"{heading} [{unit}]" if unit else heading for heading, unit in self._columns)
        for gpu in gpus:
            for row in self._rows(gpu):
                yield ", ".join(self._cell(column, gpu, row) for column in self._columns)

    def _cell(self, column: Column, gpu: Gpu, row: Row) -> str:
        value = row[column.heading] if column.heading in row else FIELDS[column.heading].read(gpu)
        if value is None:
            return "[N/A]"
        return f"{value} {column.unit}" if column.unit and self._units else str(value)
