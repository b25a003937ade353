"""What people and validations tell the engine. Each kind changes its state, so each is logged and replayed."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field

from satwarden.errors import InputError
from satwarden.incident import Incident, Value

BAND_DEVIATIONS = 3


class MarkNormal(Value):
    """This incident was a rare but normal event: its like shall not alarm again."""

    act: Literal["mark_normal"] = "mark_normal"
    incident: str


class AcceptChange(Value):
    """The standing change or trend on this channel is its new reference."""

    act: Literal["accept_change"] = "accept_change"
    channel: str


class Verdict(Value):
    """The true cause of an incident, which confirms or overturns its diagnosis. No component means unknown."""

    act: Literal["verdict"] = "verdict"
    incident: str
    component: str | None
    kind: Literal["component", "sensor"] = "component"
    channel: str | None = None

    @classmethod
    def confirming(cls, incident: Incident) -> Self:
        for cause in incident.diagnosis.causes[:1]:
            return cls(incident=incident.id, component=cause.component, kind=cause.kind, channel=cause.channel)
        raise InputError(f"{incident.id} names no cause to confirm. Overturn it, and give the cause.")

    @classmethod
    def naming(cls, incident: str, component: str | None, sensor: str | None, owners: Mapping[str, str]) -> Self:
        """`sensor` is the channel whose sensor failed, and `owners` gives each channel's component."""
        if sensor is None:
            return cls(incident=incident, component=component)
        return cls(incident=incident, component=owners.get(sensor), kind="sensor", channel=sensor)


class KernelNoise(Value):
    """How far a quantum back end's fidelities between prototypes lay from the exact ones."""

    act: Literal["kernel_noise"] = "kernel_noise"
    backend: str
    prototypes: int
    shots: int  # a circuit
    variance: float = Field(ge=0, le=1)  # about the exact values, so that a bias counts too

    @property
    def band(self) -> float:
        """A novelty this near to its threshold, on either side, goes to a person."""
        return BAND_DEVIATIONS * self.variance**0.5


Feedback = Annotated[MarkNormal | AcceptChange | Verdict | KernelNoise, Field(discriminator="act")]
