"""Watches the neighbours of a channel that has been off, or silent, for long.

The detector works out their expected values from that channel. It allows for that with a wide band, in which a slow
fault of their own could stay for ever. So they are also compared with what the sound channels alone say of them.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from satwarden._packing import Array
from satwarden.engine.incidents.expectations import Expectations
from satwarden.models.detection.blocks import EPOCH
from satwarden.models.detection.scorer import HOLD
from satwarden.models.diagnosis.reference import BLOCK_LOG2, SERIES
from satwarden.models.forecast import robust
from satwarden.models.model import Model
from satwarden.trace import Trace

MARGIN = 8  # healthy scatters, which is twice the furthest that a normal variable goes in weeks
_PARTS = 4  # of an epoch, all of which must be off: what passes sooner is for the other tests
_LATEST = 5  # samples that must agree, or a fault that has just ended would be raised again
_LEAST_EPOCHS = 4  # in which the side effects are learned, where half a standing period holds fewer
_HIGHEST = 1.3  # as the detector's slow averages, it stops just past its threshold
_NEVER = 2**62


class Watch(NamedTuple):
    """Each array ends in the channels. A departure is in healthy scatters of a mean over 16 frames."""

    off_since_us: Array
    accepted: Array  # a person has taken its change as normal, which makes it no better a witness
    lasting: Array  # accepted, or off for half a standing period
    learned: Array  # the share that has passed of the time in which its side effects are learned
    known: Array  # (2, channels): the lowest and highest departure that came with the change; NaN if not watched
    scores: Array  # held until the next epoch ends

    @staticmethod
    def empty(channels: int) -> Watch:
        unwatched, none, zeros = np.full((2, channels), np.nan), np.zeros(channels, bool), np.zeros(channels, "f4")
        return Watch(np.full(channels, _NEVER), none, none, zeros, unwatched, zeros)

    def accepting(self, channels: np.ndarray, dragged: np.ndarray) -> Watch:
        return self._replace(
            accepted=self.accepted | channels,
            learned=self.learned * ~channels,
            known=np.where(channels, np.nan, self.known),
            scores=self.scores * ~(channels | dragged),
        )

    def after(self, model: Model, recent: Trace, faulty: np.ndarray, silent: np.ndarray) -> Watch:
        """After the epoch that ends these frames. A neighbour learns for half a standing period, while it is sound."""
        off, now_us, readers = faulty | silent, recent.time_us[-1], Expectations(model).readers
        half_period_us = model.mission.detection.standing_after_s * 1e6 / 2
        since_us = np.where(off, np.minimum(self.off_since_us, now_us), _NEVER)
        lasting = self.accepted | (now_us - since_us >= half_period_us)
        if not (watched := readers(lasting)).any():
            return Watch.empty(len(off))._replace(off_since_us=since_us, accepted=self.accepted, lasting=lasting)
        learned = self.learned * (watched & ~readers(lasting & ~self.lasting))
        learning = watched & ~off & (learned < 1)
        learned = learned + learning * min(np.ptp(recent.time_us[-EPOCH - 1 :]) / half_period_us, 1 / _LEAST_EPOCHS)
        # A newer fault is left out only while learning. Otherwise an alarm would end as soon as its cause is named.
        departures = _departures(model, recent, lasting | silent | (faulty & learning.any()))
        levels = robust.median(departures.reshape(_PARTS, -1, len(off)).swapaxes(0, 1))
        seen = np.concatenate([self.known, levels, 0 * levels])
        known = np.where(learning, [np.fmin.reduce(seen), np.fmax.reduce(seen)], np.where(watched, self.known, np.nan))
        scores, latest = _beyond(levels, known), _beyond(_latest(departures)[None], known)
        scores = np.where(np.isnan(scores), self.scores, scores).clip(0, np.where(latest > HOLD, _HIGHEST, 1))
        return Watch(since_us, self.accepted, lasting, learned, known, (scores * ~np.isnan(known[0])).astype("f4"))


def _departures(model: Model, recent: Trace, left_out: np.ndarray) -> np.ndarray:
    """(EPOCH, channels), NaN where there is no measurement."""
    reference, series = model.diagnoser.observer.reference, SERIES.index("others")
    found = model.diagnoser.isolator.reconstruct(recent, left_out)
    scatter = found.spread * reference.scatter[BLOCK_LOG2, series] / reference.scatter[0, series]
    is_measured = np.array([each.kind == "measurement" for each in model.detector.schema.monitored])
    return ((recent.measured - found.expected) / np.where(is_measured & (scatter > 0), scatter, np.nan))[-EPOCH:]


def _latest(departures: np.ndarray) -> np.ndarray:
    """The median of each channel's own last samples, as one may be sampled in few of the frames."""
    is_late = np.isfinite(departures[::-1]).cumsum(0)[::-1] <= _LATEST
    return robust.median(np.where(is_late, departures, np.nan))


def _beyond(levels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How far all these levels lie on one side of what is known, where 1 is the alarm threshold."""
    return np.maximum(np.fmin.reduce(levels) - known[1], known[0] - np.fmax.reduce(levels)) / MARGIN
