"""Small servers on loopback, written from the protocols and sharing no code with the clients."""

import io
import json
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager, suppress

import msgpack
import numpy as np
import zmq
from websockets.exceptions import ConnectionClosed
from websockets.sync.server import serve

from robotrial.core.policy import Observation
from robotrial.policies.remote import connect

HOST = "127.0.0.1"
HANG_UP, STALL = object(), object()
LIBERO_KEYS = ["x", "y", "z", "roll", "pitch", "yaw", "gripper"]


def observation(*cameras, step=0, size=8):
    random = np.random.default_rng(step)
    images = {name: random.integers(0, 256, (6, 4, 3), dtype=np.uint8) for name in cameras}
    return Observation(random.normal(size=size), images, "把碗放好", step, "bowl")


@contextmanager
def client(url, **args):
    with closing(connect(url, {"retries": 0, "timeout": 20, **args})) as policy:
        policy.reset(0)
        yield policy


def closed_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


def port_of(url):
    return int(url.rpartition(":")[2])


def spell(array, key=str):
    fields = {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}
    return {key(name): value for name, value in {"__ndarray__": True, **fields}.items()}


def read(frame, key=str):
    def revive(node):
        if key("__ndarray__") not in node:
            return node
        return np.frombuffer(node[key("data")], node[key("dtype")]).reshape(node[key("shape")])

    return msgpack.unpackb(frame, object_hook=revive)


@contextmanager
def websocket_server(scheme, respond, greeting=None, port=0, **options):
    """`respond(frame)` gives a frame, HANG_UP, or STALL to send nothing."""
    connections = []

    def handler(connection):
        connections.append(connection)
        with suppress(ConnectionClosed):
            if greeting is not None:
                connection.send(greeting)
            for frame in connection:
                reply = respond(frame)
                if reply is HANG_UP:
                    return
                if reply is not STALL:
                    connection.send(reply)

    with serve(handler, HOST, port, max_size=None, **options) as server:
        thread = threading.Thread(target=server.serve_forever)
        thread.start()
        try:
            yield f"{scheme}://{HOST}:{server.socket.getsockname()[1]}"
        finally:
            for connection in connections:
                connection.close()
    thread.join()


def _as_frame(reply, pack):
    return pack(reply) if isinstance(reply, dict | list) else reply


def openpi_server(model, metadata=None, **options):
    """`model(inputs)` gives a map to send, a whole frame, HANG_UP or STALL."""

    def pack(reply):
        return msgpack.packb(reply, default=lambda array: spell(array, str.encode))

    def respond(frame):
        return _as_frame(model(read(frame, str.encode)), pack)

    return websocket_server("openpi", respond, pack(metadata or {}), **options)


def vla_eval_server(model, hello=None, log=None, **options):
    def respond(frame):
        message = read(frame)
        if log is not None:
            log.append(message)

        def pack(payload):
            kind = "error" if "error" in payload else message["type"]
            kind = kind.replace("observation", "action")
            reply = message | {"type": kind, "payload": payload}
            return msgpack.packb(reply, default=spell)

        if message["type"] == "hello":
            return pack({"protocol_version": 1, **(hello or {})})
        if message["type"] == "observation":
            return _as_frame(model(message["payload"]), pack)
        return STALL

    return websocket_server("vla-eval", respond, **options)


def groot_codec(generation):
    """msgpack's two hooks."""

    def encode(array):
        if generation == "2026":
            fields = {b"type": array.dtype.str, b"shape": array.shape, b"data": array.tobytes()}
            return {b"nd": True, b"kind": b"", **fields}
        file = io.BytesIO()
        np.save(file, array)
        return {"__ndarray_class__": True, "as_npy": file.getvalue()}

    def decode(node):
        if generation == "2026" and b"nd" in node:
            return np.frombuffer(node[b"data"], node[b"type"]).reshape(node[b"shape"])
        if generation != "2026" and "__ndarray_class__" in node:
            return np.load(io.BytesIO(node["as_npy"]))
        return node

    return encode, decode


def groot_config(generation, video=("image",), state=LIBERO_KEYS, action=("arm",), past=(0,)):
    marker = "__ModalityConfig__" if generation == "2026" else "__ModalityConfig_class__"

    def entry(keys, deltas, prefix=""):
        prefix = prefix if generation == "2025" else ""
        fields = {"modality_keys": [prefix + key for key in keys], "delta_indices": list(deltas)}
        return {marker: True, "as_json": json.dumps(fields) if generation == "2025" else fields}

    return {
        "video": entry(video, past, "video."),
        "state": entry(state, [0], "state."),
        "action": entry(action, range(4), "action."),
        "language": entry(["annotation.human.action.task_description"], [0]),
    }


def groot_server(model, generation="2026", port=0, token=None, codec=None, log=None, **config):
    """`model(observation)` gives a map of parts or an error, a whole frame, HANG_UP or STALL."""

    def respond(request):
        endpoint, old = request["endpoint"], generation == "2025"
        if log is not None:
            log.append(endpoint)
        if token and request.get("api_token") != token:
            return {"error": "Unauthorized: Invalid API token"}
        if endpoint == "get_modality_config":
            return groot_config(generation, **config)
        if endpoint == "reset" and not old:
            return {}
        if endpoint != "get_action":
            return {"error": f"Unknown endpoint: {endpoint}"}
        reply = model(request["data"] if old else request["data"]["observation"])
        return (
            [reply, {}] if isinstance(reply, dict) and "error" not in reply and not old else reply
        )

    return zeromq_server(respond, port, *(codec or groot_codec(generation)))


@contextmanager
def zeromq_server(respond, port, encode, decode):
    done = threading.Event()

    def run():
        with context, router:
            while not done.is_set():
                if not router.poll(10):
                    continue
                *route, frame = router.recv_multipart()
                reply = respond(msgpack.unpackb(frame, object_hook=decode))
                if reply is HANG_UP:
                    return
                if reply is not STALL:
                    frame = _as_frame(reply, lambda r: msgpack.packb(r, default=encode))
                    router.send_multipart([*route, frame])

    context = zmq.Context()
    router = context.socket(zmq.ROUTER)  # a REP socket that is free not to answer
    router.linger = 0
    router.bind(f"tcp://{HOST}:{port or '*'}")
    url = router.last_endpoint.decode().replace("tcp", "groot")
    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield url
    finally:
        done.set()
        thread.join()


@contextmanager
def served_by_process(policy, port=0, **options):
    """robotrial's own server in another process. Yields that process and the address."""
    code = "import json, sys; from robotrial.api.serve import serve; "
    code += "serve(**json.loads(sys.argv[1]))"
    arguments = json.dumps({"policy": policy, "port": port, **options})
    command = [sys.executable, "-c", code, arguments]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            line = process.stderr.readline()
            assert line.startswith("Serving at "), line + process.stderr.read()
            yield process, line.split()[2]
        finally:
            process.kill()
