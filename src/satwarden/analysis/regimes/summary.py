"""Streams telemetry through the engine, and sums up the regime of each frame."""

from __future__ import annotations

from datetime import datetime
from os import PathLike
from typing import Any

import numpy as np
from pydantic import Field, field_serializer

from satwarden.analysis.regimes.spells import Spell, Spells, typical_length
from satwarden.analysis.runner import Runner, open_history
from satwarden.engine.state import Output
from satwarden.engine.stream.channel_notes import describe_channels
from satwarden.incident import Value
from satwarden.ingest import ReadOptions
from satwarden.models.model import Model
from satwarden.report import Digest, charts, figures, lanes
from satwarden.report.document import document, require_unused, save
from satwarden.report.regimes import RegimeDescription
from satwarden.runs.outcome import Progress, silently
from satwarden.telemetry import moment


class Regime(Value):
    number: int
    share: float  # of the time that the telemetry covers
    typical_spell_s: float  # half of its time is spent in spells at least this long
    first: datetime  # the start of its first spell
    last: datetime  # the end of its last
    context: dict[str, float]  # each "channel = state" that goes with it, and the share of its frames in that state
    high: tuple[str, ...]  # channels that lie well above their healthy mean, the furthest first
    low: tuple[str, ...]
    spells: tuple[Spell, ...] = Field(repr=False)

    @field_serializer("spells")
    def _with_names(self, spells: tuple[Spell, ...]) -> list[dict[str, datetime]]:
        return [spell._asdict() for spell in spells]


class RegimeSummary(Value):
    model: str
    frames: int
    regimes: tuple[Regime, ...]  # those that occur
    notes: tuple[str, ...]  # what the readers assumed

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def regimes(
    telemetry: Any,
    model: Model | str | PathLike[str],
    commands: Any = None,
    out: str | PathLike[str] | None = None,
    *,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> RegimeSummary:
    """Lists the ways of operating that the model found for itself, as they occur in this telemetry.

    Args:
        telemetry: A file, a folder, a list of those, or a Polars or pandas DataFrame.
        model: A `Model`, or the path of a model file.
        commands: The command log, as a file or a DataFrame. `None` means that the commands are unknown, and an empty
            table that none were sent.
        out: A new HTML file, on which to show the regimes over time.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        Each regime's share of the time, and the modes and levels that go with it.

    Example:
        ```python
        found = satwarden.regimes("january/", "sat.model", commands="commands.csv")
        print([regime.share for regime in found.regimes])
        ```
    """
    if out is not None:
        require_unused(out)
    archive, model, log = open_history(telemetry, model, commands, options)
    schema = model.detector.schema
    runner, digest, spells = Runner(model, log), Digest(model), Spells(schema.cadence_s, schema.gap_s)
    for chunk in map(model.conformed, archive.chunks()):
        output = runner.advance(chunk)
        digest.add(chunk, log, Output(output.trace))  # without incidents, whose close-ups are not drawn here
        spells.add(output.trace.time_us, output.trace.regime)
        progress("Placing frames in regimes", digest.frames.total, archive.rows)
    table = spells.table()
    found = tuple(_regime(each, table) for each in digest.regimes.described(digest.channels))
    summary = RegimeSummary(
        model=model.id,
        frames=digest.frames.total,
        regimes=found,
        notes=(*archive.notes, *describe_channels(model, archive.channels)),
    )
    if out is not None:
        save(document("regimes.html", __package__, summary=summary, timeline=_timeline(digest)), out)
    return summary


def _regime(described: RegimeDescription, table: np.ndarray) -> Regime:
    own, lengths_s = table[:, 0] == described.number, (table[:, 2] - table[:, 1]) / 1e6
    return Regime(
        number=described.number,
        share=lengths_s[own].sum() / lengths_s.sum(),
        typical_spell_s=typical_length(lengths_s[own]),
        first=moment(table[own, 1].min()),
        last=moment(table[own, 2].max()),
        context=dict(described.states),
        high=tuple(described.high),
        low=tuple(described.low),
        spells=tuple(Spell(moment(start_us), moment(end_us)) for _, start_us, end_us in table[own]),
    )


def _timeline(digest: Digest) -> charts.Figure:
    """The regimes above the modes and commands that may explain them."""
    panels = [lanes.panel("<b>Regimes</b>", figures.regime_lanes(digest))]
    panels.append(lanes.panel("<b>Context</b>", figures.context_lanes(digest)))
    return charts.stacked(panels, digest.span_us)
