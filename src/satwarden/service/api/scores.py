"""Each sample's score and healthy band, and each channel's trend, for dashboards and notebooks."""

from datetime import datetime, timedelta
from html import escape
from typing import Annotated, Literal

import polars as pl
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from satwarden.analysis.trends import Trend
from satwarden.errors import InputError
from satwarden.incident import Severity
from satwarden.report import words
from satwarden.runs import sample_scores
from satwarden.service.api.forms import Name
from satwarden.service.api.guard import TheService, Viewer
from satwarden.service.recent_steps import RecentSteps
from satwarden.service.satellite import Satellite
from satwarden.telemetry import TIME, moment

router = APIRouter(prefix="/api", tags=["scores"])

MOST_ROWS, MOST_FRAMES = 2_000_000, 3_000_000  # in an answer; recomputed for one


class Score(BaseModel):
    time: datetime
    channel: str
    measured: float
    expected: float | None
    low: float | None
    high: float | None
    score: float | None = Field(description="1 is the alarm threshold.")
    caveat: str | None = Field(description="Why this is not what was seen at the time, if it is not.")


class Monitored(BaseModel):
    name: str
    unit: str | None


class Span(BaseModel):
    time: datetime
    end: datetime = Field(description="The last frame, while it is open.")
    title: str
    text: str
    severity: Severity


@router.get("/satellites/{name}/incident-spans")
def list_incident_spans(name: str, service: TheService, _: Viewer) -> list[Span]:
    """Its incidents as marks for a plot."""
    satellite = service.satellite(name)
    return [
        Span(
            time=each.onset,
            end=each.cleared or satellite.last_frame or each.updated,
            title=each.id + ("" if each.cleared else " (open)"),
            text=escape(
                f"{', '.join(each.channels[:5])}. Likeliest cause: {words.shown_cause(each)}"
            ),  # Grafana reads HTML
            severity=each.severity,
        )
        for each in satellite.incidents
    ]


@router.get("/satellites/{name}/trends")
def list_trends(name: str, request: Request, service: TheService, _: Viewer) -> list[Trend]:
    """As in `trends.json`. They may lag the telemetry by six hours."""
    return [each.trend for each in request.app.state.trends.studies(service.satellite(name))]


@router.get("/satellites/{name}/channels")
def list_channels(name: str, service: TheService, _: Viewer) -> list[Monitored]:
    """Those that have scores."""
    model = service.satellite(name).present.model
    return [Monitored(name=channel, unit=model.units.get(channel)) for channel in model.channels]


@router.get("/satellites/{name}/scores", response_model=list[Score], responses={200: {"content": {"text/csv": {}}}})
def get_scores(
    name: str,
    request: Request,
    service: TheService,
    _: Viewer,
    channel: Annotated[list[Name] | None, Query(description="May be repeated. Default: all.")] = None,
    from_: Annotated[Name | None, Query(alias="from", description="Default: a day before the last frame.")] = None,
    until: Name | None = None,
    points: Annotated[
        int | None, Query(ge=1, le=100_000, description="Of so many stretches, give only each one's highest score.")
    ] = None,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """Recomputed from the stored input and checked against the log. Times are ISO 8601."""
    satellite, recent, table = service.satellite(name), request.app.state.recent_steps, sample_scores.joined([])
    if satellite.present.frames:
        with recent.turn(name):
            table = _table(satellite, recent, channel, from_, until, points)
    table = table.with_columns(pl.col(TIME).dt.to_string(sample_scores.ISO_8601))
    if format == "csv":
        return Response(sample_scores.for_spreadsheets(table.lazy()).collect().write_csv(), media_type="text/csv")
    return Response(table.write_json(), media_type="application/json")


def _table(
    satellite: Satellite,
    recent: RecentSteps,
    channels: list[str] | None,
    from_: str | None,
    until: str | None,
    points: int | None,
) -> pl.DataFrame:
    present, spans = satellite.present, []

    def recompute(first: datetime, last: datetime) -> sample_scores.Recomputed:
        last = min(last, moment(present.clock_us))
        first = first if from_ else last - timedelta(days=1)
        spans.append((first, last))
        with satellite.reading() as store:
            return sample_scores.from_store(store, first, last, recent.retrace)

    kept, rows, read = [], 0, 0
    for part in sample_scores.tables(recompute, channels, from_, until):
        [(first, last)] = spans
        part = part.filter(pl.col(TIME) >= first)
        read += part[TIME].n_unique()
        kept.append(_highest(part, first, last, points))
        if (rows := rows + len(kept[-1])) > MOST_ROWS or read > MOST_FRAMES:
            raise InputError(
                f"An answer holds at most {MOST_ROWS:,} rows, from {MOST_FRAMES:,} frames. Ask for a shorter span."
            )
    return _highest(sample_scores.joined(kept), *spans[0], points)


def _highest(table: pl.DataFrame, first: datetime, last: datetime, points: int | None) -> pl.DataFrame:
    """A plot of these hides no alarm."""
    if not points or last <= first:
        return table
    stretch = ((pl.col(TIME) - first).dt.total_microseconds() / ((last - first).total_seconds() * 1e6) * points).floor()
    place = pl.int_range(pl.len()) == pl.col("score").fill_null(-1).arg_max()
    return table.filter(place.over("channel", stretch.clip(0, points - 1)))
