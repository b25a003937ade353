"""Gives the forecaster the history that it learns from."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from satwarden.ingest import Archive
from satwarden.mission import Mission
from satwarden.models import forecast
from satwarden.models.detection.inputs import Reading, Schema
from satwarden.models.forecast import Columns, Forecaster, Readings
from satwarden.telemetry import Commands, Label, Telemetry


def learn(
    schema: Schema,
    healthy: Reading,
    regime: np.ndarray,
    commands: Commands | None,
    mission: Mission,
    archive: Archive,
    faults: Sequence[Label],
) -> Forecaster:
    """Procedures are rare, so their uses are sought in the whole archive and not only in the healthy sample."""
    log, held = commands or Commands(), _held(healthy)
    # Where commands are unknown, the effects of those that were sent would seem to come of themselves.
    if not (logged := log.knows(held.time_us)).any():
        log, logged = Commands(), ~logged
    columns = Columns.of(schema.monitored, schema.context, held.where(logged), log.time_us)
    regimes, fetch = Readings(healthy.time_us, regime.astype(float)), partial(_fetch, schema, archive)
    sent, cadence_s, gap_s = log.listed(), schema.cadence_s, schema.gap_s
    return forecast.fit(columns, held, regimes, sent, mission, cadence_s, gap_s, faults, fetch, logged)


def _held(reading: Reading) -> Readings:
    return Readings(reading.time_us, np.where(reading.stale, np.nan, reading.held))


def _fetch(schema: Schema, archive: Archive, spans_us: Sequence[tuple[int, int]]) -> list[Readings]:
    parts: list[list[pl.DataFrame]] = [[] for _ in spans_us]
    for chunk in archive.chunks():
        for found, (first, last) in zip(parts, np.searchsorted(chunk.time_us, spans_us).tolist(), strict=True):
            if last > first:
                found.append(chunk.frame[first:last])
    nothing = Readings(np.zeros(0, np.int64), np.zeros((0, len(schema.sources))))
    return [
        _held(schema.read(schema.start(), Telemetry(pl.concat(found)), None)[1]) if found else nothing
        for found in parts
    ]
