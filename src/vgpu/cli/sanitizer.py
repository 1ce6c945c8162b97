"""Checks a program with vgpu, under compute-sanitizer's options, summary lines and exit statuses.

Each finding is printed on standard error, in vgpu's own words. docs/nvidia-tools.md has the rest.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from vgpu import settings as configuration
from vgpu.cli.launcher import NOT_EXECUTABLE, NOT_FOUND, run_to_end
from vgpu.cli.outputs import check_writable, write_output
from vgpu.cli.stand_in import StandInParser
from vgpu.cli.values import whole
from vgpu.errors import VgpuError
from vgpu.findings.demangle import demangle
from vgpu.findings.journal import JOURNAL_VARIABLE, Entry, Journal, Writer
from vgpu.findings.outcome import Outcome, counted, describe
from vgpu.findings.records import NOT_RUN, Record
from vgpu.findings.sanitizing import USED_GPU, Sanitizing
from vgpu.shell.choice import machine_of_run

if TYPE_CHECKING:
    from vgpu.machine.machine import Machine

NAME = "compute-sanitizer"
_FAILURE = 255
_KINDS = {
    "memcheck": ("out-of-bounds", "misaligned", "use-after-free", "invalid-free", "aborted", "missing-wait"),
    "racecheck": ("shared-race", "missing-wait"),
    "initcheck": ("uninitialized",),
    "synccheck": ("barrier-divergence", "warp-mask"),
}
_SWITCH = ("yes", "no")
# These tune how the real tool attaches, or words and limits its own messages.
_WITHOUT_EFFECT = (
    *("launch-timeout", "max-connections", "port", "force-synchronization-limit", "padding", "num-cuda-barriers"),
    *("print-level", "print-limit", "show-backtrace", "backtrace-short", "num-callers-host", "num-callers-device"),
    *("demangle", "strip-paths", "language", "racecheck-report", "racecheck-detect-level", "racecheck-num-workers"),
)
_ALWAYS_ON = (
    *("nvtx", "check-device-heap", "check-bulk-copy", "check-warpgroup-mma", "check-api-memory-access"),
    "racecheck-memcpy-async",
)


def _parser() -> StandInParser:
    parser = StandInParser(NAME, __doc__)
    add = parser.add_argument
    add("--tool", choices=_KINDS, default="memcheck")
    add("--error-exitcode", type=whole(0, 255), default=0, metavar="N", help="the exit status after an error")
    add("--leak-check", choices=("full", "no"), default="no")
    add("--report-api-errors", choices=("explicit", "all", "no"), default="explicit")
    add("--track-stream-ordered-races", choices=("all", "use-before-alloc", "use-after-free", "no"), default="no")
    add("--kernel-name", action="append", default=[], metavar="KEY=VALUE", help="by kne, kns or regex")
    add("--kernel-name-exclude", action="append", default=[], metavar="KEY=VALUE")
    add("--target-processes", choices=("all", "application-only"), default="all")
    add("--force-blocking-launches", action="store_true")
    add("--check-exit-code", choices=_SWITCH, default="yes")
    add("--require-cuda-init", choices=_SWITCH, default="yes")
    add("--log-file", metavar="FILE", help="%%p is the process's id, and %%q{NAME} a variable")
    add("--prefix", default="=" * 9)
    add("-q", "--quiet", action="store_true")
    add = parser.add_argument_group("accepted, and changing nothing here").add_argument
    for option in _WITHOUT_EFFECT:
        add(f"--{option}", metavar="VALUE")
    for option in _ALWAYS_ON:
        add(f"--{option}", choices=_SWITCH[:1])
    add("--destroy-on-device-error", choices=("context", "kernel"))
    add("--ignore-getprocaddress-notfound", action="store_true")
    parser.add_argument("program", nargs=argparse.REMAINDER, metavar="PROGRAM [ARGUMENT ...]")
    return parser


def _patterns(filters: Sequence[str]) -> Iterator[str]:
    """For kernels' demangled names."""
    for word in (word for each in filters for word in each.split(",")):
        key, _, value = word.partition("=")
        if key in ("kne", "kernel_name"):
            yield f"^{re.escape(demangle(value))}$"
        elif key in ("kns", "kernel_substring"):
            yield re.escape(demangle(value))
        elif key == "regex":
            try:
                yield re.compile(value).pattern
            except re.error as error:
                raise VgpuError(f"{word}: {error}.") from None
        else:
            raise VgpuError(f"'{word}' is no filter of kernels. Its key must be kne, kns or regex.")


def _kinds(arguments: argparse.Namespace) -> list[str]:
    kinds = list(_KINDS[arguments.tool])
    if arguments.tool == "memcheck":
        kinds += ["api-misuse"] * (arguments.report_api_errors != "no")
        kinds += ["leak"] * (arguments.leak_check == "full")
        kinds += ["stream-race"] * (arguments.track_stream_ordered_races != "no")
    return kinds


def _run(arguments: argparse.Namespace, command: Sequence[str], kinds: list[str]) -> tuple[int, list[Entry]]:
    """The run around this one does not hear of the findings, since --error-exitcode says what they come to."""
    flags = {"check": ["none", *kinds], "race": "0", "strict": "0", "error_exitcode": 0, "quiet": "1", "config": ""}
    settings, variables = machine_of_run(configuration.resolve(flags))
    variables |= Sanitizing(
        reports_failed_calls="api-misuse" in kinds,
        kernels=list(_patterns(arguments.kernel_name)),
        excluded_kernels=list(_patterns(arguments.kernel_name_exclude)),
        parent=0 if arguments.target_processes == "all" else os.getpid(),
    ).as_variables()
    if arguments.force_blocking_launches:
        variables["CUDA_LAUNCH_BLOCKING"] = "1"
    outer, journal = Writer(os.environ.get(JOURNAL_VARIABLE, "")), Journal()
    os.environ[JOURNAL_VARIABLE] = journal.addresses(os.environ)
    code = run_to_end(command, settings, variables)
    entries = journal.close(wait=False)
    for entry in entries:
        if entry.get("kind", NOT_RUN) == NOT_RUN:
            outer.append(entry)
    return code, entries


def _summary(findings: Sequence[Record], tool: str, kinds: list[str]) -> Iterator[str]:
    errors = counted(len(findings), "error", "errors")
    if "leak" in kinds:
        leaks: list[Entry] = [dict(each) for each in findings if each["kind"] == "leak"]
        size, count = (sum(leak[key] for leak in leaks) for key in ("bytes", "allocations"))
        yield f"LEAK SUMMARY: {size} bytes leaked in {count} allocations"
    if tool == "racecheck":
        yield f"RACECHECK SUMMARY: {counted(len(findings), 'hazard', 'hazards')} displayed ({errors}, 0 warnings)"
    else:
        yield f"ERROR SUMMARY: {errors}"


def _verdict(arguments: argparse.Namespace, code: int, entries: list[Entry], kinds: list[str]) -> tuple[int, list[str]]:
    """The exit status, and the lines to end with."""
    outcome, lines = Outcome.of(entries), []
    if not any(USED_GPU in entry for entry in entries) and not outcome.not_run:
        if code in (NOT_FOUND, NOT_EXECUTABLE):
            return 1, ["Target application doesn't exist or is not a valid executable"]
        unused = "Target application terminated before first instrumented API call"
        return (_FAILURE, [f"Error: {unused}"]) if arguments.require_cuda_init == "yes" else (abs(code), [unused])
    for entry in (*outcome.findings, *outcome.not_run) if arguments.log_file else ():
        lines += describe(entry).splitlines()
    if code < 0:
        lines.append("Error: process didn't terminate successfully")
    if code and arguments.check_exit_code == "yes":
        lines.append("Target application returned an error")
    if not arguments.quiet:
        lines += _summary(outcome.findings, arguments.tool, kinds)
    return (arguments.error_exitcode if outcome.findings else 0) or abs(code), lines


def _log_path(pattern: str) -> str:
    plain = {"%p": str(os.getpid()), "%%": "%"}
    return re.sub(r"%[p%]|%q\{(\w+)\}", lambda found: plain.get(found[0]) or os.environ.get(found[1], ""), pattern)


def _check(words: list[str]) -> int:
    parser = _parser()
    arguments = parser.parse_args(words)
    command, kinds = arguments.program[arguments.program[:1] == ["--"] :], _kinds(arguments)
    if not command:
        parser.error("there is nothing to check")
    banner, log = [] if arguments.quiet else [NAME.upper()], arguments.log_file and _log_path(arguments.log_file)

    def text(lines: Sequence[str]) -> str:
        return "".join(f"{arguments.prefix} {line}\n" for line in lines)

    if log:
        check_writable(log)
    else:
        print(end=text(banner))
    status, lines = _verdict(arguments, *_run(arguments, command, kinds), kinds)
    if log:
        write_output(log, text(banner + lines))
    else:
        print(end=text(lines))
    return status


def main(machine: Machine, words: list[str]) -> int:
    try:
        return _check(words)
    except VgpuError as error:
        print(f"{NAME}: {error}", file=sys.stderr)
        return _FAILURE
