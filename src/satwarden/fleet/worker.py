"""A worker's task: one satellite, from its input to its run, which it leaves unsigned.

Each attempt works in a folder of its own, so a worker that was given up for dead can spoil nothing.
"""

from __future__ import annotations

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from satwarden._accelerator import on_one_blas_thread
from satwarden.audit import disk
from satwarden.audit.store import LOG_FILE, explained
from satwarden.engine.state import State
from satwarden.engine.stream import HORIZON
from satwarden.engine.stream.admission import as_read
from satwarden.engine.stream.channel_notes import describe_unused_limits
from satwarden.fleet import records, sensor_trim, signing
from satwarden.fleet.findings import Profile
from satwarden.fleet.folder import Source
from satwarden.fleet.signing import Draft
from satwarden.models.model import Model, load
from satwarden.runs.resume import resume
from satwarden.runs.run import Run, create_run
from satwarden.runs.stored import RunFiles
from satwarden.trace import Trace

_LATELY_FRAMES = 256


@dataclass(frozen=True)
class Job:
    folder: Path  # of the fleet run
    model_file: Path


@on_one_blas_thread
def triage_satellite(job: Job, source: Source) -> Draft:
    place = job.folder / signing.WORK / secrets.token_hex(8) / source.name
    fed, family = records.Fed(sha256=source.sha256()), _load(job.model_file)
    (ignoring, archive), commands = as_read(family, source.telemetry()), source.commands()
    notes: tuple[str, ...] = ()
    if (earlier := job.folder / records.SATELLITES / source.name).exists():
        opened = _continued(earlier, place)
    else:
        model = family.with_packet_limits(archive.limits, archive.units)
        found = sensor_trim.fit_trims(ignoring, archive, commands)
        model_file = job.model_file if model is family else None
        opened, notes = create_run(place, model, source.name, HORIZON, found.trims, model_file), found.notes
    with opened as run:
        run.append(fed)
        run.ignore(archive.ignored, archive.channels)
        run.take(archive, commands, (*notes, *describe_unused_limits(run.model, archive)))
        return _finish(run, place)


# A worker parses the model once, for all its tasks.
_load, unpacked = lru_cache(maxsize=1)(load), lru_cache(maxsize=1)(Model.from_bytes)


@contextmanager
def _continued(earlier: Path, place: Path) -> Iterator[Run]:
    """A copy of the run so far."""
    with explained(place):
        shutil.copytree(earlier, place, copy_function=_clone)
    with signing.open_draft(place) as store:
        run_files = RunFiles(store)
        yield Run(resume(store, run_files), run_files)


def _clone(original: str, copy: str) -> None:
    """Only the log is ever changed in place."""
    if Path(original).name == LOG_FILE or not disk.link(Path(original), Path(copy)):
        shutil.copyfile(original, copy)


def _finish(run: Run, place: Path) -> Draft:
    """A quiet satellite gets no pages of its own, which would be most of its size."""
    run.append(records.Profiled(profile=_profile(run.model, run.timeline.state)))
    has_news = run.incidents or run.timeline.ledger.withdrawn or run.leaps or run.timeline.state.tracking.muted_until_us
    run.commit(publish=bool(has_news), sign=False)
    return Draft(place, run.store.log.frontier.root.hex())


def _profile(model: Model, state: State) -> Profile:
    count, schema, (offset, gain) = len(model.channels), model.detector.schema, state.cursor.trims
    low, span = schema.low[:count], schema.span[:count]
    trace = Trace.join(state.tracking.recent)[-_LATELY_FRAMES:]
    lately = np.ma.median(np.ma.masked_invalid(trace.measured - trace.expected), 0).filled(np.nan)

    def by_channel(values: np.ndarray, kept: np.ndarray) -> dict[str, float]:
        return {model.channels[at]: round(float(values[at] / span[at]), 4) for at in np.flatnonzero(kept)}

    moved = offset + (gain - 1) * (low + span / 2)
    return Profile(calibrated=by_channel(moved, moved != 0), lately=by_channel(lately, np.isfinite(lately)))
