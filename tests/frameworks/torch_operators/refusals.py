"""Compares two runs of record_types.py. It needs no PyTorch."""


def _support(letters):
    """Whether any sample runs forward, and backward."""
    return bool(letters.strip("f")), "r" in letters


def entry_differences(ours, card, exact):
    """`exact` is for the recorded release, where each sample must fare as it did on the card.

    In a later one, op_db is the standard where it has changed its mind since the recording, or the entry is new.
    """
    recorded = {each["entry"]: each for each in card if "entry" in each}
    for record in (each for each in ours if "entry" in each):
        then = recorded.get(record["entry"])
        for dtype, (letters, messages) in record["verdicts"].items():
            declared = [dtype in types for types in record["declared"]]
            if exact:
                is_same = letters == then["verdicts"][dtype][0]
            elif then and declared == [dtype in types for types in then["declared"]]:
                theirs = then["verdicts"][dtype][0]
                is_same = not (letters and theirs) or _support(letters) == _support(theirs)
            else:
                is_same = not letters or _support(letters)[0] == declared[0]
            yield f"{record['entry']} {dtype}", None if is_same else f"{letters} {messages}"


def _trials(records):
    return {
        (record["operator"].removeprefix("aten.").removesuffix(".default"), record["call"], name): outcome
        for record in records
        for name, outcome in record.get("trials", {}).items()
    }


def _refusal(outcome, side):
    found = outcome.get("both", outcome.get(side))
    return found if isinstance(found, str) else None


def _trial_difference(ours, card, exact):
    refusal, theirs = _refusal(ours, "card"), _refusal(card, "card")
    if not exact and theirs and _refusal(card, "cpu") and not _refusal(ours, "cpu"):
        return None  # a later version gave the CPU this type, and so probably CUDA too
    if refusal or theirs:
        return None if refusal and theirs else f"{refusal or 'runs'} / the card: {theirs or 'runs'}"
    if "card" in card and "card" in ours:
        return None if ours["card"] == card["card"] else f"{ours['card']}, not {card['card']}"
    is_unlike_cpu = [isinstance(each.get("cpu"), list) for each in (ours, card)]
    return f"{ours or 'as the CPU'} / the card: {card or 'as the CPU'}" if any(is_unlike_cpu) else None


def operator_differences(ours, card, exact):
    """In what is refused, and in the types, shapes and strides of results."""
    recorded = _trials(card)
    for key, outcome in _trials(ours).items():
        if key in recorded:
            yield f"{key[0]} {key[2]}", _trial_difference(outcome, recorded[key], exact)
