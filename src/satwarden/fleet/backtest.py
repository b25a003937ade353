"""Scores a family's model against each satellite's labels, and sums the scores over the fleet."""

from __future__ import annotations

from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from satwarden._accelerator import on_one_blas_thread
from satwarden.analysis import evaluation
from satwarden.analysis.evaluation import Evaluation, Scores, summary
from satwarden.engine.stream.admission import as_read
from satwarden.fleet import sensor_trim
from satwarden.fleet.executor import gather, open_executor
from satwarden.fleet.folder import Source, sources
from satwarden.fleet.worker import unpacked
from satwarden.incident import Value
from satwarden.ingest import ReadOptions
from satwarden.models.model import Model, load
from satwarden.runs.outcome import Progress, silently


class Totals(Value):
    events: int
    found: int
    false_alarms: int
    false_alarms_per_day: float | None  # of one satellite
    median_delay_s: float | None
    top1: float | None  # of the labels that name a component


class FleetEvaluation(Value):
    healthy_days: float  # summed over the satellites
    totals: dict[str, Totals]  # by detector, as in `Evaluation.detectors`
    satellites: dict[str, Evaluation]
    refused: dict[str, str]

    def table(self) -> list[list[str]]:
        """A row for each figure: its name, then its value for each of `totals`."""
        return summary.table_of(list(self.totals.values()))


def evaluate(
    folder: str | PathLike[str],
    model: Model | str | PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> FleetEvaluation:
    """Scores a model on each satellite, with its sensors trimmed as in `fleet.triage`.

    Args:
        folder: A folder with a subfolder of telemetry for each satellite. One without a `labels.csv` counts as healthy
            throughout.
        model: A `Model`, or the path of a model file.
        workers: How many processes to start on this machine. The calling script then needs Python's main guard.
        scheduler: The address of a Dask scheduler, to use a cluster instead.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        The scores.

    Example:
        ```python
        result = fleet.evaluate("fleet/", "sat.model")
        ```
    """
    found, packed = sources(folder, options), (model if isinstance(model, Model) else load(model)).to_bytes()
    refused: dict[str, str] = {}
    with open_executor(workers, scheduler, [Path(folder)]) as executor:
        scored = gather(executor.map(_score, found, packed), refused, partial(progress, "Scoring"), len(found))
    days, each = sum(own.healthy_days for own in scored.values()), [e.detectors for e in scored.values()]
    return FleetEvaluation(
        healthy_days=days,
        totals={detector: _summed([own[detector] for own in each], days) for detector in each[0]},
        satellites={source.name: own for source, own in scored.items()},
        refused=dict(sorted(refused.items())),
    )


@on_one_blas_thread
def _score(packed: bytes, source: Source) -> Evaluation:
    model = unpacked(packed)
    (ignoring, archive), commands = as_read(model, source.telemetry()), source.commands()
    trims = sensor_trim.fit_trims(ignoring, archive, commands).trims
    return evaluation.evaluate(archive, model, source.labels(), commands, trims=trims)


def _summed(scores: list[Scores], days: float) -> Totals:
    false_alarms, causes = sum(each.false_alarms for each in scores), [each.causes for each in scores if each.causes]
    delays_s = [delay_s for each in scores for delay_s in each.delays_s if delay_s is not None]
    return Totals(
        events=sum(each.events for each in scores),
        found=len(delays_s),
        false_alarms=false_alarms,
        false_alarms_per_day=false_alarms / days if days else None,
        median_delay_s=float(np.median(delays_s)) if delays_s else None,
        top1=sum(round(c.top1 * c.faults) for c in causes) / sum(c.faults for c in causes) if causes else None,
    )
