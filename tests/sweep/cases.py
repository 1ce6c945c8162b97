"""Generates the cases of a call from the values that each of its arguments should be tried with."""

import itertools
from collections.abc import Callable
from typing import NamedTuple


class Case(NamedTuple):
    label: str
    function: Callable
    arguments: dict
    alone: bool


declared = {}  # by label


def sweep(*crossed, alone=False, **axes):
    """Declares a function's cases. It returns a status, or a tuple that starts with one.

    Each axis lists an argument's values, the ordinary one first; a dict gives them names. There is a case for each
    value of each axis with the others ordinary, and for every combination within each of `crossed`, such as "ta tb".
    With `alone`, each case gets a process of its own, in which nothing has been initialised.
    """
    named = {name: v if isinstance(v, dict) else {str(each): each for each in v} for name, v in axes.items()}
    ordinary = {name: next(iter(values)) for name, values in named.items()}

    def declare(function):
        for group in [[], *([name] for name in named), *(names.split() for names in crossed)]:
            for combination in itertools.product(*(named[name] for name in group)):
                chosen = ordinary | dict(zip(group, combination, strict=True))
                label = " ".join([function.__name__, *(f"{name}={key}" for name, key in chosen.items())])
                case = Case(label, function, {name: named[name][key] for name, key in chosen.items()}, alone)
                assert declared.setdefault(label, case).function is function, f"two sweeps have the case {label}"
        return function

    return declare


def around(values):
    """An enumeration's numbers, then those just outside it, and one far outside."""
    values = list(values)
    return [*values, *sorted({min(values) - 1, max(values) + 1, 9999} - set(values))]


def bits(count):
    """No flag, each of the lowest `count` alone, each pair of them, the next one, and the highest."""
    singles = [1 << each for each in range(count)]
    return [0, *singles, *map(sum, itertools.combinations(singles, 2)), 1 << count, 1 << 31]
