"""What people and autonomy did about an incident, in plain words. It reads records as the log holds them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from satwarden.audit import Excerpted, Store
from satwarden.policy import Procedure
from satwarden.report import words
from satwarden.runs import records

PRODUCT = "satwarden"
_ENGINES_OWN = {kind.kind for kind in (*records.COURSE, records.Plotted, Excerpted)}
_DONE = {
    "acknowledge": "acknowledged it",
    "unacknowledge": "took back the acknowledgement",
    "shelve": "shelved it",
    "unshelve": "took it off the shelf",
    "comment": "commented",
    "close": "closed it",
    "reopen": "put it back in the queue",
    "approve": "approved",
    "reject": "rejected",
    "override": "overrode the planner to approve",
    "send_anyway": "signed to send despite the stop",
    "sent": "recorded as already sent",
}


@dataclass(frozen=True)
class Act:
    """A record of any kind that names the incident, such as a verdict, an approval or a command's outcome."""

    position: int
    logged: datetime
    kind: str
    details: dict[str, Any]
    who: str = PRODUCT
    what: str = ""  # empty for a record that only says who entered the next
    remark: str = ""


def acts_on(store: Store, incident: str, approvers: Mapping[str, str] | None = None) -> list[Act]:
    """`approvers` gives the name that goes with each key."""
    mentions = store.log.mentioning(incident).items()
    return [_act(store, position, approvers or {}) for position, kind in mentions if kind not in _ENGINES_OWN]


def entered_by(store: Store, position: int) -> str | None:
    """A statement names only a key. In the service, it follows a record of who entered it."""
    before = json.loads(store.log.body(max(position - 1, 0)))
    return before["record"]["by"] if before["kind"] == "submitted" else None


def verdict_words(feedback: Mapping[str, Any]) -> str:
    if feedback["act"] == "mark_normal":
        return "marked it as normal" + (f" for {days:g} days" if (days := feedback.get("days")) else "")
    if feedback["act"] == "lift_marking":
        return "lifted its marking as normal"
    if feedback.get("kind") == "sensor":
        return f"gave the cause as the sensor of {feedback['channel'] or feedback['component']}"
    return f"gave the cause as {feedback.get('component') or 'unknown'}"


def _act(store: Store, position: int, approvers: Mapping[str, str]) -> Act:
    envelope = json.loads(store.log.body(position))
    kind, record = envelope["kind"], envelope["record"]
    who = record.get("by", PRODUCT)
    if key := record.get("key"):
        who = approvers.get(key) or entered_by(store, position) or f"key {key[:16]}"
    return Act(position, datetime.fromisoformat(envelope["logged"]), kind, _flat(record), who, *_told(kind, record))


def _told(kind: str, record: dict[str, Any]) -> tuple[str, str]:
    match kind:
        case "handled":
            until = f" until {words.when(datetime.fromisoformat(record['until']))}" if record["until"] else ""
            return _DONE.get(record["act"], record["act"]) + until, record["text"]
        case "feedback" if "incident" in record["feedback"]:
            return verdict_words(record["feedback"]), record["note"]
        case "vote" | "waiver" | "attestation":
            return f"{_DONE[record['act']]}: {_procedure(record)}", record["reason"]
        case "intent":
            approved = f"Approved by {' and '.join(record['approvers'])}." if record["approvers"] else "Unattended."
            return f"ordered: {_procedure(record)}", approved
        case "outcome":
            return f"recorded order {record['order']} as {record['result'].replace('_', ' ')}", record["account"]
        case "held":
            return f"held {record['procedure']}, as {record.get('why') or ', '.join(record['gates'])}", ""
        case "sampled":
            return "drew it at random for review", ""
        case "submitted":
            return "saved a review packet" if record["act"] == "packet" else "", ""
    return kind.replace("_", " "), "; ".join(f"{name}: {value!s:.200}" for name, value in _flat(record).items())


def _procedure(record: dict[str, Any]) -> str:
    procedure = Procedure.model_validate(record["procedure"])
    return f"{words.action(procedure)} ({', '.join(procedure.commands) or 'no commands'})"


def _flat(fields: dict[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in fields.items():
        if isinstance(value, dict):
            flat |= {f"{name} {inner}": part for inner, part in _flat(value).items()}
        elif value not in (None, "", []):
            flat[name] = value
    return flat
