"""Trains the reader on the instructions that come with the demonstrations."""

from __future__ import annotations

import numpy as np
import torch
from learning import arrays_of, fit, perceptron, say, seeded, tensor
from rollouts import Episode, order_of
from torch.nn.functional import cross_entropy

from robotrial.core.spec import Array
from robotrial.policies.reference.language import CHOICES, bag_of_words, words_of

_STEPS = 600
_BATCH = 32
_WORD_DROPOUT = 0.15


def train_reader(seed: int, episodes: list[Episode]) -> dict[str, Array]:
    rng = seeded("reader", seed)
    sentences = [words_of(episode.instruction) for episode in episodes]
    orders = torch.tensor([order_of(episode.snapshots[0]) for episode in episodes])
    vocabulary = sorted({word for sentence in sentences for word in sentence})
    say(f"Reader: {len(set(map(tuple, sentences)))} instructions, {len(vocabulary)} words")
    network = perceptron(2 * len(vocabulary), 64, sum(CHOICES))

    def loss() -> torch.Tensor:
        chosen = rng.integers(len(sentences), size=_BATCH)
        heard = ([word for word in sentences[i] if rng.random() > _WORD_DROPOUT] for i in chosen)
        logits = network(tensor(np.array([bag_of_words(words, vocabulary) for words in heard])))
        pairs = zip(logits.split(CHOICES, dim=1), orders[chosen].T, strict=True)
        return torch.stack([cross_entropy(*pair) for pair in pairs]).sum()

    fit(network, loss, _STEPS, rate=2e-2)
    return arrays_of(network, "reader") | {"vocabulary": np.array(vocabulary)}
