from support.machines import command  # noqa: F401
