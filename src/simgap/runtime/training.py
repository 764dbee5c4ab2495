"""The one training loop: seeded, resumable, with early stopping and a time budget."""

import math
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import nn

from simgap.errors import InputError
from simgap.runtime import progress
from simgap.runtime.training_folder import Epoch, TrainingFolder

CHECK_EVERY = 50


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """Training ends at whichever comes first of `epochs`, `patience` and `minutes`."""

    epochs: int = 200
    batch: int = 128
    # Epochs without a lower validation loss.
    patience: int | None = 10
    # For this call. No epoch is begun that would end after it, and one that still runs into it stops there.
    minutes: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch", "patience", "minutes"):
            if (value := getattr(self, name)) is not None and not value > 0:
                raise InputError(f"{name} is {value}", "Give a value above 0.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed}", "Give a value from 0 to 4294967295.")


class Learner(Protocol):
    """What differs between the models that we train. All its state is in `network` and `optimisers`."""

    network: nn.Module
    optimisers: list[torch.optim.Optimizer]
    examples: int

    def step(self, chosen: torch.Tensor) -> Mapping[str, torch.Tensor]:
        """Learn from the examples at these positions, and return the named losses."""

    def validate(self) -> float | None:
        """The loss on held-out examples, or None where no loss says which epoch is best."""

    def export(self, folder: TrainingFolder, epoch: int, best: bool) -> None:
        """Write whatever this epoch leaves for the user."""


@dataclass(frozen=True)
class Fitted:
    history: list[Epoch]
    # Counted from 1. Without validation it is the last.
    best: int
    resumed_after: int
    # "epochs", "patience" or "minutes".
    ended_by: str


def check_rate(rate: float) -> None:
    if not 0 < rate < math.inf:
        raise InputError(f"The learning rate is {rate}", "Give a value above 0, such as 0.0002.")


@torch.no_grad()
def update_mean(mean: nn.Module, network: nn.Module, share: float) -> None:
    """One step of an exponential moving average of the weights: mean += share × (network − mean)."""
    for averaged, current in zip(mean.parameters(), network.parameters(), strict=True):
        averaged.lerp_(current, share)


def fit(learner: Learner, folder: TrainingFolder, schedule: Schedule) -> Fitted:
    """Train, or go on from the last whole epoch in the folder, with the result of an unbroken run."""
    started = time.monotonic()
    history = folder.restore(learner.network, learner.optimisers)
    resumed_after = len(history)
    deadline = started + 60 * schedule.minutes if schedule.minutes else math.inf
    while not (ended_by := _ending(history, resumed_after, schedule, time.monotonic() - started)):
        # Each epoch has its own seed, so no random state needs saving.
        with torch.random.fork_rng():
            torch.manual_seed(int(np.random.SeedSequence([schedule.seed, len(history)]).generate_state(1)[0]))
            history.append(_epoch(learner, schedule.batch, history, deadline))
        # The last step's loss was taken before it changed the weights.
        weights = sum(float(tensor.detach().sum()) for tensor in learner.network.parameters())
        if not all(map(math.isfinite, [*history[-1].losses.values(), history[-1].validation or 0, weights])):
            kept = f"The checkpoint is still that of epoch {_best(history[:-1])}. " if history[:-1] else ""
            remedy = f"{kept}Train into a new folder with a lower learning rate."
            raise InputError(f"the loss turned NaN or infinite in epoch {len(history)}", remedy, folder.path)
        learner.export(folder, len(history), _best(history) == len(history))
        folder.save(learner.network, learner.optimisers, history)
    folder.plot(history, _best(history))
    return Fitted(history, _best(history), resumed_after, ended_by)


def _epoch(learner: Learner, batch: int, history: list[Epoch], deadline: float) -> Epoch:
    started, description = time.monotonic(), f"Epoch {len(history) + 1}"
    if history and history[-1].validation is not None:
        best = _best(history)
        description += f" (best: epoch {best}, validation loss {history[best - 1].validation:.4g})"
    learner.network.train()
    totals: dict[str, torch.Tensor] = {}
    done = 0
    for step, chosen in enumerate(progress(torch.randperm(learner.examples).split(batch), description), 1):
        for name, loss in learner.step(chosen).items():
            totals[name] = totals.get(name, 0) + loss.detach().float() * len(chosen)
        done += len(chosen)
        # Reading a loss waits for the GPU, so look only now and then.
        broken = step % CHECK_EVERY == 0 and not math.isfinite(sum(totals.values()))
        if broken or time.monotonic() > deadline:
            break
    learner.network.eval()
    with torch.no_grad():
        validation = learner.validate()
    losses = {name: float(total) / done for name, total in totals.items()}
    return Epoch(losses, validation, time.monotonic() - started)


def _best(history: list[Epoch]) -> int:
    losses = [epoch.validation for epoch in history if epoch.validation is not None]
    return losses.index(min(losses)) + 1 if losses else len(history)


def _ending(history: list[Epoch], resumed_after: int, schedule: Schedule, seconds: float) -> str | None:
    if schedule.patience and len(history) - _best(history) >= schedule.patience:
        return "patience"
    if len(history) >= schedule.epochs:
        return "epochs"
    done = len(history) - resumed_after
    if schedule.minutes and done and seconds * (done + 1) / done > 60 * schedule.minutes:
        return "minutes"
    return None
