"""Finds, in one channel's samples, the stretch that a sentence is about: its worst point, its start and its end."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from satwarden.models.forecast.robust import median

STRETCH = 15  # samples whose median is quoted. Odd, so that the median is a sample


class Before(NamedTuple):
    """Where a channel lay up to some time."""

    time_us: int
    level: float
    departure: float  # from its expected value
    step: float  # its usual change between samples


@dataclass(frozen=True)
class Samples:
    """One channel's, around an incident. A counter's are its rates, and a state's are codes."""

    time_us: np.ndarray
    measured: np.ndarray
    expected: np.ndarray
    spread: np.ndarray
    raw: np.ndarray  # a counter's counts; otherwise as measured

    def __getitem__(self, rows: slice) -> Samples:
        return Samples(*(values[rows] for values in vars(self).values()))

    def __len__(self) -> int:
        return len(self.time_us)

    @property
    def departure(self) -> np.ndarray:
        return self.measured - self.expected

    @property
    def step(self) -> float:
        return float(median(np.abs(np.diff(self.measured)))) if len(self) > 1 else 0.0

    def since(self, time_us: int) -> Samples:
        return self[int(np.searchsorted(self.time_us, time_us)) :]

    def before(self, time_us: int, most: int = STRETCH) -> Before | None:
        if not len(last := self[: int(np.searchsorted(self.time_us, time_us))][-most:]):
            return None
        return Before(int(last.time_us[-1]), float(median(last.raw)), float(median(last.departure)), last.step)


def worst(departure: np.ndarray) -> tuple[int, bool]:
    """The typical sample of the stretch that lies furthest off; or a lone peak far beyond that, and then True."""
    width = min(STRETCH, len(departure) - (len(departure) + 1) % 2)
    first = int(np.abs(np.sort(sliding_window_view(departure, width))[:, width // 2]).argmax())
    lasting = first + int(np.argsort(departure[first : first + width], kind="stable")[width // 2])
    single = int(np.abs(departure).argmax())
    is_lone = bool(abs(departure[single]) > 2 * abs(departure[lasting]))
    return single if is_lone else _reached(departure, lasting), is_lone


def _reached(departure: np.ndarray, middle: int) -> int:
    """A ramp passes through the middle of its last stretch. It has reached the furthest sample there but one."""
    first, side = max(middle - STRETCH // 2, 0), np.sign(departure[middle])
    around = side * departure[first : middle + STRETCH // 2 + 1]
    earlier, later = around[: middle - first], around[middle - first + 1 :]
    if not len(earlier) or len(later) < 3:
        return middle
    noise = median(np.abs(np.diff(around, 2)))
    if not median(earlier) + noise < side * departure[middle] < median(later) - noise:
        return middle
    return middle + 1 + int(np.argsort(later, kind="stable")[-2])


def jump(values: np.ndarray) -> tuple[int, float]:
    """The sample that stands out most from those before it and those after it, and the nearer of their two levels."""
    sides = np.sort(sliding_window_view(np.concatenate([values[:1].repeat(5), values, values[-1:].repeat(5)]), 5))[:, 2]
    before, after = sides[:-6].copy(), sides[6:]
    before[:3] = after[:3]  # what came before the first few is out of view
    around = values.clip(np.minimum(before, after), np.maximum(before, after))
    at = int(np.abs(values - around).argmax())
    return at, float(around[at])


def start(holds: np.ndarray) -> int:
    """The sample from which on this holds most clearly, so that a few exceptions do not cut the stretch short.

    It is the number of samples if there is no such stretch at the end.
    """
    votes = np.append(np.where(holds, 1, -1)[::-1].cumsum()[::-1], 0)
    return len(holds) - int(votes[::-1].argmax())


def last_run(values: np.ndarray) -> int:
    """How many samples at the end are the same."""
    return int(np.append(values[::-1] != values[-1], True).argmax())


def counted(counts: np.ndarray) -> np.ndarray:
    """What a counter has added by each later sample. A leap back to where it had already been adds nothing."""
    highest = np.maximum.accumulate(counts)[:-1]
    return np.where(counts[1:] >= highest, counts[1:] - highest, np.diff(counts).clip(0)).cumsum()


def stall(counts: np.ndarray, due: np.ndarray) -> tuple[int, int]:
    """The ends of the stretch without a fall in which a counter lost the most on what it was due to count."""
    steps = np.diff(counts)
    lag = np.append(0, np.where(steps < 0, -due[-1], np.diff(due) - steps).cumsum())
    last = int((lag - np.minimum.accumulate(lag)).argmax()) or len(counts) - 1
    return last - 1 - int(lag[:last][::-1].argmin()), last
