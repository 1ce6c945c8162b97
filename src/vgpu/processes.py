"""What /proc says of another process."""

import os


def program_path(process: int) -> str:
    try:
        return os.readlink(f"/proc/{process}/exe")
    except OSError:
        return "program"


def parent_of(process: int) -> int:
    with open(f"/proc/{process}/stat", "rb", buffering=0) as status:
        return int(status.read().rpartition(b")")[2].split()[1])
