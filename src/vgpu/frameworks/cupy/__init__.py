"""CuPy runs as it is. vgpu follows its memory pools, and keeps the PTX of what it builds with nvcc."""


def install() -> None:
    from .nvcc import keep_ptx
    from .pieces import follow_pools

    follow_pools()
    keep_ptx()
