import shutil

import pytest
from integration.install.installing import UV, Environment, output_of


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    output_of(*UV, "build", "--out-dir", folder)
    return folder


@pytest.fixture(scope="session")
def wheel(built):
    [file] = built.glob("robotrial-*-py3-none-any.whl")
    return file


@pytest.fixture
def environment(tmp_path, missing):
    """Makes an empty one for a version of Python. It is removed, as one with PyTorch is 7 GB."""

    def environment(version):
        if not shutil.which(f"python{version}"):
            missing(f"no python{version} on PATH")
        return Environment(tmp_path / "venv", version)

    yield environment
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)
