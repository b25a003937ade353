"""An open run: one satellite's timeline, recorded in a signed folder."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import Literal, Protocol

import polars as pl

from satwarden import audit, report
from satwarden._version import ENGINE, RELEASE
from satwarden.channels import Trims
from satwarden.engine.incidents.suppression import Marked, in_force
from satwarden.engine.planner.verdicts import under_verdicts, with_subsystem
from satwarden.engine.stream.admission import Admission
from satwarden.engine.stream.clock_commands import place_commands
from satwarden.engine.stream.clock_guard import ClockGuard
from satwarden.engine.stream.frame_store import BEFORE_US, Intake
from satwarden.engine.stream.model_change import require_successor
from satwarden.engine.stream.timeline import Timeline
from satwarden.errors import RunError
from satwarden.feedback import Feedback, MarkNormal, Plan, PlanChange, Verdict
from satwarden.incident import Incident
from satwarden.leap import Leap
from satwarden.models.model import Model
from satwarden.orbit import Orbit
from satwarden.policy import Policy
from satwarden.report.coverage import blind_spots
from satwarden.report.notebook import run_html
from satwarden.runs import records, sample_scores, stored
from satwarden.runs.clock import RecordedLeapBook
from satwarden.runs.outcome import Outcome, Progress, describe_intake, describe_withdrawal, silently
from satwarden.runs.recorder import Recorder
from satwarden.runs.resume import resume
from satwarden.telemetry import Commands, Telemetry, microseconds, moment

INCIDENTS_FILE, REPORT_FILE = "incidents.json", "report.html"
_MOST_NOTES = 60


class Dump(Protocol):
    """Frames in time order, such as an `ingest.Archive`."""

    @property
    def name(self) -> str: ...
    @property
    def rows(self) -> int: ...
    @property
    def notes(self) -> Sequence[str]: ...
    @property
    def moved_us(self) -> Sequence[tuple[int, int]]: ...
    def chunks(self) -> Iterator[Telemetry]: ...


class Run:
    """An open run, from `open_run`. Nothing done to it lasts until `commit`."""

    def __init__(self, recorder: Recorder, run_files: stored.RunFiles) -> None:
        self.store, self.timeline = recorder.store, recorder.timeline
        self._recorder, self._book = recorder, RecordedLeapBook(recorder, run_files)
        self.ground_clock: Callable[[], datetime] = lambda: datetime.now(UTC)
        self._half_taken = False
        self._new: set[str] | None = (
            None  # the incidents that a later dump raised, if one came since the run was opened
        )
        self.publishes_report = True  # the service draws it on request instead
        self.has_whole_command_log = False  # the commands given are all that were sent, and speak for every frame

    @property
    def model(self) -> Model:
        return self.timeline.model

    def has_used(self, model: Model) -> bool:
        """At first, or after any change of policy or of model."""
        run_files, adopted = (
            stored.RunFiles(self.store),
            [entry.record for entry in self.store.entries(records.ModelAdopted)],
        )
        is_named = model.id in (each.versions.model for each in adopted)
        return is_named or any(model.is_same(run_files.model(each)) for each in adopted)

    @property
    def satellite(self) -> str:
        return self.timeline.ledger.satellite

    @property
    def incidents(self) -> list[Incident]:
        """The latest revision of each, under its verdict if it has one."""
        given = (entry.record.feedback for entry in self.store.entries(records.FeedbackGiven))
        return under_verdicts(self.model.mission.policy, self.timeline.ledger.incidents, given)

    @property
    def markings(self) -> list[Marked]:
        """The markings as normal that are in force, each with what it has suppressed."""
        return in_force(self.model, self.timeline.state, self.timeline.ledger.ids)

    @property
    def plans(self) -> list[Plan]:
        """The planned changes that are in force."""
        return list(self.timeline.state.tracking.plans)

    @property
    def leaps(self) -> list[Leap]:
        """The leaps of the clock that a person can release or drop."""
        return [leap for leap in self.timeline.leaps if leap.needs_a_person]

    def incident(self, name: str) -> Incident:
        self.timeline.ledger.find(name)
        return next(incident for incident in self.incidents if incident.id == name)

    def scores(
        self, channel: sample_scores.Channels = None, from_: sample_scores.Time = None, until: sample_scores.Time = None
    ) -> pl.DataFrame:
        """A row for each sample; see `satwarden.scores`."""
        recompute = partial(sample_scores.from_store, self.store)
        return sample_scores.joined(sample_scores.tables(recompute, channel, from_, until))

    def _repr_html_(self) -> str:
        return run_html(self.incidents)

    def consequence(self, heard: Feedback, marked_before: Collection[str]) -> str:
        """What this feedback did, or failed to do, that its giver may not expect."""
        if isinstance(heard, PlanChange):
            return f"That is plan {self.plans[-1].number}."
        if isinstance(heard, Verdict) and heard.incident in marked_before:
            return "That lifts its marking as normal."
        if isinstance(heard, MarkNormal) and not self.incident(heard.incident).cleared:
            return "It stays open, as it has broken a hard limit, which no marking holds back."
        return f"The marking expires in {heard.days:g} days." if isinstance(heard, MarkNormal) and heard.days else ""

    def append(self, record: audit.Record) -> int:
        """Logs a record of any kind under this satellite, and returns its position."""
        return self._recorder.append(record)

    def take(
        self, archive: Dump, commands: Commands | None, notes: Iterable[str] = (), progress: Progress = silently
    ) -> Outcome:
        """Stores a dump, then monitors it. All of it is stored first, so that a late one rewinds only once."""
        self._half_taken = True
        return self._outcome(*self._receive(archive, commands, notes, progress), progress)

    def decide_leap(self, number: int, act: Literal["release", "drop"], by: str, note: str = "") -> Outcome:
        """Settles a clock leap.

        Args:
            number: The `number` of one of `leaps`.
            act: `release` takes its time stamps as right and monitors its frames. `drop` takes them as wrong, and its
                frames out.
            by: The person's name, for the log.
            note: A remark, for the log.

        Returns:
            The incidents as they then stand.

        Example:
            ```python
            with runs.open_run("earlier-run") as run:
                for leap in run.leaps:
                    run.decide_leap(leap.number, "release", by="flight director")
                run.commit()
            ```
        """
        guard = ClockGuard(self._book)
        leap = guard.drop(number) if act == "drop" else guard.release(number, microseconds(self.ground_clock()))
        self._half_taken = True
        self.append(records.LeapDecided(leap=leap, act=act, by=by, note=note))
        return self._outcome(Intake(), self._book.log(), silently)

    def ignore(self, channels: Collection[str], kept: Collection[str] = ()) -> None:
        """From here on, exactly these of the model's channels are left out. The state carries over."""
        if (model := self.model.ignoring(channels, kept)) is not self.model:
            self.timeline.model = model
            self._adopt(None)

    def hear(self, feedback: Feedback, by: str, note: str = "") -> records.FeedbackGiven:
        """Takes an operator's feedback. It still holds after late data has been put in its place.

        Args:
            feedback: One of the classes of `satwarden.feedback`.
            by: The person's name, for the log.
            note: A remark, for the log.

        Returns:
            The record that is logged.

        Example:
            ```python
            with runs.open_run("earlier-run") as run:
                run.hear(feedback.Verdict(incident="sat-0001", component="wheel_1"), by="flight director")
                run.commit()
            ```
        """
        self.timeline.check(feedback)
        feedback = with_subsystem(self.model.mission, feedback)
        # A verdict on what an earlier model said teaches this one nothing, and belongs in the record all the same.
        is_past = isinstance(feedback, Verdict) and self.timeline.ledger.engine_id(feedback.incident) is None
        turn = None if is_past else self.timeline.hear(feedback)
        given = records.FeedbackGiven(clock=moment(self.timeline.clock_us), feedback=feedback, by=by, note=note)
        self.append(given)
        if turn:
            self._recorder.note(turn)
        return given

    def change_policy(self, policy: Policy) -> None:
        """From here on the run uses a model that differs in nothing else, so its state carries over."""
        self.timeline.model = self.model.with_mission(self.model.mission.model_copy(update={"policy": policy}))
        self._adopt(None)

    def change_orbit(self, orbit: Orbit) -> None:
        """Newer element sets. The state carries over."""
        self.timeline.model = self.model.with_mission(self.model.mission.model_copy(update={"orbit": orbit}))
        self._adopt(None)

    def change_model(self, model: Model, model_file: Path | None = None) -> None:
        """From here on `model` monitors. What was decided stands and replays, and input from before now has expired."""
        require_successor(self.model, model)
        turn = self.timeline.change_model(model)
        self._adopt(model_file)
        if turn:
            self._recorder.note_succession(turn)

    def commit(self, *, publish: bool = True, sign: bool = True) -> None:
        """Writes all that has been done to the run to disk, whole or not at all.

        Args:
            publish: Also writes the incident list and the report anew.
            sign: Also signs a checkpoint of the log.

        Example:
            ```python
            with runs.open_run("earlier-run") as run:
                run.commit()
            ```
        """
        if self._half_taken:
            raise RunError(f"{self.store.folder}: a dump failed half way, so nothing can be committed. Open it again.")
        self._recorder.save_snapshots()
        if publish:
            pages = {REPORT_FILE: self.report().encode()} if self.publishes_report else {}
            self.store.publish({INCIDENTS_FILE: incidents_json(self.incidents), **pages})
        self.store.commit(sign=sign)

    def report(self, siblings: Iterable[Incident] = (), remarks: Mapping[str, Sequence[str]] | None = None) -> str:
        """`siblings` are other satellites' incidents. `remarks`, by incident, replace the log's own."""
        said: dict[str, list[str]] = {}
        for entry in self.store.entries(records.FeedbackGiven):
            said.setdefault(getattr(entry.record.feedback, "incident", ""), []).append(entry.record.describe())
        ledger = self.timeline.ledger
        history, notices = [revision for _, revision in ledger.revisions], [notice for _, notice in ledger.notices]
        digest = self._recorder.digest
        known = self.model, digest, self.incidents, history, notices, self._notes(), self.satellite
        return report.render(
            *known,
            siblings=siblings,
            remarks={**said, **(remarks or {})},
            set_aside=self._set_aside,
            new=self._new,
            plans=self.plans,
            is_continued=len([*islice(self.store.entries(records.DumpRead), 2)]) > 1,
        )

    @property
    def _set_aside(self) -> dict[str, dict[str, int]]:
        return self.timeline.state.set_aside(self.model)

    def _adopt(self, model_file: Path | None) -> None:
        adopted = stored.keep_model(self.store, self.model, model_file)
        self.append(adopted)
        self._recorder.versions = adopted.versions

    def _receive(
        self, archive: Dump, commands: Commands | None, notes: Iterable[str], progress: Progress
    ) -> tuple[Intake, tuple[str, ...]]:
        admission, guard, intake, read = Admission(self.model), ClockGuard(self._book), Intake(), 0
        for chunk in filter(len, archive.chunks()):
            frames = admission.admit(chunk, archive.name)
            intake += guard.receive(frames, microseconds(self.ground_clock()), continued=read > 0)
            read += len(chunk)
            progress("Reading", read, archive.rows)
        first_us, last_us = guard.span_us
        moved_us = tuple(archive.moved_us)
        self.timeline.moved_us += moved_us
        if commands is not None:
            commands, left_out = place_commands(self._book, commands, first_us)
            intake += left_out
        if self.has_whole_command_log:
            first_us, last_us = BEFORE_US + 1, max(last_us, self.timeline.clock_us)
        if commands is not None:
            intake += self._take_commands(commands, first_us, last_us)
        lines = (*notes, *archive.notes, *admission.notes(), *describe_intake(intake), *self._book.log())
        notes = tuple(map(_printable, lines))
        source = _printable(archive.name)
        self.append(records.DumpRead(source=source, intake=asdict(intake), notes=notes, moved_us=moved_us))
        return intake, notes

    def _take_commands(self, offered: Commands, first_us: int, last_us: int) -> Intake:
        taken = self.timeline.add_commands(offered, first_us, last_us)
        received = records.CommandsReceived(
            file=stored.keep_table(self.store, taken.fresh.frame) if len(taken.fresh.frame) else None,
            known_after=stored.to_time(taken.after_us),
            known_until=stored.to_time(taken.until_us),
        )
        self.append(received)
        return taken.intake

    def _outcome(self, intake: Intake, notes: Sequence[str], progress: Progress) -> Outcome:
        ledger = self.timeline.ledger
        before, withdrawn_before, set_aside_before = dict(ledger.latest), len(ledger.withdrawn), self._set_aside
        had_frames = self.timeline.frames > 0
        self._monitor(intake.frames, progress)
        self._half_taken = False
        changed = [incident for incident in self.incidents if ledger.latest[incident.id] != before.get(incident.id)]
        self._new = {*ledger.latest} - {*before} if had_frames else None
        notices, notes = [notice for _, notice in ledger.notices], (*self._recorder.news, *notes)
        self._recorder.news = []
        if self._set_aside != set_aside_before:
            self.append(records.ValuesSetAside(counts=self._set_aside))
        withdrawn, blind = ledger.withdrawn[withdrawn_before:], blind_spots(self.model)
        outcome = Outcome(
            self.incidents, changed, withdrawn, notices, notes, intake, self.leaps, self._set_aside, blind
        )
        return replace(outcome, new=self._new)

    def _monitor(self, new_frames: int, progress: Progress) -> None:
        start, end = self.timeline.frames, self.timeline.frames + new_frames
        progress("Monitoring", 0, new_frames)
        for event in self.timeline.process():
            self._recorder.note(event)
            start = min(start, self.timeline.frames)
            progress("Monitoring", self.timeline.frames - start, end - start)

    def _notes(self) -> list[str]:
        notes = list(dict.fromkeys(note for dump in self.store.entries(records.DumpRead) for note in dump.record.notes))
        notes += [describe_withdrawal(old) for old in self.timeline.ledger.withdrawn]
        notes += [entry.record.describe() for entry in self.store.entries(records.LeapDecided)]
        notes += [entry.record.describe() for entry in self.store.entries(records.FeedbackGiven)]
        notes += [entry.record.text for entry in self.store.entries(records.Remark)]
        if len(notes) > _MOST_NOTES:
            half = _MOST_NOTES // 2
            notes[half:-half] = [f"{len(notes) - _MOST_NOTES:,} more notes are in the audit log."]
        return notes


@contextmanager
def create_run(
    folder: str | PathLike[str],
    model: Model,
    satellite: str,
    horizon: timedelta,
    trims: Trims | None = None,
    model_file: Path | None = None,
) -> Iterator[Run]:
    """The folder appears when the block ends, which must commit. `model_file`, a copy of the model, is linked."""
    timeline = Timeline(model, satellite, horizon, trims=trims)
    with audit.create_store(Path(folder)) as store:
        store.append(
            records.Started(release=RELEASE, engine=ENGINE, horizon_s=horizon.total_seconds(), trims=dict(trims or {})),
            satellite,
        )
        adopted = stored.keep_model(store, model, model_file)
        store.append(adopted, satellite)
        yield Run(Recorder(store, timeline, adopted.versions), stored.RunFiles(store))


@contextmanager
def open_run(folder: str | PathLike[str], wait_s: float | None = None) -> Iterator[Run]:
    """Opens a run to add to it, and holds its lock until the `with` block ends.

    Args:
        folder: The run folder.
        wait_s: How long to wait for another process that is writing. By default, two minutes.

    Example:
        ```python
        with runs.open_run("earlier-run") as run:
            print(run.markings)
        ```
    """
    with audit.open_store(Path(folder), wait_s) as store:
        run_files, size = stored.RunFiles(store), store.log.frontier.size
        run = Run(resume(store, run_files), run_files)
        if store.log.frontier.size > size:  # it was upgraded, which stands whatever the block does
            run.publishes_report = REPORT_FILE in store.manifest.hashes
            run.commit()
            run.publishes_report = True
        yield run


def incidents_json(incidents: Iterable[Incident]) -> bytes:
    return json.dumps([incident.to_dict() for incident in incidents], indent=2).encode() + b"\n"


def _printable(name: str) -> str:
    """A file's name may hold bytes that are not text, which JSON cannot."""
    return name.encode(errors="backslashreplace").decode()
