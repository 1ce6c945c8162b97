"""cuRAND's library and its statuses."""

from vgpu.device.status import Status, require
from vgpu.libraries.versions import nvidia_library

TYPE_ERROR, _OUT_OF_RANGE, LENGTH_NOT_MULTIPLE, _PREEXISTING_FAILURE = 103, 104, 105, 202
# cuRAND has no status for "not supported", so that is its type error.
_RESULTS = {
    Status.INVALID_HANDLE: 101,
    Status.OUT_OF_MEMORY: 102,
    Status.NOT_SUPPORTED: TYPE_ERROR,
    Status.INVALID_VALUE: _OUT_OF_RANGE,
    Status.NO_DEVICE: 203,
    Status.UNKNOWN: 999,
}
RELEASES = {10: (10, 4, 0)}

curand = nvidia_library(
    "cuRAND", RELEASES, lambda status: _RESULTS.get(status, _PREEXISTING_FAILURE), "names.txt", queries=""
)


def require_rate(rate: float) -> None:
    require(0 < rate <= 400_000, f"a Poisson distribution's rate must be above 0 and at most 400,000, not {rate}")
