"""Where a server is, and the token that opens it."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass

from robotrial.core.errors import InputError

TOKEN_VARIABLE = "ROBOTRIAL_TOKEN"
LAST_PORT = 65535

_URL = re.compile(r"([a-z-]+)://(?:([\w.-]+)|\[([0-9a-fA-F:.]+)\]):(\d{1,5})/?", re.ASCII)


@dataclass(frozen=True)
class Address:
    scheme: str
    host: str
    port: int

    @classmethod
    def parse(cls, url: str) -> Address:
        match = _URL.fullmatch(url)
        if match is None or not 0 < int(match[4]) <= LAST_PORT:
            # The text is not repeated, since what is wrong with it may be a token.
            raise InputError(
                "A server's address is PROTOCOL://HOST:PORT and nothing more, such as "
                f"openpi://localhost:8000. A token goes in the variable {TOKEN_VARIABLE}."
            )
        return cls(match[1], match[2] or match[3], int(match[4]))

    @property
    def place(self) -> str:
        """HOST:PORT, as a URL spells it."""
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.place}"


def find_token(given: object) -> str | None:
    """The token that was given, or else the environment's."""
    token = (os.environ.get(TOKEN_VARIABLE) or None) if given is None else given
    if token is None or (isinstance(token, str) and re.fullmatch(r"[!-~]{1,2048}", token)):
        return token
    raise InputError(
        "A token is text of 1 to 2048 ASCII letters, digits and punctuation, with no spaces. "
        f"Check {TOKEN_VARIABLE}, or the token that you passed."
    )
