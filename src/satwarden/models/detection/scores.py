"""Turns test statistics into anomaly scores, by weighing them against their thresholds, alone and together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import equinox as eqx
import numpy as np

from satwarden._packing import Array
from satwarden.models.detection.statistics import (
    RANKING,
    SUDDEN,
    WALL_CLOCK,
    WHOLE,
    by_channel,
    of_sources,
    on_every_channel,
)
from satwarden.models.detection.threshold_network import Network, Reach

OFF = 1e9  # the width of a test that is not in use
SETTLED = 16  # epochs, after which a stream is no longer new
_RESIDUALS = of_sources("peers", "drift", "snapshot")
_GROSS_RESIDUAL, _GROSS_REACH = np.float32(6), np.float32(4)  # about 11 spreads, and times the furthest in health


class Band(NamedTuple):
    """Where each test's statistic may lie. Its ratio is 1 at the edge."""

    centre: Array
    width: Array

    def ratio(self, statistics: Array) -> Array:
        return abs(statistics - self.centre) / self.width


class AnomalyScores(NamedTuple):
    """Multiples of the alarm threshold. A channel's stay as they are until its next sample."""

    overall: Array  # (frames, channels)
    size: Array  # likewise, by the statistics that do not saturate: it ranks the channels
    sudden: Array  # likewise, by the statistics that answer within a sample
    moved: Array  # (frames, channels), as a multiple of the channel's usual moves


class Pooling(eqx.Module):
    """Scores from the tests' ratios. They rise with every ratio, and double when all ratios do."""

    pools: Array
    support: Array
    groups: Array  # (channels, few): the others whose weak signs add to each one's own

    def alone(self, ratios: Array) -> Array:
        """From a channel's ratios, on the last axis: the 8-norm of them and of their pools."""
        xp = ratios.__array_namespace__()
        signs = ratios, ratios @ self.pools
        loudest = xp.maximum(*(each.max(-1) for each in signs)) + 1e-6
        own, pooled = (xp.square(xp.square(xp.square(each / loudest[..., None]))).sum(-1) for each in signs)
        return loudest * (own + pooled).clip(min=1e-6) ** (1 / 8)

    def supported(self, own: Array) -> Array:
        """The strongest of related channels gains from the next. The others do not, or one fault would alarm all."""
        others = own[..., self.groups].max(-1, initial=0)
        return own + self.support * others * (own >= others)

    def __call__(self, ratios: Array, moved: Array) -> AnomalyScores:
        """What is found of the whole spacecraft goes to the channels in proportion to their own part in it."""
        xp, statistics, whole = ratios.__array_namespace__(), by_channel(ratios), ratios[:, -len(WHOLE) :]
        own, moving = self.alone(statistics), WHOLE.index("moving together")
        together = whole[:, moving, None] * _shares(xp.log(moved.clip(min=1)))
        shared = (whole * (np.arange(len(WHOLE)) != moving)).max(1, keepdims=True) * _shares(own)
        size, sudden = (xp.maximum((statistics * chosen).max(-1), together) for chosen in (RANKING, SUDDEN))
        return AnomalyScores(xp.maximum(self.supported(own), xp.maximum(shared, together)), size, sudden, moved)


@dataclass(frozen=True)
class Thresholds:
    network: Network  # each model holds a copy, so that its runs replay the same under later releases
    reach: Reach
    factor: float  # on all that the network gives, for the budget of false alarms
    usual_terms: Array  # (channels, 3): of the tests of many channels at once
    groups: Array
    related: Array  # (channels, few), filled up with the channel itself: a fault can spread between these
    first_look: bool = False  # the slow view's bands were then set on all that they will see, and stay as they are
    least_joint: float = 0.0  # times their typical reach: a floor for the tests of the whole spacecraft

    def widths(self, seen: np.ndarray, epochs: np.ndarray) -> np.ndarray:
        """Each test's threshold, in a stream where it has lately reached `seen`, over `epochs` of each channel."""
        widths = self.factor * self.network.widths(self.reach, self._described, seen, epochs.astype("f4"))
        by_channel(widths)[:, WALL_CLOCK] *= not self.first_look
        # Residuals are softened, so the wide margin that short training calls for would come to hundreds of spreads.
        gross = np.maximum(_GROSS_REACH * np.maximum(self.reach.highest, seen), _GROSS_RESIDUAL)
        widths = np.where(on_every_channel(len(self.groups), _RESIDUALS, False), np.minimum(widths, gross), widths)
        return np.where(self.reach.in_use, np.maximum(widths, self._least), np.float32(OFF))

    @cached_property
    def initial(self) -> np.ndarray:
        """Those of a new stream, which may differ from the training data from its first frame on."""
        widths = self.widths(0 * self.reach.typical, np.zeros(len(self.groups)))
        # But a channel that disagrees with the others must be raised, or its fault would be learned as normal.
        strict = on_every_channel(len(self.groups), of_sources("snapshot"), False) & bool(self.groups.size)
        return np.where(strict, np.minimum(widths, self.settled), widths)

    @cached_property
    def settled(self) -> np.ndarray:
        """Those of a stream that has proved to be like the training data."""
        return self.widths(self.reach.typical, np.full(len(self.groups), SETTLED))

    @cached_property
    def pooling(self) -> Pooling:
        return Pooling(self.network.pools, self.network.support, self.groups)

    @cached_property
    def _least(self) -> np.ndarray:
        joint = on_every_channel(len(self.groups), False, True) * self.reach.typical * np.float32(self.least_joint)
        return np.maximum(joint, self.network.least(len(self.groups)))

    @cached_property
    def _described(self) -> np.ndarray:
        return self.network.described(self.reach)


def _shares(parts: Array) -> Array:
    return parts / (parts.max(1, keepdims=True) + 1e-9)
