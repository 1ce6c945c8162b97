"""The user's private folder of running machines. Each is one file, named after what keeps it up."""

import contextlib
import os
import stat

from vgpu.errors import VgpuError
from vgpu.machine.locks import is_locked

MACHINE_VARIABLE = "VGPU_MACHINE"
FREE_GPU_VARIABLE = "VGPU_FREE_GPU"  # set while nobody has chosen the GPU, so that a program may get another
HARDWARE_KEYS = ("gpu", "count", "vram_mb")
MACHINE_KEYS = (*HARDWARE_KEYS, "cuda_version", "driver_version", "rocm_version")
SERVED = "default"  # the name of the machine of `vgpu serve`
JOB = "job"  # the name of a CI job's machine, which no process keeps up: it lasts as long as its folder
PRESENCE_BYTE = 1  # each process that has a machine's file open holds a lock there


def runtime_folder() -> str:
    base = os.environ.get("XDG_RUNTIME_DIR", "")
    if os.access(base, os.W_OK) and os.stat(base).st_uid == os.geteuid():
        usual = os.path.join(base, "vgpu")
    else:
        usual = os.path.join(os.environ.get("TMPDIR") or "/tmp", f"vgpu-{os.geteuid()}")
    folder = os.path.abspath(os.environ.get("VGPU_RUNTIME_DIR") or usual)
    way_out = "Set VGPU_RUNTIME_DIR to a folder of your own."
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        status = os.lstat(folder)
    except OSError as error:
        raise VgpuError(f"cannot keep the machine's state in {folder}: {error.strerror}. {way_out}") from None
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise VgpuError(f"{folder} is a link, or others can write to it, so no machine is private there. {way_out}")
    return folder


def path_of(name: str) -> str:
    if not name or not name.replace("-", "").replace("_", "").isalnum() or len(name) > 64:
        raise VgpuError(f"'{name}' cannot name a machine. Use up to 64 letters, digits, hyphens and underscores.")
    return os.path.join(runtime_folder(), name + ".machine")


def name_of(path: str) -> str:
    return os.path.basename(path).removesuffix(".machine")


def new_path(command: str) -> str:
    """For a machine that lasts as long as this process. Its first user makes the file."""
    running()
    return path_of(f"{command}-{os.getpid()}-{os.urandom(2).hex()}")


def remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.unlink(path)


def running() -> list[str]:
    """The path of each machine that is up. Removes the files that killed machines have left."""
    folder = runtime_folder()
    paths = [os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.endswith(".machine")]
    return [path for path in paths if _is_up(path)]


def _is_up(path: str) -> bool:
    if name_of(path) == JOB:
        return True
    command, _, rest = name_of(path).partition("-")
    if command in ("run", "shell") and os.path.exists(f"/proc/{rest.partition('-')[0]}/stat"):
        return True
    try:
        with open(path, "rb") as file:
            if is_locked(file.fileno(), PRESENCE_BYTE):
                return True
            if file.read(1):  # an empty one is being made
                remove(path)
    except OSError:
        pass
    return False
