"""One model for a family, from several of its satellites.

Pooled as they are, their offsets would be learned as noise, and every threshold would widen. So a pilot model is fitted
to one satellite, and all are trimmed against it. The family's model learns from the trimmed readings.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl

from satwarden._accelerator import on_one_blas_thread
from satwarden.channels import Trim, Trims
from satwarden.fleet import sensor_trim
from satwarden.fleet.executor import gather, open_executor, run_one
from satwarden.fleet.folder import Source, sources
from satwarden.fleet.worker import unpacked
from satwarden.ingest import ReadOptions, open_telemetry
from satwarden.mission import Mission, MissionInput, read_mission
from satwarden.models import training
from satwarden.models.model import Model
from satwarden.models.training.sample import MIN_FRAMES, Gathered, healthy_sample, sample_frames
from satwarden.runs.outcome import Progress, silently
from satwarden.telemetry import TIME, Commands, Label, Telemetry, moment

MOST_TEACHERS = 8  # satellites that the networks learn from; all of them set the family's middle
_BREAK = timedelta(days=30)  # between one teacher's stretch and the next


@dataclass(frozen=True)
class Family:
    model: Model
    teachers: list[str]
    satellites: int  # that set the family's middle
    refused: dict[str, str]


class _Lesson(NamedTuple):
    telemetry: Telemetry
    commands: Commands | None


def fit(
    folder: str | PathLike[str],
    mission: MissionInput = None,
    seed: int = 0,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> Family:
    """Fits one model to a family of satellites.

    Args:
        folder: A folder with a subfolder of telemetry for each satellite. The times in a satellite's `labels.csv` are
            not learned as normal.
        mission: A mission file, or a `Mission`.
        seed: Seeds the random choices. The same seed gives the same result.
        workers: How many processes to start on this machine. The calling script then needs Python's main guard.
        scheduler: The address of a Dask scheduler, to use a cluster instead.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        The `model`, and what it was learned from.

    Example:
        ```python
        family = fleet.fit("fleet/", mission="mission.yaml")
        family.model.save("family.model")
        ```
    """
    found = sources(folder, options)
    known = read_mission(mission).model_copy(update={"orbit": None})  # each satellite has its own
    with open_executor(workers, scheduler, [Path(folder)]) as executor:
        refused: dict[str, str] = {}
        sizes = gather(executor.map(_size, found), refused, partial(progress, "Reading satellites"), len(found))
        progress("Fitting a pilot model", 0, 0)
        pilot = run_one(executor, _fit_pilot, known, seed, max(sizes, key=sizes.__getitem__))
        trims = gather(executor.map(_trims, sizes, pilot), refused, partial(progress, "Trimming sensors"), len(sizes))
        chosen = [list(trims)[at] for at in np.linspace(0, len(trims) - 1, min(len(trims), MOST_TEACHERS), dtype=int)]
        middle = _middle(list(trims.values()))
        own = {source: _relative(trims[source], middle) for source in chosen}
        lessons = gather(executor.map(_lesson, chosen, pilot, own), refused, partial(progress, "Sampling"), len(chosen))
        progress("Fitting the family's model", 0, 0)
        model = run_one(executor, _fit_family, list(lessons.values()), pilot, known, seed)
    return Family(
        Model.from_bytes(model), [source.name for source in lessons], len(trims), dict(sorted(refused.items()))
    )


def _size(source: Source) -> int:
    source.commands(), source.labels()  # so that a pilot is chosen whose logs can be read
    return source.telemetry().rows


def _fit_pilot(mission: Mission, seed: int, source: Source) -> bytes:
    return training.fit(source.telemetry(), mission, source.commands(), source.labels(), seed).to_bytes()


def _healthy(pilot: bytes, source: Source) -> _Lesson:
    """In frames: a wide spacecraft's packets are gathered as the pilot model gathers them."""
    model, archive = unpacked(pilot), source.telemetry()
    archive = archive.renamed(model.respellings(archive.channels))
    sample = healthy_sample(archive, source.labels(), model.detector.schema.packets)
    return _Lesson(sample, archive.beside(source.commands()))


@on_one_blas_thread
def _trims(pilot: bytes, source: Source) -> Trims:
    healthy = _healthy(pilot, source)
    archive = replace(open_telemetry(healthy.telemetry), name=str(source.path))
    return sensor_trim.fit_trims(unpacked(pilot), archive, healthy.commands, outliers_too=True).trims


def _middle(everyone: list[Trims]) -> Trims:
    table = {name: [own.get(name, Trim()) for own in everyone] for name in sorted(set().union(*everyone))}
    return {
        name: Trim(offset=fmean(trim.offset for trim in trims), gain=fmean(trim.gain for trim in trims))
        for name, trims in table.items()
    }


def _relative(own: Trims, middle: Trims) -> Trims:
    """From trims against the pilot to trims against the family's middle."""
    pairs = {name: (own.get(name, Trim()), usual) for name, usual in middle.items()}
    return {
        name: Trim(offset=trim.offset - trim.gain / usual.gain * usual.offset, gain=trim.gain / usual.gain)
        for name, (trim, usual) in pairs.items()
    }


def _lesson(pilot: bytes, teachers: dict[Source, Trims], source: Source) -> _Lesson:
    """A teacher's share of the sample, as the family's middle satellite would read it. Each has another season."""
    (sample, commands), trims = _healthy(pilot, source), teachers[source]
    frames = max(sample_frames(len(sample.channels)) // len(teachers), MIN_FRAMES)
    first = max(len(sample) - frames, 0) * list(teachers).index(source) // max(len(teachers) - 1, 1)
    sample = unpacked(pilot).conformed(sample[first : first + frames])
    frame = sample.frame.with_columns(
        (sample.frame[name] - trim.offset) / trim.gain for name, trim in trims.items() if name in sample.frame
    )
    sent = commands and commands.between(sample.time_us[0] - 1, sample.time_us[-1])
    return _Lesson(replace(sample, frame=frame), sent)


def _fit_family(lessons: list[_Lesson], pilot: bytes, mission: Mission, seed: int) -> bytes:
    """The teachers flew at the same time, so their stretches are laid end to end."""
    parts, logs, shifts, end = [], [], {}, None
    for lesson in lessons:
        first, last = map(moment, lesson.telemetry.time_us[[0, -1]])
        shift = end + _BREAK - first if end else timedelta(0)
        parts.append(replace(lesson.telemetry, frame=lesson.telemetry.frame.with_columns(pl.col(TIME) + shift)))
        logs += [lesson.commands.shifted(shift // timedelta(microseconds=1))] if lesson.commands else []
        shifts[first + shift], end = shift, last + shift
    unknown_us = tuple(span for log in logs for span in log.unknown_us)
    commands = Commands(pl.concat(log.frame for log in logs), unknown_us) if len(logs) == len(lessons) else None
    archive = replace(open_telemetry(parts), limits=unpacked(pilot).packet_limits)
    if packets := unpacked(pilot).detector.schema.packets:
        given = {each.name: getattr(archive, each.name) for each in fields(archive)}
        archive = Gathered(**given, packets=replace(packets, rows=1))
    model = training.fit(archive, mission, commands, None, seed)
    schema = replace(model.detector.schema, packets=packets or model.detector.schema.packets)  # as they will arrive
    left_out = tuple(_unshifted(stretch, shifts) for stretch in model.left_out)
    return replace(model, detector=replace(model.detector, schema=schema), left_out=left_out).to_bytes()


def _unshifted(stretch: Label, shifts: dict[datetime, timedelta]) -> Label:
    shift = shifts[max((start for start in shifts if start <= stretch.start), default=min(shifts))]
    return replace(stretch, start=stretch.start - shift, end=stretch.end - shift)
