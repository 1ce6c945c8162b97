"""The values that kernels set to steer a graph's conditional nodes."""

import itertools
import weakref


class Condition:
    def __init__(self, handle: int, default: int | None) -> None:
        self.handle = handle
        self.default = default  # every launch starts from it, if there is one
        self.value = 0
        self.has_node = False


class Conditions:
    """One program's, by handle. Each lasts as long as a graph holds it."""

    def __init__(self) -> None:
        self._by_handle: weakref.WeakValueDictionary[int, Condition] = weakref.WeakValueDictionary()
        self._handles = itertools.count(0x1E00_0000_0000, 4)

    def create(self, default: int | None) -> Condition:
        condition = Condition(next(self._handles), default)
        self._by_handle[condition.handle] = condition
        return condition

    def find(self, handle: int) -> Condition | None:
        return self._by_handle.get(handle)
