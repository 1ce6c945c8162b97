"""Says whether vgpu's outputs for a case agree with the card's."""

import hashlib
import re

import numpy as np

from differential.values import FLOAT_LAYOUTS, as_numbers, column

_COMPUTES = re.compile(r"\b(add|sub|mul|mad|fma|div|sqrt|min|max)\.")
_DOUBLE_INFINITY = np.uint64(0x7FF << 52)
# The PTX manual's bounds on the card's error, as (relative, absolute), and one more rounding for vgpu's own.
_FLOAT_ERRORS = {
    "rcp": (2**-22.4, 0), "sqrt": (2**-22.4, 0), "rsqrt": (2**-22, 0), "div": (2**-21.6, 0), "ex2": (2**-21.4, 0),
    "lg2": (2**-21.6, 2**-21.6), "tanh": (2**-11, 0), "sin": (0, 2**-20.5), "cos": (0, 2**-20.5),
}  # fmt: skip


def settled(case, outputs):
    """With one NaN for all, where several instructions compute a double's NaN. Whose bits survive is ptxas's choice."""
    if case.family in ("program", "float") or case.outputs[0] != "f64" or not _COMPUTES.search(case.code):
        return outputs
    return np.where(outputs << np.uint64(1) > _DOUBLE_INFINITY << np.uint64(1), ~np.uint64(0), outputs)


def digest(data):
    return hashlib.blake2b(data, digest_size=6).hexdigest()


def _allowed_error(case, card):
    function, kind = case.code.split(".")[0], case.outputs[0].removesuffix("x2")
    exponent_bits, mantissa_bits = FLOAT_LAYOUTS[kind]
    smallest = 2.0 ** (2 - (1 << exponent_bits - 1) - (0 if "ftz" in case.code else mantissa_bits))
    if kind == "f32":
        relative, absolute = _FLOAT_ERRORS[function]
    elif kind == "f64":
        relative, absolute = 2**-19 if "ftz" in case.code else 2**-51, 0  # the ftz forms keep 20 bits
    else:
        relative, absolute = 2.0**-mantissa_bits, 0
    if function in ("sin", "cos"):  # the card first rounds the angle in turns to a float
        absolute = absolute + np.nan_to_num(abs(as_numbers(column("f32", 0), "f32"))) * 2**-22
    return relative * abs(card) + absolute + smallest


def wrong_samples(case, outputs, card):
    if case.family != "approximate":
        return np.flatnonzero((settled(case, outputs) != settled(case, card)).any(axis=0))
    ours, theirs = (as_numbers(each[0], case.outputs[0]) for each in (outputs, card))
    with np.errstate(invalid="ignore", over="ignore"):
        close = np.isfinite(theirs) & (abs(ours - theirs) <= _allowed_error(case, theirs))
    return np.flatnonzero(~(close | (ours == theirs) | np.isnan(ours) & np.isnan(theirs)).all(axis=1))
