"""The real hub client, against a server on the loopback address that holds one real dataset."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
from datasets_under_test import PUSHT, VIDEO, copy_of
from huggingface_hub import constants

from robotrial.core.errors import InputError
from robotrial.datasets import open_dataset

COMMIT = "0123456789abcdef0123456789abcdef01234567"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path = unquote(urlsplit(self.path).path)
        self.server.asked.append(path)
        status, headers, body = self.answer(path)
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(key, value)
        self.end_headers()
        return body

    def answer(self, path):
        root = self.server.root
        if "/datasets/lab/pusht" not in path:
            return 404, {"X-Error-Code": "RepoNotFound"}, b""
        _, revision, name = [*path.partition("lab/pusht/")[2].split("/", 2), "", ""][:3]
        if revision not in ("", "main", "v3.0", COMMIT):
            return 404, {"X-Error-Code": "RevisionNotFound"}, b""
        if path.startswith("/api/"):
            files = [{"rfilename": f.relative_to(root).as_posix()} for f in root.rglob("*.*")]
            info = {"id": "lab/pusht", "sha": COMMIT, "siblings": files}
            return 200, {}, json.dumps(info).encode()
        body = (root / name).read_bytes()
        return 200, {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha256(body).hexdigest()}, body

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(data, tmp_path, monkeypatch):
    server = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    server.root, server.asked = data / "datasets" / PUSHT, []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    address = f"http://127.0.0.1:{server.server_port}"
    template = address + "/{repo_id}/resolve/{revision}/{filename}"
    monkeypatch.setattr(constants, "ENDPOINT", address)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setenv("HF_LEROBOT_HOME", str(tmp_path / "lerobot"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    yield server
    server.shutdown()
    server.server_close()


def test_a_revision_becomes_its_commit_and_files_come_only_when_read(hub):
    dataset, local = open_dataset("lab/pusht@v3.0:train"), open_dataset(hub.root)
    assert (dataset.record.name, dataset.record.revision) == ("lab/pusht", COMMIT)
    assert not any("videos" in path for path in hub.asked)
    assert np.array_equal(*(list(each[9].frames("image", [3])) for each in (dataset, local)))
    assert {path.partition(f"{COMMIT}/")[2] for path in hub.asked if "videos" in path} == {VIDEO}


def test_what_was_fetched_can_be_read_offline(hub, monkeypatch):
    first = open_dataset("lab/pusht")[0]
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    hub.asked.clear()
    dataset = open_dataset("lab/pusht")
    assert (dataset.record.revision, len(dataset)) == (COMMIT, 20)
    assert np.array_equal(dataset[0].action, first.action)
    with pytest.raises(InputError, match="cache does not hold it"):
        open_dataset("lab/other")
    assert not hub.asked


def test_a_recording_in_lerobots_own_folder_needs_no_hub(hub, data, tmp_path):
    copy_of(data, PUSHT, tmp_path / "lerobot" / "me")
    assert len(open_dataset("me/copy")) == 30
    assert not hub.asked


def test_an_unknown_name_or_revision_says_which(hub):
    with pytest.raises(InputError, match="no file or folder lab/psuht, and the hub shows no such"):
        open_dataset("lab/psuht")
    with pytest.raises(InputError, match="no revision 'v9'"):
        open_dataset("lab/pusht@v9")


@pytest.mark.parametrize("name", ["data/psuht", "./lab/pusht", "psuht", "a/b/c", "a/demo.hdf5"])
def test_a_mistyped_path_is_not_sent_to_the_hub(hub, tmp_path, name):
    (tmp_path / "data" / "pusht").mkdir(parents=True)
    hint = "Did you mean data/pusht" if name == "data/psuht" else "There is no dataset at"
    with pytest.raises(InputError, match=hint):
        open_dataset(name)
    assert not hub.asked
