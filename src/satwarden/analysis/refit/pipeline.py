"""`refit`: learn a candidate from what is healthy, backtest it, and keep it if it passes."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import Any

from satwarden._writing import require_room
from satwarden.analysis.refit.acceptance import Check
from satwarden.analysis.refit.backtest import Backtest
from satwarden.analysis.runner import open_history
from satwarden.ingest import ReadOptions, read_labels
from satwarden.mission import MissionInput, read_mission
from satwarden.models import training
from satwarden.models.model import Model, load
from satwarden.report import words
from satwarden.runs.outcome import Progress, silently

_CHANGES = {"standing_change": "a standing change", "trend": "a trend"}


@dataclass(frozen=True)
class Refit:
    model: Model | None  # None unless the candidate passed
    old: str  # the old model's id
    held_back: tuple[datetime, datetime]
    checks: tuple[Check, ...]
    notes: tuple[str, ...]  # what the readers assumed, and what was and was not learned

    @property
    def passed(self) -> bool:
        return self.model is not None

    def to_dict(self) -> dict[str, Any]:
        return {
            "passed": self.passed,
            "model": self.model and self.model.id,
            "old": self.old,
            "held_back": [time.isoformat().replace("+00:00", "Z") for time in self.held_back],
            "checks": [check.model_dump(mode="json") for check in self.checks],
            "notes": list(self.notes),
        }


def refit(
    telemetry: Any,
    model: Model | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    mission: MissionInput = None,
    commands: Any = None,
    labels: Any = None,
    seed: int = 0,
    *,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> Refit:
    """Fits a successor to a model, and tests it against the old one on the last quarter of the telemetry.

    Args:
        telemetry: A file, a folder, a list of those, or a Polars or pandas DataFrame.
        model: The old model, or the path of its file.
        out: A new file for the successor. It is written only if every check passes.
        mission: A mission file, or a `Mission`. By default, the old model's.
        commands: The command log, as a file or a DataFrame. `None` means that the commands are unknown, and an empty
            table that none were sent.
        labels: Known faults, which are not learned as normal.
        seed: Seeds the random choices. The same seed gives the same result.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        `passed`, the `checks` and, if it passed, the new `model`.

    Example:
        ```python
        result = satwarden.refit("january/", "sat.model", out="next.model")
        print(result.passed)
        ```
    """
    if out is not None:
        require_room(Path(out), remedy="Choose another name, so that the old model stays to go back to.")
    old = model if isinstance(model, Model) else load(model)
    given = None if mission is None else read_mission(mission)
    archive, in_service, log = open_history(telemetry, old, commands, options)
    archive, faults = archive.renamed(old.respellings(archive.channels)), read_labels(labels, options)
    known, backtest = given or in_service.mission, Backtest(in_service, archive, log, faults, progress)

    held_back = backtest.held_back
    # A label teaches the diagnosis from its frames, so one that reaches the held-back part must not be passed on.
    unseen = [*(fault for fault in faults if fault.end < held_back.start), *backtest.faulty, held_back]
    candidate = training.fit(archive, known, log, unseen, seed, progress=lambda stage: progress(stage, 0, 0))

    checks = backtest.compare(candidate, seed)
    passed = all(check.passed for check in checks)
    if passed and out is not None:
        candidate.save(out)
    notes = (*archive.notes, *_lessons(backtest, candidate))
    return Refit(candidate if passed else None, old.id, (held_back.start, held_back.end), checks, notes)


def _lessons(backtest: Backtest, candidate: Model) -> list[str]:
    """What the candidate was kept from, and what it took as normal although the old model did not."""
    history, until = backtest.history, backtest.held_back.start
    notes = []
    if incidents := sum(incident.onset < until for incident in history.incidents.values()):
        notes.append(f"Not learned: {words.count(incidents, 'incident')} of the old model.")
    notes += [
        f"Not learned, as {each.channel} looks faulty: {words.when(each.start)} to {words.when(each.end)}."
        for each in candidate.left_out
    ]
    notes += [
        f"Learned as normal: {', '.join(notice.channels)} after {_CHANGES[notice.kind]} at {words.when(notice.time)}. "
        "If that is a fault, label it and refit."
        for notice in history.notices
        if notice.kind in _CHANGES and notice.time < until
    ]
    if history.commands is None and history.model.detector.schema.commands:
        notes.append("The old model learned with a command log, and the candidate without. Give --commands.")
    if history.model.kernel_noise:
        notes.append("The old model has a novelty band, and the candidate none. Give it one with `quantum validate`.")
    return notes
