"""Telemetry, commands and labels, in the one form that every reader ends in."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property

import numpy as np
import polars as pl

from satwarden.units import conversion

TIME = "time"
CLOCK = pl.Datetime("us", "UTC")
FEW_ROWS = 8  # up to here, Python walks the values faster than Polars starts a query
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def moment(time_us: int) -> datetime:
    return _EPOCH + timedelta(microseconds=int(time_us))


def microseconds(time: datetime) -> int:
    return (time - _EPOCH) // timedelta(microseconds=1)


def as_text(numbers: pl.Series) -> pl.Series:
    """Numeric codes as the text states that they stand among: 51.0 is "51"."""
    return numbers.cast(pl.String).str.strip_suffix(".0")


def without_nulls(column: pl.Series) -> pl.Series:
    """`drop_nulls` starts a query even where there are none, which adds up over thousands of channels."""
    return column.drop_nulls() if column.has_nulls() else column


@dataclass(frozen=True)
class Telemetry:
    """A stretch of one satellite's telemetry.

    `frame` starts with a strictly increasing `time` column of type `CLOCK`. Every other column is a channel:
    Float64 for a measurement, String for a text state. Null means not sampled, so each channel keeps its own cadence.
    """

    frame: pl.DataFrame
    units: Mapping[str, str] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.frame.height

    def __getitem__(self, rows: slice) -> Telemetry:
        return replace(self, frame=self.frame[rows])

    @property
    def channels(self) -> list[str]:
        return self.frame.columns[1:]

    @cached_property
    def time_us(self) -> np.ndarray:
        return self.frame.get_column(TIME).to_numpy().view(np.int64)

    def in_units(self, wanted: Mapping[str, str]) -> Telemetry:
        """With each channel converted to its wanted unit where the two differ in size, as mA and A do."""
        sizes = {
            name: size
            for name, unit in self.units.items()
            if (size := conversion(unit, wanted[name]) if wanted.get(name, unit) != unit else None)
            and self.frame.schema.get(name) == pl.Float64
        }
        if not sizes:
            return self
        frame = self.frame.with_columns(self.frame[name] * size for name, size in sizes.items())
        return Telemetry(frame, {**self.units, **{name: wanted[name] for name in sizes}})

    def renamed(self, names: Mapping[str, str]) -> Telemetry:
        if not names:
            return self
        units = {names.get(name, name): unit for name, unit in self.units.items()}
        return Telemetry(self.frame.rename(dict(names)), units)

    def intervals_s(self, channel: str) -> np.ndarray:
        """Seconds between the channel's own samples."""
        return np.diff(self.time_us[self.frame[channel].is_not_null().to_numpy()]) / 1e6


@dataclass(frozen=True)
class Commands:
    """A command log: `time` (`CLOCK`, sorted) and `command` (String). Empty means that none were sent."""

    frame: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={TIME: CLOCK, "command": pl.String}))
    unknown_us: tuple[tuple[int, int], ...] = ()  # spans (after, until] in which it does not tell what was sent

    @cached_property
    def time_us(self) -> np.ndarray:
        return self.frame.get_column(TIME).to_numpy().view(np.int64)

    def between(self, after_us: int, until_us: int) -> Commands:
        first, last = np.searchsorted(self.time_us, [after_us, until_us], side="right")
        unknown_us = ((max(after, int(after_us)), min(until, int(until_us))) for after, until in self.unknown_us)
        return Commands(self.frame[int(first) : int(last)], tuple(span for span in unknown_us if span[0] < span[1]))

    def unknown_during(self, spans_us: Iterable[tuple[int, int]]) -> Commands:
        """Without the commands of these spans, in which it then does not say that none were sent either."""
        marked = Commands(self.frame, (*self.unknown_us, *spans_us))
        return replace(marked, frame=self.frame.filter(marked.knows(self.time_us))) if marked.unknown_us else self

    def knows(self, time_us: np.ndarray) -> np.ndarray:
        if not self.unknown_us:
            return np.ones(len(time_us), bool)
        begun, ended = (edges_us.searchsorted(time_us) for edges_us in np.sort(self.unknown_us, 0).T)
        return begun == ended

    def shifted(self, shift_us: int) -> Commands:
        frame = self.frame.with_columns(pl.col(TIME) + pl.duration(microseconds=shift_us))
        return Commands(frame, tuple((after + shift_us, until + shift_us) for after, until in self.unknown_us))

    def listed(self, after_us: int = -(2**62), until_us: int = 2**62) -> list[tuple[int, str]]:
        """The time and text of each."""
        first, last = self.time_us.searchsorted((after_us, until_us), "right").tolist()
        if first == last:
            return []
        texts = self.frame.get_column("command").slice(first, last - first).to_list()
        return [(time_us, text or "") for time_us, text in zip(self.time_us[first:last].tolist(), texts, strict=True)]


@dataclass(frozen=True)
class Label:
    """An interval known to be faulty, with its cause where that is known too."""

    start: datetime
    end: datetime
    component: str | None = None
    kind: str | None = None
    fault: str | None = None
    channel: str | None = None
