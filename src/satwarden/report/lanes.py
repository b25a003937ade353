"""Rows of marks along a time axis. Each thing has a row with its name on it, so none is known by colour alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from satwarden.incident import Incident
from satwarden.report.charts import CRITICAL, INK, MUTED, WARNING, Line, Panel, instant, instants, text
from satwarden.report.sketch import Events, Tally
from satwarden.telemetry import microseconds

_ROW_PX = 19
_MOST_STATE_ROWS = 8
_MOST_INCIDENTS = 2000
_NAME_LENGTH = 28


class Lane(NamedTuple):
    name: str
    lines: list[Line]  # each has y at 0, or NaN for a break


def panel(title: str, rows: Sequence[Lane]) -> Panel:
    lines = [line | {"y": line["y"] + number} for number, row in enumerate(rows) for line in row.lines]
    names = [row.name if len(row.name) <= _NAME_LENGTH else f"\u2026{row.name[1 - _NAME_LENGTH :]}" for row in rows]
    ticks = {"tickvals": list(range(len(rows))), "ticktext": [text(name) for name in names]}
    return Panel(title, _ROW_PX * max(len(rows), 1), lines, ticks | {"range": [len(rows) - 0.5, -0.5]})


def incidents(ranked: Sequence[Incident], end_us: int) -> list[Lane]:
    rows = []
    for severity, colour in (("critical", CRITICAL), ("warning", WARNING)):
        if found := [incident for incident in ranked[:_MOST_INCIDENTS] if incident.severity == severity]:
            starts_us = np.array([microseconds(incident.raised) for incident in found])
            ends_us = np.array([microseconds(incident.cleared) if incident.cleared else end_us for incident in found])
            labels = [text(incident.id) for incident in found for _ in range(3)]
            bars = _bars(starts_us, ends_us, colour, "") | {"text": labels, "hoverinfo": "x+text"}
            rows.append(Lane(f"{severity.capitalize()} incidents", [bars]))
    return rows or [Lane("Incidents: none", [_nothing(end_us)])]


def limits(breaching: Tally, checked: bool) -> Lane:
    if breaching.total:
        return tallied("Hard limits broken", breaching, CRITICAL)
    return Lane("Hard limits: silent" if checked else "Hard limits: none given", [])


def commands(log: Events) -> list[Lane]:
    marks = {"x": instants(log.time_us), "y": np.zeros(len(log)), "text": [text(name[:80]) for name in log.names]}
    style = {"mode": "markers", "marker": {"symbol": "triangle-down", "size": 7, "color": INK}, "hoverinfo": "x+text"}
    return [Lane("Commands", [marks | style])] if log else []


def states(channels: Mapping[str, Events], span_us: tuple[int, int]) -> list[Lane]:
    """A row for each state but the one that a channel is usually in."""
    rows: list[Lane] = []
    for channel, changes in channels.items():
        if len(changes) > 1 and len(rows) < _MOST_STATE_ROWS:
            edges_us = np.clip(np.r_[changes.time_us, span_us[1] if changes.whole else changes.time_us[-1]], *span_us)
            names, codes = np.unique(changes.names, return_inverse=True)
            for code in np.argsort(-np.bincount(codes, np.diff(edges_us)), kind="stable")[1:]:
                name, spells = f"{channel} = {names[code]}", codes == code
                rows.append(Lane(name, [_bars(edges_us[:-1][spells], edges_us[1:][spells], MUTED, name)]))
    return rows[:_MOST_STATE_ROWS]


def tallied(name: str, tally: Tally, colour: str, kind: int = 0, unbroken: bool = False) -> Lane:
    """A bar wherever that kind of frame occurs: bold where it is the commonest kind, and thin elsewhere.

    In an `unbroken` tally, which counts every frame, the usual interval between frames is no gap.
    """
    if not tally.total:
        return Lane(name, [])
    follows = np.r_[False, np.diff(tally.first_us >> tally.width_log2) == 1]
    if unbroken and len(idle_us := tally.first_us[1:] - tally.last_us[:-1]):
        follows[1:] |= idle_us <= 3 * np.median(idle_us)
    commonest = tally.counts.argmax(axis=1) == kind
    lines = []
    for present, width_px in ((commonest, 10), (~commonest & (tally.counts[:, kind] > 0), 3)):
        joined = follows & present & np.r_[False, present[:-1]]
        starts_us, ends_us = tally.first_us[present & ~joined], tally.last_us[present & ~np.r_[joined[1:], False]]
        lines.append(_bars(starts_us, ends_us, colour, name, width_px))
    return Lane(name, lines)


def _bars(starts_us: np.ndarray, ends_us: np.ndarray, colour: str, name: str, width_px: int = 10) -> Line:
    """Thick line segments, with a tick at each end so that the shortest still shows."""
    ticks = {"symbol": "line-ns", "size": 0.7 * width_px, "line": {"color": colour, "width": 1}}
    return {
        "x": instants(np.stack([starts_us, ends_us, ends_us], axis=1).ravel()),
        "y": np.tile([0, 0, np.nan], len(starts_us)),
        "mode": "lines+markers",
        "line": {"color": colour, "width": width_px},
        "marker": ticks,
        "name": text(name),
        "hoverinfo": "x+name",
    }


def _nothing(time_us: int) -> Line:
    """Plotly leaves out a panel with no lines."""
    return {"x": [instant(time_us)], "y": np.array([np.nan]), "hoverinfo": "skip"}
