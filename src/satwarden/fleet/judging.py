"""A worker's task: a few satellites, from their input to their runs, which it leaves unsigned.

Each attempt works in a folder of its own, so a worker that was given up for dead can spoil nothing.
"""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from satwarden import engine
from satwarden.audit import disk
from satwarden.audit.store import LOG_FILE, explained
from satwarden.errors import InputError, ModelError
from satwarden.fleet import calibration, custody, records
from satwarden.fleet.custody import Draft
from satwarden.fleet.findings import Profile
from satwarden.fleet.folder import Source
from satwarden.model import Model, load
from satwarden.monitor import HORIZON
from satwarden.runs.resuming import resume
from satwarden.runs.run import Run, create_run
from satwarden.runs.stored import Shelf
from satwarden.trace import Trace

_STEP_FRAMES = 65_536  # over all the satellites of a step; it bounds the memory of their traces
_LATELY_FRAMES = 256


@dataclass(frozen=True)
class Job:
    folder: Path  # of the fleet run
    model_file: Path


@threadpool_limits.wrap(1, "blas")
def judge(job: Job, sources: Sequence[Source]) -> dict[str, Draft | Exception]:
    results: dict[str, Draft | Exception] = {}
    model = _load(job.model_file)
    attempt = job.folder / custody.WORK / secrets.token_hex(8)
    with ExitStack() as stack:
        runs: list[Run] = []
        for source in sources:
            try:
                if (earlier := job.folder / records.SATELLITES / source.name).exists():
                    results[source.name] = _continue(source, earlier, attempt / source.name)
                else:
                    runs.append(_begin(job, model, source, attempt / source.name, stack))
            except (InputError, ModelError) as error:
                results[source.name] = error
        _step_together(model, runs)
        results |= {run.satellite: _finish(run, attempt / run.satellite) for run in runs}
    return results


# A worker parses the model once, for all its tasks.
_load, unpacked = lru_cache(maxsize=1)(load), lru_cache(maxsize=1)(Model.from_bytes)


def _begin(job: Job, model: Model, source: Source, place: Path, stack: ExitStack) -> Run:
    """A new run that holds all of its input, and has judged none."""
    fed, archive, commands = records.Fed(sha256=source.sha256()), source.telemetry(), source.commands()
    found = calibration.calibrate(model, archive, commands)
    with ExitStack() as own:
        run = own.enter_context(create_run(place, model, source.name, HORIZON, found.trims, job.model_file))
        run.append(fed)
        run.receive(archive, commands, found.notes)
        stack.enter_context(own.pop_all())
    return run


def _continue(source: Source, earlier: Path, place: Path) -> Draft:
    """On a copy, and by itself, since late frames may rewind it."""
    fed, archive, commands = records.Fed(sha256=source.sha256()), source.telemetry(), source.commands()
    with explained(place):
        shutil.copytree(earlier, place, copy_function=_clone)
    with custody.open_draft(place) as store:
        shelf = Shelf(store)
        run = Run(resume(store, shelf), shelf)
        run.append(fed)
        run.take(archive, commands)
        return _finish(run, place)


def _clone(original: str, copy: str) -> None:
    """Only the log is ever changed in place."""
    if Path(original).name == LOG_FILE or not disk.link(Path(original), Path(copy)):
        shutil.copyfile(original, copy)


def _step_together(model: Model, runs: list[Run]) -> None:
    courses = {run: run.judging() for run in runs}
    while courses:
        if due := list(_next_batches(courses)):
            state = engine.joined([run.timeline.state for run, _, _ in due])
            state, outputs = engine.step(model, state, [batch for _, batch, _ in due])
            for (_, _, note), own, output in zip(due, engine.parted(state), outputs, strict=True):
                note(own, output)


def _next_batches(courses: dict[Run, Iterator]) -> Iterator[tuple[Run, engine.Batch, Callable]]:
    frames = 0
    for run, course in list(courses.items()):
        if frames >= _STEP_FRAMES:
            return
        if turn := next(course, None):
            batch, note = turn
            frames += len(batch.telemetry)
            yield run, batch, note
        else:
            del courses[run]


def _finish(run: Run, place: Path) -> Draft:
    """A quiet satellite gets no pages of its own, which would be most of its size."""
    run.append(records.Profiled(profile=_profile(run.model, run.timeline.state)))
    run.commit(publish=bool(run.incidents or run.timeline.ledger.withdrawn), sign=False)
    return Draft(place, run.store.log.frontier.root.hex())


def _profile(model: Model, state: engine.State) -> Profile:
    (track,), count = state.tracks, len(model.channels)
    low, span, (offset, gain) = (
        model.detector.schema.low[:count],
        model.detector.schema.span[:count],
        track.cursor.trims,
    )
    trace = Trace.join(track.watch.recent)[-_LATELY_FRAMES:]
    lately = np.ma.median(np.ma.masked_invalid(trace.measured - trace.expected), 0).filled(np.nan)

    def by_channel(values: np.ndarray, kept: np.ndarray) -> dict[str, float]:
        return {model.channels[at]: round(float(values[at] / span[at]), 4) for at in np.flatnonzero(kept)}

    moved = offset + (gain - 1) * (low + span / 2)
    return Profile(calibrated=by_channel(moved, moved != 0), lately=by_channel(lately, np.isfinite(lately)))
