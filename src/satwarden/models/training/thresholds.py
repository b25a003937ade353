"""Measures what each test reaches on held-out training data, from which the shipped network sets its threshold."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from satwarden._accelerator import quick_jit
from satwarden.mission import Mission
from satwarden.models.detection import cycles
from satwarden.models.detection.blocks import EPOCH
from satwarden.models.detection.detector import Detector, WallClockMemory, wall_clock_statistics
from satwarden.models.detection.heads import FOLDS
from satwarden.models.detection.history import LAG
from satwarden.models.detection.perception import Perception, Signals
from satwarden.models.detection.scores import OFF, Pooling, Thresholds
from satwarden.models.detection.shapes import WINDOWS
from satwarden.models.detection.statistics import (
    NEW_SHAPES,
    RUNS,
    SHAPES,
    TEST_STATISTICS,
    WHOLE,
    Averages,
    as_tests,
    by_channel,
    joint_statistics,
    joint_terms,
    of_sources,
    stack_statistics,
    track,
)
from satwarden.models.detection.threshold_network import Network, Reach, traits
from satwarden.models.training import budget, slow_bands, survey
from satwarden.models.training.sweeps import sweep

LONGEST_DAYS = (0.5, 2)  # that the window of a shape, and of an average, may cover
LEAST_RUNS = 16  # of one value that training must have room for, before the longest says anything of the next
_PATTERNS = SHAPES | NEW_SHAPES
_NEEDS = LAG * of_sources("drift", "drift in this mode", "jump", "roughness", "noise")  # samples after a break
_NEEDS[SHAPES] = _NEEDS[NEW_SHAPES] = WINDOWS


class HeldOut(NamedTuple):
    """The training data, as the tests see it out of fold."""

    signals: Signals
    wall_clock: np.ndarray  # (frames, channels, 3)
    sporadic: np.ndarray  # (channels,): counts of rare events
    days: float
    first_look: bool


def calibrate(
    network: Network,
    surveyed: survey.Survey,
    perception: Perception,
    signals: Signals,
    mission: Mission,
    edges: Mapping[str, np.ndarray] | None = None,
) -> tuple[Detector, np.ndarray]:
    """The detector, and the scores (frames, channels) that it gives the training data. `edges` are a first look's."""
    schema, reading, channels = surveyed.schema, surveyed.reading, len(perception.finest)
    slow_view = slow_bands.fit(schema, reading, edges)
    period_s = cycles.period_s(reading.time_us, np.where(signals.fresh, signals.level, np.nan), schema.cadence_s)
    wall_clock = wall_clock_statistics(schema, slow_view, period_s, WallClockMemory.empty(channels), [reading])[1]
    held_out = HeldOut(signals, wall_clock, survey.sporadic(schema), surveyed.days, first_look=edges is not None)
    kin = survey.kinship(mission, schema.names[:channels], perception.neighbours)
    thresholds, scores = _thresholds(network, perception, held_out, kin, mission.detection.false_alarms_per_day)
    return Detector(schema, perception, thresholds, slow_view, period_s), scores


def _thresholds(
    network: Network, perception: Perception, held_out: HeldOut, kin: tuple[np.ndarray, np.ndarray], per_day: float
) -> tuple[Thresholds, np.ndarray]:
    signals, channels = held_out.signals, len(perception.finest)
    statistics, terms = sweep(_track, (), Averages.empty(channels), (signals, held_out.wall_clock))[1]
    least = np.stack([0.05 + 3 * perception.finest, np.full(channels, 0.01), np.ones(channels)], 1)
    terms /= (usual_terms := np.maximum(np.quantile(terms, 0.99, axis=0), least).astype("f4"))
    statistics[:, -terms.shape[-1] :], moved = joint_statistics(terms), terms[..., 0]

    # A fold in which a test had nothing to measure says nothing of what it reaches.
    maxima, measured = _fold_maxima(statistics), _measured(signals)
    maxima = np.where(measured, maxima, maxima.max(0))
    length = min(EPOCH, len(statistics) // 8)
    usual = np.median([statistics[first : first + length].max(0) for first in range(0, len(statistics), length)], 0)
    own = traits(
        perception, signals.fresh.sum(0), _wandering(signals.level) * ~held_out.sporadic, signals.young.mean(0)
    )
    in_use = measured.any(0) & ~_meaningless(maxima, held_out)
    joint = budget.least_joint(per_day, held_out.days)

    def from_folds(maxima: np.ndarray) -> Thresholds:
        typical = np.median(maxima, 0)  # which one faulty fold cannot move
        reach = Reach(typical, maxima.max(0), np.minimum(usual, typical), in_use, own)
        return Thresholds(network, reach, 1.0, usual_terms, kin[0][:, 1:], kin[1], held_out.first_look, joint)

    def scores(thresholds: Thresholds, rows: np.ndarray | slice) -> np.ndarray:
        return sweep(_score, (thresholds.pooling, thresholds.settled), None, (statistics[rows], moved[rows]))[1]

    folds = enumerate(np.array_split(np.arange(len(statistics)), FOLDS))
    unseen = np.concatenate([scores(from_folds(np.delete(maxima, fold, 0)), rows).max(1) for fold, rows in folds])
    factor = budget.factor(network, channels, per_day, unseen, held_out.days)
    thresholds = replace(from_folds(maxima), factor=factor)
    return thresholds, scores(thresholds, slice(None))


@quick_jit
def _track(averages: Averages, rows: tuple[Signals, jax.Array]) -> tuple[Averages, tuple[jax.Array, jax.Array]]:
    """The statistics' sizes, and the terms of the joint ones, which are right only once the usual terms are known."""
    signals, wall_clock = rows
    unlimited = np.full((signals.age.shape[1], len(TEST_STATISTICS)), OFF, "f4")
    averages, means = track(averages, signals, signals.distances, wall_clock, unlimited)
    return averages, (abs(stack_statistics(means, signals, terms := joint_terms(means))), terms)


@quick_jit
def _score(pooling: Pooling, widths: jax.Array, _: None, rows: tuple[jax.Array, jax.Array]) -> tuple[None, jax.Array]:
    return None, pooling(rows[0] / widths, rows[1]).overall


def _fold_maxima(statistics: np.ndarray) -> np.ndarray:
    return np.array([part.max(0) for part in np.array_split(statistics, FOLDS)])


def _measured(signals: Signals) -> np.ndarray:
    """(FOLDS, tests): whether the fold gave the test anything to measure."""
    oldest, settled = _fold_maxima(np.where(signals.fresh, signals.age, -1)), _fold_maxima(signals.settled)
    whole = settled[:, None] | (np.array(WHOLE) != "novelty")
    return np.array([as_tests(ages[:, None] >= _NEEDS, each) for ages, each in zip(oldest, whole, strict=True)])


def _wandering(level: np.ndarray) -> np.ndarray:
    """The share of each channel's variance that lies between eighths of the data."""
    return np.var([part.mean(0) for part in np.array_split(level, 8)], 0) / (level.var(0) + 1e-9)


def _meaningless(maxima: np.ndarray, held_out: HeldOut) -> np.ndarray:
    """Tests that cannot tell a fault from more of the same."""
    level, samples = held_out.signals.level, np.maximum(held_out.signals.fresh.sum(0), 1)
    rests = of_sources("repeats") & (by_channel(maxima.max(0)) > samples[:, None] / LEAST_RUNS)
    # When a sporadic event comes is chance. Only too many of them close together mean something.
    chance = held_out.sporadic[:, None] & ~of_sources("excess")
    # A window of samples that covers days would hold a fault for as long. Those spans are the slow view's.
    spans = np.where(_PATTERNS, _NEEDS, [each.span * (each.span > 4) for each in TEST_STATISTICS]) * ~RUNS
    too_long = np.outer(held_out.days / samples, spans) > np.where(_PATTERNS, *LONGEST_DAYS)
    whole = np.where(np.array(WHOLE) == "novelty", not np.ptp(level, 0).any(), len(samples) < 3)
    return as_tests(rests | chance | too_long, whole)
