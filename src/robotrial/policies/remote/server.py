"""One model behind a WebSocket.

The model runs in the thread that calls `Server.run`, as it would without a server. Connections
live in another, so that questions go on arriving while the model works, and form the next batch.
"""

from __future__ import annotations

import asyncio
import hmac
import ipaddress
import logging
import socket
import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from http import HTTPStatus
from typing import Any

from websockets import http11
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.typing import Subprotocol

from robotrial.core.errors import InputError
from robotrial.core.inference import Answer, Request, Traits
from robotrial.core.records import PolicyRecord
from robotrial.policies.remote import codecs, messages, world
from robotrial.policies.remote.address import LAST_PORT, TOKEN_VARIABLE, Address
from robotrial.policies.remote.desk import Desk

Answerer = Callable[[Sequence[Request]], list[Answer]]

_PING_TIMEOUT_S = 120
"""After this long without a sign of life, a client's machine is taken for dead."""

_log = logging.getLogger(__name__)
# A readiness probe that only opens the port is no reason for a traceback.
_log.addFilter(lambda record: "opening handshake failed" not in record.getMessage())


@dataclass(frozen=True)
class Door:
    """Where a server is to listen and whom it lets in. It is checked before a model is loaded."""

    host: str
    port: int
    token: str | None = field(repr=False)
    max_megabytes: float

    def __post_init__(self) -> None:
        if not 0 <= self.port <= LAST_PORT:
            raise InputError(f"A port is from 1 to {LAST_PORT}, or 0 for any, not {self.port}.")
        if not 0.001 <= self.max_megabytes <= 2048:
            raise InputError(f"max_megabytes is from 0.001 to 2048, not {self.max_megabytes}.")
        self._resolve()

    def _resolve(self) -> tuple[socket.AddressFamily, Any]:
        try:
            found = socket.getaddrinfo(self.host, self.port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            raise InputError(f"Cannot listen on {self.host!r}: {error}.") from None
        # IPv4 first, so that a server on "localhost" is also the one on 127.0.0.1.
        family, *_, place = min(found, key=lambda entry: entry[0] != socket.AF_INET)
        if self.token is None and not ipaddress.ip_address(place[0]).is_loopback:
            raise InputError(
                f"Other machines can reach {self.host}, so the server needs a token. Set "
                f"{TOKEN_VARIABLE} to the same secret here and where the study runs."
            )
        return family, place

    def open(self) -> socket.socket:
        family, place = self._resolve()
        try:
            return socket.create_server(place, family=family)
        except OSError as error:
            raise InputError(
                f"Cannot listen on {self.host}, port {self.port}: {error.strerror}. "
                "Choose another port or host."
            ) from None

    def refusal(
        self, connection: ServerConnection, request: http11.Request
    ) -> http11.Response | None:
        """The answer for someone who may not come in."""
        # Any web page can open a WebSocket to loopback, but its browser then says so.
        if "Origin" in request.headers:
            return connection.respond(HTTPStatus.FORBIDDEN, "Web pages may not connect.\n")
        shown = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self.token and not hmac.compare_digest(shown, f"Bearer {self.token}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "Wrong or missing token.\n")
        return None


class Server:
    """It listens from the moment that it is built. Call `run`, and `close` in the end."""

    def __init__(self, answer: Answerer, traits: Traits, record: PolicyRecord, door: Door) -> None:
        self._answer = answer
        self._door = door
        self._greeting = _greeting(traits, record)
        self._pack = codecs.packer()
        self._desk = Desk(traits)
        listener = door.open()
        self.address = Address("robotrial", door.host, listener.getsockname()[1])
        self._closing: Future[None] = Future()
        self._network = threading.Thread(
            target=lambda: asyncio.run(self._listen(listener)), daemon=True
        )
        self._network.start()

    def run(self) -> None:
        """Answer questions until another thread calls `stop`."""
        while batch := self._desk.take():
            acts = [each for each in batch if not isinstance(each[0], world.Errand)]
            errands = [[each] for each in batch if isinstance(each[0], world.Errand)]
            for group in filter(None, [acts, *errands]):
                answers = self._answer([request for request, _ in group])
                for (_, awaited), answer in zip(group, answers, strict=True):
                    awaited.get_loop().call_soon_threadsafe(awaited.set_result, answer)

    def stop(self) -> None:
        """Let `run` return once the model has finished its call."""
        self._desk.close()

    def close(self) -> None:
        """End all connections, after `run` has returned."""
        self._closing.set_result(None)
        self._network.join()

    async def _listen(self, listener: socket.socket) -> None:
        async with serve(
            self._converse,
            sock=listener,
            process_request=self._door.refusal,
            subprotocols=[Subprotocol(messages.SUBPROTOCOL)],
            compression=None,
            ping_timeout=_PING_TIMEOUT_S,
            close_timeout=1,
            max_size=int(self._door.max_megabytes * 2**20),
            max_queue=2,
            logger=_log,
        ):
            await asyncio.wrap_future(self._closing)

    async def _converse(self, connection: ServerConnection) -> None:
        # asyncio leaves this out on a socket that it did not make, and replies would wait for it.
        connection.transport.get_extra_info("socket").setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        with suppress(ConnectionClosed):
            await connection.send(self._greeting)
            try:
                await self._take_questions(connection)
            except codecs.Malformed as error:
                problem = InputError(f"It cannot read the question ({error}).")
                await self._reply(connection, Answer(problem))

    async def _take_questions(self, connection: ServerConnection) -> None:
        gone: asyncio.Future[Any] = asyncio.ensure_future(connection.wait_closed())
        trial = object()
        try:
            async for frame in connection:
                if frame == messages.END_OF_TRIAL:
                    self._desk.release(trial)
                    trial = object()
                    continue
                answer: asyncio.Future[Answer] = asyncio.Future()
                self._desk.put(request := _request(trial, frame), answer)
                await asyncio.wait([answer, gone], return_when=asyncio.FIRST_COMPLETED)
                if gone.done():
                    break
                if isinstance(request, world.Errand) and request.reply:
                    await connection.send(request.reply)
                else:
                    await self._reply(connection, answer.result())
        finally:
            self._desk.release(trial)

    async def _reply(self, connection: ServerConnection, answer: Answer) -> None:
        if isinstance(answer.actions, Exception):
            _log.warning("A call failed: %s", answer.actions)
        await connection.send(self._pack(messages.spell_answer(answer)))


def _greeting(traits: Traits, record: PolicyRecord) -> bytes:
    known = record.model_dump(include=set(messages.Greeting.model_fields))
    try:
        declared = asdict(traits) | {"abilities": sorted(traits.abilities)}
        frame = codecs.packer()({"traits": declared, **known})
        codecs.read(messages.Greeting, codecs.unpack(frame))
    except (TypeError, codecs.Malformed) as error:
        raise InputError(f"What {record.name!r} declares cannot be served: {error}.") from None
    return frame


def _request(trial: Hashable, frame: bytes | str) -> Request:
    question = codecs.read(world.Question, codecs.unpack(frame))
    seen = tuple((step.build(), executed) for step, executed in question.seen)
    asked = trial, question.seed, question.observation.build(), seen
    return Request(*asked) if question.call is None else world.Errand(*asked, call=question.call)
