"""Times written as text: finds the pattern of each, and has Polars parse them."""

import re
from collections.abc import Callable

import polars as pl

_MONTH = r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
_NUMERIC_DATE = r"(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)"
_DATES = [
    (re.compile(pattern), template)
    for pattern, template in (
        (r"\d{4}([-/.])\d\d?\1\d\d?", r"%Y\1%m\1%d"),
        (r"\d{4}([-/:])\d{3}(?!\d)", r"%Y\1%j"),
        (r"\d{4}([. ])\d{3}(?=[T .:]\d\d:)", r"%Y\1%j"),
        (r"(?:19|20)\d{6}(?=[T_ -]\d|\d{6}$)", "%Y%m%d"),
        (rf"\d{{4}}([- /]){_MONTH}\1\d\d?", r"%Y\1%B\1%d"),
        (rf"\d\d?([- /]){_MONTH}\1\d{{4}}", r"%d\1%B\1%Y"),
        (rf"\d\d?([- /]){_MONTH}\1\d\d", r"%d\1%B\1%y"),
        (rf"{_MONTH} \d\d?(,?) \d{{4}}", r"%B %d\1 %Y"),
    )
]
_CLOCK = re.compile(
    r"(?:(?P<gap>[Tt_:/.-]|,? +|)"
    r"(?:\d\d?(?P<colon>[:-])\d\d(?P<seconds>(?P=colon)\d\d)?|(?P<packed>\d{6}))(?P<fraction>[.,]\d+)?"
    r"(?P<half> ?[AaPp][Mm])?)?"
    r"(?P<zone> ?(?:[Zz]|UTC|GMT)| ?(?:UTC|GMT)?[+-]\d\d(?::?\d\d)?)?"
)
_DECIMAL = re.compile(r"-?\d{1,7}\.\d+")
_TIME_OF_DAY = r"^(\d+):([0-5]\d)(?::([0-6]\d(?:[.,]\d+)?))?$"
_YEAR_1900_US = -2_208_988_800 * 10**6
_MOST_SHAPES = 500

DayFirst = Callable[[str], bool]  # asked, with an example, whether a date such as 01/02/2024 starts with its day


def pattern_of(stamp: str, day_first: DayFirst = lambda _: True) -> str | None:
    date = _date(stamp, day_first)
    clock = date and _CLOCK.fullmatch(stamp, date[1])
    if not date or not clock:
        return None
    pattern = date[0]
    if clock["packed"]:
        pattern += clock["gap"] + "%H%M%S"
    elif colon := clock["colon"]:
        pattern += f"{clock['gap']}{'%I' if clock['half'] else '%H'}{colon}%M" + (
            f"{colon}%S" if clock["seconds"] else ""
        )
    if fraction := clock["fraction"]:
        pattern += f".%{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
    # Polars parses a fixed width six times as fast, so fractions get their width and +00:00 stays a literal.
    zone = re.sub(r"[+-](?!00:00).*", "%#z", clock["zone"] or "")
    return pattern + re.sub(r"\w+", "%p", clock["half"] or "") + zone


def _date(stamp: str, day_first: DayFirst) -> tuple[str, int] | None:
    for shape, template in _DATES:
        if found := shape.match(stamp):
            return found.expand(template), found.end()
    if (found := re.match(_NUMERIC_DATE, stamp)) and (len(found[4]) == 4 or found[2] != "." or ":" in stamp):
        fields = ["%d", "%m"] if day_first(stamp) else ["%m", "%d"]
        return found[2].join([*fields, "%Y" if len(found[4]) == 4 else "%y"]), found.end()
    return None


def is_stamp(cell: str) -> bool:
    return len(cell) >= 6 and not _DECIMAL.fullmatch(cell) and pattern_of(cell.strip()) is not None


def is_time_of_day(cell: str) -> bool:
    return re.match(_TIME_OF_DAY, cell.strip()) is not None


def seconds_of_day(cells: pl.Series) -> pl.Series:
    parts = cells.str.strip_chars().str.replace(",", ".").str.extract_groups(_TIME_OF_DAY).struct.unnest()
    hours, minutes, seconds = parts.cast(pl.Float64)
    return hours * 3600 + minutes * 60 + seconds.fill_null(0)


def day_and_month(cells: pl.Series) -> pl.DataFrame:
    """The first two numbers of each distinct date whose year comes last."""
    dates = cells.str.extract(r"^\s*(\d\d?[-/.]\d\d?)[-/.]").drop_nulls().unique()
    return dates.str.extract_groups(r"(?<first>\d+)\D(?<second>\d+)").struct.unnest().cast(pl.Int32)


def parse_stamps(cells: pl.Series, pattern: str | None, day_first: DayFirst) -> tuple[pl.Series, pl.Series]:
    """Microseconds since 1970, null where a cell is no time, and whether each cell left its zone unsaid."""
    first = str(cells.first(ignore_nulls=True))
    usual = pattern or pattern_of(first, day_first) or "%Y-%m-%dT%H:%M:%SZ"
    times, local = _parsed(cells, usual), pl.repeat(not _zoned(usual), len(cells), eager=True)
    if times.null_count() == cells.null_count():
        return times, local
    others = cells.str.strip_chars().str.replace(r"(:\d\d),(\d)", "${1}.${2}").to_frame("cell").with_row_index()
    others = others.filter(times.is_null() & cells.is_not_null())
    shapes = others.group_by(pl.col("cell").str.replace_all(r"\d", "0").alias("shape"), maintain_order=True)
    for _, (_, alike) in zip(range(_MOST_SHAPES), shapes, strict=False):
        fits = pattern and _parsed(alike["cell"].head(1), pattern).count()
        if other := pattern if fits else pattern_of(alike["cell"][0], day_first):
            times.scatter(alike["index"], _parsed(alike["cell"], other))
            local.scatter(alike["index"], not _zoned(other))
    return times, local


def _parsed(cells: pl.Series, pattern: str) -> pl.Series:
    times = cells.str.to_datetime(pattern, time_unit="us", strict=False, cache=False).to_physical()
    if (times.min() or 0) < _YEAR_1900_US:  # type: ignore[operator]
        return times.set(times < _YEAR_1900_US, None)  # a two-digit year that %Y took at its word
    return times


def _zoned(pattern: str) -> bool:
    return pattern.endswith(("Z", "z", "UTC", "GMT", "+00:00"))
