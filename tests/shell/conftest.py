from support.machines import clean_settings, command, serve  # noqa: F401
