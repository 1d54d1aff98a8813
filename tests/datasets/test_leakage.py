"""Leaks planted among real episodes, and independent episodes that must raise no alarm."""

from dataclasses import replace

import numpy as np
import pytest
from datasets_under_test import BRIDGE, G1, GR1, PUSHT, ZARR

from robotrial.core.dataset import Episode
from robotrial.datasets import open_dataset
from robotrial.datasets.leakage import find_leaks


@pytest.fixture(scope="module")
def pusht(data):
    return list(open_dataset(data / "datasets" / ZARR))


def blind(episodes):
    return [replace(episode, cameras=()) for episode in episodes]


def altered(episode, rows, cast):
    action, state = (cast(each[rows]).astype(float) for each in (episode.action, episode.state))
    return replace(episode, id="copy", length=len(action), action=action, state=state)


def from_home(scene, number, jitter=0.0, filmed=True):
    """A scripted robot leaves its home pose the same way, then wanders. Only a camera sees why."""
    random = np.random.default_rng(number)
    action = np.vstack([np.linspace(0, 1, 20)[:, None] * np.ones(6), random.normal(size=(40, 6))])
    home = np.linspace(0.5, 2, 6) + jitter * random.integers(-1, 2, 6)
    state = home + 0.01 * (action.cumsum(axis=0) - action)
    place = np.random.default_rng([1, scene])
    frame = np.full((96, 96, 3), 60, np.uint8)
    for colour in ((250, 250, 40), (40, 250, 250)):
        top, left = place.integers(0, 88, 2)
        frame[top : top + 8, left : left + 8] = colour
    cameras = ("top",) if filmed else ()
    return Episode(str(number), 60, action, state, lambda _, rows: iter([frame]), cameras)


def test_bridges_validation_split_is_its_training_split(data):
    train, val = (open_dataset(data / "datasets" / BRIDGE, split=s) for s in ("train", "val"))
    leaks, actions = find_leaks(train, val), {e.id: e.action for e in (*train, *val)}
    assert len(leaks.duplicates) == 25
    assert all(np.array_equal(actions[a], actions[b]) for a, b in leaks.duplicates.items())
    assert [(f.code, f.severity) for f in leaks.findings()] == [("leaked_episode", "error")]


def test_a_copy_in_another_format_is_found(data, pusht):
    leaks = find_leaks(pusht[10:40], open_dataset(data / "datasets" / PUSHT))
    assert leaks.duplicates == {str(number): str(number) for number in range(10, 30)}


@pytest.mark.parametrize("name", [ZARR, G1, GR1])
def test_a_trimmed_or_rounded_copy_is_found_from_either_side(data, name):
    episodes = blind(open_dataset(data / "datasets" / name, episodes=5))
    for rows in (slice(None), slice(13, None), slice(7, 45)):
        for cast in (np.float32, np.float16, lambda values: values.round(4)):
            copy = altered(episodes[3], rows, cast)
            assert find_leaks(episodes, [copy]).duplicates == {"copy": episodes[3].id}
            assert find_leaks([copy], episodes).duplicates == {episodes[3].id: "copy"}


def test_independent_episodes_of_one_task_raise_no_alarm(data, pusht):
    others = (list(open_dataset(data / "datasets" / name)) for name in (PUSHT, G1, GR1))
    bridge = list(open_dataset(data / "datasets" / BRIDGE, split="train"))
    for episodes in (blind(pusht), bridge, *others):
        assert not find_leaks(episodes[::2], episodes[1::2]).findings()


@pytest.mark.parametrize("prepare", [list, blind])
def test_another_demonstration_from_the_same_scene_is_found(data, pusht, prepare):
    test = list(open_dataset(data / "datasets" / PUSHT))[18:]
    test = [replace(episode, action=episode.action[::-1]) for episode in test]
    leaks = find_leaks(prepare(pusht[:20]), prepare(test))
    assert (leaks.duplicates, leaks.same_scene) == ({}, {"18": "18", "19": "19"})


@pytest.mark.parametrize("filmed", [True, False])
@pytest.mark.parametrize("jitter", [0, 0.0015, 0.003])
def test_one_home_pose_is_not_one_scene(filmed, jitter):
    episodes = [from_home(number, number, jitter, filmed) for number in range(60)]
    assert not find_leaks(episodes[:45], episodes[45:]).findings()


def test_the_camera_shows_a_shared_scene_behind_one_home_pose():
    train = [from_home(number, number) for number in range(40)]
    test = [from_home(scene, 100 + scene) for scene in (7, 50, 51, 52)]
    assert find_leaks(train, test).same_scene == {"107": "7"}


def test_one_seed_of_one_task_is_one_scene():
    train, *test = (
        replace(from_home(0, number, filmed=False), task=task, seed=seed)
        for number, (task, seed) in enumerate([("a", 5), ("a", 5), ("a", 6), ("b", 5)])
    )
    assert find_leaks([train], test).same_scene == {"1": "0"}


def test_the_same_commands_in_another_scene_are_no_copy(pusht):
    replayed = replace(pusht[0], id="replayed", state=pusht[0].state + 30, cameras=())
    assert not find_leaks(blind(pusht[:5]), [replayed]).findings()
