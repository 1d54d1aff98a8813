"""What a newcomer gets wrong on a first run is named, with the way out."""

import pytest

import robotrial
from robotrial.core.study import PolicyEntry


def without_cameras(observation):
    return [0, 0, 0, 0, -1]


without_cameras.cameras = ()
SHORT = {"env": "tabletop:push", "trials": 1, "max_steps": 2, "video": "none", "workers": 1}


@pytest.mark.parametrize(("state", "warned"), [("robot", True), ("objects", False)])
def test_a_policy_that_sees_neither_pictures_nor_objects_is_warned_of(tmp_path, state, warned):
    summary = robotrial.run(
        policy=[without_cameras, "idle"], env_args={"state": state}, out=tmp_path, **SHORT
    )
    blind = [each.message for each in summary.findings if each.code == "policy_sees_no_objects"]
    assert ["without_cameras" in each and "state=objects" in each for each in blind] == [
        True
    ] * warned


def test_a_policy_that_never_answers_gets_no_rate_however_few_the_trials(tmp_path):
    def reads_the_goal(observation):
        return observation.state[36]

    reads_the_goal.cameras = ()
    with pytest.raises(robotrial.InputError, match=r"(?s)IndexError.*no camera.*state=objects"):
        robotrial.run(policy=reads_the_goal, out=tmp_path, **SHORT)


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("outputs/train/act/checkpoints/020000/pretrained_model/", "act/020000"),
        ("./outputs/train/act", "act"),
        ("owner/name", "owner/name"),
        ("checkpoints", "lerobot:checkpoints"),
    ],
)
def test_a_lerobot_checkpoint_is_named_by_what_tells_it_apart(path, name):
    assert PolicyEntry.model_validate(f"lerobot:{path}").name == name
