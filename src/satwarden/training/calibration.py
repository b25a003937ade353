"""Sets thresholds from out-of-fold statistics, for a budget of false alarms.

A test's *level* is what it reaches in a fold of healthy data. Its threshold is the level times a margin that grows
with how badly the other folds foretold each fold, and with how far the budget reaches beyond the training data.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from satwarden.detection import views
from satwarden.detection.evidence import Band, Thresholds
from satwarden.detection.heads import FOLDS
from satwarden.detection.perception import Perception, Signals
from satwarden.detection.views import VIEWS, WHOLE, by_channel
from satwarden.training.sweeps import sweep


class Family(NamedTuple):
    """What is assumed of a kind of test where the training data cannot tell."""

    margin: float
    leeway: float  # further widths that a new stream may need
    wander: float  # further levels for a channel whose training data is one long drift


RANGE, SHAPE, SHIFT, JUMP = Family(1.9, 1.1, 10), Family(1.6, 8, 4.4), Family(1.16, 6.5, 2), Family(2.15, 0.4, 1.2)
ROUGHNESS, REPEATS = Family(1.3, 7.6, 4), Family(2.8, 0.35, 1.3)
NOVELTY, COMMOTION = Family(1.4, 0.8, 0), Family(0.75, 0.4, 0)
# Each test's family, and the least level of a one-sample or sixteen-sample view of it.
_PRIORS = {
    "excess": (RANGE, 0.27),
    "short shape": (SHAPE, 0.175),
    "long shape": (SHAPE, 0.175),
    "peers": (SHIFT, 4.5),
    "drift": (SHIFT, 4.5),
    "jump": (JUMP, 4.2),
    "roughness": (ROUGHNESS, 0.75),
    "repeats": (REPEATS, 13),
    "novelty": (NOVELTY, 1.0),
    "commotion": (COMMOTION, 3.8),
}
_HEADS = {"peers": 0, "drift": 1, "jump": 2, "roughness": 2}
_SHORTENING = {"peers": 0.29, "drift": 0.45, "roughness": 0.5}  # a longer average's floor falls by this power
AMPLE = 2000  # frames: a unit for the amount of training data
UNSEEN_SHIFT = 0.03  # of its range: what a channel may differ by on another day, after AMPLE frames of training
OFF = 1e9


def calibrate(
    perception: Perception, signals: Signals, kin: tuple[np.ndarray, np.ndarray], days: float, per_day: float
) -> tuple[Thresholds, np.ndarray]:
    """The thresholds, and the evidence (frames, channels) that the training data gives under them."""
    frames, channels = signals.fresh.shape
    means = sweep(_track, (), views.no_means(channels), signals)[1]
    usual_moves = np.maximum(np.quantile(np.abs(means[..., -1]), 0.99, axis=0), 0.05 + 3 * perception.finest)
    statistics = np.abs(views.statistics(means, signals, usual_moves))
    maxima, floors, ignorance = _fold_maxima(statistics), _floors(perception, signals), (AMPLE / frames) ** 0.6
    margin, leeway, wander = (_by_test(channels, column) for column in zip(*_families(), strict=True))

    typical = np.median(maxima, 0)
    level = np.maximum(np.sqrt(typical * np.minimum(maxima.max(0), 3 * typical)), floors)
    level *= 1 + wander * ignorance * views.as_tests(_wandering(signals.level)[:, None], 0) ** 2
    scarcity = 1 + 0.14 * (AMPLE / frames) ** 0.5
    tail = max(1 - 0.047 * np.log(per_day * days), 0.7)
    margins = margin * _surprise(maxima, floors) ** 0.7 * (1 + 0.025 * np.log(channels)) * scarcity * tail
    widths = np.where(_meaningless(maxima, signals), OFF, level * margins)
    # Data so short that its thresholds are wide already needs no leeway on top.
    leeway *= min(ignorance, frames / AMPLE)

    reference = Band(np.zeros_like(widths, "f4"), widths.astype("f4"))
    groups, related = kin
    margins, leeway, usual_moves = (array.astype("f4") for array in (margins, leeway, usual_moves))
    thresholds = Thresholds(reference, margins, leeway, usual_moves, groups, None, related)
    ratios = reference.ratio(statistics)
    pooled = np.median(_fold_maxima(thresholds.pooled(thresholds.signs(ratios))), 0)
    least = np.append(np.full(channels, GROUP_FLOOR), 1.1 + 3.7 * scarcity * (channels / 16) ** 0.5)
    thresholds = replace(thresholds, together=(2.75 * pooled + least).astype("f4"))
    return thresholds, sweep(_weigh, (thresholds,), None, (ratios.astype("f4"), means[..., -1]))[1]


GROUP_FLOOR = 2.5


def certified_per_day(evidence: np.ndarray, days: float) -> float:
    """A conformal bound. Of n exchangeable blocks with k in alarm, the next alarms with chance (k + 1) / (n + 1)."""
    blocks = np.array_split(evidence.max(1), max(len(evidence) // 512, FOLDS))
    alarms = sum(block.max() > 1 for block in blocks)
    return float((alarms + 1) / (len(blocks) + 1) * len(blocks) / days)


@jax.jit
def _track(means: jax.Array, signals: Signals) -> tuple[jax.Array, jax.Array]:
    return views.track(means, signals, signals.distances, np.full((len(means), len(VIEWS)), OFF))


@jax.jit
def _weigh(thresholds: Thresholds, _: None, rows: tuple[jax.Array, jax.Array]) -> tuple[None, jax.Array]:
    return None, thresholds.evidence(*rows).overall


def _families() -> list[Family]:
    return [_PRIORS[source][0] for source in (*(view.source for view in VIEWS), *WHOLE)]


def _by_test(channels: int, by_kind: tuple | list) -> np.ndarray:
    return views.as_tests(np.tile(by_kind[: len(VIEWS)], (channels, 1)), by_kind[len(VIEWS) :]).astype(float)


def _fold_maxima(statistics: np.ndarray) -> np.ndarray:
    return np.array([part.max(0) for part in np.array_split(statistics, FOLDS)])


def _floors(perception: Perception, signals: Signals) -> np.ndarray:
    """Calm training data proves little when it is short, so the floors of residuals sink only as it grows."""
    share, peers = AMPLE / len(signals.level), perception.heads[0].spread
    spreads = [np.median(signals.spread, 0) * np.minimum(head.spread / peers, 1).ravel() for head in perception.heads]
    columns = []
    for source, span in VIEWS:
        floor = np.full(len(peers), _PRIORS[source][1], float)
        if source in _SHORTENING:
            floor *= (16 / span) ** _SHORTENING[source] * min(share, 1) ** 0.25
        if source in _HEADS:
            shift = UNSEEN_SHIFT * share**0.6 / spreads[_HEADS[source]]
            floor = np.maximum(floor, 3 * shift if source == "jump" else views.soften(shift))
        columns.append(floor)
    return views.as_tests(np.stack(columns, 1), [_PRIORS[source][1] for source in WHOLE])


def _wandering(level: np.ndarray) -> np.ndarray:
    """The share of each channel's variance that lies between eighths of the data."""
    return np.var([part.mean(0) for part in np.array_split(level, 8)], 0) / (level.var(0) + 1e-9)


def _surprise(maxima: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """By how much a fold's worst test of a family typically passes the level that the other folds gave it."""
    others = np.array([np.median(np.delete(maxima, fold, 0), 0) for fold in range(FOLDS)])
    ratios, families = maxima / np.maximum(others, floors), _families()
    family = _by_test(len(by_channel(floors)), [families.index(each) for each in families]).astype(int)
    worst = {number: np.median(ratios[:, family == number].max(1)) for number in np.unique(family)}
    return np.maximum([worst[number] for number in family], 1)


def _meaningless(maxima: np.ndarray, signals: Signals) -> np.ndarray:
    """Tests that cannot tell a fault from more of the same."""
    channels = signals.level.shape[1]
    repeats = np.array([view.source == "repeats" for view in VIEWS])
    rests = repeats & (by_channel(maxima.max(0)) > signals.fresh.sum(0)[:, None] / 16)
    return views.as_tests(rests, [not np.ptp(signals.level, 0).any(), channels < 3])
