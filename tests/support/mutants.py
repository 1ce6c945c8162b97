"""Breaks the kernels of tests/checks/programs/correct.cu, one line at a time, and sees whether the checks notice.

`python -m support.mutants`, in tests/, prints a line for each mutant and the totals.
"""

import json
import re
from collections import Counter
from typing import NamedTuple

from support.findings import FLAGS, PROGRAMS, checked
from support.programs import build, run

# What is dropped: a whole statement, wherever it stands, or the condition of a marked `if`.
_STATEMENTS = {
    "barrier": r"(__syncthreads|__syncwarp|named_sync|named_arrive|cluster_sync|mbarrier_arrive|meet)\([^;{]*\);",
    "fence": r"(__threadfence\w*|proxy_fence)\(\);",
    "wait": r"(wait_\w+(<\d>)?|mbarrier_wait|cuda(Stream|Event|Device)Synchronize|cudaStreamWaitEvent)\([^;]*\);"
    r"|while \(.*\) \{\}",
}
_WEAKENED = {r"store_release\((.*), 1\)": r"*(volatile int*)\1 = 1", r"load_acquire\(([^)]*)\)": r"*(volatile int*)\1"}
_ORDERS = [["--scheduler", name, "--seed", seed] for name in ("random", "adversarial") for seed in (1, 2)]


class Mutant(NamedTuple):
    name: str
    case: str
    change: str
    source: str
    excuse: str


def _without_guard(line):
    start = line.index("if (") + 4
    end, depth = start, 1
    while depth:
        depth += {"(": 1, ")": -1}.get(line[end], 0)
        end += 1
    return line[:start] + ("false" if line[end:].startswith(" return") else "true") + line[end - 1 :]


def _changes(line):
    for change, pattern in _STATEMENTS.items():
        if re.search(pattern, line):
            yield change, re.sub(pattern, "{}", line)
    for pattern, weaker in _WEAKENED.items():
        if re.search(pattern, line):
            yield "fence", re.sub(pattern, weaker, line)
    if "// guard" in line:
        yield "guard", _without_guard(line)


def mutants():
    found = []
    for text in (PROGRAMS / "correct.cu").read_text().split("\nCASE(")[1:]:
        case, _, body = text.partition(")")
        lines = body.splitlines()
        for number, line in enumerate(lines):
            for change, changed in _changes(line):
                name = f"{case}_{number}_{change}"
                source = "\n".join([f"CASE({name}){lines[0]}", *lines[1:number], changed, *lines[number + 1 :]])
                found.append(Mutant(name, case, change, source, line.partition("harmless: ")[2]))
    return found


def program_of(chosen):
    """One program holds every mutant, and the cases that they came from."""
    sources = [(PROGRAMS / name).read_text() for name in ("harness.h", "correct.cu")]
    text = "\n".join([*sources, *(mutant.source for mutant in chosen)])
    return build(text.replace('#include "harness.h"', ""), *FLAGS)


def _is_harmless(program, mutant):
    """It has a reason, and gives the right output in every order."""
    expected = mutant.excuse and run(program, mutant.case).stdout
    return expected and all(run(*order, program, mutant.name).stdout == expected for order in _ORDERS)


def _kinds_by_mutant(program, chosen):
    """Runs mutants in one process until one of them faults, which fails all that follow. Each prints one line."""
    while chosen:
        result, findings = checked("--check", "all", program, *(mutant.name for mutant in chosen), timeout=1200)
        lines = result.stdout.splitlines()
        ran = next((number for number, line in enumerate(lines, 1) if "cudaSuccess" not in line), len(lines) or 1)
        if ran > 1 and "cudaSuccess" not in lines[ran - 1]:
            ran -= 1  # the fault may be a late one of the mutant before, so this one starts the next process
        for mutant in chosen[:ran]:
            own = (finding for finding in findings if re.search(rf"\b{mutant.name}::", json.dumps(finding)))
            yield mutant, sorted({finding["kind"] for finding in own})
        chosen = chosen[ran:]


def survey(show=lambda line: None):
    """For each mutant the kinds reported, or "harmless", or "missed"."""
    chosen = mutants()
    program, verdicts = program_of(chosen), {}
    for mutant, kinds in _kinds_by_mutant(program, chosen):
        verdicts[mutant] = " ".join(kinds) or ("harmless" if _is_harmless(program, mutant) else "missed")
        show(f"{mutant.name}: {verdicts[mutant]}")
    return verdicts


def main():
    verdicts = survey(lambda line: print(line, flush=True))
    totals = Counter(each if each in ("harmless", "missed") else "reported" for each in verdicts.values())
    changes = Counter(mutant.change for mutant in verdicts)
    programs = len({mutant.case for mutant in verdicts})
    print(f"{len(verdicts)} mutants of {programs} programs {dict(changes)}: {dict(totals)}")


if __name__ == "__main__":
    main()
