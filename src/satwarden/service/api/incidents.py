"""The incident queue, and what people say about an incident."""

from datetime import datetime
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, BaseModel, Field

from satwarden.engine.incidents.suppression import Marked
from satwarden.errors import InputError
from satwarden.feedback import MARKING_DAYS, MOST_MARKING_DAYS, AcceptChange, LiftMarking, MarkNormal, Verdict
from satwarden.incident import Incident, Value
from satwarden.runs.acts import Act, acts_on
from satwarden.runs.current import decisions_on
from satwarden.service import acts
from satwarden.service.api.forms import Name, Words
from satwarden.service.api.guard import Anyone, Operator, TheService, Viewer
from satwarden.service.core import MOST_HANDOVERS, Service
from satwarden.service.handling import Handling, Status
from satwarden.service.records import ShiftHandedOver
from satwarden.service.results import Result
from satwarden.service.satellite import Satellite

router = APIRouter(prefix="/api", tags=["incidents"])

View = Annotated[dict[str, Any], Field(description="An entry of `incidents.json`.")]
_URGENCY = {"new": 0, "acknowledged": 1, "shelved": 2, "closed": 3}


class Queued(BaseModel):
    incident: View
    status: Status
    handling: Handling


class Acted(Queued, Result):
    pass


class History(BaseModel):
    views: list[View] = Field(description="Those that stand, the first first. Each adds its `model` and `engine`.")
    acts: list[Act] = Field(description="Comments, verdicts, votes, orders and all else that names it.")


class Handover(BaseModel):
    position: int
    time: datetime
    handover: ShiftHandedOver


class Note(Value):
    note: Words = ""


class Shelving(Value):
    reason: Words
    until: AwareDatetime


class Comment(Value):
    text: Words


class Marking(Note):
    days: float = Field(
        MARKING_DAYS, ge=0, le=MOST_MARKING_DAYS, description="Of telemetry, until it expires. 0 is never."
    )


class TrueCause(Note):
    """Exactly one of the three."""

    component: Name | None = None
    sensor: Name | None = Field(None, description="The channel whose sensor failed.")
    unknown: bool = False
    seen: AwareDatetime | None = Field(None, description="The `updated` of the revision that you were shown.")


class Change(Note):
    channel: Name


class Shift(Note):
    to: Name


def queued(satellite: Satellite, incident: Incident) -> Queued:
    handling = satellite.handling_of(incident.id)
    return Queued(incident=incident.to_dict(), status=satellite.status_of(incident), handling=handling)


def urgency(satellite: Satellite, incident: Incident) -> tuple:
    """Open and critical always comes first. Then the open, the new, the critical and the latest lead the rest."""
    status, is_cleared, is_mild = satellite.status_of(incident), bool(incident.cleared), incident.severity != "critical"
    is_set_aside = status in ("shelved", "closed")
    return is_cleared or is_mild, is_set_aside, is_cleared, _URGENCY[status], is_mild, -incident.raised.timestamp()


@router.get("/satellites/{name}/incidents")
def list_satellite_incidents(name: str, service: TheService, _: Anyone) -> list[View]:
    """As in `incidents.json`, covering all input that has been acknowledged."""
    return [incident.to_dict() for incident in service.satellite(name).incidents]


@router.get("/incidents")
def list_queue(
    service: TheService,
    _: Viewer,
    status: Status | Literal["unclosed", "all"] = "unclosed",
    offset: Annotated[int, Query(ge=0)] = 0,
    limit: Annotated[int, Query(ge=1, le=1000)] = 200,
) -> list[Queued]:
    """The whole fleet's, the most urgent first. A satellite that is `recovering` is not in it yet."""
    wanted = {"all": set(_URGENCY), "unclosed": set(_URGENCY) - {"closed"}}.get(status, {status})
    found = [pair for pair in service.incidents() if pair[0].status_of(pair[1]) in wanted]
    return [queued(*pair) for pair in sorted(found, key=lambda pair: urgency(*pair))[offset : offset + limit]]


@router.get("/incidents/{incident}")
def get_incident(incident: str, service: TheService, _: Viewer) -> Queued:
    return queued(*service.find(incident))


@router.get("/incidents/{incident}/history")
def get_history(incident: str, service: TheService, _: Viewer) -> History:
    with service.find(incident)[0].reading() as store:
        own = (entry.record for entry in decisions_on(store, incident))
        revisions = [each.incident.to_dict() | {"model": each.versions.model, "engine": each.engine} for each in own]
        return History(views=revisions, acts=acts_on(store, incident))


@router.post("/incidents/{incident}/acknowledge")
def acknowledge(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """Someone has seen it. A warning that then turns critical is new again."""
    return _handle(service, caller.name, incident, "acknowledge", form.note if form else "")


@router.post("/incidents/{incident}/unacknowledge")
def unacknowledge(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """It is new again."""
    return _handle(service, caller.name, incident, "unacknowledge", form.note if form else "")


@router.post("/incidents/{incident}/shelve")
def shelve(incident: str, form: Shelving, service: TheService, caller: Operator) -> Acted:
    """Sets it aside for up to 30 days. It is new again when the time is up, or if it turns critical."""
    return _handle(service, caller.name, incident, "shelve", form.reason, form.until)


@router.post("/incidents/{incident}/unshelve")
def unshelve(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    return _handle(service, caller.name, incident, "unshelve", form.note if form else "")


@router.post("/incidents/{incident}/comments")
def comment(incident: str, form: Comment, service: TheService, caller: Operator) -> Acted:
    return _handle(service, caller.name, incident, "comment", form.text)


@router.post("/incidents/{incident}/close")
def close(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """Takes an incident that has cleared out of the queue."""
    return _handle(service, caller.name, incident, "close", form.note if form else "")


@router.post("/incidents/{incident}/reopen")
def reopen(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """Puts a closed incident back in the queue."""
    return _handle(service, caller.name, incident, "reopen", form.note if form else "")


@router.post("/incidents/{incident}/confirm")
def confirm(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """What it leads with now was right, be that "unknown". To name the cause that you read, use `overturn`."""
    return _tell(service, caller.name, Verdict.confirming(service.find(incident)[1]), form)


@router.post("/incidents/{incident}/overturn")
def overturn(incident: str, form: TrueCause, service: TheService, caller: Operator) -> Acted:
    """Gives the true cause."""
    if (form.component is not None) + (form.sensor is not None) + form.unknown != 1:
        raise InputError("Give the true cause as exactly one of component, sensor and unknown.")
    owners = service.find(incident)[0].present.model.mission.owners
    verdict = Verdict.naming(incident, form.component, form.sensor, owners)
    return _tell(service, caller.name, verdict.model_copy(update={"seen": form.seen}), form)


@router.post("/incidents/{incident}/normal")
def mark_normal(incident: str, service: TheService, caller: Operator, form: Marking | None = None) -> Acted:
    """It was a rare but normal event. It clears, and its like does not alarm on this satellite until that expires."""
    days = form.days if form else MARKING_DAYS
    return _tell(service, caller.name, MarkNormal(incident=incident, days=days or None), form)


@router.post("/incidents/{incident}/lift")
def lift_marking(incident: str, service: TheService, caller: Operator, form: Note | None = None) -> Acted:
    """Takes back its marking as normal. What that holds back now is raised with the next frame."""
    return _tell(service, caller.name, LiftMarking(incident=incident), form)


@router.get("/satellites/{name}/markings")
def list_markings(name: str, service: TheService, _: Viewer) -> list[Marked]:
    """Those in force, each with what it has suppressed."""
    return service.satellite(name).markings


@router.post("/satellites/{name}/accept", status_code=204)
def accept_change(name: str, form: Change, service: TheService, caller: Operator) -> None:
    """A channel's standing change or trend becomes its reference."""
    acts.tell(service, caller.name, service.satellite(name), AcceptChange(channel=form.channel), form.note)


@router.get("/handovers")
def list_handovers(
    service: TheService, _: Viewer, limit: Annotated[int, Query(ge=1, le=MOST_HANDOVERS)] = 20
) -> list[Handover]:
    """The newest first."""
    entries = list(service.handovers)[::-1][:limit]
    return [Handover(position=entry.position, time=entry.logged, handover=entry.record) for entry in entries]


@router.post("/handovers")
def hand_over(form: Shift, service: TheService, caller: Operator) -> ShiftHandedOver:
    """Hands the shift to another operator, with a note and the list of incidents that are not closed."""
    return acts.hand_over(service, caller.name, form.to, form.note)


@router.post("/handovers/{position}/take")
def take_shift(position: int, service: TheService, caller: Operator) -> Result:
    """You have read the handover that was made to you."""
    return acts.take_shift(service, caller.name, position)


def _handle(service: Service, by: str, incident: str, act: str, text: str, until: datetime | None = None) -> Acted:
    result = acts.handle(service, by, incident, act, text, until)
    return Acted(**dict(queued(*service.find(incident))), **dict(result))


def _tell(service: Service, by: str, feedback: Verdict | MarkNormal | LiftMarking, form: Note | None) -> Acted:
    result = acts.tell(service, by, service.find(feedback.incident)[0], feedback, form.note if form else "")
    return Acted(**dict(queued(*service.find(feedback.incident))), **dict(result))
