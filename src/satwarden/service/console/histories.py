"""What a satellite's log says of its incidents. Pages ask every few seconds, so it is read again only after news."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

from satwarden.audit import Entry, Store
from satwarden.feedback import Verdict
from satwarden.incident import Incident
from satwarden.report import words
from satwarden.runs import records, review
from satwarden.runs.acts import PRODUCT, acts_on, verdict_words
from satwarden.runs.current import decisions_on
from satwarden.service.core import MOST_SATELLITES, Service
from satwarden.service.events import Event
from satwarden.service.logbook import Logbook
from satwarden.service.satellite import Satellite

T = TypeVar("T")
_KEPT = 64


class Line(NamedTuple):
    """Of an incident's journal."""

    position: int  # in the satellite's log
    logged: datetime
    who: str
    what: str
    remark: str = ""


@dataclass(frozen=True)
class History:
    revisions: list[Incident]
    journal: list[Line]  # the latest first


class Histories:
    def __init__(self, service: Service) -> None:
        self._news: Counter[str | None] = Counter()  # by satellite; under None, that of the whole fleet
        self._read, self._read_verdicts = lru_cache(_KEPT)(_read), lru_cache(MOST_SATELLITES)(_read)
        self._log = service.log
        service.events.subscribe(self._note)

    def read(self, satellite: Satellite | None, reader: Callable[..., T], *arguments: Hashable) -> T:
        """What `reader(store, *arguments)` gave since the satellite's last event. None is the service's own log."""
        if satellite is None:
            return self._read(self._log, self._log.size, reader, *arguments)
        return self._read(satellite, (self._news[None], self._news[satellite.name]), reader, *arguments)

    def of(self, satellite: Satellite, incident: str) -> History:
        approvers = satellite.authority().ledger.policy.approvers
        return self.read(satellite, _history, incident, tuple((key, name) for name, key in approvers.items()))

    def verdicts(self, satellite: Satellite) -> list[tuple[Incident, Verdict]]:
        """Each with the revision that its giver saw. Only a new verdict changes them."""
        given = tuple(each.verdict.feedback for each in satellite.handling.values() if each.verdict)
        return self._read_verdicts(satellite, given, review.verdicts) if given else []

    def _note(self, event: Event) -> None:
        self._news[event.satellite] += 1


def _read(source: Satellite | Logbook, edition: Hashable, reader: Callable[..., Any], *arguments: Hashable) -> Any:
    with source.opened() if isinstance(source, Logbook) else source.reading() as store:
        return reader(store, *arguments)


def _history(store: Store, incident: str, approvers: tuple[tuple[str, str], ...]) -> History:
    decisions = decisions_on(store, incident)
    revisions = [entry.record.incident for entry in decisions]
    lines = [
        Line(entry.position, entry.logged, PRODUCT, turn, _maker(entry.record))
        for entry, before in zip(decisions, [None, *decisions], strict=False)
        if (
            turn := _turn(before.record.incident if before else None, entry.record.incident)
            or _handed_on(before, entry)
        )
    ]
    acts = acts_on(store, incident, dict(approvers))
    lines += [Line(act.position, act.logged, act.who, act.what, act.remark) for act in acts if act.what]
    return History(revisions, sorted(lines, reverse=True))


def _maker(decision: records.Decision) -> str:
    return f"Model {decision.versions.model[:12]}, engine {decision.engine}."


def _handed_on(before: Entry[records.Decision] | None, now: Entry[records.Decision]) -> str | None:
    return "went on with another model or engine" if before and _maker(before.record) != _maker(now.record) else None


def _turn(before: Incident | None, revision: Incident) -> str | None:
    if before is None:
        return f"raised it as {'critical' if revision.severity == 'critical' else 'a warning'}"
    if revision.cleared and not before.cleared:
        return "saw it clear"
    if revision.severity != before.severity:
        return f"changed it to {revision.severity}"
    now, then = ([words.action(step) for step in each.actions[:1]] for each in (revision, before))
    return f"recommended: {now[0]}" if now and now != then else None


def verdict(given: records.FeedbackGiven) -> str:
    return verdict_words(given.feedback.model_dump())
