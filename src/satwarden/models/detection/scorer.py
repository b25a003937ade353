"""The scorer: frames in, an anomaly score for each channel out. A score of 1 is the alarm threshold.

This is all that the engine knows of detection. It keeps a `ScorerState`, a `Summary` or an `Outline` without looking
inside, and may join two summaries with `joined`. So the tests behind the scores can change without it.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice, pairwise
from typing import NamedTuple

import numpy as np

from satwarden.models.detection import summaries
from satwarden.models.detection.baseline import HEADROOM, SETTLING_EPOCHS, SLIGHT, Baseline, Epoch
from satwarden.models.detection.blocks import EPOCH, fitted, padded_to
from satwarden.models.detection.breakdown import NOVELTY, Breakdown
from satwarden.models.detection.detector import Detector, Memory, Observation, WallClockMemory
from satwarden.models.detection.inputs import Frames, Reading
from satwarden.models.detection.perception import Signals
from satwarden.models.detection.programs import Bundle
from satwarden.models.detection.scores import Pooling
from satwarden.models.detection.shapes import WINDOWS
from satwarden.models.detection.statistics import REPEATS, WALL_CLOCK, by_channel, on_every_channel
from satwarden.models.detection.summaries import HOLD, Outline, Summary, only, without

__all__ = [
    "ECHO",
    "HOLD",
    "SLIGHT",
    "Breakdown",
    "Drift",
    "Outline",
    "Scorer",
    "ScorerState",
    "Scores",
    "Summary",
    "only",
    "without",
]

ECHO = WINDOWS[1] - WINDOWS[0] + 4  # frames for which a score may stay up after the sudden score has fallen
# A slow band reaches well past all that was healthy, so a lasting change is over only halfway back to its centre.
_STRICTNESS = np.where(WALL_CLOCK, HOLD / 0.5, 1).astype("f4")
_BLOCKS_AT_ONCE = 8  # for the slow view, which takes few samples, so that most of its cost is that of the call


class ScorerState(NamedTuple):
    memory: Memory
    baseline: Baseline
    epoch: Epoch
    lesson: Epoch | None = None  # the last whole epoch, not yet learned from

    @staticmethod
    def start(detector: Detector) -> ScorerState:
        return ScorerState(*detector.start(), Epoch.empty(len(detector.schema.monitored)))


@dataclass(frozen=True)
class Scores:
    """Of a block of frames. Arrays are (frames, channels), held between samples, and leave out what was reported."""

    overall: np.ndarray
    size: np.ndarray  # by the tests that do not saturate: it ranks the channels
    sudden: np.ndarray  # by the tests that answer within a sample
    moved: np.ndarray  # as a multiple of the channel's usual moves
    signals: Signals
    _statistics: np.ndarray
    _baseline: Baseline
    _pooling: Pooling

    def breakdown(self, rows: int | slice = slice(None)) -> Breakdown:
        return Breakdown(self._baseline.usual.ratio(self._statistics[rows]), self._pooling)

    def summary(self, rows: slice) -> Summary:
        return Summary(self._statistics[rows].min(0), self._statistics[rows].max(0))

    def beyond(self, reported: Summary, rows: slice = slice(None), strict: bool = False) -> np.ndarray:
        """The scores, had only this been reported. Strict ones tell when a lasting change is over."""
        ratios = reported.ratio(self._baseline.usual, self._statistics[rows])
        if strict:
            ratios *= on_every_channel(self.overall.shape[1], _STRICTNESS, np.float32(1))
        return Breakdown(ratios, self._pooling).total

    @property
    def repeats(self) -> np.ndarray:
        """For how many samples each value has not changed."""
        return by_channel(self._statistics)[..., REPEATS]

    @property
    def novelty_gap(self) -> np.ndarray:
        """(frames,): how far the kernel's novelty lies from its threshold, as a fidelity."""
        return _novelty_gap(self._statistics, self._baseline)


class Drift(NamedTuple):
    """At the end of an epoch: the channels whose baseline differs from the frozen reference, and in what way."""

    from_the_start: np.ndarray  # given once, when a new stream has settled
    far: np.ndarray  # the baseline has had to follow them a long way
    still: np.ndarray  # they have not come back
    peaks: Breakdown  # of the epoch, against the new baseline


class _Padded(NamedTuple):
    """A block, at a size that is compiled."""

    length: int
    frames: Frames
    slow_scores: np.ndarray
    slow: WallClockMemory  # after the last of the blocks that were read at once

    @property
    def is_large(self) -> bool:
        return len(self.slow_scores) == EPOCH


class Scorer:
    """Scores one satellite's frames. It replaces `state` as it goes, and never changes what a state holds."""

    def __init__(self, detector: Detector, state: ScorerState) -> None:
        self._detector, self._pooling, self.state = detector, detector.thresholds.pooling, state

    def follow(self, readings: Iterable[Reading]) -> Iterator[Scores]:
        """Takes blocks that end where epochs do. The baseline may be changed between any two."""
        detector, perceived = self._detector, None
        for block, following in pairwise(chain(self._padded(iter(readings)), [None])):
            assert block
            (history, means, _), baseline = self.state.memory, self.state.baseline
            if block.is_large:
                history, signals = perceived or detector.perceive(history, block.frames)
                means, *scored = detector.score(baseline, means, signals, block.slow_scores)
                observed: Observation | Bundle = Observation(signals, *scored)
            else:
                history, means, observed = detector.observe(baseline, history, means, block.frames, block.slow_scores)
            # JAX works in the background, and perception needs no baseline to go on.
            perceived = detector.perceive(history, following.frames) if following and following.is_large else None
            signals, statistics, scores = observed.fetched(block.length)
            epoch = self.state.epoch.including(statistics, signals.shapes)
            self.state = ScorerState(Memory(history, means, block.slow), baseline, epoch, self.state.lesson)
            yield Scores(
                scores.overall, scores.size, scores.sudden, scores.moved, signals, statistics, baseline, self._pooling
            )

    def _padded(self, readings: Iterator[Reading]) -> Iterator[_Padded]:
        slow = self.state.memory.slow
        while stretch := list(islice(readings, _BLOCKS_AT_ONCE)):
            slow, scores = self._detector.slow_scores(slow, stretch)
            for reading in stretch:
                length, frames = len(reading.time_us), fitted(reading.frames)
                yield _Padded(length, frames, padded_to(len(frames.scaled), scores[:length]), slow)
                scores = scores[length:]

    # What a summary shows.

    @property
    def nothing(self) -> Summary:
        """The summary of no frames."""
        return Summary.empty(len(self._baseline.seen))

    def peaks(self, summary: Summary) -> Breakdown:
        return Breakdown(summary.reach(self._baseline.usual) / self._baseline.usual.width, self._pooling)

    def peak_beyond(self, summary: Summary, reported: Summary) -> float:
        """Its highest score anywhere, had only this been reported."""
        scores = Breakdown(reported.ratio(self._baseline.usual, np.stack(summary)), self._pooling)
        return float(max(scores.total.max(), scores.ratios.max()))

    def went_further(self, later: Summary, earlier: Summary) -> np.ndarray:
        """The channels on which it did so by more than their swing."""
        return summaries.went_further(later, earlier, self._baseline.usual)

    def affected(self, summary: Summary, channels: np.ndarray, elsewhere: np.ndarray) -> Summary:
        """The part that is due to these channels, with what they drag along. Those `elsewhere` have another fault."""
        return summaries.affected(summary, channels, elsewhere, self._baseline.usual)

    def outline(self, summary: Summary) -> Outline:
        return summaries.outline(summary, self._baseline.usual)

    def novelty_gap(self, summary: Summary) -> np.ndarray:
        """As `Scores.novelty_gap`, at the highest novelty."""
        return _novelty_gap(summary.high, self._baseline)

    # What has been reported, and is no longer news.

    @property
    def reported(self) -> Summary:
        return self._baseline.standing

    @property
    def reported_channels(self) -> np.ndarray:
        return self._baseline.standing.channels()

    def as_reported(self, summary: Summary, whole: Summary) -> Summary:
        """With a margin, so that only a real worsening lies beyond it. `whole` goes back to the change's start."""
        return summaries.as_reported(summary, whole, self._baseline.usual)

    def receded(self, reported: Summary, present: Summary, channels: np.ndarray) -> Summary:
        """Where more than a slight change has mostly gone back, a return to its old size is news again."""
        return summaries.receded(reported, present, channels, self._baseline.usual)

    def leave_out(self, reported: Iterable[Summary]) -> None:
        """From now on, only what lies beyond all of these scores."""
        self._move_to(self._baseline._replace(standing=reduce(Summary.joined, reported, self.nothing)))

    # The baseline.

    @property
    def accepted_channels(self) -> np.ndarray:
        """Those that are scored from a level that was accepted."""
        return by_channel(self._baseline.usual.centre).any(-1)

    def accept(self, channels: np.ndarray, level: Summary, affected: Summary | None = None) -> None:
        """Makes a level the reference of these channels, and of all that they `affected`.

        With `nothing` for a level, it is the one that the baseline has followed them to.
        """
        tests = summaries.tests_of(channels) | np.isfinite((affected or self.nothing).low)
        self._move_to(self._baseline.accepting(tests, level))

    def give_room(self, first: Outline, second: Outline) -> np.ndarray:
        """Raises the thresholds that both of these crossed, within the drift budget. Returns their channels."""
        before = self._baseline
        self._move_to(before._replace(room=summaries.with_room(before.room, first, second, before.usual)))
        return by_channel(self._baseline.room > before.room).any(-1)

    def end_epoch(self, epochs: int, involved: np.ndarray) -> Drift:
        """The baseline learns, except on the channels that were `involved` in an incident in this epoch or the last."""
        thresholds, epoch = self._detector.thresholds, self.state.epoch._replace(involved=involved)
        lesson = self.state.lesson or epoch
        involved = lesson.involved | involved
        baseline = self._baseline.adapted(thresholds, lesson, involved)
        self.state = ScorerState(self.state.memory, baseline, Epoch.empty(len(involved)), epoch)
        return Drift(
            from_the_start=by_channel(baseline.seen > thresholds.settled).any(-1) & (epochs == SETTLING_EPOCHS),
            far=baseline.drifted() & ~involved.any(),  # in an incident, other channels stray because of it
            still=by_channel(np.maximum(baseline.room, HEADROOM * baseline.seen) > thresholds.settled).any(-1),
            peaks=self.peaks(epoch.envelope),
        )

    @property
    def _baseline(self) -> Baseline:
        return self.state.baseline

    def _move_to(self, baseline: Baseline) -> None:
        self.state = self.state._replace(baseline=baseline)


def _novelty_gap(statistics: np.ndarray, baseline: Baseline) -> np.ndarray:
    """The test reads novelty as a distance, and a kernel's noise is measured on fidelities."""
    threshold = baseline.usual.centre + baseline.usual.width
    novelty, threshold = (-np.expm1(-(each[..., NOVELTY] ** 2)) for each in (statistics, threshold))
    return abs(novelty - threshold)
