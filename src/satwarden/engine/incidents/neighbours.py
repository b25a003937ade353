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
_LATEST = 5  # frames that must agree, or a fault that has just ended would be raised again
_LEAST_EPOCHS = 4  # in which the side effects are learned, where half a standing period holds fewer
_HIGHEST = 1.3  # as the detector's slow averages, it stops just past its threshold
_NEVER = 2**62


class Watch(NamedTuple):
    """Each array ends in the channels. A departure is in healthy scatters of a mean over 16 frames."""

    off_since_us: Array
    epochs: Array  # since it had been off for half a standing period
    accepted: Array  # a person has taken its change as normal, which makes it no better a witness
    known: Array  # (2, channels): the lowest and highest departure that came with the change; NaN if not watched
    scores: Array  # held until the next epoch ends

    @staticmethod
    def empty(channels: int) -> Watch:
        unwatched, none = np.full((2, channels), np.nan), np.zeros(channels, bool)
        return Watch(np.full(channels, _NEVER), np.zeros(channels, int), none, unwatched, np.zeros(channels, "f4"))

    def accepting(self, channels: np.ndarray) -> Watch:
        known = np.where(channels, np.nan, self.known)
        return self._replace(accepted=self.accepted | channels, known=known, scores=self.scores * ~channels)

    def aged(self, faulty: np.ndarray, now_us: int, period_us: float) -> Watch:
        since_us = np.where(faulty | self.accepted, np.minimum(self.off_since_us, now_us), _NEVER)
        return self._replace(off_since_us=since_us, epochs=(self.epochs + 1) * (now_us - since_us >= period_us / 2))

    def scored(self, model: Model, recent: Trace, silent: np.ndarray, period_us: float) -> Watch:
        """After the epoch that ends these frames. The second half of a change's first standing period teaches."""
        off, lasting, readers = self.off_since_us < _NEVER, self.epochs > 0, Expectations(model).readers
        is_new = (recent.time_us[-1] - self.off_since_us < period_us) | (self.epochs <= _LEAST_EPOCHS)
        # A newer fault is left out only while learning. Otherwise an alarm would end as soon as its cause is named.
        departures = _departures(model, recent, (off if (lasting & is_new).any() else lasting) | silent)
        levels = robust.median(departures.reshape(_PARTS, -1, len(off)).swapaxes(0, 1))
        seen = np.concatenate([self.known, levels, 0 * levels[:1]])
        known = np.where(readers(lasting & is_new) & ~off, [np.fmin.reduce(seen), np.fmax.reduce(seen)], self.known)
        known = np.where(readers(lasting), known, np.nan)
        scores, latest = _beyond(levels, known), _beyond(robust.median(departures[-_LATEST:])[None], known)
        scores = np.where(np.isnan(scores), self.scores, scores).clip(0, np.where(latest > HOLD, _HIGHEST, 1))
        return self._replace(known=known, scores=(scores * ~np.isnan(known[0])).astype("f4"))


def _departures(model: Model, recent: Trace, left_out: np.ndarray) -> np.ndarray:
    """(EPOCH, channels), NaN where there is no measurement."""
    reference, series = model.diagnoser.observer.reference, SERIES.index("others")
    found = model.diagnoser.isolator.reconstruct(recent, left_out)
    scatter = found.spread * reference.scatter[BLOCK_LOG2, series] / reference.scatter[0, series]
    is_measured = np.array([each.kind == "measurement" for each in model.detector.schema.monitored])
    return ((recent.measured - found.expected) / np.where(is_measured & (scatter > 0), scatter, np.nan))[-EPOCH:]


def _beyond(levels: np.ndarray, known: np.ndarray) -> np.ndarray:
    """How far all these levels lie on one side of what is known, where 1 is the alarm threshold."""
    return np.maximum(np.fmin.reduce(levels) - known[1], known[0] - np.fmax.reduce(levels)) / MARGIN
