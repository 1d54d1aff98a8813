import gc

import pytest


@pytest.fixture(autouse=True, scope="module")
def _cheap_collections():
    """Each model's release collects garbage, which would walk all that earlier tests loaded."""
    gc.freeze()
    yield
    gc.unfreeze()
