"""Excel and OpenDocument workbooks, a table for each sheet."""

import logging
import zipfile
from collections.abc import Iterator
from typing import Any

import polars as pl

from satwarden.errors import InputError
from satwarden.ingest.files import File, unpacked_size
from satwarden.ingest.formats import grid
from satwarden.ingest.notes import Notes
from satwarden.ingest.options import WHOLE_FILE_BYTES, ReadOptions
from satwarden.ingest.table import HEAD_ROWS, Table, whole_table

logging.getLogger("fastexcel").setLevel(logging.ERROR)  # it warns of every empty column


def tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    try:
        import fastexcel
    except ImportError:
        raise InputError(f"{file.name}: workbooks need an extra. Run: pip install 'satwarden[excel]'") from None
    WHOLE_FILE_BYTES.check(unpacked_size(file) if zipfile.is_zipfile(file.path) else 0, file.name)
    try:
        workbook = fastexcel.read_excel(file.path.read_bytes())
        for sheet in workbook.sheet_names:
            title = sheet if len(workbook.sheet_names) > 1 else file.title
            yield from _sheet_tables(workbook, sheet, f"{file.name}, sheet {sheet!r}", title)
    except fastexcel.FastExcelError as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"{file.name}: a damaged or protected workbook ({reason}). Save it again as .xlsx.") from None


def _sheet_tables(workbook: Any, sheet: str, name: str, title: str) -> Iterator[Table]:
    def text_rows(count: int | None) -> list[list[str]]:
        cells = workbook.load_sheet(sheet, header_row=None, skip_rows=0, n_rows=count, dtypes="string").to_polars()
        return [[cell or "" for cell in row] for row in cells.iter_rows()]

    rows = text_rows(HEAD_ROWS)
    if grid.is_transposed(rows):
        yield from grid.transposed_tables(text_rows(None), name, title)
    elif header := grid.find_header(rows, title):
        # Read again below the header, so that numbers keep their type and every digit.
        body = workbook.load_sheet(sheet, header_row=None, skip_rows=header.body_row, schema_sample_rows=None)
        cells = pl.DataFrame(dict(zip(header.names, body.to_polars(), strict=False)))
        cells = cells if cells.width else grid.text_frame([], header.names)
        details = {"units": header.units, "headerless": header.invented, "decimal_mark": grid.decimal_mark(rows)}
        yield whole_table(name, title, cells, header.body_row + 1, line_word="row", **details)
