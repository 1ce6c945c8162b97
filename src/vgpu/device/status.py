"""How a device operation fails."""

import enum

from vgpu.findings.records import Cause


class Status(enum.IntEnum):
    """The numbers are those that CUDA's runtime and driver share, and HIP mostly does. A library may map them."""

    SUCCESS = 0
    INVALID_VALUE = 1
    OUT_OF_MEMORY = 2
    NOT_INITIALIZED = 3
    INVALID_CONFIGURATION = 9
    INVALID_PITCH = 12
    INVALID_SYMBOL = 13
    INVALID_CHANNELS = 20
    INVALID_DIRECTION = 21
    INVALID_FILTER = 26
    INVALID_NORMALIZATION = 27
    DEVICE_UNAVAILABLE = 46
    TOO_MANY_PENDING_LAUNCHES = 69
    INVALID_FUNCTION = 98
    NO_DEVICE = 100
    INVALID_DEVICE = 101
    INVALID_IMAGE = 200
    INVALID_CONTEXT = 201
    NO_CODE_FOR_DEVICE = 209
    ECC_UNCORRECTABLE = 214
    UNSUPPORTED_LIMIT = 215
    PEER_ACCESS_UNSUPPORTED = 217
    INVALID_PTX = 218
    UNSUPPORTED_AFFINITY = 224
    INVALID_SOURCE = 300
    FILE_NOT_FOUND = 301
    OPERATING_SYSTEM = 304
    INVALID_HANDLE = 400
    ILLEGAL_STATE = 401
    LOSSY_QUERY = 402
    NOT_FOUND = 500
    NOT_READY = 600
    ILLEGAL_ADDRESS = 700
    LAUNCH_OUT_OF_RESOURCES = 701
    LAUNCH_TIMEOUT = 702
    PEER_ACCESS_ALREADY_ENABLED = 704
    PEER_ACCESS_NOT_ENABLED = 705
    CONTEXT_DESTROYED = 709
    ASSERT = 710
    ALREADY_REGISTERED = 712
    NOT_REGISTERED = 713
    ILLEGAL_INSTRUCTION = 715
    MISALIGNED_ADDRESS = 716
    LAUNCH_FAILURE = 719
    COOPERATIVE_LAUNCH_TOO_LARGE = 720
    TENSOR_MEMORY_LEAK = 721
    NOT_PERMITTED = 800
    NOT_SUPPORTED = 801
    CAPTURE_UNSUPPORTED = 900
    CAPTURE_INVALIDATED = 901
    CAPTURE_MERGE = 902
    CAPTURE_UNMATCHED = 903
    CAPTURE_UNJOINED = 904
    CAPTURE_ISOLATION = 905
    CAPTURE_IMPLICIT = 906
    CAPTURED_EVENT = 907
    CAPTURE_WRONG_THREAD = 908
    GRAPH_UPDATE_FAILURE = 910
    INVALID_CLUSTER_SIZE = 912
    UNKNOWN = 999


class DeviceError(Exception):
    """A failure that the real device has too. The program gets the status; `--trace` shows the reason.

    With `tell_user`, the reason is always shown, once: it is something that the status alone would not explain.
    """

    def __init__(self, status: Status, reason: str = "", tell_user: bool = False) -> None:
        super().__init__(reason)
        self.status = status
        self.tell_user = tell_user


class NotDone(DeviceError):
    """Work that the program asked for cannot be done. The user is told, and the run fails."""

    def __init__(self, status: Status, reason: str, cause: Cause) -> None:
        super().__init__(status, reason, tell_user=True)
        self.cause = cause


class LibraryError(Exception):
    """Fails a call with a status of the library's own, one that `Status` has no word for."""

    def __init__(self, code: int, reason: str = "") -> None:
        super().__init__(reason)
        self.code = code


def require(condition: object, reason: str, status: Status = Status.INVALID_VALUE) -> None:
    if not condition:
        raise DeviceError(status, reason)
