"""What is published holds every file of the package, and nothing else."""

import tarfile
import zipfile
from pathlib import PurePosixPath

import pytest
from integration.install.installing import ROOT, output_of

# One of each kind of file that is not Python, which a careless build would leave out.
DATA = (
    "robotrial/py.typed",
    "robotrial/api/study.yaml",
    "robotrial/policies/reference/weights/camera.npz",
    "robotrial/real/static/console.html",
    "robotrial/report/templates/page.html",
)


@pytest.fixture(scope="module")
def package():
    files = set(output_of("git", "ls-files", cwd=ROOT / "src").splitlines())
    assert files >= set(DATA)
    return files


def test_the_wheel_holds_the_package_and_its_licence(wheel, package):
    info = "-".join(wheel.name.split("-")[:2]) + ".dist-info"
    about = ("METADATA", "RECORD", "WHEEL", "entry_points.txt", "licenses/LICENSE")
    with zipfile.ZipFile(wheel) as archive:
        assert set(archive.namelist()) == package | {f"{info}/{name}" for name in about}


def test_the_sdist_holds_the_source_and_what_builds_it(built, package):
    [sdist] = built.glob("*.tar.gz")
    about = {".gitignore", "CHANGELOG.md", "LICENSE", "PKG-INFO", "README.md", "pyproject.toml"}
    with tarfile.open(sdist) as archive:
        names = {"/".join(PurePosixPath(name).parts[1:]) for name in archive.getnames()}
    assert names == about | {f"src/{name}" for name in package}
