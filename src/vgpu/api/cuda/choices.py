"""Enumerations and flags that calls on several subjects take."""

from typing import Annotated

from vgpu.device.limits import CachePreference
from vgpu.server.accepted import Choice, Flags, numbers

NO_FLAGS = Flags("flags, which must be 0")
NoFlags = Annotated[int, NO_FLAGS]
NoWideFlags = Annotated[int, Flags("flags, which must be 0", wide=True)]
CacheConfig = Annotated[CachePreference, Choice("cache preference", {int(each): each for each in CachePreference})]
# Banks have been four bytes wide since Maxwell, whichever is chosen.
BankSize = Annotated[int, Choice("bank size", numbers(range(3)))]
CLUSTER_POLICY = Choice("policy for scheduling clusters", numbers(range(3)))
