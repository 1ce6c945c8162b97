import importlib
import os
import subprocess
import sys

import pytest
from support.machines import clean_settings, command  # noqa: F401
from support.programs import environment

from vgpu import cli


@pytest.mark.parametrize("name", cli.COMMANDS)
def test_every_commands_help_has_examples(name, capsys):
    module = importlib.import_module(f"vgpu.cli.{name.replace('-', '_')}")
    assert f"vgpu {name}" in module.EXAMPLES
    try:
        status = cli.main([name, "--help"])
    except SystemExit as ending:
        status = ending.code
    assert (status, f"examples:\n{module.EXAMPLES.rstrip()}" in capsys.readouterr().out) == (0, True)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("vgpu pl", {"playground"}),
        ("vgpu run --gpu nvidia/l40", {"nvidia/l40", "nvidia/l40s"}),
        ("vgpu test --gpus t4,h20", {"t4,h200", "t4,h200-nvl"}),
        ("vgpu fault inject --ecc un", {"uncorrected"}),
        ("vgpu shell --hostn", {"--hostname"}),
    ],
)
def test_bash_completes(line, offered, command):  # noqa: F811
    os.mkdir("bin")
    with open("bin/vgpu", "w", opener=lambda path, flags: os.open(path, flags, 0o755)) as launcher:
        launcher.write(f'#!/bin/sh\nexec "{sys.executable}" -m vgpu "$@"\n')
    script = f"""{command("completion", "bash").out}
        compopt() {{ :; }}
        COMP_LINE=$0 COMP_POINT=${{#0}} COMP_TYPE=9
        $(complete -p vgpu | sed -E 's/.*-F ([^ ]+).*/\\1/') vgpu
        echo "${{COMPREPLY[@]}}"
    """
    variables = environment(PATH=f"{os.getcwd()}/bin:{os.environ['PATH']}")
    assert set(subprocess.check_output(["bash", "-c", script, line], env=variables, text=True).split()) == offered
