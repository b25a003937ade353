"""From local times to UTC."""

import re
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import polars as pl

from satwarden.errors import InputError
from satwarden.ingest.notes import Notes

_HOUR_US = 3_600 * 10**6


def fixed_offset_us(zone: str) -> int | None:
    found = re.fullmatch(r"(?:UTC|GMT|Z)?(?:([+-])(\d\d?)(?::?(\d\d))?)?", zone.strip().upper())
    if not found:
        return None
    return (int(found[2] or 0) * 60 + int(found[3] or 0)) * (-60 if found[1] == "-" else 60) * 10**6


class Zone:
    """Remembers the repeated hour from page to page, since the order of its rows says which pass each belongs to."""

    def __init__(self, name: str, file: str, notes: Notes) -> None:
        self._name, self._file, self._notes = name, file, notes
        self._offset_us = fixed_offset_us(name)
        self._repeated = pl.DataFrame(schema={"local": pl.Int64, "series": pl.String})
        try:
            if self._offset_us is None:
                ZoneInfo(name)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InputError(
                f"The zone {name!r} is unknown. Give --zone a name such as Europe/Paris, or +09:00."
            ) from None

    def to_utc(self, local: pl.Series, series: pl.Series | None = None) -> pl.Series:
        """`series` tells apart the rows of a long table, each series of which passes through the hour on its own."""
        if self._offset_us is not None:
            return local - self._offset_us
        times, later = self._placed(local, "earliest"), self._placed(local, "latest")
        if (repeated := (times != later).fill_null(False).arg_true()).len():
            rows = pl.DataFrame({"local": local[repeated], "series": "" if series is None else series[repeated]})
            steps = local.diff().sign().sum()
            second = repeated.filter(self._in_second_pass(rows, newest_first=steps < 0))
            times.scatter(second, later[second])
            sentence = "times in the hour that repeats when clocks go back were placed by their order ({count})."
            self._notes.add(self._file, sentence, count=len(repeated))
        if (skipped := (times.is_null() & local.is_not_null()).arg_true()).len():
            times.scatter(skipped, self._placed(local[skipped] - _HOUR_US, "earliest") + _HOUR_US)
            sentence = "times in the hour that clocks skip were read as if the clocks had not yet changed ({count})."
            self._notes.add(self._file, sentence, count=len(skipped))
        return times

    def _placed(self, local: pl.Series, ambiguous: str) -> pl.Series:
        times = local.cast(pl.Datetime("us"))
        return times.dt.replace_time_zone(self._name, ambiguous=ambiguous, non_existent="null").to_physical()  # type: ignore[arg-type]

    def _in_second_pass(self, rows: pl.DataFrame, newest_first: bool) -> pl.Series:
        self._repeated = pl.concat([self._repeated, rows.cast({"series": pl.String})])
        step = pl.col("local").diff() * (-1 if newest_first else 1)
        turned = ((step < 0) | ((step == 0) & (pl.len() == 2))).fill_null(False).cum_max()
        night = pl.col("local") // (24 * _HOUR_US)
        return self._repeated.select(turned.over("series", night) != newest_first).to_series().tail(len(rows))
