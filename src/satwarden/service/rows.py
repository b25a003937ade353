"""A few frames or commands as plain Python rows. Making a Polars table of one frame costs as much as monitoring it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from satwarden.channels.states import state_coder
from satwarden.engine.state import Batch, Samples
from satwarden.models.model import Model
from satwarden.telemetry import CLOCK, TIME, Commands, Telemetry

MOST_ROWS = 512  # more than this go straight to the run


class Layout(NamedTuple):
    """The columns after the time."""

    names: tuple[str, ...]
    is_text: tuple[bool, ...]
    units: tuple[tuple[str, str], ...] = ()
    of_commands: bool = False

    def table(self, rows: Sequence[Sequence[Any]]) -> pl.DataFrame:
        kinds = {name: pl.String if text else pl.Float64 for name, text in zip(self.names, self.is_text, strict=True)}
        frame = pl.DataFrame(rows, {TIME: pl.Int64, **kinds}, orient="row")
        return frame.replace_column(0, frame[TIME].cast(CLOCK))

    def telemetry(self, rows: Sequence[Sequence[Any]]) -> Telemetry:
        return Telemetry(self.table(rows), dict(self.units))


COMMANDS = Layout(("command",), (True,), of_commands=True)


class Rows(NamedTuple):
    layout: Layout
    rows: list[Any]  # in time order; each starts with its time in microseconds

    @staticmethod
    def of(table: Telemetry | Commands) -> Rows:
        frame = table.frame.with_columns(table.frame[TIME].to_physical())
        if isinstance(table, Commands):
            return Rows(COMMANDS, frame.select(TIME, "command").rows())
        is_text = tuple(kind == pl.String for kind in frame.dtypes[1:])
        return Rows(Layout(tuple(table.channels), is_text, tuple(table.units.items())), frame.rows())

    def batch(self, model: Model, commands: Commands | None) -> Batch | Samples:
        if (plan := _plan(model, self.layout)) is None:
            return Batch(self.layout.telemetry(self.rows), commands)
        cells, raw = np.array(self.rows, object), np.full((len(self.rows), len(model.sources)), np.nan)
        raw[:, plan.places] = cells[:, plan.columns]
        for column, place, coder in plan.coded:
            raw[:, place] = list(map(coder, cells[:, column]))
        return Samples(cells[:, 0].astype(np.int64), raw, commands)


class _Plan(NamedTuple):
    """Where a row's cells go among a model's sources."""

    columns: np.ndarray
    places: np.ndarray
    coded: list[tuple[int, int, Callable[[str | None], float]]]


@lru_cache(maxsize=256)
def _plan(model: Model, layout: Layout) -> _Plan | None:
    """None if only a table will do: one of another model's types or units, or with limits that need one."""
    if {name for own, about in model.table_limits.items() for name in (own, *about.mode_channels)} & {*layout.names}:
        return None
    columns, states = {name: column for column, name in enumerate(layout.names, 1)}, model.states
    known = [(columns[name], place, name) for place, name in enumerate(model.sources) if name in columns]
    empty = layout.telemetry([])
    if model.conformed(empty) is not empty or any(layout.is_text[at - 1] != (name in states) for at, _, name in known):
        return None
    plain = np.array([(column, place) for column, place, name in known if name not in states], int).reshape(-1, 2)
    sources = model.detector.schema.sources
    coded = [(column, place, state_coder(sources[place])) for column, place, name in known if name in states]
    return _Plan(plain[:, 0], plain[:, 1], coded)


@dataclass(frozen=True)
class Held:
    """Frames that have been read already, as a dump for a run."""

    name: str
    parts: Sequence[Telemetry] = ()
    notes: Sequence[str] = ()
    moved_us = ()

    @property
    def rows(self) -> int:
        return sum(map(len, self.parts))

    def chunks(self) -> Iterator[Telemetry]:
        return iter(self.parts)
