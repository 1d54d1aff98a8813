import sys
from importlib import import_module

import pytest

from robotrial.api.serve import serve
from robotrial.core.errors import InputError
from robotrial.policies.remote import connect
from robotrial.policies.remote.address import Address, find_token


def test_the_serve_extra_is_there_for_the_other_tests(missing):
    try:
        server = import_module("robotrial.policies.remote.server")
        import_module("robotrial.policies.remote.groot")
    except ImportError:
        missing("the serve extra is not installed")
    assert server.Server


@pytest.mark.parametrize("url", ["openpi://gpu-box.lab:8000", "groot://[::1]:5555"])
def test_an_address_reads_back_as_written(url):
    assert str(Address.parse(url)) == url


@pytest.mark.parametrize(
    "rest",
    ["127.0.0.1", "127.0.0.1:0", "127.0.0.1:65536", ":1", "me:secret@127.0.0.1", "x/?token=secret"],
)
def test_a_bad_address_is_refused_without_being_repeated(rest):
    with pytest.raises(InputError, match="PROTOCOL://HOST:PORT") as caught:
        Address.parse(f"openpi://{rest}")
    assert "secret" not in str(caught.value)


def test_an_unknown_protocol_lists_the_known():
    with pytest.raises(InputError, match="Did you mean 'groot'"):
        connect("grot://127.0.0.1:1", {})


@pytest.mark.parametrize("token", ["", "secret\n", "se cret", "secreté", 12345])
def test_a_token_that_no_header_can_carry_is_refused_without_being_repeated(token):
    with pytest.raises(InputError, match="ASCII") as caught:
        find_token(token)
    assert "cret" not in str(caught.value)


def test_a_missing_extra_gives_the_install_line(monkeypatch):
    for name in ("openpi", "server"):
        monkeypatch.setitem(sys.modules, f"robotrial.policies.remote.{name}", None)
    with pytest.raises(InputError, match=r"\.\[serve\]"):
        connect("openpi://127.0.0.1:1", {})
    with pytest.raises(InputError, match=r"\.\[serve\]"):
        serve(lambda observation: [0.0], port=0)
