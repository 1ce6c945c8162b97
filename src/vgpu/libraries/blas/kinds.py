"""The data types and compute types that routines take as parameters, under short names such as 32F and C64F."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Annotated, NamedTuple

from vgpu.errors import Unsupported
from vgpu.libraries.blas.library import Result, in_amd_libraries, refusal
from vgpu.libraries.blas.routines import EXTRA, BlasCall
from vgpu.libraries.data_types import DATA_TYPES
from vgpu.maths.elements import Dtype
from vgpu.server.accepted import Choice

KINDS = dict(enumerate("32F 64F 16F 8I C32F C64F C16F C8I 8U C8U 32I C32I 32U C32U 16BF C16BF".split()))  # noqa: SIM905
# An older hipBLAS has these numbers too.
_IN_ROCBLAS = {150: "16F", 151: "32F", 152: "64F", 154: "C32F", 155: "C64F", 160: "8I", 162: "32I", 168: "16BF"}
FP8 = {28: "E4M3", 29: "E5M2"}
DTYPES = {(KINDS | FP8)[number]: dtype for number, dtype in DATA_TYPES.items()}
KIND_OF = {dtype: kind for kind, dtype in DTYPES.items()}

_ON_AMD = in_amd_libraries("data type", KINDS | _IN_ROCBLAS, _IN_ROCBLAS)
# Routines differ in the status that they give for a type that is newer than they are.
Kind = Annotated[str, Choice("data type", KINDS, in_library=_ON_AMD)]
LenientKind = Annotated[str, EXTRA, Choice("data type", KINDS, status=Result.NOT_SUPPORTED, in_library=_ON_AMD)]


class Compute(NamedTuple):
    kind: str
    style: str = ""  # PEDANTIC, EMULATED, or the narrowest type that inputs may be rounded to


PEDANTIC, EMULATED = "pedantic", "emulated"
COMPUTE_TYPES = {
    64: Compute("16F"), 65: Compute("16F", PEDANTIC), 68: Compute("32F"), 69: Compute("32F", PEDANTIC),
    70: Compute("64F"), 71: Compute("64F", PEDANTIC), 72: Compute("32I"), 73: Compute("32I", PEDANTIC),
    74: Compute("32F", "16F"), 75: Compute("32F", "16BF"), 77: Compute("32F", "TF32"),
    78: Compute("32F", EMULATED), 79: Compute("64F", EMULATED),
}  # fmt: skip
HIP_COMPUTE_TYPES = dict(enumerate(COMPUTE_TYPES[number] for number in (64, 65, 68, 69, 74, 75, 77, 70, 71, 72, 73)))


def _as_compute_types(kinds: Mapping[int, str]) -> dict[int, Compute]:
    """Older callers name a data type in a compute type's place."""
    return {number: Compute(kind.removeprefix("C")) for number, kind in kinds.items()}


ComputeType = Annotated[
    Compute,
    Choice(
        "compute type",
        COMPUTE_TYPES | _as_compute_types(KINDS),
        status=Result.NOT_SUPPORTED,
        in_library=in_amd_libraries(
            "compute type", HIP_COMPUTE_TYPES | _as_compute_types(_IN_ROCBLAS), _as_compute_types(_IN_ROCBLAS)
        ),
    ),
]

# For each compute type, the factors' type and the result's.
PRODUCTS = {
    "16F": {("16F", "16F")},
    "32F": {
        *(("32F", "32F"), ("16F", "16F"), ("16F", "32F"), ("16BF", "16BF"), ("16BF", "32F"), ("8I", "32F")),
        *(("C32F", "C32F"), ("C8I", "C32F")),
    },
    "64F": {("64F", "64F"), ("C64F", "C64F")},
    "32I": {("8I", "32I")},
}


def dtypes(call: BlasCall, kinds: list[str], known: Collection[str], on_amd: Collection[str] = ()) -> list[Dtype]:
    """Each of `known` is a combination that cuBLAS takes, such as "32F 16F 32F"."""
    combination = " ".join(kinds)
    if combination in known or (call.is_amd and combination in on_amd):
        return [DTYPES[kind] for kind in kinds]
    if call.is_amd:
        raise Unsupported(f"the types {combination} are not supported together")
    raise refusal(Result.NOT_SUPPORTED, call.thread, f"the types {combination} do not go together")
