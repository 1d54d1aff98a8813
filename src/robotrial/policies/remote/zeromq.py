"""A ZeroMQ request socket that tells when its server is gone."""

from __future__ import annotations

import zmq
from zmq.utils.monitor import recv_monitor_message

from robotrial.policies.remote.address import Address
from robotrial.policies.remote.link import LinkError, LinkOptions, silent, stalled

_WATCHED = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED


class ZeroMqLink:
    def __init__(self, address: Address, options: LinkOptions) -> None:
        self._options = options
        self._context = zmq.Context()
        self._socket = self._context.socket(zmq.REQ)
        # Left alone, ZeroMQ would go on with a restarted server in the middle of a trial.
        self._socket.setsockopt(zmq.RECONNECT_IVL, -1)
        self._socket.setsockopt(zmq.MAXMSGSIZE, options.max_bytes)
        self._socket.setsockopt(zmq.IPV6, ":" in address.host)
        self._events = self._socket.get_monitor_socket(_WATCHED)
        try:
            self._shake_hands(address)
        except BaseException:
            self.close()
            raise

    def _shake_hands(self, address: Address) -> None:
        try:
            self._socket.connect(f"tcp://{address.place}")
        except zmq.ZMQError as error:
            raise LinkError(f"cannot be reached ({error})") from None
        if not self._events.poll(_milliseconds(self._options.connect_timeout)):
            raise silent(self._options.connect_timeout)
        event = recv_monitor_message(self._events)["event"]
        if event == zmq.EVENT_CLOSED:
            raise LinkError("cannot be reached")
        if event == zmq.EVENT_DISCONNECTED:
            raise LinkError("does not speak ZeroMQ")

    def is_open(self) -> bool:
        return not self._events.poll(0)

    def send(self, message: bytes) -> None:
        try:
            self._socket.send(message, zmq.NOBLOCK)
        except zmq.ZMQError:
            raise LinkError("closed the connection", "Look at its log.") from None

    def receive(self, *, greeting: bool = False) -> bytes:
        # The handshake has shown the protocol, so a late greeting only waits for other clients.
        poller = zmq.Poller()
        poller.register(self._socket, zmq.POLLIN)
        poller.register(self._events, zmq.POLLIN)
        if not poller.poll(_milliseconds(self._options.timeout)):
            raise stalled(self._options.timeout)
        if not self._socket.poll(0):
            # ZeroMQ hangs up on a message past the limit, and does not say that it did.
            raise LinkError(
                "closed the connection, or sent a reply of more than "
                f"{self._options.max_megabytes:g} MB (`max_megabytes`)",
                "Look at its log.",
            )
        return self._socket.recv()

    def close(self) -> None:
        self._context.destroy(linger=0)


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
