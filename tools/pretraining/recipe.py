"""From seeds to calibrated weights."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from satwarden.models.diagnosis.features import CaseFeatures
from satwarden.models.diagnosis.network import Weights, initial_weights
from satwarden.models.diagnosis.pretrained import Pretrained
from satwarden.models.diagnosis.probability_calibration import (
    conformal_floor,
    entropy,
    fit_temperature,
    softmax,
    strangeness,
)
from tools.pretraining import descent
from tools.pretraining.batches import batches
from tools.pretraining.cases import FOREIGN, KINDS, LARGEST, Cases

HELD_OUT_SHARE = 0.05
FLAGGED_SHARE = 0.1  # of known faults on held-out systems that are called unfamiliar
LEARNING_RATE = 8e-3
DISTILLING_SHARE = 0.04  # of the training steps


class Scores(NamedTuple):
    """Of cases with at most one fault, along the last axis."""

    logits: np.ndarray  # padded to one length
    right: np.ndarray  # which of them blame the true component
    unknown: np.ndarray
    epistemic: np.ndarray
    kinds: np.ndarray


def pretrain(
    systems: Sequence[Cases],
    steps: int,
    seed: int,
    say: Callable[[str], None],
    left_out: Collection[str] = (),
) -> Pretrained:
    """The first systems are held out for calibration. Faults of the kinds in `left_out` are never seen."""
    unseen = [KINDS.index(kind) for kind in left_out]
    # A double fault records only one of its kinds, so none may stay when a kind is to be unseen.
    systems = [s.pick(~np.isin(s.kinds, unseen) & (s.faults < 2)) for s in systems] if unseen else systems
    held = max(int(HELD_OUT_SHARE * len(systems)), 1)
    rng = np.random.default_rng(seed)
    taught, classes = _classified([system for system in systems[held:] if len(system.kinds)])

    def learn(
        weights: Weights, loss: descent.Loss, stream: Iterator[Cases], steps: int, rate: float, stage: str
    ) -> Weights:
        def report(step: int, value: float) -> None:
            say(f"{stage}: step {step} of {steps}, loss {value:.3f}")

        return descent.descend(weights, loss, stream, steps, rate, seed, report)

    start = initial_weights(rng, systems[0].layout, systems[0].evidence, classes)
    teacher = learn(start, descent.supervised, batches(rng, taught), steps, LEARNING_RATE, "Training")
    one_shape = batches(rng, taught, [LARGEST])  # so few steps are not worth compiling for three
    pupil = learn(
        teacher,
        descent.imitating(teacher),
        one_shape,
        int(steps * DISTILLING_SHARE) + 2,
        LEARNING_RATE / 25,
        "Distilling",
    )
    halved = [{name: array.astype(np.float16) for name, array in weights.items()} for weights in (teacher, pupil)]
    return calibrated(Pretrained(halved[0], halved[1]), systems[:held])


def _classified(systems: Sequence[Cases]) -> tuple[list[Cases], int]:
    """Numbers each kind of fault anew for each site. A tight class for each leaves room between them for new kinds."""
    numbers: dict[tuple[int, str], int] = {}

    def number(kind: int, site: str) -> int:
        return FOREIGN if kind == FOREIGN else numbers.setdefault((kind, site), len(numbers))

    kinds = [np.array(list(map(number, system.kinds, np.asarray(system.sites)))) for system in systems]
    return [system._replace(kinds=own) for system, own in zip(systems, kinds, strict=True)], len(numbers)


def calibrated(network: Pretrained, systems: Sequence[Cases]) -> Pretrained:
    logits, right, unknown, epistemic, kinds = score(network, systems)
    known = kinds >= 0
    temperature = fit_temperature(logits[:, known], right[:, known], 1.0)
    floor = conformal_floor((softmax(logits / temperature) * right).sum(0)[known])
    limit = float(np.quantile(strangeness(unknown, epistemic)[known], 1 - FLAGGED_SHARE))
    return replace(network, temperature=temperature, conformal_floor=floor, strangeness_limit=limit)


def score(network: Pretrained, systems: Sequence[Cases]) -> Scores:
    found = []
    for system in systems:
        cases, owners = system.pick(system.faults < 2), system.layout.owners
        verdicts = network.once(cases.layout, CaseFeatures(*(part.astype(np.float32) for part in cases.evidence)))
        faulty = cases.truth[: len(owners)] | (owners @ cases.truth[len(owners) :] > 0)
        padding = ((0, LARGEST[0] + LARGEST[1] - len(cases.truth)), (0, 0))
        logits = np.pad(verdicts.logits, padding, constant_values=-1e4)
        right = np.pad(np.concatenate([faulty, owners.T @ faulty > 0]), padding)
        epistemic = verdicts.doubt.clip(0, entropy(softmax(logits)))
        found.append(Scores(logits, right, verdicts.unknown, epistemic, cases.kinds))
    return Scores(*(np.concatenate(parts, axis=-1) for parts in zip(*found, strict=True)))
