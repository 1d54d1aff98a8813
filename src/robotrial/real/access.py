"""Who may reach the console: its own pages, with a token, and nobody else."""

from __future__ import annotations

import ipaddress
import secrets
from collections.abc import Sequence
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 32_768
_OURS_ONLY = "default-src 'self'; frame-ancestors 'none'; form-action 'none'; base-uri 'none'"
_REPORT = "default-src 'self' data: blob: 'unsafe-inline'; frame-ancestors 'none'"
_HEADERS = {
    "Referrer-Policy": "no-referrer",  # the token is in the address
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Gate:
    """The token is the first part of every path, so a page's own links and videos carry it."""

    def __init__(self, app: ASGIApp, tokens: Sequence[str], host: str) -> None:
        self._app, self._tokens, self._host = app, tokens, host.lower()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":  # the server's own start and end, as no route takes a socket
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                policy = _REPORT if scope["path"].endswith("/report.html") else _OURS_ONLY
                MutableHeaders(scope=message).update(_HEADERS | {"Content-Security-Policy": policy})
            await send(message)

        refusal = self._refusal(scope)
        app = PlainTextResponse(refusal[1], refusal[0]) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", ""), headers.get("origin")
        foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        follows_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
        if not self._is_ours(host) or (foreign and not follows_link):
            return 403, "Requests from other sites are refused."
        if origin is not None and origin.partition("://")[2] != host:
            return 403, "Requests from other sites are refused."
        given = scope["path"].lstrip("/").partition("/")[0].encode(errors="replace")
        if not any(secrets.compare_digest(given, token.encode()) for token in self._tokens):
            return 403, "Open the link that `robotrial real` printed. Each start has a new one."
        if scope["method"] == "POST":
            if not headers.get("content-type", "").startswith("application/json"):
                return 415, "A request must be JSON."
            length = headers.get("content-length", "")
            if "transfer-encoding" in headers or not length.isdecimal() or int(length) > MOST_BYTES:
                return 413, f"A request must state its length, of at most {MOST_BYTES:,} bytes."
        return None

    def _is_ours(self, host: str) -> bool:
        """Another site can point its own name at this machine, but cannot own a bare address."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in ("localhost", self._host) or bool(ipaddress.ip_address(name).version)
        except ValueError:
            return False
