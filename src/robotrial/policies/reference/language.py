"""Reads from an instruction what to do, to which thing, and where to take it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robotrial.core.spec import Array
from robotrial.policies.reference.network import Perceptron, Weights
from robotrial.policies.reference.perception import THINGS

SKILLS = ("place", "push", "stack", "open")
CHOICES = (len(SKILLS), len(THINGS), len(THINGS))


class Order(NamedTuple):
    """An index into `SKILLS`, and two into `THINGS`."""

    skill: int
    target: int
    destination: int


class Reader:
    """A classifier. It skips words that it never saw, and with none left it guesses."""

    def __init__(self, weights: Weights) -> None:
        self._vocabulary = weights["vocabulary"].tolist()
        self._network = Perceptron(weights, "reader")

    def __call__(self, instruction: str) -> Order:
        logits = self._network(bag_of_words(words_of(instruction), self._vocabulary))
        return Order(*(int(each.argmax()) for each in np.split(logits, np.cumsum(CHOICES[:-1]))))


def words_of(instruction: str) -> list[str]:
    return re.findall(r"\w+", instruction.lower())


def bag_of_words(words: Sequence[str], vocabulary: Sequence[str]) -> Array:
    """Which known words occur, and how early or late each first does, from −1 to 1."""
    known = [word for word in words if word in vocabulary]
    bag = np.zeros((2, len(vocabulary)), dtype=np.float32)
    for word in set(known):
        bag[:, vocabulary.index(word)] = 1, (2 * known.index(word) + 1) / len(known) - 1
    return bag.ravel()
