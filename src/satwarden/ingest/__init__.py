"""Reads telemetry, command logs and labels as operators have them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from satwarden.errors import InputError
from satwarden.telemetry import CLOCK, TIME, Commands, Label, Telemetry


@dataclass(frozen=True)
class ReadOptions:
    xtce: Path | None = None
    zone: str | None = None
    epoch: str | None = None
    time_column: str | None = None
    time_format: str | None = None
    decimal: str | None = None


@dataclass(frozen=True)
class Archive:
    name: str
    frame: pl.DataFrame
    units: dict[str, str] = field(default_factory=dict)
    limits: dict[str, tuple[float | None, float | None]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @property
    def channels(self) -> list[str]:
        return self.frame.columns[1:]

    @property
    def rows(self) -> int:
        return self.frame.height

    def chunks(self, rows: int = 65_536) -> Iterator[Telemetry]:
        for part in self.frame.iter_slices(rows):
            yield Telemetry(part, self.units)


def open_telemetry(source: Any, options: ReadOptions | None = None) -> Archive:
    if isinstance(source, Archive):
        return source
    if isinstance(source, Telemetry):
        return Archive("telemetry", source.frame, dict(source.units))
    frame = pl.concat([_timed(table, TIME) for table in _tables(source)], how="diagonal_relaxed")
    frame = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    frame = frame.with_columns(pl.exclude(pl.String, CLOCK).cast(pl.Float64))
    frame = frame.with_columns(pl.when(pl.col(pl.Float64).is_finite()).then(pl.col(pl.Float64)))
    if not frame[TIME].is_sorted() or frame[TIME].n_unique() < frame.height:
        frame = frame.group_by(TIME).agg(pl.all().drop_nulls().last()).sort(TIME)
    return Archive(
        str(source) if isinstance(source, str | PathLike) else "telemetry", frame.select(TIME, pl.exclude(TIME))
    )


def read_telemetry(source: Any, options: ReadOptions | None = None) -> Telemetry:
    archive = open_telemetry(source, options)
    return Telemetry(archive.frame, archive.units)


def read_commands(source: Any, options: ReadOptions | None = None) -> Commands | None:
    if source is None or isinstance(source, Commands):
        return source
    tables = [_timed(table, TIME).select(TIME, pl.col("command").cast(pl.String)) for table in _tables(source)]
    return Commands(pl.concat(tables).sort(TIME, maintain_order=True))


def read_labels(source: Any, options: ReadOptions | None = None) -> list[Label]:
    if source is None or (isinstance(source, list) and all(isinstance(item, Label) for item in source)):
        return source or []
    rows = [row for table in _tables(source) for row in _timed(_timed(table, "start"), "end").to_dicts()]
    return [Label(**{key: row.get(key) for key in Label.__dataclass_fields__}) for row in rows]  # type: ignore[arg-type]


def _timed(table: pl.DataFrame, name: str) -> pl.DataFrame:
    if name not in table.columns:
        raise InputError(f"The table has no {name!r} column. Add one.")
    times = table[name]
    if times.dtype == pl.String and len(times):
        times = times.str.to_datetime(time_zone="UTC")
    return table.with_columns(times.cast(CLOCK))


def _tables(source: Any) -> list[pl.DataFrame]:
    if isinstance(source, list | tuple):
        return [table for item in source for table in _tables(item)]
    if not isinstance(source, str | PathLike):
        return [source if isinstance(source, pl.DataFrame) else pl.from_pandas(source)]
    path = Path(source)
    if path.is_dir():
        files = [file for file in sorted(path.iterdir()) if file.suffix in (".csv", ".parquet")]
        return _tables([file for file in files if not file.stem.endswith(("commands", "labels"))])
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    return [pl.read_parquet(path) if path.suffix == ".parquet" else pl.read_csv(path, infer_schema_length=None)]
