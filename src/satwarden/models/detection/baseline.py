"""The part of "normal" that follows seasons and ageing, within a budget from the frozen reference.

It moves once an epoch, and learns from an epoch only after the next has passed without an incident on the channel,
so the start of a fault stays out of it.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from satwarden._packing import Array
from satwarden.models.detection.scores import Band, Thresholds
from satwarden.models.detection.shapes import STATISTICS, WINDOWS
from satwarden.models.detection.statistics import (
    GAIN,
    LEVEL,
    NEW_SHAPES,
    OFFSET,
    RANKING,
    SATURATION,
    TEST_STATISTICS,
    WHOLE,
    as_tests,
    by_channel,
    on_every_channel,
)

RECENT_PROTOTYPES = 32
# No band grows past this many times its reference. The tests of a channel's level keep a drift from becoming normal,
# so the others can have more room.
DRIFT_BUDGET = np.where(LEVEL, 2, 4).astype("f4")
SLIGHT = 2.0  # a score below this is within what a band may adapt to
DECAY = 0.98  # of what was seen, each epoch
SETTLING_EPOCHS = 5  # a new stream sets its own reference in these
HEADROOM = 1.5  # a band that is set round what was seen has room for this many times as much
_FAR = 1e6
_NEW_SHAPES = slice(NEW_SHAPES.argmax(), NEW_SHAPES.argmax() + NEW_SHAPES.sum())  # which copies nothing


class Envelope(NamedTuple):
    """The least and most of each test's statistic over some frames."""

    low: Array
    high: Array

    @staticmethod
    def empty(tests: int) -> Envelope:
        return Envelope(np.full(tests, np.inf, "f4"), np.full(tests, -np.inf, "f4"))

    def including(self, statistics: np.ndarray) -> Envelope:
        return Envelope(np.minimum(self.low, statistics.min(0)), np.maximum(self.high, statistics.max(0)))

    def reach(self, band: Band) -> np.ndarray:
        return np.maximum(abs(self.low - band.centre), abs(self.high - band.centre))

    def ratio(self, band: Band, statistics: Array) -> Array:
        """How far statistics lie beyond this envelope and the band's centre, in the band's widths."""
        xp = statistics.__array_namespace__()
        low, high = xp.minimum(self.low, band.centre), xp.maximum(self.high, band.centre)
        return xp.maximum(xp.maximum(statistics - high, low - statistics), 0) / band.width

    def channels(self) -> np.ndarray:
        """Those of which it covers every test."""
        return by_channel(np.isfinite(self.low)).all(-1)

    def joined(self, other: Envelope) -> Envelope:
        return Envelope(np.minimum(self.low, other.low), np.maximum(self.high, other.high))

    def only(self, tests: np.ndarray) -> Envelope:
        return Envelope(np.where(tests, self.low, np.float32(np.inf)), np.where(tests, self.high, np.float32(-np.inf)))

    def band(self, headroom: float, width: np.ndarray) -> Band:
        return Band((self.low + self.high) / 2, headroom * (self.high - self.low) / 2 + width)


class Epoch(NamedTuple):
    """What one epoch has to teach."""

    envelope: Envelope
    strangest: Array  # (channels, spaces, statistics): the shape that was farthest from every prototype
    involved: Array  # (channels,): in an incident at some time

    @staticmethod
    def empty(channels: int) -> Epoch:
        shapes = np.zeros((channels, len(WINDOWS), STATISTICS), "f4")
        return Epoch(Envelope.empty(channels * len(TEST_STATISTICS) + len(WHOLE)), shapes, np.zeros(channels, bool))

    def including(self, statistics: np.ndarray, shapes: np.ndarray) -> Epoch:
        envelope, strangest = self.envelope.including(statistics), self.strangest.copy()
        channel, space = by_channel(envelope.high > self.envelope.high)[:, _NEW_SHAPES].nonzero()
        frame = by_channel(statistics)[..., _NEW_SHAPES][:, channel, space].argmax(0)
        strangest[channel, space] = shapes[frame, channel, space]
        return Epoch(envelope, strangest, self.involved)


class Baseline(NamedTuple):
    reference: Band  # this satellite's own; once it has settled, only a person moves it
    seen: Array  # (tests,): the most that recent healthy epochs reached
    epochs: Array  # (channels,): how many it has learned from
    room: Array  # (tests,): the least width, for those that kept crossing theirs by a little
    accepted: Array  # (tests,): a person set the reference
    usual: Band  # what statistics are measured against
    standing: Envelope  # what the standing incidents have already told; only what lies beyond it is news
    prototypes: Array  # (channels, spaces, statistics, RECENT_PROTOTYPES)
    worth: Array  # (channels, spaces, RECENT_PROTOTYPES): how novel each was, decaying since

    @staticmethod
    def start(thresholds: Thresholds) -> Baseline:
        nothing, epochs = np.zeros_like(thresholds.settled), np.zeros(len(thresholds.groups), np.int32)
        band, standing = Band(nothing, thresholds.initial), Envelope.empty(len(nothing))
        bank = np.full((len(epochs), len(WINDOWS), STATISTICS, RECENT_PROTOTYPES), _FAR, "f4")
        return Baseline(band, nothing, epochs, nothing, nothing > 0, band, standing, bank, 0 * bank[:, :, 0])

    def adapted(self, thresholds: Thresholds, lesson: Epoch, frozen: np.ndarray) -> Baseline:
        """`frozen` channels learn nothing and forget nothing."""
        learning, epochs = ~as_tests(frozen[:, None], frozen.any()), self.epochs + ~frozen
        if self.accepted.any():  # an average that was accepted at its ceiling would follow a widening band to its edge
            learning &= on_every_channel(len(frozen), RANKING, True) | (abs(self.usual.centre) < self.usual.width / 2)
        seen = np.where(learning, np.maximum(DECAY * self.seen, lesson.envelope.reach(self.usual)), self.seen)
        room, wanted = np.where(learning, DECAY * self.room, self.room), thresholds.widths(seen, epochs)
        settling = learning & ~self.accepted & (as_tests(epochs[:, None], epochs.min()) <= SETTLING_EPOCHS)
        own = np.where(settling, np.minimum(wanted, thresholds.initial), self.reference.width)
        width = np.minimum(np.maximum(wanted, np.maximum(room, own * self.accepted)), drift_budget(len(frozen)) * own)
        usual = self.usual._replace(width=np.where(learning, width, self.usual.width))
        moved = self._replace(reference=self.reference._replace(width=own), seen=seen, epochs=epochs, room=room)
        return moved._replace(usual=usual)._with_prototypes(lesson, ~frozen)

    def _with_prototypes(self, lesson: Epoch, learning: np.ndarray) -> Baseline:
        worth = np.where(learning[:, None, None], np.float32(DECAY) * self.worth, self.worth)
        novelty = by_channel(lesson.envelope.high)[:, NEW_SHAPES] * learning[:, None]
        channel, space = (novelty > worth.min(-1)).nonzero()
        prototypes, least = np.array(self.prototypes), worth[channel, space].argmin(-1)
        prototypes[channel, space, :, least] = lesson.strangest[channel, space]
        worth[channel, space, least] = novelty[channel, space]
        return self._replace(prototypes=prototypes, worth=worth)

    def drifted(self) -> np.ndarray:
        """The channels that would have alarmed on their level, had the bands not followed them."""
        return (by_channel(self.seen > self.reference.width) & LEVEL).any(-1)

    def accepting(self, tests: np.ndarray, present: Envelope) -> Baseline:
        """Makes the present level of these tests their reference. Where `present` is empty, that is the usual band."""
        moved = present.low <= present.high
        low, high = (np.where(moved, edge, 0) for edge in present)
        by_channel(low)[:, NEW_SHAPES] = 0  # the new shapes will be learned, and then lie near
        level = Envelope(low, high).band(HEADROOM, self.usual.width)
        # A slow average stopped at its ceiling, and goes on to the wider band's. That must lie well inside the band.
        stopped = on_every_channel(len(self.epochs), ~RANKING, False) & (np.maximum(-low, high) > self.usual.width)
        further = np.sign(level.centre) * np.maximum(abs(level.centre), SATURATION / 2 * level.width)
        level = level._replace(centre=np.where(stopped, further, level.centre))
        # An offset shows in the test of the gain too, as large as itself and with either sign.
        by_channel(level.width)[:, GAIN] += abs(by_channel(level.centre)[:, OFFSET])
        reference = _chosen(tests, _chosen(moved, level, self.usual), self.reference)
        seen, usual = self.seen * ~(tests & moved), _chosen(tests, reference, self.usual)
        return self._replace(reference=reference, seen=seen, accepted=self.accepted | tests, usual=usual)


def drift_budget(channels: int) -> np.ndarray:
    """By test."""
    return on_every_channel(channels, DRIFT_BUDGET, DRIFT_BUDGET.max())


def _chosen(where: np.ndarray, band: Band, otherwise: Band) -> Band:
    return Band(*(np.where(where, new, old).astype("f4") for new, old in zip(band, otherwise, strict=True)))
