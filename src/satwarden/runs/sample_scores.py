"""Each sample's score and healthy band, made again from a run's stored input and checked against its log."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import date, datetime
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import polars as pl

from satwarden import audit
from satwarden.errors import InputError
from satwarden.ingest import ReadOptions
from satwarden.ingest.choice import span_us
from satwarden.mission import hint
from satwarden.report.figures import BAND_SPREADS
from satwarden.runs import records
from satwarden.runs.moments import retrace
from satwarden.runs.player import Played
from satwarden.runs.stored import RunFiles
from satwarden.telemetry import CLOCK, TIME, moment

NUMBERS = ("measured", "expected", "low", "high", "score")
SCHEMA = pl.Schema([(TIME, CLOCK), ("channel", pl.String), *((n, pl.Float64) for n in NUMBERS), ("caveat", pl.String)])
ISO_8601 = "%Y-%m-%dT%H:%M:%S%.fZ"
_EVER_US = (-(2**55), 2**57)  # beyond any telemetry, and still within a datetime's range
_FORMULA = r"^[=+\-@\t\r]"  # a spreadsheet would compute a cell that begins so

Channels = str | Sequence[str] | None
Time = date | str | None


class Recomputed(NamedTuple):
    channels: Sequence[str]  # that any of the run's models monitored
    steps: Iterator[Played]


Recompute = Callable[[datetime, datetime], Recomputed]  # from a first time until a last
Play = Callable[[audit.Store, datetime, datetime], Iterator[Played]]


def from_store(store: audit.Store, first: datetime, last: datetime, play: Play = retrace) -> Recomputed:
    models = (RunFiles(store).model(entry.record) for entry in store.entries(records.ModelAdopted))
    return Recomputed([*dict.fromkeys(name for each in models for name in each.channels)], play(store, first, last))


def from_folder(folder: Path, first: datetime, last: datetime) -> Recomputed:
    with audit.read_store(folder) as store:
        return from_store(store, first, last)


def scores(run: str | PathLike[str], channel: Channels = None, from_: Time = None, until: Time = None) -> pl.DataFrame:
    """Gives the measured value, the expected value and the anomaly score of each sample of a run.

    Args:
        run: The run folder.
        channel: A channel, or a list of them. By default, all.
        from_: The first time to give.
        until: The last time to give. A date alone stands for its whole day.

    Returns:
        A row for each sample, in time order. `low` and `high` bound the healthy band, and a `score` of 1 is the alarm
        threshold. `caveat` is null where the recomputation agrees with the log, and otherwise says why these are not
        the figures that were seen at the time.

    Example:
        ```python
        table = satwarden.scores("earlier-run", channel="bus_current")
        print(table["score"].max())
        ```
    """
    return joined(tables(lambda *span: from_folder(Path(run), *span), channel, from_, until))


def joined(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat([SCHEMA.to_frame(), *parts])


def tables(recompute: Recompute, channel: Channels, from_: Time, until: Time) -> Iterator[pl.DataFrame]:
    first_us, last_us = np.clip(span_us(ReadOptions(from_=from_, until=until)), *_EVER_US)
    monitored, steps = recompute(moment(first_us), moment(last_us))
    wanted = [channel] if isinstance(channel, str) else [*dict.fromkeys(channel or monitored)]
    for name in set(wanted) - set(monitored):
        raise InputError(f"This run monitors no channel {name!r}{hint(name, monitored) or '.'}")
    return filter(len, (_table(played, wanted, first_us, last_us) for played in steps))


def _table(played: Played, wanted: Sequence[str], first_us: int, last_us: int) -> pl.DataFrame:
    places = {name: place for place, name in enumerate(played.model.channels)}
    names, trace = [name for name in wanted if name in places], played.output.trace
    trace = trace[slice(*np.searchsorted(trace.time_us, [first_us, last_us + 1]))]
    columns = np.array([places[name] for name in names], int)
    rows, chosen = np.nonzero(~np.isnan(trace.measured[:, columns]))
    measured, expected, spread, score = (
        part[rows, columns[chosen]] for part in (trace.measured, trace.expected, trace.spread, trace.scores)
    )
    numbers = measured, expected, expected - BAND_SPREADS * spread, expected + BAND_SPREADS * spread, score
    frame = pl.DataFrame(
        {TIME: trace.time_us[rows], "channel": pl.Series(names, dtype=pl.String).gather(chosen)}
        | dict(zip(NUMBERS, numbers, strict=True))
    )
    return frame.with_columns(caveat=pl.lit(played.caveat)).cast(SCHEMA).fill_nan(None)


def for_spreadsheets(table: pl.LazyFrame) -> pl.LazyFrame:
    return table.with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$0"))


def require_room(path: Path) -> None:
    """Before the work, so that none is wasted. Only an earlier file of scores is written over."""
    if path.suffix.lower() not in (".csv", ".parquet"):
        raise InputError(f"{path}: give a name that ends in .parquet or .csv.")
    if not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
        raise InputError(f"{path}: its folder is missing or cannot be written. Choose another place.")
    if os.path.lexists(path) and not _holds_scores(path):
        raise InputError(f"{path}: this exists already, and does not hold scores. Choose another name.")


def write(parts: Iterable[pl.DataFrame], path: Path) -> tuple[int, list[str]]:
    """Holds one part in memory at a time, and the file appears only once whole. Returns its rows and its caveats."""
    rows, caveats = 0, dict[str | None, None]()
    try:
        with TemporaryDirectory(dir=path.parent, prefix=".scores-") as scratch:
            SCHEMA.to_frame().write_parquet(first := Path(scratch, "0"))
            files, draft = [first], Path(scratch, "whole")
            for part in parts:
                files.append(Path(scratch, str(len(files))))
                part.write_parquet(files[-1], compression="lz4")
                rows, caveats[part["caveat"][0]] = rows + len(part), None
            whole = pl.scan_parquet(files, glob=False)
            if path.suffix.lower() == ".csv":
                for_spreadsheets(whole).sink_csv(draft, datetime_format=ISO_8601)
            else:
                whole.sink_parquet(draft)
            draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}. Choose another place.") from error
    return rows, [caveat for caveat in caveats if caveat]


def _holds_scores(path: Path) -> bool:
    scan = pl.scan_csv if path.suffix.lower() == ".csv" else pl.scan_parquet
    try:
        return path.is_file() and (
            not path.stat().st_size or scan(path, glob=False).collect_schema().names() == [*SCHEMA]
        )
    except (OSError, pl.exceptions.PolarsError):
        return False
