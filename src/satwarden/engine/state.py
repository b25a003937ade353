"""What the engine carries from one step to the next, and what goes in and out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from satwarden._accelerator import on_one_blas_thread
from satwarden._packing import Array
from satwarden.channels import Trims
from satwarden.engine.block import JOLT_LAG
from satwarden.engine.incidents.expectations import Correction
from satwarden.engine.incidents.extent import Extent, Marking
from satwarden.engine.incidents.neighbours import Watch
from satwarden.engine.incidents.readings import Readings
from satwarden.engine.incidents.signs import Sign
from satwarden.engine.incidents.steps import Step
from satwarden.feedback import KernelNoise, Plan
from satwarden.incident import Incident, Notice
from satwarden.limits import LimitMemory
from satwarden.models.detection.blocks import EPOCH
from satwarden.models.detection.inputs import Cursor
from satwarden.models.detection.quality import Reason
from satwarden.models.detection.scorer import Outline, ScorerState, Summary
from satwarden.models.diagnosis import DiagnosisState, Symptoms
from satwarden.models.forecast import ForecastState
from satwarden.models.model import Model
from satwarden.telemetry import Commands, Telemetry
from satwarden.trace import Trace

CLOSED_KEPT = 64


@dataclass(frozen=True)
class Batch:
    telemetry: Telemetry  # frames later than any that the satellite has had
    commands: Commands | None = None  # None: unknown. Any superset will do; each counts only from its own time
    recomputed: bool = False  # a past that is being gone through again, on which nothing may act


class Samples(NamedTuple):
    """A batch that is numbers already. For a few frames, making a table and reading it costs as much as the step."""

    time_us: np.ndarray
    raw: np.ndarray  # (frames, sources), in the model's units: NaN where not sampled, and a text state as its code
    commands: Commands | None = None
    recomputed: bool = False


@dataclass(frozen=True)
class Output:
    trace: Trace
    changes: list[Incident] = field(default_factory=list)  # each materially new revision of an incident, in order
    notices: list[Notice] = field(default_factory=list)


class Signature(NamedTuple):
    """What an incident looked like, to know it again by."""

    outline: Outline
    frames: int
    extent: Extent | None = None
    waited: int = 0  # the quiet frames that cleared it


class Look(NamedTuple):
    """How things stood when an open incident was last diagnosed."""

    frame: int
    peak: Array
    members: Array
    taken: Array  # (channels,): in any developing incident


@dataclass
class OpenIncident:
    """An open incident. Frames are counted from the satellite's first."""

    onset_us: int
    raised_us: int
    raised_frame: int
    strong_frame: int  # the last whose score was enough to keep it open
    review_frame: int  # the next at which it is reviewed
    summarised_frame: int  # the first that `symptoms` lacks
    members: Array  # (channels,): has been in alarm
    peak: Array  # (channels,): score
    size: Array  # (channels,): peak score by the tests that rank
    moved: Array  # (channels,): around the raise, as a multiple of the usual moves
    jolt: Array  # (channels,): peak sudden score, but for the last few frames
    beyond_doubt: Array  # (channels,): has broken a limit, or sent only fill values
    context: Array  # when it was raised
    symptoms: Symptoms
    confidence_before: float
    shown: Summary  # since it was raised
    earlier: Summary | None  # over the last half of a standing period
    lately: Summary  # over the present half
    lately_since_us: int
    raised_from: Summary  # what the incidents that were standing then had reported
    follows: str | None = None  # the incident that this one worsens
    reported: Summary | None = None  # set once it stands; see `incidents.standing`
    limit_broken_us: int = -(2**62)  # the last time that one of its channels was outside a limit
    step: Step | None = None  # that raised it, for as long as the channel has not come back
    stepped: bool = False  # it had one. The step back echoes in the windows, which must pass before it clears
    recurs: bool = False  # its channels were in another incident only lately
    wait: int = 0  # quiet frames that it needs to clear, if more than is usual
    raised_young: bool = False  # soon after a break
    critical_since_us: int | None = None
    struck_frame: int = -EPOCH  # see `clearing.Calm`
    quiet: int = 0
    breached: bool = False
    novelty: float = 0.0
    revision: Incident | None = None  # the last published; None while it passes for an event marked as normal
    revision_frame: int = 0
    looked: Look | None = None
    extent: Extent | None = None
    faulty: Array | None = None  # (channels,): itself off, and not just dragged along; see `incidents.account`
    signs: dict[int, Sign] = field(default_factory=dict)  # by channel
    plan: int | None = None  # the number of the planned change that holds it back
    echo_until_frame: int | None = None  # see `standing.echoes_of_an_end`

    @property
    def stands(self) -> bool:
        return self.reported is not None


class Inherited(NamedTuple):
    """An incident that an earlier engine or model raised, and that this one did not find again."""

    revision: Incident
    clears_itself: bool
    quiet: int = 0  # frames


@dataclass
class TrackingState:
    """One satellite's incidents. A step works on a copy, and replaces fields without changing what they hold."""

    satellite: str
    involved: Array  # (channels,): in an incident at some time in this epoch
    diagnosis_state: DiagnosisState
    stale: Array  # (sources,)
    trending: Array  # (channels,)
    jolts: Array  # (frames, channels): the sudden score of the last few
    frames: int = 0
    raised_count: int = 0
    recent: tuple[Trace, ...] = ()
    incidents: tuple[OpenIncident, ...] = ()
    closed: tuple[tuple[Incident, Signature], ...] = ()  # the latest few, for feedback to refer to
    markings: tuple[Marking, ...] = ()
    inherited: dict[str, Inherited] = field(default_factory=dict)  # by id
    accepted: dict[str, int] = field(default_factory=dict)  # by channel: when a change that it led was last accepted
    forecast_state: ForecastState | None = None
    kernel_noise: KernelNoise | None = None  # the latest that was heard, which replaces the model's
    referred: tuple[Incident, ...] = ()  # the latest few that the novelty band raised; only the last can be open
    borderline_frame: int | None = None  # the last in the band, until the novelty has stayed out of it
    muted_until_us: dict[str, int] = field(default_factory=dict)  # by unmonitored channel that broke a limit
    readings: Readings = Readings()  # noqa: RUF009 - immutable
    correction: Correction = Correction()  # noqa: RUF009 - immutable
    limit_memory: LimitMemory = field(default_factory=LimitMemory)
    quality_notices: dict[str, tuple[int, int]] = field(default_factory=dict)  # the last one's time, and the wait
    plans: tuple[Plan, ...] = ()
    plans_heard: int = 0
    watch: Watch | None = None  # while any channel is off

    @property
    def latest_id(self) -> str:
        return f"{self.satellite}-{self.raised_count:04d}"

    @property
    def open_inherited(self) -> list[Incident]:
        return [each.revision for each in self.inherited.values() if not each.revision.cleared]


@dataclass(frozen=True)
class State:
    """All that is known of one satellite, its own calibration included. Satellites share nothing but the model."""

    cursor: Cursor
    scorer: ScorerState
    tracking: TrackingState

    @property
    def clock_us(self) -> int:
        """The time of the last frame; far in the past before the first."""
        return self.cursor.heard_us

    @property
    def held(self) -> np.ndarray:
        """The latest raw value of each source; NaN where it is stale."""
        return np.where(self.tracking.stale, np.nan, self.cursor.raw)

    def open_incidents(self) -> list[Incident]:
        referred = [each for each in self.tracking.referred[-1:] if not each.cleared]
        return (
            [each.revision for each in self.tracking.incidents if each.revision]
            + referred
            + self.tracking.open_inherited
        )

    def context(self, model: Model) -> dict[str, float | str]:
        """The latest value of each context channel, but for those that are stale."""
        return model.detector.schema.describe_context(self.held)

    def stale(self, model: Model) -> list[str]:
        return [model.sources[place] for place in np.flatnonzero(self.tracking.stale)]

    def standing_changes(self, model: Model) -> list[str]:
        """Channels that differ from the frozen reference, by a steady shift or a trend that nobody has accepted."""
        changed = np.any(
            [self.tracking.trending, *(each.members for each in self.tracking.incidents if each.stands)], 0
        )
        return [model.channels[place] for place in np.flatnonzero(changed)]

    def set_aside(self, model: Model) -> dict[str, dict[str, int]]:
        """How many values the data-quality stage has set aside so far: by reason, then by channel."""
        return {
            reason.words: {model.sources[place]: int(counts[place]) for place in np.flatnonzero(counts)}
            for reason, counts in zip(Reason, self.cursor.set_aside, strict=True)
            if counts.any()
        }


@on_one_blas_thread
def start(model: Model, satellite: str, trims: Trims | None = None) -> State:
    """`trims` calibrate a sibling of the satellites that the model was fitted to."""
    channels = len(model.channels)
    tracking = TrackingState(
        satellite,
        np.zeros(channels, bool),
        model.diagnoser.start(),
        stale=np.zeros(len(model.sources), bool),
        trending=np.zeros(channels, bool),
        jolts=np.zeros((JOLT_LAG, channels), np.float32),
    )
    return State(model.detector.schema.start(trims), ScorerState.start(model.detector), tracking)
