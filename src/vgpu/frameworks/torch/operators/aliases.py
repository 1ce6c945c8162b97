"""Names for the types in kernels' signatures."""

from __future__ import annotations

from typing import TypeAlias

from torch import Tensor

Results: TypeAlias = tuple[Tensor | None, ...]
Vector: TypeAlias = Tensor | None  # with a value for each channel
