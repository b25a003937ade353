"""What the product tells an operator: incidents, their causes and the responses to them."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Severity = Literal["warning", "critical"]
ActionName = Literal["monitor", "isolate_subsystem", "reconfigure_redundancy", "safe_mode", "escalate_human"]


class Value(BaseModel):
    """Immutable, and the same after a round trip through JSON."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Cause(Value):
    component: str
    kind: Literal["component", "sensor"]
    fault: str | None = None
    channel: str | None = None
    probability: float


class Diagnosis(Value):
    causes: tuple[Cause, ...] = ()  # the likeliest first
    unknown: float = 1.0
    calibrated: bool = False


class Action(Value):
    action: ActionName
    target: str | None = None
    rationale: str


class Incident(Value):
    id: str
    satellite: str
    onset: datetime  # an estimate, which may look back
    raised: datetime
    updated: datetime  # the sample at which this view was formed
    cleared: datetime | None = None
    score: float  # peak evidence, as a multiple of the alarm threshold
    severity: Severity
    novelty: float
    regime_confidence: float
    channels: tuple[str, ...]  # the most implicated first
    diagnosis: Diagnosis = Diagnosis()
    actions: tuple[Action, ...] = ()  # the recommended one first

    def to_dict(self) -> dict[str, Any]:
        """The entry of `incidents.json`, in which the diagnosis stands beside the other fields."""
        entry = self.model_dump(mode="json")
        diagnosis, actions = entry.pop("diagnosis"), entry.pop("actions")
        return entry | diagnosis | {"actions": actions}


class Notice(Value):
    """Something that an operator should know and that is no alarm."""

    kind: Literal["stale", "resumed", "standing_change", "trend", "suppressed"]
    satellite: str
    time: datetime
    channels: tuple[str, ...]
    text: str
