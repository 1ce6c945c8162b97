"""The kinds of memory that an allocation can be."""

import enum


class Kind(enum.Enum):
    DEVICE = "device memory"
    MANAGED = "managed memory"
    PINNED = "pinned host memory"
    REGISTERED = "registered host memory"
    VARIABLE = "a variable"
    HEAP = "device heap memory"
    MAPPED = "mapped device memory"  # a mapping of a backing that someone else made
    GRAPH = "a graph's memory"


GRANTED_KINDS = (Kind.MAPPED, Kind.GRAPH)  # they belong to no context, and peer access does not open them
HOST_KINDS = (Kind.PINNED, Kind.REGISTERED)
HOST_VISIBLE_KINDS = (*HOST_KINDS, Kind.MANAGED)
