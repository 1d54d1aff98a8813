"""Policies behind a socket: clients for four protocols, and robotrial's own server."""

from __future__ import annotations

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from robotrial.core.errors import missing_extra, unknown
from robotrial.policies.remote.address import Address

if TYPE_CHECKING:
    from robotrial.policies.remote.client import Client

_CLIENTS = {
    "openpi": ("openpi", "OpenpiClient"),
    "groot": ("groot", "GrootClient"),
    "vla-eval": ("vla_eval", "VlaEvalClient"),
    "robotrial": ("native", "NativeClient"),
}


def connect(url: str, args: Mapping[str, Any]) -> Client[Any]:
    """A policy that asks the server at `url`, which must be up. Close it when done."""
    address = Address.parse(url)
    if address.scheme not in _CLIENTS:
        raise unknown("server protocol", address.scheme, _CLIENTS)
    module, name = _CLIENTS[address.scheme]
    try:
        client: type[Client[Any]] = getattr(import_module(f"{__name__}.{module}"), name)
    except ImportError as error:
        raise missing_extra("serve", error) from error
    return client(address, args)
