"""What InfluxDB, WebMUST and COSMOS put around their tables. Yamcs and Grafana exports are plain wide tables."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl
import polars.selectors as cs

from satwarden.ingest.cells import Channels
from satwarden.ingest.clock import Clock
from satwarden.ingest.layouts.timing import timed_rows
from satwarden.ingest.layouts.wide import channel_names, unit_of
from satwarden.ingest.names import column_called, key
from satwarden.ingest.notes import Notes
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.table import LINE, Samples, Table

_INFLUX_BOOKKEEPING = ("column 1", "result", "table", "_start", "_stop")
_WEBMUST_COLUMN = re.compile(r"(\S+) - .+ - .+ \[.+\]")
_COSMOS_CLOCKS = re.compile(r"(.* )?(PACKET|RECEIVED)_TIME(SECONDS|FORMATTED)( #\d+)?", re.IGNORECASE)


def unwrapped(table: Table, notes: Notes) -> Table:
    return _cosmos_clocks(_webmust(_influx(table), notes), notes)


def _influx(table: Table) -> Table:
    if not {"result", "table", "_time"} <= set(table.columns):
        return table
    pivoted = () if "_field" in table.columns else ("_measurement",)
    return table.changed(lambda cells: cells.drop(*_INFLUX_BOOKKEEPING, *pivoted, strict=False))


def _webmust(table: Table, notes: Notes) -> Table:
    """The preamble gives each parameter's unit. The header adds a statistic and a mission to its name."""
    about = {row[0].lstrip("# "): row for row in table.preamble if len(row) > 3}
    short = {
        column: found[1] if (found := _WEBMUST_COLUMN.fullmatch(column)) else column for column in table.columns[1:]
    }
    described = {column: about[name] for column, name in short.items() if name in about}
    if not table.preamble or not any(map(_WEBMUST_COLUMN.fullmatch, short)):
        return table
    names = short if len(set(short.values())) == len(short) else {column: column for column in short}
    units = {names[column]: row[1] for column, row in described.items() if key(row[1]) != "na" and row[1]}
    if described:
        notes.add(
            table.name, "the preamble describes {names}.", names=[f"{row[0]} as {row[2]}" for row in described.values()]
        )
    return replace(table.changed(lambda cells: cells.rename(names)), units=units)


def _cosmos_clocks(table: Table, notes: Notes) -> Table:
    """Every packet carries its times as items. They make one time column, if there is none, and never channels."""
    clocks = [column for column in table.columns if _COSMOS_CLOCKS.fullmatch(column)]
    if not clocks:
        return table
    if column_called(table.columns, "time"):
        notes.add(table.name, "columns of times are not channels: {names}.", names=clocks)
        return table.changed(lambda cells: cells.drop(clocks))
    kinds = ("PACKET_TIMESECONDS", "PACKET_TIMEFORMATTED", "RECEIVED_TIMESECONDS", "RECEIVED_TIMEFORMATTED")
    best = next(found for kind in kinds if (found := [column for column in clocks if kind in column.upper()]))
    notes.add(table.name, "the time was taken from {names}.", names=best)
    latest = pl.max_horizontal(cs.by_name(best)).alias(
        "time"
    )  # with values filled down, the row is the newest packet's
    return table.changed(lambda cells: cells.with_columns(latest).drop(clocks), best)


def is_cosmos(table: Table) -> bool:
    return bool(column_called(table.columns, "target") and column_called(table.columns, "packet")) and not (
        column_called(table.columns, "item", "itemname") and column_called(table.columns, "value")
    )


def cosmos_samples(table: Table, time: str, options: ReadOptions, notes: Notes) -> Iterator[Samples]:
    """A row for each packet. Items of different packets may share a name, so channels get COSMOS's full one."""
    owners = [column_called(table.columns, wanted) or "" for wanted in ("target", "packet")]
    items = [column for column in channel_names(table, time, notes) if column not in owners]
    clock = Clock(table, time, options, notes)
    for page in table.pages([time, *owners]):
        times, cells = timed_rows(table, time, clock, page.cells, notes)
        for owner, rows in cells.with_columns(times.alias(time)).partition_by(owners, as_dict=True).items():
            prefix = " ".join(str(part).strip() for part in owner if part)
            channels = Channels(table, rows[LINE], options, notes)
            for item in items:
                if rows[item].count():
                    name = f"{prefix} {re.sub(r' #[0-9]+$', '', item)}".strip()
                    channels.add(rows[item].alias(name), unit_of(table, item, name))
            yield channels.samples(rows[time], clock.relative)
