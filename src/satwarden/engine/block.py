"""One satellite's observed frames, as the tracker reads them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from satwarden._packing import Array
from satwarden.channels.corruption import LONGEST_GLITCH
from satwarden.limits import CRITICAL, WARNING
from satwarden.models.detection.inputs import Reading
from satwarden.models.detection.scorer import Scorer, Scores
from satwarden.models.model import Model
from satwarden.trace import Trace

JOLT_LAG = 24
_JUST_OVER = np.float32(1.01)


class Block(NamedTuple):
    first: int  # the number of its first frame
    reading: Reading
    trace: Trace
    scored: Scores  # as the scorer gave them
    scores: np.ndarray  # (frames, channels), held between samples: with broken limits and dead channels too
    jolts: np.ndarray  # the sudden scores, from JOLT_LAG frames before the first
    breached: np.ndarray  # (frames, channels): past a hard limit, which is an alarm whatever was learned
    warned: np.ndarray  # likewise past a warning limit, or a hard one
    nothing: np.ndarray  # likewise reading nothing, where it always read something

    @staticmethod
    def of(
        model: Model,
        reading: Reading,
        scored: Scores,
        scorer: Scorer,
        first: int,
        jolts: Array,
        levels: np.ndarray,
        watched: Array | None,
    ) -> Block:
        """`watched` are scores from `incidents.neighbours`."""
        warned = levels >= WARNING
        scores = np.maximum(scored.overall, warned * _JUST_OVER)
        if watched is not None:
            scores = np.maximum(scores, watched)
        alarming, nothing = scores > 1, np.abs(reading.measured) < model.nothing_below
        if nothing.any():  # zero may lie too near a channel's least healthy reading for any test to alarm
            nothing &= ~scorer.accepted_channels
            alarming |= nothing & (scored.repeats >= LONGEST_GLITCH) & ~scorer.reported_channels
        if alarming.any():
            dead = alarming & _dead(model, reading, scored.breakdown().stuck > 1)
            scores = np.maximum(scores, dead * np.float32(model.mission.policy.critical_score))
        return Block(
            first=first,
            reading=reading,
            trace=model.detector.trace(reading, scored.signals, scores),
            scored=scored,
            scores=scores,
            jolts=np.concatenate([jolts, scored.sudden]),
            breached=levels == CRITICAL,
            warned=warned,
            nothing=nothing,
        )

    @property
    def young(self) -> np.ndarray:
        """(frames, channels): so soon after a break that the finer tests are not yet at work."""
        return self.scored.signals.young


def _dead(model: Model, reading: Reading, stuck: np.ndarray) -> np.ndarray:
    """Channels that send only fill values, are stuck at zero, or read nothing where they always read something."""
    nothing = np.abs(reading.measured) <= model.nothing_below
    return reading.failed[:, : len(model.channels)] | (nothing & (stuck | (model.nothing_below > 0)))
