"""Turns one column of a table into microseconds in UTC, and says what that assumed."""

from functools import cached_property

import polars as pl

from satwarden.errors import InputError
from satwarden.ingest import stamps
from satwarden.ingest.epochs import EPOCHS, RELATIVE, SECOND_US, Epoch, epoch_named, epoch_stated_in, squeezed
from satwarden.ingest.names import header_unit, header_zone, words_of
from satwarden.ingest.notes import Notes, quoted
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.table import LINE, Table
from satwarden.ingest.zones import Zone
from satwarden.units import conversion

RELATIVE_NOTE = "no epoch is known, so times are on a relative clock, shown from 1970-01-01. --epoch sets the start."
_ORDERS = {"day-first": True, "month-first": False}
_UNIX_S = (3e8, 4.2e9)  # 1979 to 2103
_CALENDAR_US = (-2_208_988_800 * SECOND_US, 7_258_118_400 * SECOND_US)  # 1900 to 2200
_ELAPSED_WORDS = {"met", "elapsed", "uptime", "relative"}
_LONGEST_UPTIME_S = 1e8  # a clock that reads more counts from an epoch, even an unknown one, and does not restart


def unix_unit(count: float) -> str | None:
    """The unit in which a number is a Unix time of the space age, if there is one."""
    sizes = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
    return next((unit for unit, size in sizes.items() if _UNIX_S[0] <= count / size < _UNIX_S[1]), None)


class Clock:
    def __init__(self, table: Table, column: str, options: ReadOptions, notes: Notes) -> None:
        self.relative = False
        self._table, self._column, self._options, self._notes = table, column, options, notes
        self._format = options.time_format or ""
        if self._format and not ("%" in self._format or self._format in _ORDERS or conversion(self._format, "s")):
            raise InputError(
                f"--time-format {self._format!r} is unknown. Write day-first, month-first, "
                "a pattern such as '%d/%m/%Y %H:%M', or a unit such as ms."
            )
        self._scale: tuple[Epoch, float] | None = None

    def times_us(self, cells: pl.DataFrame, series: pl.Series | None = None) -> pl.Series:
        """Null where the cell holds no time."""
        times = self._read(cells[self._column], series)
        low, high = _CALENDAR_US
        if (times.min() or 0) < low or (times.max() or 0) > high:  # type: ignore[operator]
            return times.set(~times.is_between(low, high).fill_null(False), None)
        return times

    def refusal(self, cells: pl.DataFrame, row: int) -> InputError:
        cell = cells[self._column][row]
        problem = f"{self._column!r} is empty" if cell is None else f"{quoted(cell)} in {self._column!r} is not a time"
        return InputError(f"{self._table.place(cells[LINE][row])}: {problem}. Correct it, or give --time-format.")

    def _read(self, column: pl.Series, series: pl.Series | None) -> pl.Series:
        kind = column.dtype
        if column.null_count() == len(column):
            return column.clear(len(column)).cast(pl.Int64)
        if isinstance(kind, pl.Datetime) and kind.time_zone:
            return column.dt.cast_time_unit("us").to_physical()
        if kind in (pl.Datetime, pl.Date):
            return self._zone.to_utc(column.cast(pl.Datetime("us")).to_physical(), series)
        if kind in (pl.Duration, pl.Time):
            return self._counted(column.cast(pl.Duration("us")).to_physical() / 1e6, "s")
        sample = [str(cell).strip() for cell in column.drop_nulls().head(9)]
        if "%" in self._format or any(map(stamps.is_stamp, sample)):
            return self._stamped(column.cast(pl.String), series)
        if any(map(stamps.is_time_of_day, sample)):
            return self._counted(stamps.seconds_of_day(column.cast(pl.String)), "s")
        if "date" in words_of(self._column) and all(len(cell) == 8 and cell[:2] in ("19", "20") for cell in sample):
            return self._stamped(column.cast(pl.String) + "T000000", series)
        return self._counted(column if kind.is_numeric() else _numbers(column.cast(pl.String)))

    def _stamped(self, column: pl.Series, series: pl.Series | None) -> pl.Series:
        pattern = self._format if "%" in self._format else None
        times, local = stamps.parse_stamps(column, pattern, lambda _: self._day_first)
        if (leaps := (column.str.contains(":60", literal=True) & times.is_not_null()).arg_true()).len():
            times.scatter(leaps, squeezed(times[leaps].to_numpy()))
            sentence = "samples in a leap second were kept, in the last millisecond before it ({count})."
            self._notes.add(self._table.name, sentence, count=len(leaps))
        if local.all():
            return self._zone.to_utc(times, series)
        return self._zone.to_utc(times, series).zip_with(local, times) if local.any() else times

    @cached_property
    def _zone(self) -> Zone:
        zone = header_zone(self._column) or self._options.zone
        if not header_zone(self._column):
            told = f"were read as {zone}." if zone else "were read as UTC. --zone sets another."
            self._notes.add(self._table.name, f"times name no zone and {told}")
        return Zone(zone or "UTC", self._table.name, self._notes)

    @cached_property
    def _day_first(self) -> bool:
        if self._format in _ORDERS:
            return _ORDERS[self._format]
        example = None
        for page in self._table.pages([self._column]):
            column = page.cells[self._column].cast(pl.String)
            first, second = stamps.day_and_month(column)
            dotted = column.str.contains(r"^\s*\d\d?\.\d\d?\.").any()  # nobody writes the month first with dots
            if (first > 12).any() or (second > 12).any() or dotted:
                day_first = (first > 12).sum() >= (second > 12).sum()
                self._notes.add(self._table.name, f"dates were read with the {'day' if day_first else 'month'} first.")
                return day_first
            if example is None and (first != second).any():
                example = page.cells.filter(column.str.contains(r"^\s*\d\d?[-/]")).select(LINE, self._column).row(0)
        if example:
            raise InputError(
                f"{self._table.place(example[0])}: {quoted(example[1])} may have the day or the month first. "
                "Give --time-format day-first or --time-format month-first."
            )
        return True

    def _counted(self, counts: pl.Series, unit: str | None = None) -> pl.Series:
        if counts.dtype.is_float():
            counts = counts.cast(pl.Float64).fill_nan(None)
        if counts.null_count() == len(counts):
            return counts.cast(pl.Int64)
        self._scale = self._scale or self._choose_scale(counts.drop_nulls(), unit)
        epoch, unit_s = self._scale
        times = epoch.times_us(counts, unit_s)
        return self._zone.to_utc(times) if epoch is EPOCHS["excel"] else times

    def _choose_scale(self, counts: pl.Series, unit: str | None) -> tuple[Epoch, float]:
        typical = float(counts.median())  # type: ignore[arg-type]
        words = words_of(self._column)
        offered = (unit, self._format, self._table.units.get(self._column), header_unit(self._column), *words[:0:-1])
        stated = next((word for word in offered if word and conversion(word, "s")), None)
        epoch = self._epoch(counts, typical, stated)
        unit = stated or epoch.unit or (unix_unit(typical) if epoch is not RELATIVE else None) or "s"
        unit_s = conversion(unit, "s") or 1.0
        self.relative = abs(typical * unit_s) < _LONGEST_UPTIME_S and not epoch.unit
        if epoch is RELATIVE:
            self._notes.add(self._table.name, RELATIVE_NOTE)
        remedy = "--time-format sets the unit" + ("" if epoch is RELATIVE else ", and --epoch the start")
        self._notes.add(self._table.name, f"times are numbers and were read as {epoch.name}, in {unit}. {remedy}.")
        return epoch, unit_s

    def _epoch(self, counts: pl.Series, typical: float, unit: str | None) -> Epoch:
        words = set(words_of(self._column))
        if stated := self._options.epoch or epoch_stated_in(self._column):
            return epoch_named(stated)
        if words & _ELAPSED_WORDS:
            return RELATIVE
        if (named := sorted(words & EPOCHS.keys())) and (EPOCHS[named[0]].unit or unix_unit(typical)):
            return EPOCHS[named[0]]
        if _UNIX_S[0] <= typical * (conversion(unit, "s") or 0) < _UNIX_S[1] if unit else unix_unit(typical):
            return EPOCHS["unix"]
        if not unit and 32_874 < typical < 55_000 and counts.min() > 25_569:  # type: ignore[operator]
            # Days from 1990 to 2050. Seconds that large would be round to the millisecond.
            counts = counts.cast(pl.Float64)
            if "date" in words or ((counts - counts.round(3)).abs() > 1e-7).any():
                return EPOCHS["excel"]
        return RELATIVE


def _numbers(cells: pl.Series) -> pl.Series:
    """Whole numbers stay integers, because a float cannot hold Unix nanoseconds."""
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole
    return cells.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
