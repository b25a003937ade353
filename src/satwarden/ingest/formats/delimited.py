"""CSV and its relatives, a block of lines at a time."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import polars as pl

from satwarden.errors import InputError
from satwarden.ingest.files import File
from satwarden.ingest.formats import grid
from satwarden.ingest.formats.text import blocks, first_lines
from satwarden.ingest.names import distinct
from satwarden.ingest.notes import Notes, NotTelemetry
from satwarden.ingest.options import CHANNELS, WHOLE_FILE_BYTES, ReadOptions
from satwarden.ingest.table import HEAD_ROWS, Page, Table, numbered

_SEPARATORS = "\t;|, "  # a tie goes to the earliest
_INFLUX_START = re.compile(r"(#group|#datatype|#default),|, ?result, ?table,")
_INFLUX_HEADER = re.compile(r"^(, ?result, ?table,.*)\n", re.MULTILINE)


def tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    lines = first_lines(file, options)
    if lines and _INFLUX_START.match(lines[0]):
        yield from _influx_tables(file, options, notes)
        return
    separator = _separator(lines)
    rows = [row for line in lines for row in _split(line, separator, file.name)[:1] or [[]]]
    if grid.is_transposed(rows):
        WHOLE_FILE_BYTES.check(file.path.stat().st_size, file.name)
        rows = _split("".join(blocks(file, options)), separator, file.name)
        yield from grid.transposed_tables(rows, file.name, file.title, separator)
    elif header := grid.find_header(rows, file.title):
        CHANNELS.check(len(header.names), file.name)
        body = _Body(file.name, header.names, separator, header.body_row + 1, notes)
        head = _split("".join(lines[header.body_row :][:HEAD_ROWS]), separator, file.name)
        yield body.table(
            file.title, head, lambda: blocks(file, options, header.body_row), header, rows[: header.body_row]
        )
    else:
        raise NotTelemetry(f"{file.name}: the file is empty. Export it again.")


def _separator(lines: list[str]) -> str:
    """The one that sets the most numbers and times apart."""
    sample = [line[:2000] for line in (lines if len(lines) < 40 else lines[:20] + lines[-20:])]

    def merit(separator: str) -> tuple[int, int]:
        rows = [row[:12] for line in sample if len(row := next(csv.reader([line], delimiter=separator), [])) > 1]
        return sum(grid.is_value(cell) for row in rows for cell in row), len(rows)

    present = [separator for separator in _SEPARATORS if any(separator in line for line in sample)]
    if len(present) == 1 and present != [" "]:
        return present[0]
    merits = {separator: merit(separator) for separator in _SEPARATORS[:-1]}
    best = max(merits, key=merits.__getitem__)
    return best if merits[best][0] or merits[best][1] or not merit(" ")[0] > len(sample) else " "


def _split(text: str, separator: str, name: str, first_line: int = 1) -> list[list[str]]:
    if separator == " ":
        text = re.sub(r"(?m)^[ \t]+|[ \t]+$", "", text)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        return list(reader)
    except csv.Error as error:
        raise InputError(
            f"{name}, line {first_line + reader.line_num - 1}: {error}. Check that its quotes close."
        ) from None


def _influx_tables(file: File, options: ReadOptions, notes: Notes) -> Iterator[Table]:
    """InfluxDB starts a new header, with annotations, wherever the columns change."""
    names: list[str] = []
    line = 1
    for block in blocks(file, options):
        for part in _INFLUX_HEADER.split(block):
            if _INFLUX_HEADER.match(part + "\n"):
                names, line = distinct(_split(part, ",", file.name)[0]), line + 1
                continue
            text = re.sub(r"(?m)^#.*", "", part)
            if names and text.strip():
                head = _split("\n".join(text.split("\n", HEAD_ROWS)[:HEAD_ROWS]), ",", file.name)
                body = _Body(file.name, names, ",", line, notes)
                yield body.table(file.title, head, [text].__iter__, grid.Header(names, 0), [])
            line += part.count("\n")


@dataclass(frozen=True)
class _Body:
    """The lines below a header."""

    name: str
    columns: list[str]
    separator: str
    first_line: int
    notes: Notes

    def table(
        self,
        title: str,
        head: list[list[str]],
        read: Callable[[], Iterator[str]],
        header: grid.Header,
        preamble: list[list[str]],
    ) -> Table:
        cells = grid.text_frame([row for row in head if any(row)], self.columns)
        mark = grid.decimal_mark(head, self.separator)

        def pages(as_text: Collection[str]) -> Iterator[Page]:
            numeric = set() if mark == "," else _numeric(cells) - set(as_text)
            line = self.first_line
            for block in read():
                page = self._parse(block, numeric, line)
                yield Page(numbered(self._without_cut_row(page, block, line), line))
                line += page.height

        return Table(self.name, title, cells, pages, header.units, preamble, header.invented, mark)

    def _parse(self, block: str, numeric: set[str], line: int) -> pl.DataFrame:
        """The quickest way that works. Columns that turn out to hold text are taken out of `numeric`."""
        if self.separator != " " and f'{self.separator} "' not in block[:65_536]:
            with suppress(pl.exceptions.PolarsError):
                return self._by_polars(block, numeric)
            with suppress(pl.exceptions.PolarsError):
                page = self._by_polars(block, set())
                numeric &= _numeric(page)
                return page
        return self._line_by_line(block, line)

    def _by_polars(self, block: str, numeric: set[str]) -> pl.DataFrame:
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.columns}
        return pl.read_csv(
            block.encode(),
            has_header=False,
            separator=self.separator,
            schema=schema,
            missing_columns="insert",
            raise_if_empty=False,
        )

    def _line_by_line(self, block: str, line: int) -> pl.DataFrame:
        rows = _split(block, self.separator, self.name, line)
        for number, row in enumerate(rows, start=line):
            if any(cell.count("\n") > 1 or cell.endswith("\n") for cell in row):
                raise InputError(f"{self.name}, line {number}: a quote is never closed. Close or remove it.")
            if grid.filled(row[len(self.columns) :]) and not row[0].startswith("#"):
                raise InputError(
                    f"{self.name}, line {number}: {len(row)} fields under a header of {len(self.columns)}. "
                    "Correct the line, or put quotes around values that hold the separator."
                )
        return grid.text_frame(rows, self.columns)

    def _without_cut_row(self, page: pl.DataFrame, block: str, line: int) -> pl.DataFrame:
        """Notes rows with too few fields. If the only one is an unfinished last line, it was cut and is left out."""
        mark, separators = self.separator, len(self.columns) - 1
        if not page.to_series(-1).has_nulls() or block.count(mark) >= separators * page.height:
            return page
        lines = block.split("\n")
        short = [at for at, text in enumerate(lines) if 0 < text.count(mark) < separators]
        place = f"{self.name}, line {line + next(chain(short, [0]))}"
        if short == [len(lines) - 1]:
            self.notes.add(self.name, "the file ends in the middle of a row, which was left out.", place=place)
            return page.head(-1)
        if short and self.columns[1:3] != ["TARGET", "PACKET"]:
            sentence = "rows shorter than the header lack their last values ({count})."
            self.notes.add(self.name, sentence, place=place, count=len(short))
        return page


def _numeric(cells: pl.DataFrame) -> set[str]:
    return {column.name for column in cells if column.cast(pl.Float64, strict=False).count() == column.count()}
