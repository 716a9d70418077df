"""Fitting one network, once for each fold that is left out and once on everything."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch.nn import functional

from sessionmem.derive.reader.network import Array, Signals, table

Arrays = dict[str, Array]
Loss = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]
"""From the members' log odds, the targets and the weights of a batch."""


@dataclass
class Cases:
    """Rows to learn from. `weights` has a value for each target; 0 says that the target is not known."""

    fold: int
    signals: Array
    targets: Array
    weights: Array

    @classmethod
    def of(cls, fold: int, signals: Signals, targets: Array, weights: Array | float = 1) -> "Cases":
        targets = np.asarray(targets, np.float32).reshape(len(targets), -1)
        return cls(fold, table(signals), targets, np.broadcast_to(np.asarray(weights, np.float32), targets.shape))


@dataclass(frozen=True)
class Recipe:
    widths: tuple[int, int] = (64, 32)
    members: int = 3
    steps: int = 1500
    batch: int = 512
    decay: float = 0.1
    noise: float = 0.3


def each_target(odds: torch.Tensor, targets: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    return functional.binary_cross_entropy_with_logits(odds, targets.expand_as(odds), weights.expand_as(odds))


def fit(name: str, cases: Sequence[Cases], recipe: Recipe, without: int, loss: Loss = each_target) -> Arrays:
    """The arrays that `Model.odds` runs, learnt from all folds but one."""
    kept = [one for one in cases if one.fold != without]
    signals, targets, weights = (
        np.concatenate([getattr(one, part) for one in kept]) for part in ("signals", "targets", "weights")
    )
    rows = signals.reshape(-1, signals.shape[-1])
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + 0.1
    inputs, wanted, weighed = (torch.from_numpy(part) for part in ((signals - mean) / scale, targets, weights))
    torch.manual_seed(without)
    sizes = [rows.shape[1], *recipe.widths, targets.shape[-1]]
    layers = [(torch.randn(recipe.members, n, m) * 0.5 / n**0.5).requires_grad_() for n, m in pairwise(sizes)]
    biases = [torch.zeros(recipe.members, 1, size) for size in sizes[1:]]
    rate = ((targets * weights).reshape(-1, sizes[-1]).sum(axis=0) + 1) / (
        weights.reshape(-1, sizes[-1]).sum(axis=0) + 2
    )
    biases[-1] += torch.logit(torch.from_numpy(rate))
    groups = [{"params": layers, "weight_decay": recipe.decay}, {"params": [one.requires_grad_() for one in biases]}]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=recipe.steps, pct_start=0.1)
    for _ in range(recipe.steps):
        batch = torch.randint(len(inputs), (recipe.batch,))
        values = inputs[batch].reshape(-1, sizes[0])
        values = values + recipe.noise * torch.randn_like(values)
        for layer, bias in zip(layers, biases, strict=True):
            values = values @ layer + bias
            values = values if layer is layers[-1] else values.relu()
        optimiser.zero_grad()
        loss(values.reshape(recipe.members, *wanted[batch].shape), wanted[batch], weighed[batch]).backward()
        optimiser.step()
        schedule.step()
    arrays = {f"{name} mean": mean, f"{name} scale": scale}
    for depth, (layer, bias) in enumerate(zip(layers, biases, strict=True)):
        arrays |= {f"{name} weights {depth}": layer.detach().numpy(), f"{name} bias {depth}": bias.detach().numpy()}
    return arrays
