"""What a table's columns mean. Every layout ends in `Samples`."""

from collections.abc import Iterator

from satwarden.ingest.layouts import ground, long, wide
from satwarden.ingest.layouts.timing import with_time_column
from satwarden.ingest.names import column_called, key, time_rank
from satwarden.ingest.notes import Notes, NotTelemetry
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.table import Samples, Table


def samples(table: Table, options: ReadOptions, notes: Notes) -> Iterator[Samples]:
    if _is_command_log(table):
        raise NotTelemetry(f"{table.name}: a command log, not telemetry. Give it with --commands.")
    if column_called(table.columns, "start") and column_called(table.columns, "end") and "time" not in table.columns:
        raise NotTelemetry(f"{table.name}: labels, not telemetry. Give them with --labels.")
    if {"raised", "cleared"} <= set(table.columns):
        raise NotTelemetry(f"{table.name}: a list of incidents, not telemetry. Give the files that they were found in.")
    table, time = with_time_column(ground.unwrapped(table, notes), options, notes)
    if ground.is_cosmos(table):
        return ground.cosmos_samples(table, time, options, notes)
    if roles := long.roles(table, time):
        return long.samples(table, time, roles, options, notes)
    return wide.samples(table, time, options, notes)


def _is_command_log(table: Table) -> bool:
    """Telemetry may have a channel called command, but it then has measurements beside it."""
    measured = (long.is_numeric(column) for column in table.head if time_rank(column.name) is None)
    named = column_called(table.columns, "commandname", "command")
    return bool(named) and (key(named or "") == "commandname" or not any(measured))
