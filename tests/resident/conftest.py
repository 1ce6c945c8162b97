import shutil
import tempfile

import pytest


@pytest.fixture
def runtime():
    """A path that is short enough for a socket. Removing it ends the parents that listen there."""
    folder = tempfile.mkdtemp(prefix="vgpu-test-")
    yield folder
    shutil.rmtree(folder, ignore_errors=True)
