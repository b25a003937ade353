"""The slow view: where each channel has lain over the last hours, days and weeks of wall-clock time.

Time is cut into cells of several lengths, and a channel gives one sample to each cell in which it is heard. A window is
its last 16 such samples. So a window covers about the same time whether the telemetry is continuous, comes in passes
or is a daily mean, and it only grows longer where the telemetry is sparser than its cells.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from satwarden._packing import Array
from satwarden.models.detection.inputs import Reading, Schema

CELLS_S = (300, 2700, 21_600, 172_800)  # so windows span 80 minutes, 12 hours, 4 days and 32 days
WINDOW = 16
STATISTICS = ("floor", "median", "ceiling")  # the second lowest and highest, so that one wild sample moves none
_CELLS_US = np.array(CELLS_S)[:, None] * 10**6
_PRESENT = 6  # samples
_GOLDEN = (5**0.5 - 1) / 2


class SlowMemory(NamedTuple):
    cells: Array  # (scales, channels): the last in which each channel gave a sample
    windows: Array  # (scales, channels, WINDOW), NaN until filled
    recent: Array  # (channels, WINDOW): the cells of the shortest window
    scores: Array  # (channels, 2)

    @staticmethod
    def empty(channels: int) -> SlowMemory:
        cells = np.full((len(CELLS_S), channels), -(2**62))
        windows = np.full((*cells.shape, WINDOW), np.nan, "f4")
        return SlowMemory(cells, windows, windows[0].astype(float), np.zeros((channels, 2), "f4"))


class Windows(NamedTuple):
    """As of each frame at which some window took a sample."""

    rows: np.ndarray
    statistics: np.ndarray  # (rows, channels, scales, STATISTICS), NaN until the window is full
    taken: np.ndarray  # (rows, channels, scales)
    covered: np.ndarray  # (rows, channels): how many cells the shortest window spans
    present: np.ndarray  # (rows, channels, STATISTICS): of the shortest window, less extremes that have passed


def slow_input(schema: Schema, reading: Reading) -> np.ndarray:
    """The scaled channels. A counter's reset is an event, and says nothing of its level."""
    values = reading.frames.scaled[:, : len(schema.monitored)]
    return np.where(schema.is_counter & (reading.measured < 0), np.float32(np.nan), values)


def advance(memory: SlowMemory, time_us: np.ndarray, values: np.ndarray) -> tuple[SlowMemory, Windows | None]:
    """`values` is (frames, channels), NaN where not sampled. None if no window took a sample."""
    cells = _cells(time_us)
    if not len(time_us) or (cells[:, -1:] <= memory.cells).all():
        return memory, None
    # Only a frame that begins a cell, or that has a channel which the one before lacked, can give a sample.
    blank = np.isnan(values)
    rows = np.flatnonzero(np.concatenate([[True], np.diff(cells).any(0) | (blank[:-1] > blank[1:]).any(1)]))
    heard_in = np.where(blank[rows], memory.cells[:, None], cells[:, rows, None])
    latest = np.maximum.accumulate(np.concatenate([memory.cells[:, None], heard_in], 1), 1)
    taken = latest[:, 1:] > latest[:, :-1]
    if not (some := taken.any((0, 2))).any():
        return memory, None
    rows, taken = rows[some], taken[:, some].swapaxes(1, 2)  # (scales, channels, rows)
    statistics, windows = np.empty((len(rows), values.shape[1], len(CELLS_S), len(STATISTICS)), "f4"), []
    for scale, own in enumerate(taken):
        each, at = _slid(memory.windows[scale], values[rows].T, own)
        statistics[:, :, scale] = summary(np.sort(each))[at]
        if not scale:
            latest_few = np.sort(each[..., -_PRESENT:])[at]
        windows.append(each[at[0], at[1][-1]])
    spans, at = _slid(memory.recent, latest[0, 1:][some].T, taken[0])
    moved = SlowMemory(latest[:, -1].copy(), np.array(windows), spans[at[0], at[1][-1]], memory.scores)
    present = statistics[:, :, 0].copy()
    present[..., 0], present[..., -1] = (
        np.maximum(present[..., 0], latest_few[..., 0]),
        np.minimum(present[..., -1], latest_few[..., -1]),
    )
    return moved, Windows(rows, statistics, taken.T, (spans[..., -1] - spans[..., 0])[at], present)


def _slid(window: np.ndarray, new: np.ndarray, taken: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
    """Every window (channels, positions, WINDOW) as the taken values enter, and an index of them by row and channel."""
    count, (channel, row) = taken.cumsum(1), np.nonzero(taken)
    series = np.full((len(new), WINDOW + count.max()), np.nan, window.dtype)
    series[:, :WINDOW], series[channel, WINDOW - 1 + count[channel, row]] = window, new[channel, row]
    return sliding_window_view(series, WINDOW, 1), (np.arange(len(new)), count.T)


@dataclass(frozen=True)
class SlowView:
    """Arrays are (channels, scales, STATISTICS), in the channels' scaled units."""

    centre: Array
    above: Array  # how far a statistic may rise from there; infinite where training was too short to tell
    below: Array
    covered: Array  # (2, channels): the least and most cells that the shortest window may span
    # Sampled otherwise than in training, as in passes, a window may see only one part of the orbit. Then these apply.
    wide_above: Array
    wide_below: Array

    def __call__(self, memory: SlowMemory, time_us: np.ndarray, values: np.ndarray) -> tuple[SlowMemory, np.ndarray]:
        """Scores (frames, channels, 2), for a rise and for a fall. 1 is the alarm threshold."""
        moved, windows = advance(memory, time_us, values)
        if windows is None:
            return memory, memory.scores[None].repeat(len(time_us), 0)
        scores = np.concatenate([memory.scores[None], self.scores(windows)])
        return moved._replace(scores=scores[-1].copy()), scores[windows.rows.searchsorted(range(len(time_us)), "right")]

    def scores(self, windows: Windows) -> np.ndarray:
        """A long window counts only as far as the present still agrees, so an incident clears soon after its fault."""
        long, short = windows.statistics - self.centre, windows.present[:, :, None] - self.centre
        alike = ((windows.covered >= self.covered[0]) & (windows.covered <= self.covered[1]))[..., None, None]
        rise = np.minimum(long, short) / np.where(alike, self.above, self.wide_above)
        fall = -np.maximum(long, short) / np.where(alike, self.below, self.wide_below)
        return np.stack([np.fmax.reduce(each, (-2, -1), initial=0) for each in (rise, fall)], -1)

    @property
    def longest_s(self) -> np.ndarray:
        """For each channel, the least time that its longest window in use covers; 0 if it has none."""
        return (np.isfinite(self.wide_above).any(-1) * np.array(CELLS_S) * WINDOW).max(-1)


def _cells(time_us: np.ndarray) -> np.ndarray:
    """(scales, frames). Each cell begins at another phase, or its samples could keep step with an orbit."""
    whole, part = np.divmod(time_us, _CELLS_US)
    return whole - (part < whole * _GOLDEN % 1 * _CELLS_US)


def summary(ordered: np.ndarray) -> np.ndarray:
    """The STATISTICS of sorted windows."""
    middle = (ordered[..., WINDOW // 2 - 1] + ordered[..., WINDOW // 2]) / 2
    return np.stack([ordered[..., 1], middle, ordered[..., -2]], -1) + 0 * ordered[..., -1:]  # NaN sorts last
