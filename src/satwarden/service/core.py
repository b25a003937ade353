"""The object that owns the satellites. Routes, connectors and jobs all work through it, from any thread."""

from __future__ import annotations

import logging
import shutil
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Collection
from contextlib import ExitStack, closing
from datetime import timedelta
from os import PathLike
from pathlib import Path
from typing import Any, Self

from threadpoolctl import threadpool_limits

from satwarden import autonomy
from satwarden.audit.store import explained
from satwarden.autonomy.session import Clock, ground_clock
from satwarden.engine.stream import HORIZON, Intake
from satwarden.engine.stream.admission import Admission
from satwarden.engine.stream.channel_notes import describe_unused_limits
from satwarden.errors import InputError, RunError, SatwardenError, plainly
from satwarden.ingest import Archive, ReadOptions, open_telemetry, read_commands
from satwarden.mission import Mission
from satwarden.models.model import Model
from satwarden.service.auth.access import Access
from satwarden.service.database import Database
from satwarden.service.fleet import Fleet
from satwarden.service.folder import StateFolder, is_satellite_name
from satwarden.service.heap import trim_heap
from satwarden.service.intake import Delivery, Dispatcher, Receipt
from satwarden.service.journal import Journal
from satwarden.service.logbook import Logbook
from satwarden.service.records import Anchored, Retirement, ShiftHandedOver, ShiftTaken
from satwarden.service.registry.retrain import Retraining
from satwarden.service.registry.shadow import EVERY_S, Shadow
from satwarden.service.registry.versions import Adjust, Models, as_it_is
from satwarden.service.rows import MOST_ROWS, Held, Rows
from satwarden.service.satellite import Satellite
from satwarden.service.stops import Stops
from satwarden.service.verify import Verified
from satwarden.telemetry import Commands, Telemetry

MOST_SATELLITES, MOST_HANDOVERS = 5000, 1000
_RETRY_S = 10.0
_SEALING_AT_STOP_S = 20.0  # what is left stays in the journal
_ANCHOR_EVERY_S = 86_400.0

_log = logging.getLogger(__name__)


class Service(Fleet):
    """Use it in a `with` block. `sender` takes the orders of every satellite that has none of its own in `senders`."""

    def __init__(
        self,
        model: Model,
        state: str | PathLike[str],
        *,
        mission: Mission | None = None,
        adjust: Adjust = as_it_is,
        sender: autonomy.Sender | None = None,
        clock: Clock = ground_clock,
        horizon: timedelta = HORIZON,
    ) -> None:
        super().__init__(StateFolder(Path(state).absolute()), sender, clock, horizon)
        self.verifications: dict[str | None, Verified] = {}  # the latest of each run, and under None the service's log
        self._lock, self._anchored_at = threading.Lock(), time.monotonic()
        with ExitStack() as self.closing:  # what is registered here is undone, last first, when the service stops
            self._open(model, mission, adjust)
            self._start()
            self.closing = self.closing.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.close()

    def take(
        self, satellite: str, frames: Any = None, commands: Any = None, options: ReadOptions | None = None
    ) -> Receipt:
        """Takes what `triage` would, and returns once it is durable and monitored. First use makes the satellite."""
        log = read_commands(commands, options)
        contents: list[Any] = [] if log is None else [log]
        notes: tuple[str, ...] = ()
        if frames is not None:
            dump = Held("The frames", [frames]) if isinstance(frames, Telemetry) else open_telemetry(frames, options)
            contents, notes = contents + [self.admit(dump)] * bool(dump.rows), tuple(dump.notes)
            notes += tuple(describe_unused_limits(self.models.active, dump) if isinstance(dump, Archive) else ())
        receipts = [each.done.result() for each in self.offer([(satellite, content) for content in contents], notes)]
        changed = {each.id: each for receipt in receipts for each in receipt.changed}
        notes = tuple(dict.fromkeys(note for receipt in receipts for note in receipt.notes))
        return Receipt(sum((receipt.intake for receipt in receipts), Intake()), list(changed.values()), notes)

    def admit(self, dump: Archive | Held) -> Rows | Archive | Held:
        """Refuses what the model cannot monitor, before a satellite is made for it."""
        admission = Admission(self.models.active)
        first = admission.admit(next(dump.chunks()), dump.name)
        return Rows.of(first) if len(first) == dump.rows <= MOST_ROWS and not dump.moved_us else dump

    def offer(self, contents: list[tuple[str, Rows | Commands | Archive | Held]], notes: Any = ()) -> list[Delivery]:
        """The same as `take` for input that has been admitted, and without waiting. All is taken, or none."""
        with self._lock:
            self.check_names(names := {name for name, _ in contents})
            new = {name: Satellite(self, name) for name in names if name not in self._satellites}
            deliveries = [
                Delivery(new.get(name) or self._satellites[name], content, notes) for name, content in contents
            ]
            self.dispatcher.offer(deliveries)
            self._satellites |= new
        return deliveries

    def check_names(self, names: Collection[str]) -> None:
        if retired := self.retired.keys() & names:
            raise InputError(f"{min(retired)} is retired. Check the name, or have an administrator reinstate it.")
        if not (names := [name for name in names if name not in self._satellites]):
            return
        if len(self._satellites) + len(names) > MOST_SATELLITES:
            raise InputError(
                f"A service holds at most {MOST_SATELLITES:,} satellites. Check the names, or start another."
            )
        self.models.active.require_suits(len(self._satellites) + len(names))
        spellings = {name.casefold(): name for name in list(self._satellites)}
        for name in names:
            if not is_satellite_name(name):
                raise InputError(f"{name!r:.80} cannot name a satellite. Use up to 64 letters, digits and _ . -")
            if name in self._anchors:  # a new run would forget the orders that were sent
                raise RunError(f"{self.folder.satellites / name}: this run is missing. Put it back from a backup.")
            if spellings.setdefault(name.casefold(), name) != name:
                raise InputError(f"{name!r} differs only in case from {spellings[name.casefold()]!r}. Use that name.")

    def note_retirement(self, change: Retirement) -> None:
        with self._lock:
            self.retired = _retired([*self.retired.values(), change])

    def _attend_to_approvers(self) -> None:
        for satellite in self.every_satellite:
            if satellite.is_behind:
                satellite.attend_soon()

    def _open(self, model: Model, mission: Mission | None, adjust: Adjust) -> None:
        folder, undo = self.folder, self.closing
        if folder.backup_mark.exists():  # served as it is, it would revive what was revoked and repeat what was sent
            raise InputError(f"{folder.path}: this is a backup. Make a state folder of it with `satwarden restore`.")
        with explained(folder.path):
            folder.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            undo.enter_context(closing(_sole_use(folder)))
            shutil.rmtree(folder.scratch, ignore_errors=True)
            for each in (folder.satellites, folder.scratch):
                each.mkdir(exist_ok=True)
        self.database = undo.enter_context(closing(Database(folder.database)))
        self.log, self.journal = Logbook(folder.log), Journal(self.database)
        self.access = Access(self.database, self.log, folder.first_token)
        self.models = Models(self.log, model, mission, adjust)
        with self.log.opened() as store:
            self.shift_taken = max((entry.record.handover for entry in store.entries(ShiftTaken)), default=None)
            self.retired = _retired([entry.record for entry in store.entries(Retirement)])
            self.handovers = deque(store.entries(ShiftHandedOver), MOST_HANDOVERS)  # the latest, and the newest last
            self._anchors = {name: at for entry in store.entries(Anchored) for name, at in entry.record.runs.items()}
        self.stops = Stops(self.log, folder.stops)
        names = {*(run.name for run in folder.runs()), *self.journal.satellites}
        self._satellites = {name: Satellite(self, name) for name in names}
        self.access.on_change = self._attend_to_approvers
        self.shadow = Shadow(self)
        self.retraining = Retraining(self, self.shadow)

    def _start(self) -> None:
        undo = self.closing
        undo.enter_context(threadpool_limits(1, "blas"))  # its idle threads spin, on the cores that monitor and answer
        undo.callback(self._wind_up)
        self.dispatcher = undo.enter_context(closing(Dispatcher(self.journal, self.metrics)))
        undo.callback(self.jobs.stop)
        self.jobs.every(0.1, "sealing", self._seal_what_is_due)
        self.jobs.every(2, "recording the stop", self.stops.log)
        self.jobs.every(5, "writing to the state folder", self.folder.require_space)
        self.jobs.every(5, "trimming the journal", self.journal.trim)
        self.jobs.every(20, "trimming the heap", trim_heap)
        self.jobs.every(60, "anchoring", self._anchor)
        self.jobs.every(EVERY_S, "shadow", self.shadow.catch_up)
        self._add_gauges()

    def _add_gauges(self) -> None:
        def count(test: Callable[[Satellite], object]) -> Callable[[], int]:
            return lambda: sum(bool(test(satellite)) for satellite in self.satellites)

        gauge = self.metrics.gauge
        gauge("satellites", "Satellites.", lambda: len(self.satellites))
        gauge("recovering", "Satellites not yet read after a restart.", count(lambda each: not each.in_memory))
        gauge("troubled", "Satellites whose run cannot be written.", count(lambda each: each.trouble))
        gauge("runs_due", "Runs that wait to be brought up to date.", lambda: len(self.due()))
        gauge("open_incidents", "Not yet cleared.", lambda: sum(not v.cleared for _, v in self.incidents()))
        gauge("waiting_frames", "Frames received and not answered.", lambda: self.dispatcher.waiting_frames)
        gauge("failing_jobs", "Background jobs whose last round failed.", lambda: len(self.jobs.failures))

    def _seal_what_is_due(self) -> None:
        for satellite in self.due():
            if self.jobs.stopping.is_set():
                return
            self._seal(satellite)

    def _seal(self, satellite: Satellite) -> None:
        try:
            with self.metrics.seal_s.time():
                satellite.seal_if_free()
        except Exception as error:
            if satellite.trouble != plainly(error):
                unforeseen = not isinstance(error, SatwardenError)
                _log.error(str(error), extra={"satellite": satellite.name}, exc_info=unforeseen)
            satellite.trouble, satellite.due = plainly(error), time.monotonic() + _RETRY_S

    def _anchor(self, everything: bool = False) -> None:
        """New runs soon, and all of them daily."""
        if time.monotonic() - self._anchored_at > _ANCHOR_EVERY_S:
            everything, self._anchored_at = True, time.monotonic()
        wanted = (each for each in list(self._satellites.values()) if everything or each.name not in self._anchors)
        moved = {
            each.name: each.anchor for each in wanted if each.anchor and each.anchor != self._anchors.get(each.name)
        }
        if moved:
            self.log.write(Anchored(runs=moved))
            self._anchors |= moved

    def _wind_up(self) -> None:
        deadline = time.monotonic() + _SEALING_AT_STOP_S
        for satellite in sorted(self._satellites.values(), key=lambda each: each.due):
            if self.journal.holds(satellite.name) and time.monotonic() < deadline:
                self._seal(satellite)
        self.journal.trim()
        self._anchor(everything=True)


def _retired(changes: list[Retirement]) -> dict[str, Retirement]:
    latest = {change.subject: change for change in changes}
    return {name: change for name, change in latest.items() if change.act == "retire"}


def _sole_use(folder: StateFolder) -> sqlite3.Connection:
    """SQLite's lock, as for runs: it works on every system, and ends with the process."""
    connection = sqlite3.connect(folder.lock, timeout=0, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        connection.close()
        raise RunError(
            f"{folder.path}: another service is using it. Stop that one, or choose another --state."
        ) from error
    return connection
