"""A WebSocket connection with a limit on every wait."""

from __future__ import annotations

import socket
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from http import HTTPStatus

from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException
from websockets.frames import CloseCode
from websockets.protocol import State
from websockets.sync.client import connect
from websockets.typing import Subprotocol

from robotrial.policies.remote.address import Address
from robotrial.policies.remote.link import CHECK_TOKEN, LinkError, LinkOptions, silent, stalled

_FRAGMENT_BYTES = 100_000
"""Each frame is copied twice on its way out. Larger copies come as fresh pages from the system."""


class WebSocketLink:
    def __init__(
        self,
        address: Address,
        options: LinkOptions,
        headers: Mapping[str, str],
        subprotocol: str | None = None,
    ) -> None:
        self._options = options
        self._send_stalled = False
        self._stack = ExitStack()
        try:
            # Our own socket, so that no proxy setting or redirect sends the token elsewhere.
            self._socket = socket.create_connection(
                (address.host, address.port), options.connect_timeout
            )
        except (OSError, UnicodeError) as error:
            raise LinkError(f"cannot be reached ({error})") from None
        self._socket.settimeout(None)
        try:
            opening = connect(
                f"ws://{address.place}",
                sock=self._socket,
                additional_headers=headers,
                subprotocols=[Subprotocol(subprotocol)] if subprotocol else None,
                compression=None,
                open_timeout=options.connect_timeout,
                # A server that is busy with its model answers no pings.
                ping_interval=None,
                close_timeout=0.5,
                max_size=options.max_bytes,
            )
            self._connection = self._stack.enter_context(opening)
        except (OSError, EOFError, ValueError, WebSocketException) as error:
            self._socket.close()
            raise self._refusal(error) from None
        if self._connection.subprotocol != subprotocol:
            self.close()
            raise LinkError("speaks another protocol")

    def _refusal(self, error: Exception) -> LinkError:
        if isinstance(error, TimeoutError):
            return silent(self._options.connect_timeout)
        if not isinstance(error, InvalidStatus):
            return LinkError("does not speak WebSocket")
        status = error.response.status_code
        if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            return LinkError(f"wants another token (HTTP {status})", CHECK_TOKEN)
        return LinkError(f"refused this protocol (HTTP {status})")

    def is_open(self) -> bool:
        return self._connection.protocol.state is State.OPEN

    def send(self, message: bytes) -> None:
        # Sending has no time limit of its own, and blocks once a frozen server's buffer is full.
        watchdog = threading.Timer(self._options.timeout, self._sever)
        watchdog.daemon = True
        watchdog.start()
        try:
            whole = memoryview(message)
            starts = range(0, len(whole), _FRAGMENT_BYTES)
            fragments = [whole[start : start + _FRAGMENT_BYTES] for start in starts]
            self._connection.send(fragments if len(fragments) > 1 else message)
        except ConnectionClosed as error:
            raise self._loss(error) from None
        finally:
            watchdog.cancel()

    def _sever(self) -> None:
        self._send_stalled = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def receive(self, *, greeting: bool = False) -> bytes | str:
        seconds = self._options.connect_timeout if greeting else self._options.timeout
        try:
            return self._connection.recv(seconds)
        except TimeoutError:
            raise (silent if greeting else stalled)(seconds) from None
        except ConnectionClosed as error:
            raise self._loss(error) from None

    def _loss(self, error: ConnectionClosed) -> LinkError:
        if self._send_stalled:
            return stalled(self._options.timeout)
        if error.rcvd and error.rcvd.code == CloseCode.MESSAGE_TOO_BIG and error.rcvd_then_sent:
            return LinkError("refused an observation as too large", "Raise its size limit.")
        if error.sent and error.sent.code == CloseCode.MESSAGE_TOO_BIG:
            return LinkError(
                f"sent a reply of more than {self._options.max_megabytes:g} MB",
                "If that is meant, raise the policy's argument `max_megabytes`.",
            )
        return LinkError("closed the connection", "Look at its log.")

    def close(self) -> None:
        self._stack.close()
