"""What the clients need of a transport."""

from __future__ import annotations

from typing import Annotated, Protocol

from pydantic import Field
from pydantic.dataclasses import dataclass

from robotrial.policies.remote.address import TOKEN_VARIABLE

Seconds = Annotated[float, Field(gt=0, le=86_400)]
DEFAULT_MEGABYTES = 64
CHECK_ADDRESS = "Check that the server is up, and that the protocol, host and port are its own."
CHECK_TOKEN = f"Set {TOKEN_VARIABLE} to the token that the server was started with."


@dataclass(frozen=True, kw_only=True)
class LinkOptions:
    """The arguments that every client takes, apart from the token."""

    timeout: Seconds = 120.0
    """For one call. A model that compiles on its first call can need a minute."""
    connect_timeout: Seconds = 10.0
    retries: Annotated[int, Field(ge=0, le=100)] = 3
    """Further attempts to reconnect before a trial."""
    max_megabytes: Annotated[float, Field(ge=0.001, le=2048)] = DEFAULT_MEGABYTES

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 2**20)


class LinkError(Exception):
    """The connection is of no more use. The message goes on from "The server at ADDRESS …"."""

    def __init__(self, what: str, fix: str = CHECK_ADDRESS) -> None:
        super().__init__(f"{what}. {fix}")


def stalled(seconds: float) -> LinkError:
    return LinkError(
        f"did not answer within {seconds:g} s",
        "Look at its log; if the model is only slow, raise the policy's argument `timeout`.",
    )


def silent(seconds: float) -> LinkError:
    return LinkError(f"did not speak this protocol within {seconds:g} s (`connect_timeout`)")


class Link(Protocol):
    """One connection, which never reconnects by itself. Whatever goes wrong raises LinkError."""

    def is_open(self) -> bool: ...

    def send(self, message: bytes) -> None: ...

    def receive(self, *, greeting: bool = False) -> bytes | str:
        """The next message. A `greeting` is due within the shorter limit for connecting."""

    def close(self) -> None: ...
