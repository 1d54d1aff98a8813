import json
import re
from pathlib import Path

import numpy as np
import pytest
import yaml
from transforms.libero import LIBERO, raw_and_ours

from robotrial.core.errors import InputError, PolicyFault
from robotrial.core.spec import Layout, Part, Spec
from robotrial.transforms import build_mapping
from robotrial.transforms.mapping import TRANSFORMS


def test_an_empty_mapping_hands_everything_on_untouched():
    mapping, observation, action = build_mapping([], LIBERO), raw_and_ours(0.1)[1], np.ones(7)
    assert mapping.spec is LIBERO
    assert mapping.observation(observation) is observation
    assert mapping.action(action, observation.state, observation.state) is action


def test_the_stored_steps_rebuild_the_mapping_without_the_preset():
    mapping = build_mapping(["groot-libero", {"resize": 128}], LIBERO)
    stored = json.loads(json.dumps(mapping.steps))
    assert all(isinstance(step, dict) for step in stored)
    assert build_mapping(stored, LIBERO).chain == mapping.chain


def test_the_environments_observation_is_left_as_it_was():
    observation, twin = raw_and_ours(0.1)[1], raw_and_ours(0.1)[1]
    seen = build_mapping(["lerobot-libero"], LIBERO).observation(observation)
    seen.state[:], seen.images["image"][:] = 0, 0
    np.testing.assert_equal(observation.images, twin.images)
    np.testing.assert_equal(observation.state, twin.state)


def test_an_action_of_the_wrong_length_is_the_policys_fault():
    with pytest.raises(PolicyFault, match="takes 7"):
        build_mapping(["groot-libero"], LIBERO).action(np.ones(8), np.ones(9), np.ones(9))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("[openpi]", "Choices: openpi-libero, openvla-libero"),
        ("[flip]", "needs its options"),
        ("[3]", "a preset's name or one transform"),
        ("[{flip: both, resize: 8}]", "a preset's name or one transform"),
        ("[resise: 224]", "Did you mean 'resize'"),
        ("[resize: {size: 224, padd: true}]", "Choices: cameras, size, pad, method"),
        ("[resize: {pad: true}]", "`size`: Field required"),
        ("[resize: 0]", "greater than 0"),
        ("[resize: 100000]", "8192"),
        ("[resize: true]", "valid integer"),
        ("[resize: [3, 224, 224]]", "at most 2"),
        ("[resize: {size: 8, cameras: [front]}]", "Choices: agentview, wrist"),
        ("[resize: {size: 8, cameras: []}]", "at least 1"),
        ("[flip: vertical]", "'left_right', 'top_bottom' or 'both'"),
        ("[pad: 100]", "Use `crop`"),
        ("[crop: 300]", "does not fit"),
        ("[crop: {size: 200, left: 57}]", "does not fit"),
        ("[crop: {size: 200, area: 0.9}]", "one of `size` and `area`"),
        ("[rename: {front: image}]", "Unknown camera 'front'"),
        ("[rename: {wrist: agentview}]", "the same name"),
        ("[openpi-libero, cameras: [wrist]]", "Choices: observation/image"),
        ("[openpi-libero, groot-libero]", "of groot-libero: Unknown camera"),
        ("[state: [eef_pos]]", "Did you mean 'eef_position'"),
        ("[state: [9]]", "a dimension from 0 to 8"),
        ("[state: [padding: 1000000]]", "from 1 to 4096"),
        ("[action: [position, rotation]]", "Missing or repeated: gripper"),
        ("[state_rotation: euler]", "'euler_xyz'"),
        ("[state_rotation: {convention: rot6d, part: eef_position}]", "declares no `rotation`"),
        ("[action_rotation: euler_xyz]", "Give `scale`"),
        ("[gripper: true]", "options by name: open, closed"),
        ("[gripper: {open: 1, closed: 1}]", "must differ"),
        ("[gripper: {open: .nan, closed: 1}]", "finite"),
        ("[gripper: {open: 1, closed: 0, threshold: 0}]", "must lie between"),
        ("[delta: {parts: [position], since: call}]", "mode of 'position' in its Spec is delta"),
        ("[absolute: {part: position, measured_by: eef_position}]", "Give `scale`"),
        ("[absolute: {part: position, measured_by: gripper_qpos, scale: 1}]", "cannot measure"),
        ("[absolute: {part: rotation, measured_by: eef_position, scale: 1}]", "not a rotation"),
    ],
)
def test_a_mistake_is_refused_with_the_choices(steps, message):
    with pytest.raises(InputError, match=re.escape(message)):
        build_mapping(yaml.safe_load(steps), LIBERO)


GRIP = "gripper: {open: 0, closed: 1}"


@pytest.mark.parametrize(
    ("step", "spec", "message"),
    [
        ("resize: 8", Spec(), "no camera"),
        ("state: [0]", Spec(), "does not declare its state"),
        (GRIP, Spec(Layout(7)), "names no parts of its action"),
        (GRIP, Spec(Layout.of(Part("grip"), limit=1)), "declares no `gripper`"),
        (GRIP, Spec(Layout.of(Part("grip", gripper="high_opens"))), "bounds of 'grip' are unknown"),
        (
            "delta: {parts: [arm], since: step}",
            Spec(Layout.of(Part("arm", mode="absolute"))),
            "`measured_by`",
        ),
        (
            "state_rotation: rot6d",
            Spec(state=Layout.of(Part("turn", 3, "deg", rotation="euler_xyz"))),
            "'deg', not 'rad'",
        ),
    ],
)
def test_what_the_spec_does_not_declare_is_never_guessed(step, spec, message):
    with pytest.raises(InputError, match=message):
        build_mapping([yaml.safe_load(step)], spec)


def test_the_manual_lists_every_transform_and_its_examples_build():
    page = (Path(__file__).parents[2] / "docs" / "mapping.md").read_text(encoding="utf-8")
    assert [name for name in TRANSFORMS if f"| `{name}` |" not in page] == []
    studies = [yaml.safe_load(block) for block in re.findall(r"```yaml\n(.*?)```", page, re.S)]
    mappings = [build_mapping(study["policies"][0]["mapping"], LIBERO) for study in studies]
    assert [mapping.spec.action.size for mapping in mappings] == [7, 10]
