"""Times written as numbers: what they count, from when, and the leap seconds in between."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from satwarden.errors import InputError
from satwarden.telemetry import microseconds

SECOND_US = 10**6
DAY_US = 86_400 * SECOND_US

# The midnights before which a leap second was inserted. TAI was 10 s ahead of UTC until the first.
_LEAPS = (
    "1972-07 1973-01 1974-01 1975-01 1976-01 1977-01 1978-01 1979-01 1980-01 1981-07 1982-07 1983-07 1985-07 1988-01 "
    "1990-01 1991-01 1992-07 1993-07 1994-07 1996-01 1997-07 1999-01 2006-01 2009-01 2012-07 2015-07 2017-01"
)
_LEAPS_US = np.array(_LEAPS.split(), "datetime64[us]").astype(np.int64)
_LEAP_STARTS_TAI_US = _LEAPS_US + (10 + np.arange(len(_LEAPS_US))) * SECOND_US


@dataclass(frozen=True)
class Epoch:
    name: str
    start_us: int
    atomic: bool = False  # `start_us` is on the TAI scale, and the count runs through leap seconds
    unit: str | None = None

    def times_us(self, counts: pl.Series, unit_s: float) -> pl.Series:
        """Null where a count is missing or lands outside any calendar."""
        counts = counts.set(~((counts.cast(pl.Float64) * unit_s).abs() < 2.2e11).fill_null(False), None)
        if counts.dtype.is_float() and unit_s > 60:
            elapsed = (counts * (unit_s * 1e3)).round().cast(pl.Int64) * 1000  # a day count is not exact to less
        elif counts.dtype.is_float():
            elapsed = (counts * (unit_s * 1e6)).round().cast(pl.Int64)
        elif unit_s < 1e-6:
            elapsed = (counts // round(1e-6 / unit_s)).cast(pl.Int64)
        else:
            elapsed = counts.cast(pl.Int64) * round(unit_s * 1e6)
        times = elapsed + self.start_us
        return pl.Series(_utc(times.fill_null(0).to_numpy())).set(times.is_null(), None) if self.atomic else times


def _at(stamp: str) -> int:
    time = datetime.fromisoformat(stamp)
    return microseconds(time if time.tzinfo else time.replace(tzinfo=UTC))


RELATIVE = Epoch("a relative clock", 0)
EPOCHS = {
    "relative": RELATIVE,
    "unix": Epoch("Unix time", 0),
    "gps": Epoch("GPS time", _at("1980-01-06T00:00:19"), atomic=True),
    "tai": Epoch("TAI since 1958", _at("1958-01-01"), atomic=True),
    "j2000": Epoch("time since J2000", _at("2000-01-01T11:59:27.816"), atomic=True),
    "excel": Epoch("spreadsheet dates", _at("1899-12-30"), unit="d"),
    "mjd": Epoch("modified Julian dates", _at("1858-11-17"), unit="d"),
    "jd": Epoch("Julian dates", -2_440_587 * DAY_US - DAY_US // 2, unit="d"),
}


def epoch_named(name: str) -> Epoch:
    try:
        return EPOCHS.get(name.strip().lower()) or Epoch(f"time since {name}", _at(name.strip()))
    except ValueError:
        raise InputError(
            f"The epoch {name!r} is unknown. Give --epoch an ISO 8601 time or one of {', '.join(EPOCHS)}."
        ) from None


def epoch_stated_in(text: str) -> str | None:
    """The date in words such as "seconds since 2000-01-01" or "Days since 1/1/1958"."""
    if found := re.search(r"(?i)since (\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?)", text):
        return found[1]
    found = re.search(r"(?i)since (?:0?1/0?1/|1 jan\w* |jan\w* 1,? )(\d{4})", text)
    return f"{found[1]}-01-01" if found else None


def _utc(tai_us: np.ndarray) -> np.ndarray:
    begun = np.searchsorted(_LEAP_STARTS_TAI_US, tai_us, side="right")
    into_leap_us = tai_us - _LEAP_STARTS_TAI_US[begun - 1]
    leaping = (begun > 0) & (into_leap_us < SECOND_US)
    return np.where(leaping, squeezed(_LEAPS_US[begun - 1] + into_leap_us), tai_us - (10 + begun) * SECOND_US)


def squeezed(times_us: np.ndarray) -> np.ndarray:
    """Moves a leap second, given as the first second of the next day, into the last millisecond of its own."""
    fraction_us = times_us % SECOND_US
    return times_us - fraction_us - 999 + fraction_us * 999 // SECOND_US
