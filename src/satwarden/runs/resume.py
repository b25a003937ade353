"""Rebuilds a timeline from a run's log, so that the run can continue where it stopped.

A run that an earlier engine monitored is upgraded, which lasts once it is committed.
"""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from satwarden._version import ENGINE
from satwarden.audit import Entry, Store
from satwarden.engine.stream.incident_ids import IncidentLedger
from satwarden.engine.stream.snapshots import Snapshot
from satwarden.engine.stream.timeline import Timeline
from satwarden.errors import RunError
from satwarden.feedback import Feedback
from satwarden.incident import Incident
from satwarden.runs import records, stored
from satwarden.runs.recorder import Recorder
from satwarden.runs.upgrade import undo_doubted_leap, upgrade
from satwarden.telemetry import microseconds


def resume(store: Store, run_files: stored.RunFiles) -> Recorder:
    started = next(store.entries(records.Started), None)
    if started is None or started.satellite is None:
        raise RunError(f"{store.folder}: this log is not that of a run. Give a folder that `satwarden triage` wrote.")
    engine, _ = records.engine_of(store)
    if engine > ENGINE:
        raise RunError(
            f"{store.folder}: a later release has monitored this run, with engine {engine}. Upgrade satwarden."
        )
    *_, adopted = (entry.record for entry in store.entries(records.ModelAdopted))
    horizon = timedelta(seconds=started.record.horizon_s)
    timeline = Timeline(run_files.model(adopted), started.satellite, horizon, trims=started.record.trims)
    recorder = Recorder(store, timeline, adopted.versions)
    _recall_input(recorder, run_files)
    leap = undo_doubted_leap(recorder) if engine == 1 else None
    heard_since = _recall_output(store, timeline.ledger)
    if engine < ENGINE:
        upgrade(recorder, engine, leap)
        return recorder

    snapshots = []
    for bookmark in records.bookmarks(store):
        snapshots.append(
            Snapshot(microseconds(bookmark.clock), bookmark.frames, partial(run_files.state, bookmark.state))
        )
        recorder.recall(bookmark)
    changes: Iterator[Entry] = store.entries(records.Succession, records.Upgrade)
    if store.manifest.archived or any(entry.record.clock for entry in changes):
        timeline.snapshots.clear()  # no rewind to the start: its input may be away, or its model or engine gone
    timeline.resume(snapshots, heard_since)
    recorder.return_digest_to(timeline.clock_us)
    for entry in records.standing(store.entries(records.Waypoint, records.Rewind))[-1:]:
        assert isinstance(entry.record, records.Waypoint)
        recorder.waypoint_frames = entry.record.frames
    return recorder


def _recall_input(recorder: Recorder, run_files: stored.RunFiles) -> None:
    store, timeline = recorder.store, recorder.timeline
    frames = run_files.standing_frames()
    recorder.received, timeline.pieces = [record for record, _ in frames], [piece for _, piece in frames]
    timeline.leaps = list(records.latest_leaps(store).leaps)
    timeline.moved_us = records.moved_spans(store)
    run_files.add_commands(timeline.commands, [entry.record for entry in store.entries(records.CommandsReceived)])
    for entry in store.entries(records.FeedbackGiven, records.FramesWithdrawn):
        match entry.record:
            case records.FeedbackGiven(clock=clock, feedback=feedback):
                timeline.feedback.append((microseconds(clock), feedback))
            case records.FramesWithdrawn(after=after):
                timeline.move_feedback_back(stored.to_clock_us(after))


def _recall_output(store: Store, ledger: IncidentLedger) -> list[Feedback]:
    """Fills the ledger, and returns the feedback that the engine heard after its last step."""
    entries = list(store.entries(*records.COURSE))
    last_revisions: dict[str, Incident] = {}
    for record in (entry.record for entry in entries):
        if isinstance(record, records.Decision):
            last_revisions[record.incident.id] = record.incident
        elif isinstance(record, records.Rewind):
            ledger.withdrawn += [last_revisions[name] for name in record.withdrawn]
    ledger.issued = len(last_revisions)

    reported_us = 0
    heard: list[Feedback] = []
    for entry in records.standing(entries):
        match entry.record:
            case records.Step(clock=clock):
                reported_us, heard = microseconds(clock), []
            case records.Heard(clock=clock, feedback=feedback):
                reported_us, heard = microseconds(clock) + 1, [*heard, feedback]
            case records.Succession(clock=clock, carried=carried):
                reported_us, heard = microseconds(clock), []
                ledger.pass_on(carried)
            case records.Upgrade(clock=clock, ids=ids):
                reported_us, heard, ledger.ids = stored.to_clock_us(clock), [], dict(ids)
            case records.Decision(incident=revision, engine_id=engine_id):
                ledger.ids[engine_id] = revision.id
                ledger.keep(reported_us, revision)
            case records.Noticed(notice=notice):
                ledger.notices.append((reported_us, notice))
    return heard
