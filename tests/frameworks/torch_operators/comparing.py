"""Compares the answers of a case. It needs no PyTorch."""

import numpy as np

# Relative to a result's largest value. Ours and the card's round at different steps.
TOLERANCES = {"float64": 1e-6, "float32": 2e-5, "float16": 3e-3, "complex32": 3e-3, "bfloat16": 2e-2}
FP8_SUMS = 3e-4  # Hopper keeps 14 bits of them


def _tolerance(case, answer):
    """A case's floats are as exact as the narrowest of them."""
    types = [each["form"].split()[0].removeprefix("torch.") for each in answer if isinstance(each, dict)]
    return max([TOLERANCES.get(name, 0) for name in types] + [FP8_SUMS * ("scaled_product" in case)])


def _tensor_difference(ours, card, tolerance):
    if ours["form"] != card["form"]:
        return f"{ours['form']}, not {card['form']}"
    found, wanted = np.array(ours["values"]), np.array(card["values"])
    if wanted.dtype.kind != "f":
        return None if ours == card else f"{ours['values'][:12]}, not {card['values'][:12]}"
    largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    apart = ~np.isclose(found, wanted, 0, tolerance * largest, equal_nan=True)
    return f"{apart.sum()} of {apart.size}: {found[apart][:4]}, not {wanted[apart][:4]}" if apart.any() else None


def difference(name, ours, card):
    """None if there is none. Errors must be of one type."""
    if isinstance(ours, str) or isinstance(card, str):
        is_same = isinstance(ours, str) and isinstance(card, str) and ours.split(":")[0] == card.split(":")[0]
        return (
            None if is_same else " / the card: ".join(x[:200] if isinstance(x, str) else "runs" for x in (ours, card))
        )
    if len(ours) != len(card):
        return f"{len(ours)} results, not {len(card)}"
    for index, (found, wanted) in enumerate(zip(ours, card, strict=True)):
        if isinstance(found, dict) and isinstance(wanted, dict):
            problem = _tensor_difference(found, wanted, _tolerance(name, card))
        else:
            problem = None if found == wanted else f"{found}, not {wanted}"[:200]
        if problem:
            return f"result {index}: {problem}"
    return None
