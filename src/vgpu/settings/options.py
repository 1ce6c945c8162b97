"""Every setting: its type, default, flag, variable, and how its text is read."""

from collections.abc import Callable
from typing import NamedTuple

from vgpu import scalars

MOST_GPUS = 16
SCHEDULERS = ("deterministic", "random", "adversarial")
OUTPUT_KEYS = ("report", "sarif", "junit", "coverage", "timeline")

DEBUGGER_VARIABLE = "VGPU_DEBUGGER"  # the socket at which `vgpu debug` listens

DEFAULT_KINDS = (
    "out-of-bounds", "misaligned", "use-after-free", "invalid-free", "aborted", "api-misuse", "missing-wait",
    "sampled-race",
)  # fmt: skip
RACE_KINDS = ("shared-race", "global-race", "stream-race", "host-race")
UNDEFINED_KINDS = ("uninitialized", "barrier-divergence", "warp-mask", "division-by-zero")
KINDS = (*DEFAULT_KINDS, "index-overflow", "leak", *RACE_KINDS, *UNDEFINED_KINDS, "deadlock")
_KIND_GROUPS = {
    "all": KINDS, "none": (), "default": DEFAULT_KINDS, "race": RACE_KINDS, "strict": UNDEFINED_KINDS,
    "pedantic": RACE_KINDS,
}  # fmt: skip


class Settings(NamedTuple):
    gpu: str = "nvidia/h100"  # a catalogue id, or an absolute path
    count: int = 1  # type: ignore[assignment]  # hides tuple.count
    vram_mb: int = 0  # 0 is the card's own size
    ram_mb: int = 0  # 0 spills to disk only when the host runs short
    memory_dir: str = ""
    host_reserve_mb: int = 0  # 0 chooses by the host's size
    host_guard: bool = True
    threads: int = 0  # 0 uses every core
    max_steps: int = 0  # 0 sets no limit
    ptx: str = "exact"  # exact or nearest
    pytorch: str = "bridge"  # bridge or kernels
    fetch: bool = True
    resident: str = "auto"  # auto, always, run or off
    check: str = ""  # as typed; `kinds` is what it means
    race: bool = False
    strict: bool = False
    error_exitcode: int = 66  # 0 keeps the program's own
    scheduler: str = "deterministic"
    scheduler_seed: int = 0
    unordered: bool = False
    report: str = ""  # an absolute path, like the next five
    sarif: str = ""
    junit: str = ""
    suppressions: str = ""
    coverage: str = ""
    timeline: str = ""
    counters: bool = False
    timing: str = "off"  # off or model
    trace: bool = False
    quiet: bool = False
    cuda_version: str = "13.0"
    driver_version: str = "580.178.04"
    rocm_version: str = "6.4.3"
    os: str = ""  # what `vgpu shell` presents; empty is the host's

    @property
    def kinds(self) -> frozenset[str]:
        """The kinds of finding to look for. Empty under `--check none`."""
        kinds = set(DEFAULT_KINDS)
        kinds.update(RACE_KINDS if self.race else (), UNDEFINED_KINDS if self.strict else ())
        for word in filter(None, self.check.split(",")):
            name = word.removeprefix("-")
            named = _KIND_GROUPS.get(name, (name,))
            if word == "none":
                kinds.difference_update(DEFAULT_KINDS if self.race or self.strict else KINDS)  # those flags still count
            elif word.startswith("-"):
                kinds.difference_update(() if name == "pedantic" else named)
            else:
                kinds.update(named)
        return frozenset(kinds)

    @property
    def pedantic(self) -> bool:
        """Whether races that follow a known idiom are reported too."""
        words = [word for word in self.check.split(",") if word in ("pedantic", "-pedantic", "none")]
        return words[-1:] == ["pedantic"]

    @property
    def asks_for_checks(self) -> bool:
        """Whether the run is any other than a plain one."""
        return bool(self.check or self.race or self.strict) or self.scheduler != "deterministic"

    @property
    def is_recorded(self) -> bool:
        return bool(self.coverage or self.timeline)

    @property
    def output_files(self) -> list[str]:
        """Those that are written when the run ends."""
        return [path for key in OUTPUT_KEYS if (path := getattr(self, key))]

    @property
    def cuda_version_number(self) -> int:
        """13000 for 13.0, as cudaDriverGetVersion gives it."""
        major, minor, *_ = self.cuda_version.split(".")
        return int(major) * 1000 + int(minor) * 10


class Option(NamedTuple):
    key: str
    read: Callable[[str], object]
    metavar: str  # empty for a switch
    help: str
    other_flag: str = ""
    other_variable: str = ""

    @property
    def flag(self) -> str:
        return self.other_flag or "--" + self.key.replace("_", "-")

    @property
    def variable(self) -> str:
        return self.other_variable or "VGPU_" + self.key.upper()


def _whole(least: int, most: int) -> Callable[[str], int]:
    return lambda text: scalars.integer(text, least, most)


def _check_list(text: str) -> str:
    words = []
    for word in text.replace("_", "-").replace(",", " ").split():
        sign = "-" if word.startswith("-") else ""
        words.append(sign + scalars.choice(word.removeprefix("-"), (*_KIND_GROUPS, *KINDS)))
    if not words:
        raise ValueError("expected a list of kinds, such as all,-leak.")
    return ",".join(words)


def _version(text: str) -> str:
    parts = text.split(".")
    if len(parts) > 3 or not all(part.isascii() and part.isdigit() and len(part) < 5 for part in parts):
        raise ValueError(f"expected a version such as 12.4, not '{text}'.")
    return text if len(parts) > 1 else text + ".0"


def _scheduler(text: str) -> str:
    return scalars.choice(text, SCHEDULERS)


def _ptx(text: str) -> str:
    return scalars.choice(text, ("exact", "nearest"))


def _pytorch(text: str) -> str:
    return scalars.choice(text, ("bridge", "kernels"))


def _resident(text: str) -> str:
    return "off" if text.lower() in ("0", "no", "false") else scalars.choice(text, ("auto", "always", "run", "off"))


def _race(text: str) -> bool:
    return text.lower() in ("all", "2") or scalars.boolean(text)  # PantheonSim has a second level


def _timing(text: str) -> str:
    return "off" if text.lower() in ("no", "false", "none") else scalars.choice(text, ("off", "model"))


_MEBIBYTES = _whole(0, 1 << 20)
_WORD = _whole(0, (1 << 63) - 1)

_ALL = (
    Option("gpu", str, "ID", "the GPU to simulate: a name from `vgpu list-gpus`, or a profile file"),
    Option("count", _whole(1, MOST_GPUS), "N", "how many GPUs", other_variable="VGPU_DEVICE_COUNT"),
    Option("vram_mb", _MEBIBYTES, "MIB", "each GPU's memory, in place of the card's own size"),
    Option("ram_mb", _WORD, "MIB", "device memory past this much goes to disk", other_variable="VGPU_MEMORY_RAM_MB"),
    Option("memory_dir", str, "FOLDER", "where device memory goes on disk"),
    Option("host_reserve_mb", _WORD, "MIB", "RAM to leave to the host", other_variable="VGPU_MEMORY_HOST_RESERVE_MB"),
    Option(
        "host_guard",
        scalars.boolean,
        "on|off",
        "keep the host from running out of memory",
        other_variable="VGPU_MEMORY_HOST_GUARD",
    ),
    Option("threads", _whole(0, 1 << 16), "N", "host threads that run blocks; 0 uses every core"),
    Option("max_steps", _WORD, "N", "end a kernel after this many loop iterations; 0 sets no limit"),
    Option("ptx", _ptx, "exact|nearest", "nearest runs PTX of another architecture than the card would run"),
    Option("pytorch", _pytorch, "bridge|kernels", "kernels simulates PyTorch's own kernels, if its build has PTX"),
    Option("fetch", scalars.boolean, "on|off", "let pip fetch a CUDA runtime or header that a program needs"),
    Option("resident", _resident, "MODE", "keep a process that makes programs start sooner: auto, always, run or off"),
    Option("check", _check_list, "KINDS", "what to look for, such as all, all,-leak or none"),
    Option("race", _race, "", "look for shared, global and stream races"),
    Option("strict", scalars.boolean, "", "look for undefined behaviour"),
    Option("error_exitcode", _whole(0, 255), "N", "the exit status after a finding; 0 keeps the program's own"),
    Option("scheduler", _scheduler, "NAME", "the order of warps and blocks: " + ", ".join(SCHEDULERS)),
    Option("scheduler_seed", _WORD, "N", "the seed of the random and adversarial orders", other_flag="--seed"),
    Option("unordered", scalars.boolean, "", "run blocks in parallel even where their order can change the result"),
    Option("report", str, "FILE", "write the findings to this JSON file"),
    Option("sarif", str, "FILE", "write the findings to this SARIF file"),
    Option("junit", str, "FILE", "write the findings to this JUnit XML file"),
    Option("suppressions", str, "FILE", "leave out the findings that this file describes"),
    Option("coverage", str, "FILE", "write the coverage of device code to this file, in lcov's format"),
    Option("timeline", str, "FILE", "write the calls, work and NVTX ranges to this file, in Chrome's trace format"),
    Option("counters", scalars.boolean, "", "print each kernel's counters"),
    Option("timing", _timing, "MODE", "off, or model to make clocks follow the estimated GPU time"),
    Option("trace", scalars.boolean, "", "print each API call"),
    Option("quiet", scalars.boolean, "", "print only errors and findings"),
    Option("cuda_version", _version, "VERSION", "the CUDA version that the driver reports", other_flag="--cuda"),
    Option("driver_version", _version, "VERSION", "the NVIDIA driver's version", other_flag="--driver"),
    Option("rocm_version", _version, "VERSION", "the ROCm version", other_flag="--rocm"),
    Option("os", str, "NAME[:VERSION]", "the system that `vgpu shell` presents", other_variable="VGPU_SHELL_OS"),
)
OPTIONS = {option.key: option for option in _ALL}
