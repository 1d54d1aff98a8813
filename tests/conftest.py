import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

# Other tests have the other cores, so a pool of threads would only spin and wait for its turn.
os.environ.setdefault("OMP_NUM_THREADS", "1")
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("LP_NUM_THREADS", "0")


def pytest_collection_finish():
    """Every module is loaded by now, and each later collection would walk through them all."""
    gc.freeze()


def skip_unless_ci(reason):
    """A missing prerequisite skips a test on a laptop, and fails it in CI."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def missing():
    return skip_unless_ci


@pytest.fixture(scope="session")
def data():
    """The folder of real result files, datasets and weights, which is not part of the project."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("ROBOTRIAL_TEST_DATA", default))
    if not folder.is_dir():
        skip_unless_ci(f"no test data at {folder}; set ROBOTRIAL_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def opengl():
    from robotrial.physics.opengl import choose_backend

    if choose_backend() is None:
        skip_unless_ci("no OpenGL back end; install libegl1 and libgl1-mesa-dri")
