"""Only the console's own pages, with a token, are answered. The app runs in this process."""

import pytest
from real.cell import study

BODY = {"by": "first", "page": "page", "request": "r", "trial": 0, "attempt": 1}


@pytest.fixture
def cell(console):
    return console(study())


def test_its_own_page_is_answered_and_told_to_keep_to_itself(cell):
    own = {"Origin": "http://127.0.0.1:8750", "Sec-Fetch-Site": "same-origin"}
    assert cell.client.post("/operator/reset", json=BODY, headers=own).status_code == 200
    link = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    page = cell.client.get("/operator/", headers=link)
    assert "default-src 'self'" in page.headers["content-security-policy"]
    assert page.headers["referrer-policy"] == "no-referrer"


def test_nothing_is_served_without_the_token(cell):
    for path in ("/", "/state", "/operato/state", "/é/state", "/docs", "//operator"):
        assert cell.client.get(f"http://127.0.0.1:8750{path}").status_code in (403, 404), path


def test_another_site_is_refused_even_with_the_token(cell):
    for headers in (
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:9999"},
        {"Origin": "null"},
        {"Host": "other.example:8750", "Origin": "http://other.example:8750"},
        {"Host": "["},
        {"Sec-Fetch-Site": "cross-site"},
        {"Content-Type": "text/plain"},
    ):
        reply = cell.client.post("/operator/reset", json=BODY, headers=headers)
        assert reply.status_code in (403, 415), headers
    cell.desk.turn()
    assert cell.arm.resets == 0


def test_the_scorers_link_cannot_move_the_robot_or_read_verdicts(cell):
    for path in ("reset", "start", "unblind", "void", "score"):
        assert cell.post(path, role="scorer").status_code in (404, 405)
    assert cell.get("run/report.html", "scorer").status_code == 404


def test_only_pictures_and_videos_of_the_folder_are_served(cell):
    cell.play(True)
    assert cell.get("run/references/0000000.jpg").status_code == 200
    for path in (
        "run/sealed/plan",
        "run/%2e/manifest.json",
        "run/videos/..%2fmanifest.json",
        "static/%2e%2e",
    ):
        assert cell.get(path).status_code == 404


def test_large_or_malformed_requests_are_refused_and_log_nothing(cell):
    cell.run()
    before = (cell.folder / "events.jsonl").read_bytes()
    assert cell.post("score", completed=True, note="x" * 40_000).status_code == 413
    for wrong in ({"note": "x" * 4001}, {"collisions": -1}, {"completed": "no"}, {"policy": "a"}):
        assert cell.post("score", **{"completed": True} | wrong).status_code == 422
    for wrong in ({"stage": 9}, {"failure": "gremlins"}, {"trial": 3}):
        assert cell.post("score", **{"completed": False} | wrong).status_code == 409
    for text in (b"{", b"[" * 9000, b'{"by": "\\ud800"}', b"\xff"):
        headers = {"Content-Type": "application/json"}
        assert cell.client.post("/operator/score", content=text, headers=headers).status_code in (
            400,
            422,
        )
    assert (cell.folder / "events.jsonl").read_bytes() == before
