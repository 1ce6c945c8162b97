"""Rounds sizes and offsets."""


def align_up(value: int, alignment: int) -> int:
    return value + (-value % alignment)
