"""The tables of angles that `satwarden quantum kernel` takes, in any form that the telemetry readers know."""

import re
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from satwarden.errors import InputError
from satwarden.ingest import ReadOptions, formats
from satwarden.ingest.cells import Channels, is_plain_word
from satwarden.ingest.files import Files
from satwarden.ingest.notes import Notes
from satwarden.ingest.numbers import quantity
from satwarden.ingest.options import Ceiling
from satwarden.ingest.table import LINE, Table, numbered

_BYTES = Ceiling(100_000_000, "bytes of angles", "Give fewer rows.")
_REMEDY = "Give a number in radians for each qubit, in every row."


def read_angles(path: Path, options: ReadOptions) -> np.ndarray:
    """As (rows, qubits). A row that is left out would shift the matrix, so a damaged one is refused."""
    parts, cuts = list[np.ndarray](), Notes()
    with closing(Files()) as files:
        for file in files.under(path):
            _BYTES.check(file.path.stat().st_size, file.name)
            parts += [_angles(table, options) for table in formats.tables(file, options, cuts)]
    if noted := cuts.sentences():
        raise InputError(f"{noted[0]} {_REMEDY}")
    if len(parts) != 1:
        raise InputError(f"{path}: holds {len(parts)} tables. Give one table of angles.")
    return parts[0]


def _angles(table: Table, options: ReadOptions) -> np.ndarray:
    cells = _cells(table)
    read = Channels(table, cells[LINE], options, Notes())
    for column in cells.drop(LINE):
        read.add(column)
    if {*table.units.values(), *read.units.values()} - {"rad"}:
        raise InputError(f"{table.name}: its values have another unit than rad. {_REMEDY}")
    angles = pl.DataFrame(read.values).cast(pl.Float64, strict=False).to_numpy()
    if not angles.size or len(read.values) < cells.width - 1:
        raise InputError(f"{table.name}: this is no table of angles. {_REMEDY}")
    if (damaged := np.flatnonzero(~np.isfinite(angles).all(1))).size:
        raise InputError(f"{table.place(cells[LINE][int(damaged[0])])}: an angle is missing or no number. {_REMEDY}")
    return angles


def _cells(table: Table) -> pl.DataFrame:
    """Each row with its line, less empty rows, and columns with neither a name nor a value."""
    cells = pl.concat([page.cells for page in table.pages(table.columns)] or [numbered(table.head, 1)])
    cells = cells.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
    names = [name for name in table.columns if cells[name].count() or (_names_an_angle(name) and not table.headerless)]
    above = [(line, row) for line, row in enumerate(table.preamble, 1) if any(map(quantity, row))]
    if len(table.columns) == 1 and len(above) == 1:  # the readers take the top of a lone column for its name
        [(line, row)], names = above, table.columns
        cells = pl.concat([numbered(pl.DataFrame({names[0]: row[:1]}), line), cells], how="vertical_relaxed")
    elif above or not (table.headerless or all(map(_names_an_angle, names))):
        raise InputError(f"{table.name}: its first rows are neither angles nor a header of angles. {_REMEDY}")
    return cells.select(LINE, *names).filter(pl.any_horizontal(False, pl.exclude(LINE).is_not_null()))


def _names_an_angle(name: str) -> bool:
    """Not a missing value, an angle in degrees, or a column with no name, such as pandas' index."""
    return is_plain_word(name) and not re.search(r"^column \d+$|deg|°", name, re.IGNORECASE)
