"""JUnit XML, for test dashboards."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from vgpu.messages import printable


class Problem(NamedTuple):
    tag: str  # failure or error
    message: str
    text: str = ""
    type: str | None = None


class Case(NamedTuple):
    group: str
    name: str
    problem: Problem | None = None
    attributes: Mapping[str, object] = {}  # such as file, line and time
    outputs: Mapping[str, str] = {}  # system-out and system-err


def _add(parent: ElementTree.Element, tag: str, text: str, attributes: Mapping[str, object]) -> ElementTree.Element:
    given = {name: printable(str(value)) for name, value in attributes.items() if value is not None}
    element = ElementTree.SubElement(parent, tag, given)
    element.text = printable(text) or None
    return element


def document(suite_name: str, cases: Sequence[Case]) -> str:
    tags = [case.problem.tag for case in cases if case.problem]
    counts = {"tests": len(cases), "failures": tags.count("failure"), "errors": tags.count("error")}
    root = ElementTree.Element("testsuites")
    suite = _add(root, "testsuite", "", {"name": suite_name, **counts})
    for case in cases:
        element = _add(suite, "testcase", "", {"classname": case.group, "name": case.name, **case.attributes})
        if problem := case.problem:
            _add(element, problem.tag, problem.text, {"type": problem.type, "message": problem.message})
        for tag, text in case.outputs.items():
            _add(element, tag, text, {})
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"
