"""CuPy runs as it is. vgpu only follows its memory pools."""


def install() -> None:
    from .pieces import follow_pools

    follow_pools()
