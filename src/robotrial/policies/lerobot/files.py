"""Finding a checkpoint's folder, and reading what its files say of the training."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from robotrial.core.errors import InputError
from robotrial.core.records import REPLICATE_FACTOR, Factor
from robotrial.core.seeds import digest

Parsed = TypeVar("Parsed", bound=BaseModel)

_MODEL_FOLDER = "pretrained_model"
_PROCESSORS = ("policy_preprocessor.json", "policy_postprocessor.json")
_HUB_ID = re.compile(r"(\w[\w.-]*)/\w[\w.-]*")
# Weights, settings and tokenizers: no code, no pickles and no earlier checkpoints.
_WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
_UNWANTED = ["checkpoints/*", "training_state/*"]


def locate(path_or_hub_id: str, revision: str | None) -> Path:
    """The local folder that holds the weights and both processors, downloaded if need be."""
    if not path_or_hub_id:
        raise InputError("Name the checkpoint, as in lerobot:PATH_OR_HUB_ID.")
    path = Path(path_or_hub_id).expanduser()
    hub_id = _HUB_ID.fullmatch(path_or_hub_id)
    if path.is_dir():
        if revision is not None:
            raise InputError(f"`revision` is for the hub, but {path} is a folder. Remove it.")
    elif hub_id and not Path(hub_id[1]).is_dir():
        path = _download(path_or_hub_id, revision)
    else:
        raise InputError(f"There is no folder {path}. Give a checkpoint's folder, or OWNER/NAME.")
    folder = _model_folder(path).resolve()
    _check_complete(folder)
    return folder


def _download(hub_id: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    try:
        return Path(
            snapshot_download(
                hub_id, revision=revision, allow_patterns=_WANTED, ignore_patterns=_UNWANTED
            )
        )
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise InputError(
            f"There is no folder {hub_id}, and the hub did not give it: {reason} Check the name "
            "and the revision; for a private model, run `hf auth login`."
        ) from error


def _model_folder(path: Path) -> Path:
    """A training output stands for its latest checkpoint."""
    candidates = [path, path / _MODEL_FOLDER]
    for saved in (path / "checkpoints", path):
        numbered = [each for each in saved.glob("*") if each.name.isdecimal()]
        latest = sorted(numbered, key=lambda each: int(each.name))[-1:]
        candidates += [each / _MODEL_FOLDER for each in (saved / "last", *latest)]
    for folder in candidates:
        if (folder / "config.json").is_file():
            return folder
    raise InputError(f"{path} holds no LeRobot checkpoint: there is no config.json.")


def _check_complete(folder: Path) -> None:
    if (folder / "adapter_config.json").is_file():
        raise InputError(
            f"{folder} is a PEFT adapter. Merge it into its base model, and save that."
        )
    if not any(folder.glob("model.safetensors*")):
        raise InputError(f"{folder} has no model.safetensors, the only form of weights read.")
    for name in _PROCESSORS:
        if not (folder / name).is_file():
            raise InputError(
                f"{folder} has no {name}, so its normalisation is unknown. Convert an older "
                "checkpoint with: python -m lerobot.processor.migrate_policy_normalization"
            )


class _Dataset(BaseModel):
    repo_id: str | list[str] | None = None
    revision: str | None = None
    episodes: list[int] | None = None
    exclude_episodes: list[int] | None = None

    def label(self) -> str | None:
        """A choice of episodes is other data than the whole."""
        name = "+".join(self.repo_id) if isinstance(self.repo_id, list) else self.repo_id
        if name is None or not (self.episodes or self.exclude_episodes):
            return name
        choice = digest(sorted(self.episodes or ()), sorted(self.exclude_episodes or ()))
        return f"{name} (episodes {choice[:8]})"


class Training(BaseModel):
    """The part of train_config.json that goes into the record."""

    dataset: _Dataset = _Dataset()
    steps: int | None = None
    seed: int | None = None

    def factors(self) -> dict[str, Factor | None]:
        return {
            "data": self.dataset.label(),
            "training_steps": self.steps,
            REPLICATE_FACTOR: self.seed,
        }


class _Progress(BaseModel):
    step: int | None = None


def read_training(folder: Path) -> Training:
    """With the step at which this checkpoint was saved, where that is known, for the planned."""
    training = _read(Training, folder / "train_config.json")
    if folder.name == _MODEL_FOLDER:
        step = _read(_Progress, folder.parent / "training_state" / "training_step.json").step
        if step is None and folder.parent.name.isdecimal():
            step = int(folder.parent.name)
        if step is not None:
            training.steps = step
    return training


def _read(kind: type[Parsed], path: Path) -> Parsed:
    try:
        return kind.model_validate_json(path.read_bytes()) if path.is_file() else kind()
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"{key}: " for key in first["loc"])
        raise InputError(f"Cannot read {path}: {place}{first['msg']}.") from None
