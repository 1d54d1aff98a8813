from importlib.util import find_spec

import pytest

HAS_EXTRA = all(map(find_spec, ["msgpack", "websockets", "zmq"]))
collect_ignore_glob = [] if HAS_EXTRA else ["test_[!a]*.py"]  # all but test_addresses.py


@pytest.fixture(autouse=True)
def _no_token_of_the_user(monkeypatch):
    monkeypatch.delenv("ROBOTRIAL_TOKEN", raising=False)
