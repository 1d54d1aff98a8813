"""What `real` takes, what it refuses, and the rehearsal."""

import re
import socket
from pathlib import Path

import pytest
import yaml
from real.cell import DEVICES, mover, study

import robotrial
from robotrial.api.study_file import assemble_study
from robotrial.core.errors import InputError
from robotrial.real.design import settle

GLASS = {"axis": "cup", "level": "glass"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (study() | {"real": None}, "needs `real.tasks`"),
        (study(real={"limit": {}}), "Did you mean 'limits'"),
        (study(real={"tasks": {"cup": {"stage": []}}}), "Did you mean 'stages'"),
        (study(real={"seconds": True}), "a number is needed"),
        (study(max_steps=10), "real.seconds"),
        (study(video="none"), "Every trial is filmed"),
        (study(workers=2), "`workers` has no effect"),
        (study(real={"command": "true"}), "`real.command` has no effect"),
        (study(real={"control_hz": 30}), "one control rate"),
        (study(real={"conditions": [GLASS, GLASS]}), "listed twice"),
        (study(real={"conditions": [GLASS]}, stop_early="success"), "cut the conditions short"),
        (study(real={"stages": []}, stop_early="progress"), "has `stages`"),
        (study(real={"tasks": {"cup": {"starts": ["left"]}}}), "fewer `starts`"),
        (study(real={"home": {"joints": 100, "gripper": 0}}), "outside its limits"),
        (study(real={"cameras": {"side": "absent.mp4"}}), "'side' cannot be read"),
        (study(real={"mode": "rehearsal"}), "any other class"),
        (study(tasks=["mug"]), "Unknown task"),
        (study(trials=100_000), "the limit is"),
        (study({"live": lambda observation: 0}), "process of its own"),
        (study({"broken": mover(fault="nan", at=0)}), "failed on every observation"),
        (study({"short": mover(chunk=2)}, action_steps=5), "Lower its `action_steps`"),
        (study({"script": "expert"}), "no scripted expert"),
        (study(env="metaworld:MT10"), "The console drives"),
        (study(env="lerobot:so101_follower"), "real.control_hz"),
        (study(env=f"{DEVICES}:ToyArm", env_args={"prot": 1}), "Did you mean 'port'"),
    ],
)
def test_a_study_that_cannot_be_honoured_is_refused(console, tmp_path, fields, message):
    with pytest.raises(InputError, match=message):
        console(fields)
    assert not list(tmp_path.glob("run/*"))


def test_a_port_in_use_is_named_before_the_robot_is_touched(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        robotrial.real(study(), out=tmp_path / "run", port=taken.getsockname()[1])
    assert not (tmp_path / "run").exists()


def test_a_studys_rehearsal_touches_no_robot_and_is_never_layer_4(opengl, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fields = study({"ours": "absent.py:Policy"}, env="lerobot:so101_follower", out="the-real-one")
    consoles = []
    summary = robotrial.real(
        fields, rehearse=True, port=0, ready=lambda each: (consoles.append(each), each.close())
    )
    assert consoles[0].url.startswith("http://127.0.0.1:")
    assert not (tmp_path / "the-real-one").exists()
    assert (summary.sources[0].layer, summary.real[0].mode) == ("simulation", "rehearsal")
    assert not summary.layers[3].present
    assert "rehearsal" in [finding.code for finding in summary.findings]


def test_the_manuals_studies_are_valid():
    page = (Path(__file__).parents[2] / "docs" / "real.md").read_text()
    blocks = re.findall(r"^```yaml\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
    modes = [settle(assemble_study(yaml.safe_load(block)))[1].mode for block in blocks]
    assert modes == ["driven", "manual"]
