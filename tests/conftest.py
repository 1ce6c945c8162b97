import os

from vgpu.native import bounds


def pytest_configure(config):
    """The default tests check the bounds of native code. The slow ones run it as users do."""
    if config.option.markexpr == "not slow":
        os.environ.setdefault(bounds.VARIABLE, "1")
    bounds.error_descriptor = os.dup(2)  # what pytest has captured is lost when the process stops
