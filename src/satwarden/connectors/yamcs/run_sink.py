"""A link whose sink is a run folder. The run is open only while it changes, so `satwarden respond` can get in."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from satwarden import runs
from satwarden.audit.store import LOG_FILE, explained, read_store
from satwarden.autonomy import Sender, Session
from satwarden.autonomy.acting import respond
from satwarden.autonomy.status import describe
from satwarden.connectors.headlines import headline, suspect
from satwarden.connectors.yamcs.link import Link, log
from satwarden.connectors.yamcs.settings import Settings
from satwarden.connectors.yamcs.sink import Acknowledged
from satwarden.engine.stream import HORIZON
from satwarden.engine.stream.admission import ignoring_exactly
from satwarden.errors import RunError
from satwarden.incident import Incident
from satwarden.models.model import Model
from satwarden.runs.run import create_run
from satwarden.telemetry import Commands, Telemetry

_PUBLISH_S, _FOLLOW_UP_S = 300, 60


@dataclass(frozen=True)
class _Frames:
    """As a dump. They are typed already, and the reader would guess at them again."""

    telemetry: Telemetry
    name, notes, moved_us = "Yamcs", (), ()

    @property
    def rows(self) -> int:
        return len(self.telemetry)

    def chunks(self) -> Iterator[Telemetry]:
        yield self.telemetry


class RunSink:
    def __init__(
        self, folder: Path, satellite: str, model: Model | None, publish_s: float, ignore: Sequence[str] = ()
    ) -> None:
        self._folder, self._publish_s, self._published_s = folder, publish_s, -publish_s
        self._answered: tuple[int, bool, float] | None = None
        if not (folder / LOG_FILE).exists():
            if model is None:
                raise RunError(f"{folder}: there is no run here yet. Give --model to start one.")
            with create_run(folder, model, satellite, HORIZON) as run:
                run.commit(publish=False)
        with self._open() as run:
            if run.satellite != satellite or (model and not run.has_used(model)):
                raise RunError(f"{folder}: this run has another satellite or model. Choose another folder.")
            if ignoring_exactly(run.model, ignore) is not run.model:
                run.ignore(ignore)
                run.commit(publish=False)

    def take(self, frames: Telemetry, commands: Commands) -> None:
        before = set(map(_gist, self.incidents))
        with self._open() as run:
            outcome = run.take(_Frames(frames), commands)
            is_old = time.monotonic() - self._published_s >= self._publish_s
            publish = is_old or bool(outcome.changed or outcome.withdrawn)
            run.commit(publish=publish)
        self._published_s = time.monotonic() if publish else self._published_s
        for note in outcome.notes:
            log.info("%s", note)
        for incident in (each for each in outcome.changed if _gist(each) not in before):
            log.warning("%s%s", "Cleared: " if incident.cleared else "", headline(incident))

    def log(self, acknowledged: Acknowledged) -> None:
        with self._open() as run:
            for record in acknowledged.with_consequences(Session(run.store).ledger):
                run.append(record)
            run.commit(publish=acknowledged.stage == "failed")

    def respond(self, sender: Sender | None) -> None:
        """Does a round of autonomy if anything has changed, such as by an approval from another process."""
        if self._answered == self._situation(sender):
            return
        with self._open() as run:
            logged = respond(run, sender) if run.timeline.frames else []
            self._answered = self._situation(sender)
        for record in logged:
            log.info("%s", describe(record))

    def is_stopped(self, order: str) -> bool:
        """Read afresh, as a stop comes from another process."""
        with read_store(self._folder) as store:
            return Session(store).ledger.is_overtaken(order)

    def _situation(self, sender: Sender | None) -> tuple[int, bool, float]:
        with explained(self._folder):
            return (self._folder / LOG_FILE).stat().st_mtime_ns, sender is None, time.monotonic() // _FOLLOW_UP_S

    @contextmanager
    def _open(self) -> Iterator[runs.Run]:
        with runs.open_run(self._folder) as run:
            yield run
            self.model, self.incidents, self.leaps = run.model, run.incidents, run.leaps


def watch(
    settings: Settings,
    satellite: str,
    model: Model | None,
    out: Path,
    batch_s: float,
    once: bool,
    ignore: Sequence[str] = (),
) -> None:
    """With `once`, it ends when it has caught up and every order has ended. Its first round must succeed."""
    sink, folder = RunSink(out, satellite, model, 0 if once else _PUBLISH_S, ignore), out / "yamcs"
    with _alone(folder), closing(Link(settings, satellite, sink, folder, batch_s)) as link:
        link.uplink.is_stopped = sink.is_stopped
        link.step()
        while True:
            sink.respond(link.uplink if link.uplink.ready else None)
            if once and not link.uplink.orders:
                return
            time.sleep(link.persist())


@contextmanager
def _alone(folder: Path) -> Iterator[None]:
    """Two links could each issue an order's next command. SQLite's lock ends with the process, on every system."""
    with explained(folder):
        folder.mkdir(exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=0)
    with closing(lock):
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise RunError(f"{folder.parent}: another process watches Yamcs for this run. Stop it first.") from error
        yield


def _gist(incident: Incident) -> tuple[str, str, str, bool]:
    return incident.id, incident.severity, suspect(incident)[0], incident.cleared is None
