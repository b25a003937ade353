"""What people tell the engine. Each kind changes its state, so each is logged and replayed like telemetry."""

from typing import Annotated, Literal

from pydantic import Field

from satwarden.incident import Value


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


Feedback = Annotated[MarkNormal | AcceptChange | Verdict, Field(discriminator="act")]
