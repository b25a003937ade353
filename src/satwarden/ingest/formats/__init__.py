"""One reader for each way of storing cells. Each yields tables and knows nothing of what the columns mean."""

from collections.abc import Iterator

from satwarden.ingest.files import File, Kind
from satwarden.ingest.formats import delimited, typed, workbook
from satwarden.ingest.notes import Notes, NotTelemetry
from satwarden.ingest.options import ReadOptions
from satwarden.ingest.table import Table

_READERS = {
    Kind.TEXT: delimited.tables,
    Kind.JSON: typed.json_tables,
    Kind.PARQUET: typed.parquet_tables,
    Kind.WORKBOOK: workbook.tables,
}


def tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    if file.kind is Kind.MODEL:
        raise NotTelemetry(f"{file.name}: this is a model, not telemetry. Give it with --model.")
    if file.kind not in _READERS:
        raise NotTelemetry(f"{file.name}: not a table. Give a CSV, Parquet, JSON Lines or Excel file.")
    return _READERS[file.kind](file, options, notes)
