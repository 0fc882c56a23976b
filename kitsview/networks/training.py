"""One loop for both networks: AdamW on a cosine schedule, stopped early by validation patients."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from kitsview.core.context import Progress
from kitsview.core.errors import InputError
from kitsview.networks.architectures import build, weights_of
from kitsview.networks.checkpoint import Weights
from kitsview.networks.design import AnyDesign
from kitsview.networks.devices import as_batch, computing, halves

BATCH = 16
_WARM_UP = 0.05
_WEIGHT_DECAY = 0.01

Examples = tuple[NDArray[np.float32], NDArray[Any]]
"""Windowed planes, as examples × slices × rows × columns, and their classes."""


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps: int
    """Batches in an epoch."""
    patience: int
    learning_rate: float
    seed: int

    def share(self, step: int) -> float:
        """Of the learning rate."""
        done = (step + 0.5) / (self.epochs * self.steps)
        return min(done / _WARM_UP, 1) * (1 + math.cos(math.pi * done)) / 2


@dataclass(frozen=True)
class Trained:
    """A training so far."""

    weights: Weights = field(repr=False)
    """Those of the best epoch."""
    training_loss: tuple[float, ...]
    validation_loss: tuple[float, ...]

    @property
    def epochs(self) -> int:
        return len(self.validation_loss)

    @property
    def best_epoch(self) -> int:
        """From 1."""
        return int(np.argmin(self.validation_loss)) + 1


def soft_dice_loss(chances: Tensor, truth: Tensor) -> Tensor:
    """One less the mean soft Dice of the labels. Both are batch × labels × rows × columns.

    The sums run over the whole batch, since most patches lack most labels.
    """
    axes = (0, 2, 3)
    overlap, total = (chances * truth).sum(axes), chances.sum(axes) + truth.sum(axes)
    return 1 - ((2 * overlap + 1) / (total + 1)).mean()


def loss_of(odds: Tensor, classes: Tensor) -> Tensor:
    """Cross-entropy and, of planes, the soft Dice loss besides."""
    logs = odds.float().log_softmax(dim=1)
    # Written out, because cross_entropy does not repeat itself exactly on a GPU.
    truth = functional.one_hot(classes, logs.shape[1]).movedim(-1, 1).to(logs.dtype).contiguous()
    entropy = -(logs * truth).sum(dim=1).mean()
    return entropy + soft_dice_loss(logs[:, 1:].exp(), truth[:, 1:]) if odds.ndim > 2 else entropy


def train(
    design: AnyDesign,
    draw: Callable[[int, np.random.Generator], Examples],
    validation: Examples,
    schedule: Schedule,
    device: str,
    progress: Progress,
    shares: Sequence[float] = (),
) -> Iterator[Trained]:
    """Yields after each epoch. `draw` gives so many augmented examples of training patients.

    A classifier starts from the classes' `shares`, or an early stop would leave it miscalibrated.
    """
    random = np.random.default_rng(schedule.seed)
    torch.manual_seed(schedule.seed)
    network = build(design, device)
    if shares:
        logs = torch.tensor(shares).log()
        network.head.bias.data.copy_(logs[1:] - logs[0])
    optimiser = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimiser, schedule.share)
    so_far = Trained({}, (), ())
    for epoch in range(schedule.epochs):
        total = 0.0
        with computing():
            network.train()
            for step in range(schedule.steps):
                progress((epoch + step / schedule.steps) / schedule.epochs)
                planes, classes = draw(BATCH, random)
                with torch.autocast("cpu", enabled=halves(device)):
                    odds = network(as_batch(planes, device))
                loss = loss_of(odds, torch.from_numpy(classes).to(device).long())
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                rates.step()
                total += loss.item()
            checked = _validation_loss(network, validation, device)
        if not math.isfinite(total + checked):
            raise InputError("The loss grew without bound.", "Lower the learning rate.")
        is_best = checked < min(so_far.validation_loss, default=math.inf)
        so_far = Trained(
            weights_of(network) if is_best else so_far.weights,
            (*so_far.training_loss, total / schedule.steps),
            (*so_far.validation_loss, checked),
        )
        yield so_far
        if so_far.epochs - so_far.best_epoch >= schedule.patience:
            return


def _validation_loss(network: nn.Module, examples: Examples, device: str) -> float:
    planes, classes = examples
    network.eval()
    with torch.inference_mode():
        starts = range(0, len(planes), BATCH)
        odds = torch.cat([network(as_batch(planes[at : at + BATCH], device)) for at in starts])
        return loss_of(odds, torch.from_numpy(classes).to(device).long()).item()
