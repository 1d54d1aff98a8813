import gc
import os
from contextlib import closing
from pathlib import Path

import pytest
from forking import Nurseries
from hypothesis import settings

from robotrial.rollout import process
from robotrial.rollout.process import start_python

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")

# Other tests have the other cores, so a pool of threads would only spin and wait for its turn.
os.environ.setdefault("OMP_NUM_THREADS", "1")
IN_PARALLEL = "PYTEST_XDIST_WORKER" in os.environ
if IN_PARALLEL:
    os.environ.setdefault("POLARS_MAX_THREADS", "1")
    os.environ.setdefault("LP_NUM_THREADS", "0")


def pytest_collection_finish():
    """Every module is loaded by now, and each later collection would walk through them all."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def nurseries():
    """In `make test`. One test run alone, and each integration suite, starts its workers anew."""
    with closing(Nurseries()) as nurseries, pytest.MonkeyPatch.context() as patch:
        if IN_PARALLEL:
            patch.setattr(process, "start_python", nurseries.start_python)
        yield nurseries


@pytest.fixture(autouse=True)
def few_nurseries(nurseries):
    nurseries.close(keep=3)


@pytest.fixture
def new_processes(monkeypatch):
    """For a test of how a worker dies, or of its memory."""
    monkeypatch.setattr(process, "start_python", start_python)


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
