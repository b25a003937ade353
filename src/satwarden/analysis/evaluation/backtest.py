"""Streams labelled telemetry through the engine and through limit checks, and scores each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from satwarden.analysis.evaluation.limits import LimitCheck
from satwarden.analysis.evaluation.result import Evaluation
from satwarden.analysis.evaluation.scores import Alarm, Exposure, during, score
from satwarden.analysis.evaluation.summary import save_page
from satwarden.analysis.runner import Runner, open_history
from satwarden.channels import Trims, longest_usual_interval_s
from satwarden.engine.stream.channel_notes import describe_channels
from satwarden.errors import InputError
from satwarden.ingest import ReadOptions, read_labels
from satwarden.models.model import Model
from satwarden.report.document import require_unused
from satwarden.runs.outcome import Progress, silently
from satwarden.telemetry import Commands, Label, Telemetry, microseconds

RANGE_MARGIN = 0.05  # of the training range, on each side


def evaluate(
    telemetry: Any,
    model: Model | str | PathLike[str],
    labels: Any,
    commands: Any = None,
    out: str | PathLike[str] | None = None,
    *,
    trims: Trims | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> Evaluation:
    """Scores a model against known faults, beside plain limit checks.

    Give it telemetry that the model was not fitted to. The engine never sees the labels.

    Args:
        telemetry: A file, a folder, a list of those, or a Polars or pandas DataFrame.
        model: A `Model`, or the path of a model file.
        labels: The faults, as a file or a DataFrame with `start`, `end` and optionally `component`.
        commands: The command log, as a file or a DataFrame. `None` means that the commands are unknown, and an empty
            table that none were sent.
        out: A new HTML file, on which to show each fault and a reliability plot.
        trims: Offsets and gains of this satellite's sensors, as `fleet.evaluate` gives them.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        The scores of satwarden and of the limit checks.

    Example:
        ```python
        result = satwarden.evaluate("february/", "sat.model", "faults.csv")
        print(result.satwarden.f05, result.range_limits.f05)
        ```
    """
    if out is not None:
        require_unused(out)
    archive, model, log = open_history(telemetry, model, commands, options)
    events = read_labels(labels, options)
    backtest = _Backtest(model, events, log, trims)
    for chunk in filter(len, archive.chunks()):
        backtest.add(chunk)
        progress("Monitoring", backtest.frames, archive.rows)
    covered = tuple(label for label, seen in zip(events, backtest.covered, strict=True) if seen)
    if events and not covered:
        source = labels if isinstance(labels, str | PathLike) else "labels"
        raise InputError(
            f"{source}: no label covers any frame of {archive.name}. Check that both have the same clock and zone."
        )
    scores = {
        name: score(covered, alarms, Exposure(backtest.healthy_s, backtest.in_alarm_s[name]))
        for name, alarms in backtest.alarms().items()
    }
    evaluation = Evaluation(
        model=model.id,
        frames=backtest.frames,
        healthy_days=backtest.healthy_s / 86_400,
        labels=covered,
        labels_left_out=len(events) - len(covered),
        satwarden=scores["satwarden"],
        range_limits=scores["range"],
        hard_limits=scores.get("hard"),
        notes=(*archive.notes, *describe_channels(model, archive.channels)),
    )
    if out is not None:
        save_page(evaluation, out)
    return evaluation


class _Backtest:
    def __init__(self, model: Model, labels: Sequence[Label], commands: Commands | None, trims: Trims | None) -> None:
        self.model, self.runner = model, Runner(model, commands, trims)
        self.incidents: dict[str, Alarm] = {}
        self.checks = _limit_checks(model)
        self.events_us = [(microseconds(label.start), microseconds(label.end)) for label in labels]
        self.covered = np.zeros(len(labels), bool)
        self.frames, self.healthy_s = 0, 0.0
        self.in_alarm_s = dict.fromkeys(self.alarms(), 0.0)

    def alarms(self) -> dict[str, Iterable[Alarm]]:
        return {"satwarden": self.incidents.values(), **{name: check.alarms for name, check in self.checks.items()}}

    def add(self, chunk: Telemetry) -> None:
        chunk = self.model.conformed(chunk)
        output = self.runner.advance(chunk)
        self.incidents |= {each.id: Alarm.of(each) for each in output.changes}
        self.checks["range"].add(output.trace.time_us, output.trace.measured)
        if "hard" in self.checks:
            self.checks["hard"].add(chunk.time_us, _numbers(chunk, self.model.channels))
        self._count_time(chunk.time_us)

    def _count_time(self, time_us: np.ndarray) -> None:
        self.frames += len(time_us)
        starts_us, ends_us = np.reshape(self.events_us, (-1, 2)).T
        self.covered |= np.searchsorted(time_us, starts_us) < np.searchsorted(time_us, ends_us, side="right")
        healthy_s = _frame_lengths_s(time_us) * ~during(time_us, self.events_us)
        self.healthy_s += float(healthy_s.sum())
        for name, alarms in self.alarms().items():
            spells_us = [
                (a.raised_us, a.cleared_us) for a in alarms if a.cleared_us is None or a.cleared_us >= time_us[0]
            ]
            self.in_alarm_s[name] += float(healthy_s[during(time_us, spells_us)].sum())


def _limit_checks(model: Model) -> dict[str, LimitCheck]:
    low, high, owner = np.asarray(model.low, float), np.asarray(model.high, float), model.mission.owners
    owners, span = [owner[name] for name in model.channels], np.maximum(high - low, 1e-6)
    checks = {"range": LimitCheck(owners, low - RANGE_MARGIN * span, high + RANGE_MARGIN * span, span)}
    if np.isfinite(model.limits).any():
        checks["hard"] = LimitCheck(owners, model.limits[0], model.limits[1], span)
    return checks


def _numbers(chunk: Telemetry, channels: Iterable[str]) -> np.ndarray:
    """As (frames, channels), with NaN for a channel that is missing or holds text."""
    schema, nothing = chunk.frame.schema, np.full(len(chunk), np.nan)
    columns = [chunk.frame[name].to_numpy() if schema.get(name) == pl.Float64 else nothing for name in channels]
    return np.stack(columns, axis=1)


def _frame_lengths_s(time_us: np.ndarray) -> np.ndarray:
    """The time that each frame stands for. Nobody was watching during a gap, so it earns no credit for being quiet."""
    intervals_s = np.diff(time_us) / 1e6
    if not len(intervals_s):
        return np.zeros(len(time_us))
    usual_s = np.median(intervals_s)
    return np.r_[np.where(intervals_s > longest_usual_interval_s(intervals_s), usual_s, intervals_s), usual_s]
