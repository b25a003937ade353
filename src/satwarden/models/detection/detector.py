"""Detection as compiled functions of a block of frames: what the networks perceive, and how that is scored."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.layout import Layout, with_layout_constraint

from satwarden._packing import Array
from satwarden.models.detection import cycles, shapes
from satwarden.models.detection.baseline import Baseline
from satwarden.models.detection.history import History
from satwarden.models.detection.inputs import Frames, Reading, Schema
from satwarden.models.detection.perception import Perception, Signals
from satwarden.models.detection.programs import Bundle, compiled
from satwarden.models.detection.scores import AnomalyScores, Pooling, Thresholds
from satwarden.models.detection.slow import SlowMemory, SlowView, slow_input
from satwarden.models.detection.statistics import Averages, by_channel, joint_terms, stack_statistics, track
from satwarden.trace import RESIDUALS, Trace


class WallClockMemory(NamedTuple):
    slow: SlowMemory
    earlier_cycles: cycles.CycleMemory

    @staticmethod
    def empty(channels: int) -> WallClockMemory:
        return WallClockMemory(SlowMemory.empty(channels), cycles.CycleMemory.empty(channels))


class Memory(NamedTuple):
    """What moves with every frame."""

    history: History
    means: Averages
    slow: WallClockMemory


class Observation(NamedTuple):
    signals: Signals
    statistics: Array  # (frames, tests)
    scores: AnomalyScores

    def needed(self) -> Observation:
        """Without the signals that only the statistics read."""
        spent: Any = dict.fromkeys(
            ("age", "height", "move", "expected_level", "snapshot", "excess", "repeats", "distances", "settled", "mode")
        )
        return self._replace(signals=self.signals._replace(**spent))

    def fetched(self, frames: int) -> Observation:
        """What is needed of the first frames, as NumPy arrays."""
        return jax.tree.map(lambda array: np.asarray(array)[:frames], self.needed())


@dataclass(frozen=True)
class Detector:
    schema: Schema
    perception: Perception
    thresholds: Thresholds
    slow_view: SlowView | None = None
    period_s: float | None = None  # of the orbit, or of the day, where the training data showed one

    def start(self) -> tuple[Memory, Baseline]:
        channels = len(self.schema.monitored)
        history = History.empty(channels, channels + len(self.schema.flag_source))
        memory = Memory(history, Averages.empty(channels), WallClockMemory.empty(channels))
        return memory, Baseline.start(self.thresholds)

    @cached_property
    def perceive(self) -> Callable[[History, Frames], tuple[History, Signals]]:
        return compiled(Perception.__call__, self._weights[0])

    @cached_property
    def score(self) -> Callable[[Baseline, Averages, Signals, Array], tuple[Averages, Array, AnomalyScores]]:
        """Moves the running averages on, and gives the test statistics and the anomaly scores."""
        return compiled(_score, self._weights[1])

    @cached_property
    def observe(self) -> Callable[[Baseline, History, Averages, Frames, Array], tuple[History, Averages, Bundle]]:
        """Both in one call, for a few frames. The bundle holds an `Observation`."""
        return compiled(_observe, self._weights)

    @cached_property
    def _weights(self) -> tuple[Perception, tuple[Pooling, Array]]:
        return jax.device_put((self.perception, (self.thresholds.pooling, self.thresholds.usual_terms)))

    def slow_scores(self, memory: WallClockMemory, readings: Sequence[Reading]) -> tuple[WallClockMemory, np.ndarray]:
        return wall_clock_statistics(self.schema, self.slow_view, self.period_s, memory, readings)

    def related(self, channels: np.ndarray) -> np.ndarray:
        """The channels between which and any of these a fault can spread."""
        links, related = self.thresholds.related, channels.copy()
        related[links[channels]] = True
        return related | channels[links].any(1)

    def no_trace(self) -> Trace:
        channels, flags = (
            np.zeros((0, len(self.schema.monitored)), "f4"),
            np.zeros((0, len(self.schema.flag_source)), "f4"),
        )
        residuals, none = np.zeros((*channels.shape, len(RESIDUALS)), "f4"), np.zeros(0, "f4")
        return Trace(none.astype(int), *[channels] * 4, residuals, channels, flags, none, none.astype(np.int32), none)  # type: ignore[call-arg]

    def trace(self, reading: Reading, signals: Signals, evidence: np.ndarray) -> Trace:
        channels = len(self.schema.monitored)
        low, span = self.schema.low[:channels], self.schema.span[:channels]
        blank = np.where(signals.fresh, np.float32(0), np.float32(np.nan))
        return Trace(
            time_us=reading.time_us,
            measured=reading.measured,
            expected=low + span * (signals.expected + blank),
            spread=span.astype("f4") * (signals.spread + blank),
            level=signals.level + blank,
            residuals=signals.residuals + blank[..., None],
            scores=evidence + blank,
            context=reading.frames.scaled[:, channels:],
            novelty=signals.placement.novelty,
            regime=signals.placement.regime,
            regime_confidence=signals.placement.confidence,
        )


def wall_clock_statistics(
    schema: Schema, view: SlowView | None, period_s: float | None, memory: WallClockMemory, readings: Sequence[Reading]
) -> tuple[WallClockMemory, np.ndarray]:
    """(frames, channels, 3): the departure from earlier cycles, and the slow view's rise and fall."""
    time_us = np.concatenate([reading.time_us for reading in readings])
    values = np.concatenate([slow_input(schema, reading) for reading in readings])
    (slow, earlier), statistics = memory, np.zeros((*values.shape, 3), "f4")
    if period_s:
        earlier, statistics[..., 0] = cycles.departures(period_s, earlier, time_us, values)
    if view:
        slow, statistics[..., 1:] = view(slow, time_us, values)
    return WallClockMemory(slow, earlier), statistics


def _score(
    fitted: tuple[Pooling, Array], baseline: Baseline, means: Averages, signals: Signals, slow: Array
) -> tuple[Averages, Array, AnomalyScores]:
    # Time must come last in memory too, or the search takes five times as long.
    described = with_layout_constraint(jnp.moveaxis(signals.shapes, 0, -1), Layout((0, 1, 2, 3)))
    (pooling, usual_terms), recent = fitted, shapes.distance(described, baseline.prototypes)
    distances = jnp.minimum(jnp.moveaxis(recent, -1, 0), signals.distances)
    means, each = track(means, signals, distances, slow, by_channel(baseline.usual.width))
    statistics = stack_statistics(each, signals, terms := joint_terms(each) / usual_terms)
    ratios = baseline.standing.ratio(baseline.usual, statistics)
    return means, statistics, pooling(ratios, terms[..., 0])


def _observe(
    fitted: tuple[Perception, tuple], baseline: Baseline, history: History, means: Averages, frames: Frames, slow: Array
) -> tuple[History, Averages, Bundle]:
    history, signals = fitted[0](history, frames)
    means, *scored = _score(fitted[1], baseline, means, signals, slow)
    return history, means, Bundle.of(Observation(signals, *scored).needed())
