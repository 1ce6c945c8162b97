"""`pytest --vgpu GPU`. Without the option it only adds its options: every pytest beside vgpu loads this module."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from coverage import Coverage

    from vgpu.ci.watch import Watch
    from vgpu.findings.outcome import Outcome
    from vgpu.findings.records import Record

_RESTARTED = "VGPU_PYTEST"  # holds the options that this process was restarted for
_WATCH: pytest.StashKey[Watch] = pytest.StashKey()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("vgpu", "simulated GPUs")
    group.addoption("--vgpu", metavar="GPU", help="run the tests on this simulated GPU, such as nvidia/l4")
    group.addoption("--vgpu-count", metavar="N", help="how many GPUs")
    group.addoption("--vgpu-check", metavar="KINDS", help="what to look for, such as all,-leak")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py can load a GPU library."""
    options = early_config.known_args_namespace
    flags = {"gpu": options.vgpu, "count": options.vgpu_count, "check": options.vgpu_check}
    if not any(flags.values()):
        return
    if os.environ.get(_RESTARTED) != repr(flags):
        _restart(early_config, flags)
    from vgpu.ci import watch

    early_config.stash[_WATCH] = watch.Watch(
        measures_coverage=bool(_measurer() or getattr(options, "cov_source", None))
    )


def _measurer() -> Coverage | None:
    """pytest-cov may not have started it yet."""
    return sys.modules["coverage"].Coverage.current() if "coverage" in sys.modules else None


def _add_device_lines(outcome: Outcome) -> None:
    """Of the Python files that coverage.py is measuring, which has no way to see a kernel run."""
    from vgpu.coverage.counts import Counts

    reached = [line for line, count in Counts.of(outcome.entries).lines.items() if count]
    if not reached or not (measurer := _measurer()):
        return
    data = measurer.get_data()
    measured = {os.path.realpath(file): file for file in data.measured_files()}
    by_file: dict[str, list[int]] = {}
    for file, line in reached:
        if name := measured.get(os.path.realpath(file)):
            by_file.setdefault(name, []).append(line)
    if data.has_arcs():
        data.add_arcs({file: [(line, line) for line in lines] for file, lines in by_file.items()})
    else:
        data.add_lines(by_file)


def _restart(config: pytest.Config, flags: dict[str, str | None]) -> None:
    """The simulator's libraries must be loaded as the process starts."""
    from vgpu import settings
    from vgpu.errors import VgpuError
    from vgpu.resident.choice import variables_for_exec
    from vgpu.shell.choice import machine_of_run
    from vgpu.shell.environment import program_variables

    try:
        chosen, machine = machine_of_run(settings.resolve(flags))
        variables = {
            **program_variables(chosen._replace(report="", sarif="", junit="")),
            **variables_for_exec(chosen),
            **machine,
            _RESTARTED: repr(flags),
        }
    except VgpuError as error:
        raise pytest.UsageError(f"vgpu: {error}") from None
    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    sys.stdout.flush()
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**os.environ, **variables})


def pytest_report_header(config: pytest.Config) -> list[str]:
    watch = config.stash.get(_WATCH, None)
    return [f"vgpu: {watch.settings.count} x {watch.settings.gpu}"] if watch else []


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(item: pytest.Item, call: pytest.CallInfo[None]) -> Iterator[None]:
    if watch := item.config.stash.get(_WATCH, None):
        outcome = watch.take()
        _add_device_lines(outcome)
        problems = _describe(outcome)
        if problems and (call.excinfo is None or call.excinfo.errisinstance(pytest.skip.Exception)):
            call.excinfo = pytest.CallInfo.from_call(lambda: pytest.fail(problems, False), call.when).excinfo
        elif problems:
            item.add_report_section(call.when, "vgpu findings", problems)
        if call.when == "teardown":
            watch.forget_faults()
    yield


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_teardown(item: pytest.Item) -> Iterator[None]:
    """Fixtures free their memory in teardown, and would trip over the test's error."""
    if watch := item.config.stash.get(_WATCH, None):
        watch.forget_faults()
    yield


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish(session: pytest.Session) -> None:
    """For what no test is to blame for. An xdist worker leaves that to its controller."""
    if watch := session.config.stash.get(_WATCH, None):
        outcome = watch.close()
        if (problems := _describe(outcome)) and not hasattr(session.config, "workerinput"):
            print(f"\nOutside any test:\n{problems}", file=sys.stderr)
            session.exitstatus = session.exitstatus or outcome.exit_status(watch.settings.error_exitcode)


@pytest.fixture
def vgpu_findings(request: pytest.FixtureRequest) -> Callable[[], list[Record]]:
    """A function that returns the findings so far, as a report has them. Those no longer fail the test."""
    watch = request.config.stash.get(_WATCH, None)
    if not watch:
        pytest.skip("it needs --vgpu")
    return watch.take_expected


def _describe(outcome: Outcome) -> str:
    from vgpu.findings.outcome import describe

    return "\n".join(f"vgpu: {describe(entry)}" for entry in (*outcome.findings, *outcome.not_run))
