from support.machines import clean_settings, command  # noqa: F401
