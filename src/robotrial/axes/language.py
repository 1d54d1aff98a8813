"""Axes that change the instruction and leave the success test as it is."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from robotrial.core.errors import unknown
from robotrial.core.perturbation import Axis, NotApplicable, Setup

_UNRELATED = "fold the towel and put it on the shelf"


def language_axes(
    paraphrases: Mapping[str, Sequence[str]], other_instruction: Callable[[str, str], str | None]
) -> list[Axis]:
    """`other_instruction(task, text)` is one of another task that differs from the text."""
    count = max(map(len, paraphrases.values()), default=1)
    return [
        Axis(
            "paraphrase",
            partial(_reword, paraphrases),
            levels=[f"wording {number + 1}" for number in range(count)],
            alters="instruction",
            family="language",
            about="the same request in other words",
        ),
        Axis(
            "instruction",
            partial(_withhold, other_instruction),
            levels=("empty", "swapped"),
            alters="instruction",
            family="language",
            about="none, or that of another goal: a policy that reads it must do worse",
            probe=True,
        ),
    ]


def _require_instruction(setup: Setup) -> None:
    if not setup.instruction:
        raise NotApplicable("there is no instruction")


def _reword(paraphrases: Mapping[str, Sequence[str]], setup: Setup, level: str) -> None:
    _require_instruction(setup)
    wordings, number = paraphrases.get(setup.task.name, ()), int(level.split()[1])
    if number > len(wordings):
        some = "fewer" if wordings else "no"
        raise NotApplicable(f"the study gives {some} `paraphrases` for the task")
    words = {"instruction": setup.instruction, **setup.scene.words}

    def fill(match: re.Match[str]) -> str:
        if match[1] not in words and not setup.scene.words:
            raise NotApplicable(f"nothing here fills in the paraphrase's {match[0]}")
        if match[1] not in words:
            raise unknown("word in a paraphrase:", match[1], words)
        return words[match[1]]

    setup.instruction = re.sub(r"\{(\w*)\}", fill, wordings[number - 1])


def _withhold(other: Callable[[str, str], str | None], setup: Setup, level: str) -> None:
    _require_instruction(setup)
    if level == "empty":
        setup.instruction = ""
    else:
        own = setup.scene.other_instruction
        setup.instruction = own or other(setup.task.name, setup.instruction) or _UNRELATED
