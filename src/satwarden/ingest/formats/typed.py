"""Tables that carry their own types: Parquet, JSON Lines, and Polars or pandas frames."""

import io
import json
import re
from collections.abc import Callable, Collection, Iterator
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import polars as pl

from satwarden.errors import InputError
from satwarden.ingest.files import File
from satwarden.ingest.formats.text import blocks, first_lines
from satwarden.ingest.names import distinct
from satwarden.ingest.notes import Notes, NotTelemetry
from satwarden.ingest.options import CHANNELS, NESTING, WHOLE_FILE_BYTES, ReadOptions
from satwarden.ingest.table import HEAD_ROWS, Page, Table, numbered, whole_table

PAGE_CELLS = 8_000_000
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def parquet_tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    scan = pl.scan_parquet(file.path.absolute(), glob=False, hive_partitioning=False)

    def read(start: int, rows: int) -> pl.DataFrame:
        try:
            return scan.slice(start, rows).collect(engine="in-memory")
        except _FAILURES as error:
            raise InputError(f"{file.name}: damaged Parquet ({_reason(error)}). Copy or export it again.") from None

    yield _sliced_table(file.name, file.title, read)


def frame_table(frame: pl.DataFrame, name: str) -> Table:
    return _sliced_table(name, name, frame.slice)


def _sliced_table(name: str, title: str, read: Callable[[int, int], pl.DataFrame]) -> Table:
    def page(start: int) -> pl.DataFrame:
        return numbered(_named(read(start, rows)), start + 1)

    def pages(_: Collection[str]) -> Iterator[Page]:
        for start in count(0, rows):
            cells = page(start) if start else numbered(first, 1)
            yield Page(cells, partial(page, start))
            if cells.height < rows:
                return

    width = read(0, 0).width
    CHANNELS.check(width, name)
    rows = PAGE_CELLS // (width or 1)
    first = _named(read(0, rows))
    return Table(name, title, first.head(HEAD_ROWS), pages, line_word="row")


def json_tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    """Each block is a table of its own, since any record may bring new keys."""
    opening = next(line.strip() for line in first_lines(file, options) if line.strip())
    if opening.startswith("[") or (file.shown.suffix.lower() == ".json" and not opening.endswith("}")):
        WHOLE_FILE_BYTES.check(file.path.stat().st_size, file.name)
        if not opening.startswith("["):
            raise NotTelemetry(f"{file.name}: not a list of records. Write one JSON object on each line.")
        yield _records(file, "".join(blocks(file, options)), 1, as_list=True)
        return
    line = 1
    for block in blocks(file, options):
        if block.strip():
            yield _records(file, block, line, as_list=False)
        line += block.count("\n")


def _records(file: File, text: str, line: int, as_list: bool) -> Table:
    NESTING.check(_depth(text), file.name)
    # Python writes NaN and Infinity, which JSON does not have.
    text = re.sub(r"([:,\[] ?)(?:NaN|-?Infinity)(?=\s*[,}\]])", r"\1null", text) if "N" in text or "I" in text else text
    try:
        read = pl.read_json if as_list else pl.read_ndjson
        cells = read(io.BytesIO(text.encode()), infer_schema_length=None)
    except _FAILURES as error:
        raise _json_mistake(file, [text] if as_list else text.split("\n"), line, error) from None
    CHANNELS.check(cells.width, file.name)
    return whole_table(file.name, file.title, _named(cells), line, line_word="record")


def _depth(text: str) -> int:
    """Checked first, because a parser that recurses too deep takes the process down."""
    codes = np.frombuffer(text.encode(), np.uint8) | 0x20  # folds [ ] onto { }
    brackets = codes[(codes == ord("{")) | (codes == ord("}"))]
    deepest = int(np.cumsum(np.where(brackets == ord("{"), 1, -1)).max(initial=0))
    unquoted = re.sub(r'"(?:[^"\\\n]|\\.)*"', "", text) if deepest > NESTING.most else text
    return deepest if len(unquoted) == len(text) else _depth(unquoted)


def _json_mistake(file: File, records: list[str], first_line: int, error: BaseException) -> InputError:
    for line, record in enumerate(records, start=first_line):
        try:
            json.loads(record.strip() or "{}")
        except json.JSONDecodeError as mistake:
            return InputError(f"{file.name}, line {line + mistake.lineno - 1}: not JSON ({mistake.msg}). Correct it.")
    return InputError(f"{file.name}: the records do not form a table ({_reason(error)}). Give each key one type.")


def as_frame(source: Any) -> pl.DataFrame | None:
    """None if the source is no frame."""
    if isinstance(source, pl.DataFrame):
        return source
    if isinstance(source, pl.LazyFrame):
        return source.collect()
    if type(source).__module__.partition(".")[0] != "pandas" or not hasattr(source, "columns"):
        return None
    if source.index.names != [None] or source.index.dtype.kind in "Mm":
        source = source.rename_axis([name or "time" for name in source.index.names])
        source = source.reset_index(drop=source.index.name in source.columns)
    names = distinct(map(str, source.columns))
    return pl.DataFrame([_from_pandas(name, column) for name, (_, column) in zip(names, source.items(), strict=True)])


def _from_pandas(name: str, column: Any) -> pl.Series:
    """Through NumPy, as Polars' own conversion needs pyarrow for text and for zoned times."""
    if column.dtype.kind in "Mm":
        times = pl.Series(name, column.to_numpy(f"{column.dtype.kind}8[us]"))
        return times.dt.replace_time_zone("UTC") if getattr(column.dtype, "tz", None) else times
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(name, column.to_numpy(), nan_to_null=True)
    return pl.Series(
        name, [None if gap else str(cell) for cell, gap in zip(column, column.isna(), strict=True)], pl.String
    )


def _named(cells: pl.DataFrame) -> pl.DataFrame:
    names = distinct(cells.columns)
    return cells if names == cells.columns else cells.rename(dict(zip(cells.columns, names, strict=True)))


def _reason(error: BaseException) -> str:
    return str(error).partition("\n")[0][:200]
