"""How nvidia-smi fails: a line on standard output, and one of its exit codes."""

INVALID_ARGUMENT = 2
NOT_SUPPORTED = 3
NOT_FOUND = 6
DRIVER_NOT_LOADED = 9
GPU_LOST = 15
OTHER = 255


class SmiError(Exception):
    def __init__(self, message: str, exit_status: int = INVALID_ARGUMENT) -> None:
        super().__init__(message)
        self.exit_status = exit_status
