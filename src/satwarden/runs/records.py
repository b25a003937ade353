"""The records of a run. Times in them are on the telemetry's clock; each envelope adds the ground clock."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import Field

from satwarden.audit import Entry, Excerpt, Record, Store
from satwarden.channels import Trim
from satwarden.feedback import (
    AcceptChange,
    CancelPlan,
    ConfirmPlan,
    Feedback,
    KernelNoise,
    LiftMarking,
    MarkNormal,
    PlanChange,
    Verdict,
    describe_change,
)
from satwarden.incident import Incident, Notice, Value
from satwarden.leap import Leap

# What the run was given.


class Started(Record):
    kind = "started"

    release: str
    engine: int = 1  # here and below: format 1 did not name it
    horizon_s: float
    trims: dict[str, Trim] = Field(default_factory=dict)  # the satellite's sensor trim, where it shares a model


class Versions(Value):
    """Hashes: of the whole model, and of the parts of it that a review asks about."""

    model: str
    graph: str
    calibration: str
    policy: str


class ModelAdopted(Record):
    kind = "model"

    file: str
    versions: Versions


class FramesReceived(Record):
    kind = "frames"

    file: str
    sha256: str
    first: datetime
    last: datetime
    values: int
    units: dict[str, str]


class FramesSetAside(Record):
    """Input as it was offered, kept because some of it was in conflict or had expired."""

    kind = "set_aside"

    file: str
    last: datetime


class FramesWithdrawn(Record):
    """Of the frames received so far, those after this time no longer count. A wrong clock may have stamped them."""

    kind = "frames_withdrawn"

    after: datetime | None

    def leaves(self, received: Iterable[FramesReceived]) -> list[FramesReceived]:
        """The files of which some frames still count."""
        return [frames for frames in received if self.after and frames.first <= self.after]


class FramesHeld(Record):
    """Frames of a leap that is set aside, kept so that it can be released."""

    kind = "frames_held"

    leap: int
    frames: FramesReceived


class LeapsChanged(Record):
    """How all the clock's leaps stand from here on."""

    kind = "leaps"

    issued: int = 0
    leaps: tuple[Leap, ...] = ()


class LeapDecided(Record):
    kind = "leap_decided"

    leap: Leap
    act: Literal["release", "drop"]
    by: str
    note: str

    def describe(self) -> str:
        act = "released" if self.act == "release" else "dropped"
        return f"{self.by} {act} clock leap {self.leap.number}" + (f": {self.note}" if self.note else ".")


class CommandsReceived(Record):
    kind = "commands"

    file: str | None  # none were new
    known_after: datetime | None  # None is the beginning of time, here and below
    known_until: datetime | None


class DumpRead(Record):
    kind = "dump"

    source: str
    intake: dict[str, int]
    notes: tuple[str, ...]
    moved_us: tuple[tuple[int, int], ...] = ()  # the stretches that reading moved, as their clock had restarted


class FeedbackGiven(Record):
    kind = "feedback"

    clock: datetime
    feedback: Feedback
    by: str
    note: str

    def describe(self) -> str:
        match self.feedback:
            case MarkNormal(incident=incident):
                act = f"marked {incident} as normal"
            case LiftMarking(incident=incident):
                act = f"lifted the marking of {incident} as normal"
            case AcceptChange(channel=channel):
                act = f"accepted the change on {channel}"
            case PlanChange():
                act = f"planned {describe_change(self.feedback)}"
            case ConfirmPlan(plan=plan):
                act = f"confirmed plan {plan}"
            case CancelPlan(plan=plan):
                act = f"cancelled plan {plan}"
            case KernelNoise(backend=backend, band=band):
                act = f"validated the kernel on {backend}, which set the novelty band to {band:.3f} on either side"
            case Verdict(incident=incident, component=component, channel=channel, kind=kind):
                cause = f"the sensor of {channel or component}" if kind == "sensor" else component
                act = f"gave the cause of {incident} as {cause or 'unknown'}"
        return f"{self.by} {act}" + (f": {self.note}" if self.note else ".")


class Remark(Record):
    """A sentence for the report's notes, from whatever else works on the run."""

    kind = "remark"

    text: str


class ValuesSetAside(Record):
    """The data-quality stage's totals so far, logged whenever a dump has changed them."""

    kind = "values_set_aside"

    counts: dict[str, dict[str, int]]  # by reason, then by channel


# What the engine made of it. Decisions and notices follow the step or the hearing that produced them.


class Step(Record):
    """One stretch of frames was monitored. For quiet time this summary is all that is logged."""

    kind = "step"

    first: datetime
    clock: datetime  # its last frame
    frames: int
    model: str
    engine: int = 1
    inputs: tuple[str, ...]  # the SHA-256 of each file that held some of the frames
    commands_known: bool
    recomputed: bool
    peak_evidence: float
    peak_channel: str | None
    evidence_sha256: str  # of every frame's anomaly score on every channel


class Heard(Record):
    """Feedback took effect: when it was given, and again after each rewind to before it."""

    kind = "heard"

    clock: datetime
    feedback: Feedback  # with the engine's id for the incident


class Succession(Record):
    """The model adopted just before took over, after a warm-up through the frames from `first` on."""

    kind = "succession"

    first: datetime
    clock: datetime  # a microsecond after the clock before it
    commands_known: bool
    carried: tuple[str, ...] = ()  # the engine's ids of the incidents that are open or marked as normal


class Upgrade(Record):
    """Another engine took over, after a warm-up on the stored input. The rest is empty if nothing was monitored."""

    kind = "upgrade"

    engine: int
    release: str
    earlier_engine: int
    first: datetime | None = None  # the warm-up began after this
    clock: datetime | None = None  # a microsecond after the clock before it
    file: str | None = None  # what it took over: stretches of input, incidents and feedback
    ids: dict[str, str] = Field(default_factory=dict)  # the lasting id for each of its own that carries one on


class Reading(Value):
    channel: str
    measured: float | None
    expected: float | None
    spread: float | None
    evidence: float | None  # the anomaly score


class Decision(Record):
    """A new revision of an incident: the diagnosis with its random key, the readings, the gates and the actions."""

    kind = "decision"

    incident: Incident
    engine_id: str
    engine_fields: dict[str, Any] = Field(default_factory=dict)  # where else the engine's own revision differs, as JSON
    readings: tuple[Reading, ...]  # the implicated channels, at the frame of this revision
    inputs: tuple[str, ...]
    versions: Versions
    engine: int = 1
    recomputed: bool
    at_upgrade: bool = False  # formed as this engine took over

    @property
    def engine_revision(self) -> Incident:
        """As the engine gave it, which knows nothing of lasting ids or of what came before its own warm-up."""
        return Incident.model_validate(dict(self.incident) | self.engine_fields | {"id": self.engine_id})


class Noticed(Record):
    kind = "notice"

    notice: Notice


class Plotted(Record):
    """The samples that the step before adds to these incidents' plots."""

    kind = "plotted"

    file: str
    incidents: tuple[str, ...]


class Rewind(Record):
    kind = "rewind"

    clock: datetime | None
    supersedes_from: int  # what the engine made from this position on stays in the log, and no longer stands
    withdrawn: tuple[str, ...]


# Saved states, and housekeeping.


class Waypoint(Record):
    """A state that is kept for good, so that a moment or an incident can be recomputed from near it."""

    kind = "waypoint"

    clock: datetime
    frames: int
    state: str


class Bookmark(Record):
    """A state and the report's summary, kept while the run may continue from them or rewind to them."""

    kind = "bookmark"

    clock: datetime
    frames: int
    state: str
    digest: str
    next_position: int  # of the first record after those of its step


class BookmarksDropped(Record):
    kind = "bookmarks_dropped"


class InputArchived(Record):
    """The envelope names the files."""

    kind = "archived"

    archive: str
    by: str


TURNS = (Step, Heard, Succession, Upgrade, Rewind)
COURSE = (*TURNS, Decision, Noticed)  # all that the engine did
R = TypeVar("R", bound=Record)


def moved_spans(store: Store) -> list[tuple[int, int]]:
    return [span for entry in store.entries(DumpRead) for span in entry.record.moved_us]


def latest_leaps(store: Store) -> LeapsChanged:
    return [LeapsChanged(), *(entry.record for entry in store.entries(LeapsChanged))][-1]


def engine_of(source: Store | Excerpt) -> tuple[int, int]:
    """The engine that monitors the run now, and the position in the log from which it does."""
    takeovers: list[Entry[Started | Upgrade]] = list(source.entries(Started, Upgrade))
    return takeovers[-1].record.engine, takeovers[-1].position


def bookmarks(store: Store) -> list[Bookmark]:
    """Those to which the run may still return. An earlier engine's are kept only for its own release to read."""
    entries = store.entries(Bookmark, start=engine_of(store)[1])
    return [entry.record for entry in entries if entry.record.state in store.manifest.hashes]


def standing(entries: Iterable[Entry[R]]) -> list[Entry[R]]:
    """Of the engine's records, those that no rewind has superseded. `entries` must include the rewinds."""
    kept: list[Entry[R]] = []
    for entry in entries:
        if isinstance(entry.record, Rewind):
            while kept and kept[-1].position >= entry.record.supersedes_from:
                kept.pop()
        else:
            kept.append(entry)
    return kept
