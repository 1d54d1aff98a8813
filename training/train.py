"""Trains reference:camera, state, shortcut and copycat. It needs PyTorch and OpenGL.

python training/train.py --checkpoints checkpoints
"""

from __future__ import annotations

import argparse
from pathlib import Path

import yaml
from acting import train_copycat, train_head
from keypoints import train_keypoints
from learning import say
from reading import train_reader
from rollouts import clumsy_teacher, roll_out, tally

from robotrial.core.spec import Array
from robotrial.policies.reference.network import SHIPPED, Weights

_EPISODES = 1200
_KEYPOINT_STEPS = 12_000
_HEAD_STEPS = 20_000
_COPYCAT_STEPS = 4_000
_CHECKPOINTS = (100, 150, 200, 250, 300, 400, 500, 1000, 2000, 4000, 10_000, _HEAD_STEPS)
_ONE_INSTRUCTION = "put the red block in the yellow bowl"


def train(seed: int, effort: float, out: Path, checkpoints: Path | None) -> None:
    def scaled(amount: int) -> int:
        return max(round(effort * amount), 50)

    def save(path: Path, model: str, data: str, steps: int, arrays: dict[str, Array]) -> None:
        factors = {"model": model, "data": data, "training_steps": steps, "training_seed": seed}
        Weights(arrays, factors).save(path)

    eyes = train_keypoints(seed, scaled(_EPISODES), scaled(_KEYPOINT_STEPS))
    episodes = list(roll_out(clumsy_teacher, ("states", seed), scaled(_EPISODES), most_steps=96))
    say(f"Demonstrations: {tally(episodes)}")
    reader = train_reader(seed, episodes)
    steps = scaled(_HEAD_STEPS)
    saves = set(map(scaled, _CHECKPOINTS))
    heads = dict(train_head(seed, episodes, eyes["eye"], steps, saves))
    if checkpoints is not None:
        for step, head in heads.items():
            path = checkpoints / f"step-{step}.npz"
            save(path, "keypoints", "all instructions", step, eyes | reader | head)
        _write_study(checkpoints, list(heads))

    head = heads[steps]
    save(out / "camera.npz", "keypoints", "all instructions", steps, eyes | reader | head)
    blind = {"eye": eyes["eye"]}
    save(out / "state.npz", "true poses", "all instructions", steps, blind | reader | head)
    narrow = train_reader(seed, [each for each in episodes if each.instruction == _ONE_INSTRUCTION])
    save(out / "shortcut.npz", "keypoints", "one instruction", steps, eyes | narrow | head)
    steps = scaled(_COPYCAT_STEPS)
    copycat = train_copycat(seed, scaled(_EPISODES // 4), steps)
    save(out / "copycat.npz", "recent motion", "expert", steps, copycat)
    say(f"Wrote {out}")


def _write_study(folder: Path, steps: list[int]) -> None:
    policies = [
        {"name": f"step-{step}", "policy": "reference:camera", "checkpoint": f"step-{step}.npz"}
        for step in steps
    ]
    study = {"env": "tabletop", "env_args": {"image_size": 96}, "trials": 20, "policies": policies}
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--effort", type=float, default=1.0, help="scales episodes and steps")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="default: the package's weights")
    parser.add_argument("--checkpoints", type=Path, help="a folder for checkpoints and their study")
    train(**vars(parser.parse_args()))
