"""Telemetry as forecasting reads it: quantities, then a flag for each state of a mode or a condition."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, NamedTuple

import numpy as np

from satwarden._packing import Array, stored_as
from satwarden.channels import Profile

MOST_STATES = 8
MOST_FLAGS = 24
_SHORTEST_SPELL = 4  # frames, on average; a source with only briefer states is a pulse
_JITTER_S = 240
_LATENCY = 3  # frames from a command to the change of state that it brings


class Readings(NamedTuple):
    time_us: np.ndarray
    values: np.ndarray  # (frames, any): the last value held, and NaN where that is stale

    def at(self, wanted_us: np.ndarray, within_us: float) -> np.ndarray:
        """The values in force at these times, and NaN where no frame came lately."""
        rows = np.searchsorted(self.time_us, wanted_us, "right") - 1
        values = self.values[rows]
        values[(rows < 0) | (wanted_us - self.time_us[rows] > within_us)] = np.nan
        return values

    def where(self, kept: np.ndarray) -> Readings:
        return self if kept.all() else Readings(self.time_us[kept], self.values[kept])


class Flag(NamedTuple):
    source: int
    state: str
    low: float  # it is up while its source lies from here to `high`
    high: float
    commanded: bool = False  # its source changes mostly on command
    natural: bool = False  # it comes of itself, as an eclipse does


@dataclass(frozen=True)
class Columns:
    sources: tuple[str, ...]
    monitored: Annotated[int, stored_as("monitored", "judged")]  # how many come before the context
    quantities: Array  # places among the sources
    flags: tuple[Flag, ...]

    @staticmethod
    def of(
        monitored: Sequence[Profile], context: Sequence[Profile], held: Readings, commanded_us: np.ndarray
    ) -> Columns:
        quantities = [place for place, source in enumerate(monitored) if source.kind in ("measurement", "constant")]
        found: list[tuple[Flag, bool]] = []
        for place, source in enumerate((*monitored, *context)):
            if source.states or place >= len(monitored):
                flags, cyclic = _flags(place, source, Readings(held.time_us, held.values[:, place]), commanded_us)
                found += [(flag, cyclic) for flag in flags if flag.commanded or place >= len(monitored)]
        has_cycle = any(cyclic for _, cyclic in found)
        flags = [flag._replace(natural=cyclic if has_cycle else not flag.commanded) for flag, cyclic in found]
        kept = sorted(flags, key=lambda flag: (not flag.natural, not flag.commanded))[:MOST_FLAGS]
        names = tuple(source.name for source in (*monitored, *context))
        return Columns(names, len(monitored), np.array(quantities, int), tuple(kept))

    @property
    def width(self) -> int:
        """The number of quantities, and so the column of the first flag."""
        return len(self.quantities)

    @cached_property
    def places(self) -> np.ndarray:
        """Each column's place among the sources."""
        return np.array([*self.quantities, *(flag.source for flag in self.flags)], int)

    @cached_property
    def names(self) -> list[str]:
        return [self.sources[place] for place in self.places]

    @cached_property
    def natural(self) -> np.ndarray:
        return np.array([flag.natural for flag in self.flags], bool)

    def label(self, flag: Flag) -> str:
        return f"{self.sources[flag.source]} {flag.state}"

    def read(self, held: np.ndarray) -> np.ndarray:
        """From (..., sources) to (..., columns)."""
        values = held[..., self.places].astype(float)
        raw, (low, high) = values[..., self.width :], np.reshape([flag[2:4] for flag in self.flags], (-1, 2)).T
        raw[...] = np.where(np.isnan(raw), np.nan, (raw >= low) & (raw <= high))
        return values

    def mode(self, values: np.ndarray) -> str:
        """The commanded states in one row of columns, such as "mode = SLEW"."""
        raised = zip(self.flags, values[self.width :] == 1, strict=True)
        return ", ".join(self.label(flag) for flag, is_up in raised if is_up and flag.commanded)


def is_periodic(times_us: np.ndarray, share: float) -> bool:
    """Only this share of the intervals need agree, since gaps in the data lengthen them."""
    if len(intervals := np.diff(times_us)) < 3:
        return False
    period = np.median(intervals)
    return bool(np.mean(np.abs(intervals - period) < min(0.04 * period, _JITTER_S * 1e6)) > share)


def _flags(place: int, source: Profile, held: Readings, commanded_us: np.ndarray) -> tuple[list[Flag], bool]:
    """One source's flags, and whether it goes round in a steady cycle."""
    known = ~np.isnan(held.values)
    time_us, values = held.time_us[known], held.values[known]
    flags, changes, cyclic, lasting = [], [], False, False
    for state, low, high in _states(source, values):
        is_up = (values >= low) & (values <= high)
        if len(rows := np.flatnonzero(np.diff(is_up)) + 1):
            lasting |= 2 * min(is_up.sum(), (~is_up).sum()) >= _SHORTEST_SPELL * len(rows)
            flags.append(Flag(place, state, low, high))
            changes.append(rows)
            cyclic |= is_periodic(time_us[rows[is_up[rows]]], 0.6)
    if not lasting:
        return [], False
    rows = np.concatenate(changes)
    before, after = np.searchsorted(commanded_us, time_us[[np.maximum(rows - _LATENCY, 0), rows]], "right")
    commanded = bool(np.mean(after > before) > 0.5 and not cyclic)
    return [flag._replace(commanded=commanded) for flag in flags], bool(cyclic)


def _states(source: Profile, values: np.ndarray) -> Iterator[tuple[str, float, float]]:
    if source.states:
        yield from ((f"= {state}", float(code), float(code)) for code, state in enumerate(source.states[:MOST_STATES]))
    elif len(levels := np.unique(values).tolist()) > MOST_STATES:
        middle = float(np.median(values) / 2 + np.mean(values) / 2)
        yield f"> {middle:.3g}", middle, float(np.finfo(float).max)
    else:
        yield from ((f"= {level:g}", level, level) for level in levels[len(levels) == 2 :])
