"""The PyTorch side: networks that `reference.network` can run, and one training loop."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from robotrial.core.seeds import derive_seed
from robotrial.core.spec import Array


def seeded(*purpose: object) -> np.random.Generator:
    """Seed PyTorch and return a generator. One thread keeps sums in one order."""
    torch.set_num_threads(1)
    torch.manual_seed(derive_seed(*purpose))
    return np.random.default_rng(derive_seed(*purpose))


def stack(*layers: nn.Module) -> nn.Sequential:
    """The layers, with a ReLU between them."""
    return nn.Sequential(*[each for layer in layers for each in (layer, nn.ReLU())][:-1])


def perceptron(*widths: int) -> nn.Sequential:
    return stack(*(nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)))


def descend(
    network: nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float = 3e-3
) -> Iterator[int]:
    """Take the steps on fresh batches, and yield how many are done after each."""
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, rate, total_steps=steps, pct_start=0.05, cycle_momentum=False
    )
    recent = []
    for step in range(1, steps + 1):
        optimiser.zero_grad()
        value = loss()
        value.backward()
        optimiser.step()
        schedule.step()
        recent.append(value.item())
        if step % max(steps // 5, 1) == 0:
            say(f"  step {step}: loss {np.mean(recent):.4f}")
            recent = []
        yield step


def fit(
    network: nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float = 3e-3
) -> None:
    for _ in descend(network, loss, steps, rate):
        pass


def arrays_of(network: nn.Module, name: str) -> dict[str, Array]:
    """For `Weights`, in half precision."""
    items = network.state_dict().items()
    return {f"{name}.{key}": value.numpy().astype(np.float16, order="C") for key, value in items}


def tensor(values: Array) -> torch.Tensor:
    return torch.from_numpy(np.ascontiguousarray(values, dtype=np.float32))


def say(text: str) -> None:
    print(f"[{time.process_time():4.0f} s of CPU] {text}", flush=True)
