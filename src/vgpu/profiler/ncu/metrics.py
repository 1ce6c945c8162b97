"""The metrics that `vgpu ncu` knows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from vgpu.errors import VgpuError
from vgpu.profiler.results import KernelProfile, ratio
from vgpu.profiler.runtime.state import SECTOR_BYTES
from vgpu.profiler.summary import l1_hit_rate

COUNTED, INSTRUCTIONS, ESTIMATED = "counted", "counted in PTX", "estimated"
Value = Callable[[KernelProfile], float]


class Metric(NamedTuple):
    unit: str
    basis: str
    value: Value
    description: str


class Family(NamedTuple):
    """The metrics that share a base name."""

    type: str  # Counter, Ratio, Throughput or Other
    whole: Metric
    usual: list[str]  # the full names that the base name alone stands for


METRICS: dict[str, Metric] = {}  # by full name
FAMILIES: dict[str, Family] = {}  # by base name
_OPERATIONS = {"ld": "load", "st": "store", "atom": "atomic", "red": "reduction"}
_OF_ELAPSED, _OF_ACTIVE = "pct_of_peak_sustained_elapsed", "pct_of_peak_sustained_active"


def _instances(name: str, kernel: KernelProfile) -> int:
    gpu, unit = kernel.gpu, name.partition("__")[0]
    counts = {"gpu": 1, "gpc": 1, "smsp": gpu["multiprocessors"] * gpu["schedulers"], "lts": gpu["l2_slices"]}
    return gpu["dram_channels"] if unit == "dram" else counts.get(unit, gpu["multiprocessors"])


def _family(name: str, kind: str, metric: Metric, members: dict[str, Metric], usual: Iterable[str]) -> None:
    METRICS.update({name + suffix: member for suffix, member in members.items()})
    FAMILIES[name] = Family(kind, metric, [name + suffix for suffix in usual])


def _counter(name: str, unit: str, basis: str, value: Value, description: str, peak: Value | None = None) -> None:
    """`peak` is the most that the whole card can do in a second."""
    total = Metric(unit, basis, value, description)
    members = {".sum": total, ".avg": total._replace(value=lambda k: value(k) / _instances(name, k))}
    if name.startswith(("gpu__", "gpc__")) or name.endswith("cycles_elapsed"):
        members[".min"] = members[".max"] = members[".avg"]
    usual, per_cycle = sorted(members), unit if name.endswith("warps_active") else f"{unit}/cycle"
    for rollup, member in list(members.items()):
        members[f"{rollup}.per_second"] = _rate(
            member, "hz" if unit == "cycle" else f"{unit}/s", lambda k: k.time_ns / 1e9
        )
        members[f"{rollup}.per_cycle_elapsed"] = _rate(member, per_cycle, _cycles)
        members[f"{rollup}.per_cycle_active"] = _rate(member, per_cycle, _active_cycles)
        if peak:
            members[f"{rollup}.{_OF_ELAPSED}"] = _rate(total, "%", lambda k: peak(k) * k.time_ns / 1e11)
    _family(name, "Counter", total, members, usual)


def _rate(metric: Metric, unit: str, divisor: Value) -> Metric:
    return Metric(unit, ESTIMATED, lambda k: ratio(metric.value(k), divisor(k)), metric.description)


def _ratio(name: str, basis: str, value: Value, description: str, unit: str = "", most: Value = lambda k: 1) -> None:
    plain = Metric(unit, basis, value, description)
    percent = plain._replace(unit="%", value=lambda k: 100 * value(k) / most(k))
    _family(name, "Ratio", plain, {".ratio": plain, ".pct": percent}, (".pct", ".ratio"))


def _throughput(name: str, description: str, *units: str) -> None:
    busy = Metric("%", ESTIMATED, lambda k: 100 * max(map(k.busy, units)), description)
    active = busy._replace(value=lambda k: min(busy.value(k) * ratio(_cycles(k), _active_cycles(k)), 100))
    members = {f".avg.{_OF_ELAPSED}": busy, f".avg.{_OF_ACTIVE}": active}
    _family(name, "Throughput", busy, members, members)


def _plain(name: str, unit: str, value: Value, description: str, basis: str = COUNTED) -> None:
    metric = Metric(unit, basis, value, description)
    _family(name, "Other", metric, {"": metric}, ("",))


def _counted(*keys: str, scale: int = 1) -> Value:
    return lambda k: scale * sum(k.counted[key] for key in keys)


def _estimated(*keys: str, scale: float = 1) -> Value:
    return lambda k: scale * sum(k.estimated[key] for key in keys)


def _over(part: Value, whole: Value) -> Value:
    return lambda k: ratio(part(k), whole(k))


def _less(whole: Value, part: Value) -> Value:
    return lambda k: whole(k) - part(k)


def _of_launch(key: str) -> Value:
    return lambda k: k.launch[key]


def _cycles(kernel: KernelProfile) -> float:
    return kernel.time_ns * kernel.gpu["clock_hz"] / 1e9


def _active_cycles(kernel: KernelProfile) -> float:
    return kernel.estimated["multiprocessor_ns"] * kernel.gpu["clock_hz"] / 1e9 / kernel.gpu["multiprocessors"]


def _lookups(name: str, sectors: Value, hits: Value, what: str) -> None:
    _counter(f"{name}_lookup_hit", "sector", ESTIMATED, hits, f"{what} that hit")
    _counter(f"{name}_lookup_miss", "sector", ESTIMATED, _less(sectors, hits), f"{what} that miss")


def _l1() -> None:
    for space, operations in (("global", _OPERATIONS), ("local", ("ld", "st"))):
        for short in operations:
            key, tail, what = (
                f"{space}_{_OPERATIONS[short]}",
                f"mem_{space}_op_{short}",
                f"{space} {_OPERATIONS[short]}s",
            )
            requests, sectors = _counted(f"{key}_requests"), _counted(f"{key}_sectors")
            hits = _estimated(f"{key}_l1_hits")
            _counter(f"l1tex__t_requests_pipe_lsu_{tail}", "request", COUNTED, requests, f"requests of {what}")
            _counter(f"l1tex__t_sectors_pipe_lsu_{tail}", "sector", COUNTED, sectors, f"sectors of {what}")
            size = _counted(f"{key}_sectors", scale=SECTOR_BYTES)
            _counter(f"l1tex__t_bytes_pipe_lsu_{tail}", "byte", COUNTED, size, f"bytes in the sectors of {what}")
            _lookups(f"l1tex__t_sectors_pipe_lsu_{tail}", sectors, hits, f"sectors of {what}")
            _ratio(
                f"l1tex__t_sector_pipe_lsu_{tail}_hit_rate", ESTIMATED, _over(hits, sectors), f"L1 hit rate of {what}"
            )
            name = f"l1tex__average_t_sectors_per_request_pipe_lsu_{tail}"
            _ratio(name, COUNTED, _over(sectors, requests), f"sectors a request, of {what}", "sector", lambda k: 32)
            used, name = _over(_counted(f"{key}_bytes"), sectors), f"smsp__sass_average_data_bytes_per_sector_{tail}"
            _ratio(name, COUNTED, used, f"bytes used in each sector, of {what}", "byte/sector", lambda k: SECTOR_BYTES)
            _counter(f"smsp__inst_executed_op_{space}_{short}", "inst", COUNTED, requests, what)
    _counter("l1tex__t_sectors", "sector", COUNTED, lambda k: k.through_l1("sectors"), "sectors asked of L1")
    _counter("l1tex__t_requests", "request", COUNTED, lambda k: k.through_l1("requests"), "requests to L1")
    _counter("l1tex__t_bytes", "byte", COUNTED, lambda k: SECTOR_BYTES * k.through_l1("sectors"), "bytes asked of L1")
    _lookups("l1tex__t_sectors", lambda k: k.through_l1("sectors"), lambda k: k.through_l1("l1_hits"), "sectors in L1")
    _ratio("l1tex__t_sector_hit_rate", ESTIMATED, l1_hit_rate, "L1's hit rate, stores included")
    addresses = _counted("constant_load_addresses")
    _counter("idc__requests", "request", COUNTED, addresses, "addresses that indexed constant loads ask for")
    missed = _over(_estimated("constant_load_l2_sectors"), addresses)
    _ratio(
        "idc__request_hit_rate",
        ESTIMATED,
        lambda k: 1 - missed(k) if addresses(k) else 0,
        "the constant cache's hit rate",
    )


def _shared() -> None:
    names = {"wavefronts": "l1tex__data_pipe_lsu_wavefronts", "bank_conflicts": "l1tex__data_bank_conflicts_pipe_lsu"}
    for figure, name in names.items():
        keys = {short: f"shared_{_OPERATIONS[short]}_{figure}" for short in ("ld", "st", "atom")}
        what = figure.replace("_", " ")
        _counter(f"{name}_mem_shared", "", COUNTED, _counted(*keys.values()), f"{what} in shared memory")
        for short, key in keys.items():
            _counter(
                f"{name}_mem_shared_op_{short}", "", COUNTED, _counted(key), f"{what} of shared {_OPERATIONS[short]}s"
            )
    for short in ("ld", "st", "atom"):
        requests = _counted(f"shared_{_OPERATIONS[short]}_requests")
        _counter(f"smsp__inst_executed_op_shared_{short}", "inst", COUNTED, requests, f"shared {_OPERATIONS[short]}s")


def _l2() -> None:
    lookups = {
        "read": (_estimated("l2_read_lookups"), _estimated("l2_read_hits")),
        "write": (_estimated("l2_write_lookups"), _estimated("l2_write_lookups")),
    }
    for operation, (sectors, hits) in lookups.items():
        name, what = f"lts__t_sectors_srcunit_tex_op_{operation}", f"sectors that L1 {operation}s in L2"
        _counter(name, "sector", ESTIMATED, sectors, what)
        _lookups(name, sectors, hits, what)
    from_l1 = ("l2_read_lookups", "l2_write_lookups", "l2_atomic_lookups")
    l1_hits = ("l2_read_hits", "l2_write_lookups", "l2_atomic_hits")
    across = ("l2_fabric_reads", "l2_fabric_writes", "l2_fabric_atomics")
    across_hits = ("l2_fabric_read_hits", "l2_fabric_writes", "l2_fabric_atomic_hits")
    every, written = (
        _with_idle(*from_l1, *across, "l2_fill_lookups"),
        _estimated("l2_write_lookups", "l2_fabric_writes"),
    )
    read, read_hits = (
        _estimated("l2_read_lookups", "l2_fabric_reads"),
        _estimated("l2_read_hits", "l2_fabric_read_hits"),
    )
    _l2_sectors("_srcunit_tex", _estimated(*from_l1), _estimated(*l1_hits), "sectors that L1 asks of L2")
    _l2_sectors("_srcunit_ltcfabric", _estimated(*across), _estimated(*across_hits), "sectors between L2's partitions")
    _l2_sectors("_op_read", read, read_hits, "sectors read in L2")
    _l2_sectors("_op_write", written, written, "sectors written in L2")
    _l2_sectors("", every, _with_idle(*l1_hits, *across_hits), "all sectors looked up in L2")
    _counter("lts__t_bytes", "byte", ESTIMATED, lambda k: SECTOR_BYTES * every(k), "all bytes looked up in L2")


def _l2_sectors(tail: str, sectors: Value, hits: Value, what: str) -> None:
    _counter(f"lts__t_sectors{tail}", "sector", ESTIMATED, sectors, what)
    _lookups(f"lts__t_sectors{tail}", sectors, hits, what)
    _ratio(f"lts__t_sector{tail}_hit_rate", ESTIMATED, _over(hits, sectors), f"the hit rate of {what}")


def _dram() -> None:
    for tail, keys in {
        "_read": ["dram_read_bytes"],
        "_write": ["dram_write_bytes"],
        "": ["dram_read_bytes", "dram_write_bytes"],
    }.items():
        what = {"_read": "read from", "_write": "written to", "": "moved to and from"}[tail] + " DRAM"
        _counter(
            f"dram__bytes{tail}",
            "byte",
            ESTIMATED,
            _estimated(*keys),
            f"bytes {what}",
            lambda k: k.gpu["peaks"]["dram"],
        )
        _counter(
            f"dram__sectors{tail}", "sector", ESTIMATED, _estimated(*keys, scale=1 / SECTOR_BYTES), f"sectors {what}"
        )


def _with_idle(*keys: str) -> Value:
    """Nsight's own traffic is in its totals, so it is in ours."""
    return lambda k: _estimated(*keys)(k) + k.launches * k.gpu["l2_idle_sectors"]


def _instructions() -> None:
    executed, threads = _counted("instructions"), _counted("thread_instructions")
    for unit in ("sm", "smsp"):
        _counter(f"{unit}__inst_executed", "inst", INSTRUCTIONS, executed, "instructions, once for each warp")
        _counter(f"{unit}__warps_launched", "warp", COUNTED, _counted("warps"), "warps")
        for pipe, kinds in _PIPES.items():
            keys = (f"{kind}_instructions" for kind in kinds)
            _counter(
                f"{unit}__inst_executed_pipe_{pipe}",
                "inst",
                INSTRUCTIONS,
                _counted(*keys),
                f"{' and '.join(kinds)} instructions",
            )
        for name in _FLOAT_OPERATIONS:
            value = _counted(f"{name}_thread_instructions")
            _counter(
                f"{unit}__sass_thread_inst_executed_op_{name}_pred_on",
                "inst",
                INSTRUCTIONS,
                value,
                f"{name}, once for each thread",
            )
    _counter("smsp__thread_inst_executed", "inst", INSTRUCTIONS, threads, "instructions, once for each thread")
    lanes, name = _over(threads, executed), "smsp__thread_inst_executed_per_inst_executed"
    _ratio(name, INSTRUCTIONS, lanes, "active threads in a warp", "", lambda k: k.gpu["warp_size"])
    branches, divergent = _counted("branches"), _counted("divergent_branches")
    for name, value, what in (
        ("inst_executed_op_branch", branches, "branches"),
        ("sass_branch_targets", branches, "branches"),
        ("sass_branch_targets_threads_divergent", divergent, "branches that part a warp"),
        ("sass_branch_targets_threads_uniform", _less(branches, divergent), "branches that keep a warp together"),
    ):
        _counter(f"smsp__{name}", "inst" if name.startswith("inst") else "branches", INSTRUCTIONS, value, what)
    uniform = _over(_less(branches, divergent), branches)
    _ratio(
        "smsp__sass_average_branch_targets_threads_uniform",
        INSTRUCTIONS,
        uniform,
        "the share of branches that keep a warp together",
    )


_PIPES = {
    "alu": ("integer",),
    "fma": ("fp32",),
    "fp16": ("fp16",),
    "fp64": ("fp64",),
    "xu": ("special", "conversion"),
    "lsu": ("memory",),
    "tensor": ("tensor",),
}
_FLOAT_OPERATIONS = [precision + operation for precision in "hfd" for operation in ("add", "mul", "fma")]


def _time() -> None:
    for name in ("gpu__time_duration", "gpu__time_active"):
        _counter(name, "ns", ESTIMATED, lambda k: round(k.time_ns), "the kernel's time")
    _counter("gpc__cycles_elapsed", "cycle", ESTIMATED, _cycles, "the kernel's time in cycles")
    _counter(
        "sm__cycles_elapsed",
        "cycle",
        ESTIMATED,
        lambda k: _cycles(k) * k.gpu["multiprocessors"],
        "the kernel's time in cycles",
    )
    _counter(
        "sm__cycles_active",
        "cycle",
        ESTIMATED,
        lambda k: _active_cycles(k) * k.gpu["multiprocessors"],
        "cycles with a resident block",
    )
    _counter(
        "dram__cycles_elapsed",
        "cycle",
        ESTIMATED,
        lambda k: k.time_ns * k.gpu["memory_clock_hz"] / 1e9 * k.gpu["dram_channels"],
        "the kernel's time in DRAM's cycles",
    )
    _counter(
        "sm__warps_active",
        "warp",
        ESTIMATED,
        lambda k: k.estimated["warp_ns"] * k.gpu["clock_hz"] / 1e9,
        "resident warps, summed over cycles",
    )
    METRICS[f"sm__warps_active.avg.{_OF_ACTIVE}"] = Metric(
        "%", ESTIMATED, lambda k: 100 * k.achieved_occupancy, "achieved occupancy"
    )
    _throughput("sm__throughput", "how busy the busiest arithmetic unit is", "arithmetic")
    _throughput("l1tex__throughput", "how busy L1 and shared memory are", "l1")
    _throughput("lts__throughput", "how busy L2 is", "l2")
    _throughput("gpu__compute_memory_throughput", "how busy the busiest level of memory is", "l1", "l2", "dram")
    for name in ("dram__throughput", "gpu__dram_throughput"):
        _throughput(name, "DRAM's traffic against its peak", "dram")
        METRICS[f"{name}.avg.{_OF_ELAPSED}"] = METRICS[f"dram__bytes.sum.{_OF_ELAPSED}"]


def _sides(axis: int, letter: str) -> None:
    _plain(f"launch__block_dim_{letter}", "block", lambda k: k.block[axis], "a side of the block")
    _plain(f"launch__grid_dim_{letter}", "", lambda k: k.grid[axis], "a side of the grid")


def _launch() -> None:
    _plain("launch__block_size", "", lambda k: k.block[0] * k.block[1] * k.block[2], "threads in a block")
    _plain("launch__grid_size", "", _counted("blocks"), "blocks")
    _plain(
        "launch__thread_count",
        "thread",
        lambda k: k.counted["blocks"] * k.block[0] * k.block[1] * k.block[2],
        "threads",
    )
    for axis, letter in enumerate("xyz"):
        _sides(axis, letter)
    _plain(
        "launch__registers_per_thread",
        "register/thread",
        _of_launch("registers"),
        "from the machine code or the assembler",
    )
    for name, key in (("static", "static"), ("dynamic", "dynamic"), ("driver", "reserved")):
        _plain(
            f"launch__shared_mem_per_block_{name}",
            "byte/block",
            _of_launch(f"{key}_shared_bytes"),
            f"{key} shared memory",
        )
    _plain(
        "launch__shared_mem_config_size",
        "byte",
        _of_launch("shared_carve_out_bytes"),
        "the part of L1 that is shared memory",
        ESTIMATED,
    )
    for name, key in (("blocks", "blocks"), ("registers", "registers"), ("shared_mem", "shared"), ("warps", "warps")):
        _plain(
            f"launch__occupancy_limit_{name}",
            "block",
            _of_launch(f"limit_{key}"),
            "blocks that this resource has room for",
        )
    _plain("launch__sm_count", "SM", lambda k: k.gpu["multiprocessors"], "multiprocessors")
    _plain(
        "launch__waves_per_multiprocessor",
        "",
        lambda k: k.counted["blocks"] / k.launch["resident_blocks"] / k.gpu["multiprocessors"],
        "times that the grid fills the card",
    )
    _plain(
        "sm__maximum_warps_avg_per_active_cycle",
        "warp",
        lambda k: k.launch["resident_blocks"] * k.launch["block_warps"],
        "resident warps at most",
    )
    _plain("sm__maximum_warps_per_active_cycle_pct", "%", lambda k: 100 * k.occupancy, "theoretical occupancy")


for _declare in (_l1, _shared, _l2, _dram, _instructions, _time, _launch):
    _declare()


def usual_names() -> list[str]:
    return sorted(name for family in FAMILIES.values() for name in family.usual)


def expand(listed: str) -> list[str]:
    """The full names that a --metrics list stands for. Unknown ones stay as they are."""
    names: list[str] = []
    for word in filter(None, map(str.strip, listed.split(","))):
        if word.startswith("regex:"):
            try:
                pattern = re.compile(word.removeprefix("regex:"))
            except re.error as error:
                raise VgpuError(f"--metrics {word}: {error}.") from None
            usual = [name for name in usual_names() if pattern.search(name)]
            names += usual or [name for name in METRICS if pattern.search(name)] or [word]
        else:
            names += FAMILIES[word].usual if word in FAMILIES else [word]
    return sorted(set(names))
