"""What the shift has done about each incident, as it follows from the log."""

from __future__ import annotations

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

from satwarden.audit import Entry
from satwarden.feedback import MarkNormal, Verdict
from satwarden.incident import Incident, Value
from satwarden.runs.records import FeedbackGiven
from satwarden.service.records import Handled

Status = Literal["new", "acknowledged", "shelved", "closed"]
KINDS = (Handled, FeedbackGiven)


class Handling(Value):
    acknowledged: Handled | None = None
    shelved: Handled | None = None  # it may have expired
    closed: Handled | None = None
    verdict: FeedbackGiven | None = None  # the latest, or a marking as normal
    comments: int = 0

    def status(self, incident: Incident, now: datetime) -> Status:
        """A warning that turns critical is new again, as is a closed incident that late data shows to go on."""
        if self.closed and incident.cleared:
            return "closed"
        if self.shelved and self.shelved.until and now < self.shelved.until and _covers(self.shelved, incident):
            return "shelved"
        return "acknowledged" if self.acknowledged and _covers(self.acknowledged, incident) else "new"

    def after(self, act: Handled) -> Handling:
        changes: dict[str, dict[str, object]] = {
            "acknowledge": {"acknowledged": act},
            "shelve": {"shelved": act, "acknowledged": None},  # so that it asks for attention when the time is up
            "unshelve": {"shelved": None},
            "comment": {"comments": self.comments + 1},
            "close": {"closed": act, "shelved": None, "acknowledged": None},
        }
        return self.model_copy(update=changes[act.act])


UNHANDLED = Handling()


def recall(entries: Iterable[Entry]) -> dict[str, Handling]:
    """By incident, from the records of `KINDS`."""
    found: dict[str, Handling] = {}
    for entry in entries:
        match record := entry.record:
            case Handled(incident=name):
                found[name] = found.get(name, UNHANDLED).after(record)
            case FeedbackGiven(feedback=Verdict(incident=name) | MarkNormal(incident=name)):
                found[name] = found.get(name, UNHANDLED).model_copy(update={"verdict": record})
    return found


def _covers(act: Handled, incident: Incident) -> bool:
    return act.severity == "critical" or incident.severity == "warning"
