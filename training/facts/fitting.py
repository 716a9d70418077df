"""Fitting one of the networks that `Network` runs."""

from collections.abc import Iterator, Sequence
from random import Random

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from sessionmem.derive.facts.network import LAYERS, OUTPUTS, VOICES
from sessionmem.derive.facts.vocabulary import BUCKETS, SHAPES, WIDTH, word
from sessionmem.derive.reader.network import Array
from training.facts.examples import Example, Examples

PASSES = 30
_FIRST, _LETTERS, _STATE = 96, 16, 64
_BATCH = 48
_RATE = 8e-3
_DROPOUT = 0.2
_NOISE = 0.3
_HIDDEN_WORDS = 0.04
_HIDDEN_LETTERS = 0.4


class Member(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.grams = nn.Embedding(BUCKETS, _LETTERS, padding_idx=0)
        self.known = nn.Linear(WIDTH + SHAPES + len(VOICES), _FIRST)
        self.letters = nn.Linear(_LETTERS, _FIRST)
        self.lstm = nn.LSTM(_FIRST, _STATE, LAYERS, batch_first=True, bidirectional=True, dropout=_DROPOUT)
        self.output = nn.Linear(2 * _STATE + _FIRST, OUTPUTS["marks"].stop)
        nn.init.zeros_(self.grams.weight)

    def forward(self, batch: Sequence[Example]) -> torch.Tensor:
        """Some words are hidden, wholly or but for their vectors, so that it must learn from what is around them."""
        longest = max(len(one.tokens) for one in batch)
        words = [word(token)[:3] for one in batch for token in one.tokens + ["\n"] * (longest - len(one.tokens))]
        vectors, grams, shapes = (
            torch.from_numpy(np.array(part)).view(len(batch), longest, -1) for part in zip(*words, strict=True)
        )
        voices = torch.tensor([one.voices + [0] * (longest - len(one.voices)) for one in batch])
        draw = torch.rand(len(batch), longest, 1)
        vectors = (vectors.float() + _NOISE * torch.randn(vectors.shape)) * (draw > _HIDDEN_WORDS)
        known = torch.cat([vectors, shapes, functional.one_hot(voices, len(VOICES))], dim=2)
        letters = self.grams(grams).sum(dim=2) * (draw > _HIDDEN_LETTERS)
        first = _thinned(torch.tanh(self.known(known) + self.letters(letters)), _DROPOUT / 2)
        return self.output(_thinned(torch.cat([self.lstm(first)[0], first], dim=2), _DROPOUT))

    def arrays(self) -> dict[str, Array]:
        own = {name: value.detach().numpy() for name, value in self.named_parameters()}
        arrays = {"grams": own["grams.weight"]}
        for name in ("known", "letters", "output"):
            arrays |= {name: own[f"{name}.weight"].T, f"{name} bias": own[f"{name}.bias"][None]}
        for layer in range(LAYERS):
            both = {
                part: np.stack([_gates(own[f"lstm.{part}_l{layer}{way}"]) for way in ("", "_reverse")])
                for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
            }
            arrays[f"inputs {layer}"], arrays[f"states {layer}"] = both["weight_ih"], both["weight_hh"]
            arrays[f"inputs {layer} bias"] = (both["bias_ih"] + both["bias_hh"])[:, None]
        return arrays


def fit(examples: Examples, seed: int, passes: int) -> dict[str, Array]:
    torch.manual_seed(seed)
    member, random = Member(), Random(seed)
    optimiser = torch.optim.AdamW(member.parameters(), weight_decay=0.06, fused=True)
    for number in range(passes):
        batches = list(_batches(examples.one_pass(), random))
        for step, batch in enumerate(batches):
            done = (number + step / len(batches)) / passes
            optimiser.param_groups[0]["lr"] = _RATE * min(done * 20, 1 - done)
            optimiser.zero_grad()
            _loss(member(batch), batch).backward()
            nn.utils.clip_grad_norm_(member.parameters(), 2)
            optimiser.step()
    return member.arrays()


def _thinned(values: torch.Tensor, share: float) -> torch.Tensor:
    """Dropout, of the same units for all of a message's tokens."""
    return values * (torch.rand(len(values), 1, values.shape[2]) > share) / (1 - share)


def _gates(rows: Array) -> Array:
    """From PyTorch's order and scale to those of `Network`."""
    enter, forget, new, leave = np.split(rows, 4)
    return np.concatenate([enter / 2, forget / 2, leave / 2, new]).T


def _batches(examples: list[Example], random: Random) -> Iterator[list[Example]]:
    """Those of one batch are about equally long."""
    examples.sort(key=lambda example: (len(example.tokens), random.random()))
    starts = range(0, len(examples), _BATCH)
    return (examples[start : start + _BATCH] for start in random.sample(starts, len(starts)))


def _loss(odds: torch.Tensor, batch: Sequence[Example]) -> torch.Tensor:
    places = np.full(odds.shape[:2], -100)
    for row, one in enumerate(batch):
        places[row, one.start : len(one.tokens)] = 0
        for target in one.targets:
            places[row, target.first : target.last] = 2
            places[row, target.first] = 1
    columns = odds[..., OUTPUTS["place"]].transpose(1, 2)
    each = functional.cross_entropy(columns, torch.from_numpy(places), reduction="none", label_smoothing=0.02)
    lengths = torch.tensor([len(one.tokens) - one.start for one in batch])
    loss = 1.3 * (each.sum(dim=1) / lengths**0.5).sum()  # A short answer counts for more than its one token.
    binary = functional.binary_cross_entropy_with_logits
    if spans := [(row, target) for row, one in enumerate(batch) for target in one.targets]:
        means = _means(odds, [(row, target.first, target.last) for row, target in spans])
        for name in ("kind", "subject"):
            wanted = torch.tensor([getattr(target, name) for _, target in spans])
            part = functional.cross_entropy(means[:, OUTPUTS[name]], wanted, reduction="sum", label_smoothing=0.03)
            loss += part * (1 if name == "subject" else 0.4)
        wanted = torch.from_numpy(np.array([target.marks for _, target in spans], np.float32))  # NaN if not known
        loss += binary(means[:, OUTPUTS["marks"]], wanted.nan_to_num(), wanted.isfinite().float(), reduction="sum")
    return loss / _BATCH


def _means(odds: torch.Tensor, spans: list[tuple[int, int, int]]) -> torch.Tensor:
    """For each row, first token and end: the mean of those tokens' odds."""
    rows, firsts, lasts = torch.tensor(spans).T
    sums = functional.pad(odds.cumsum(dim=1), (0, 0, 1, 0))
    return (sums[rows, lasts] - sums[rows, firsts]) / (lasts - firsts)[:, None]
