"""A policy behind a socket, so that it can live in another Python environment or machine."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robotrial.core.errors import missing_extra
from robotrial.core.study import parse_study
from robotrial.policies.identity import identify
from robotrial.policies.loading import load_model
from robotrial.policies.remote.address import find_token

if TYPE_CHECKING:
    from robotrial.policies.remote.server import Server

_REQUEST_MEGABYTES = 512
"""A policy that observes every step is sent all the frames of a chunk at once."""


def serve(
    policy: str | object,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    args: Mapping[str, Any] | None = None,
    checkpoint: str | Path | None = None,
    identity: str | None = None,
    stateless: bool | None = None,
    max_megabytes: float = _REQUEST_MEGABYTES,
) -> None:
    """Answer at robotrial://HOST:PORT until interrupted.

    `policy`, `args`, `checkpoint`, `identity` and `stateless` are as in a study. The token is by
    default that of ROBOTRIAL_TOKEN, and is needed off loopback. Port 0 takes any free port.
    """
    with (
        _open(
            policy,
            host=host,
            port=port,
            token=token,
            max_megabytes=max_megabytes,
            args=dict(args or {}),
            checkpoint=checkpoint,
            identity=identity,
            stateless=stateless,
        ) as server,
        suppress(KeyboardInterrupt),
    ):
        print(f"Serving at {server.address} (Ctrl-C stops it)", file=sys.stderr, flush=True)
        server.run()


@contextmanager
def serving(policy: str | object, **options: Any) -> Iterator[str]:
    """Serve from a thread while the block runs, by default on a free port. Yields the address.

    The options are those of `serve`. The policy shares this process's global random generators.
    """
    with _open(policy, **options) as server:
        thread = threading.Thread(target=server.run, daemon=True)
        thread.start()
        try:
            yield str(server.address)
        finally:
            server.stop()
            thread.join()


@contextmanager
def _open(
    policy: str | object,
    *,
    host: str = "127.0.0.1",
    port: int = 0,
    token: str | None = None,
    max_megabytes: float = _REQUEST_MEGABYTES,
    **settings: Any,
) -> Iterator[Server]:
    try:
        from robotrial.policies.remote.server import Door, Server
    except ImportError as error:
        raise missing_extra("serve", error) from error
    door = Door(host, port, find_token(token), max_megabytes)
    # Read as a study's only policy, for the same checks and messages.
    [entry] = parse_study({"env": None, "policies": [{"policy": policy, **settings}]}).policies
    with (
        closing(load_model(entry)) as model,
        closing(Server(model, identify(entry, model).record, door)) as server,
    ):
        yield server
