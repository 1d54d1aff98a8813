import pytest


@pytest.fixture(scope="session", autouse=True)
def own_configuration(tmp_path_factory):
    """LIBERO's file in the home folder may point at another installation."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIBERO_CONFIG_PATH", str(tmp_path_factory.mktemp("libero")))
        yield


@pytest.fixture
def assets(data):
    return {"assets": str(data / "libero_assets")}
