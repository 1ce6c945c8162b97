"""The prototypes in NVIDIA's headers. The libraries' headers are downloaded on first use."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from support.python_stack import python_with
from vgpu.toolkit import nvcc_command

_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)
_ENUMERATION = re.compile(r"\benum\s+(?:__device_builtin__\s+)?(\w*)\s*\{[^{}]*\}\s*(\w*)")
_ALIAS = re.compile(r"\btypedef\s+(?:__device_builtin__\s+)?(?:enum\s+)?(\w+)\s+(\w+)\s*;")
_PROTOTYPE = re.compile(r"\b(\w+)\s*\(([^(){};]*)\)\s*;")


class Parameter(NamedTuple):
    name: str
    is_choice: bool  # an enumeration or flags, passed by value


def toolkit_folders():
    """nvcc may be a script that starts the real one, so it is asked."""
    steps = subprocess.run([*nvcc_command(), "--dryrun", "-c", "any.cu"], capture_output=True, text=True, check=True)
    return [Path(re.search(r'INCLUDES="-I([^"]+)"', steps.stderr)[1])]


def library_folders():
    return sorted(python_with("library-headers").parent.parent.glob("lib/*/site-packages/nvidia/*/include"))


def prototypes(header, folders):
    """Each function's parameters, by its name."""
    command = ["gcc", "-E", "-P", "-xc", *(f"-I{folder}" for folder in folders), "-"]
    text = _COMMENT.sub("", subprocess.check_output(command, input=f"#include <{header}>", text=True))
    enumerations = {name for names in _ENUMERATION.findall(text) for name in names if name}
    for name, alias in _ALIAS.findall(text):
        if name in enumerations:
            enumerations.add(alias)

    def parameter(declaration):
        words = re.findall(r"\w+", declaration)
        is_choice = bool(enumerations & set(words)) or words[-1].lower().endswith("flags")
        return Parameter(words[-1], is_choice and not set("*[") & set(declaration))

    return {
        name: [parameter(each) for each in listed.split(",") if each.strip() not in ("", "void", "...")]
        for name, listed in _PROTOTYPE.findall(text)
    }
