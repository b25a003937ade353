"""Reads what a run's log says now. Late data supersedes some records and erases none, so readers must skip those."""

from collections.abc import Iterable
from itertools import takewhile
from typing import Any

from satwarden.audit import Entry, Record, Store
from satwarden.incident import Incident
from satwarden.runs import records


def current_entries(store: Store, *kinds: type[Record], end: int | None = None) -> list[Entry[Any]]:
    """The entries of these kinds that no rewind has superseded. With `end`, as of the log's first `end` records.

    It is for what the engine did, and not for input, which a rewind leaves in force.
    """
    entries: Iterable[Entry[Any]] = store.entries(*kinds, records.Rewind)
    return records.standing(entries if end is None else takewhile(lambda entry: entry.position < end, entries))


def decisions_on(store: Store, incident: str) -> list[Entry[records.Decision]]:
    """Those that stand. Decisions are most of a log, so those that do not name the incident are not read."""
    found: list[Entry[Any]] = [*store.entries(records.Rewind), *store.log.entries(records.Decision, naming=incident)]
    standing = records.standing(sorted(found, key=lambda entry: entry.position))
    return [entry for entry in standing if entry.record.incident.id == incident]


def latest_incidents(entries: Iterable[Entry[Any]]) -> dict[str, Incident]:
    """The last revision of each incident that these entries decide on, by its id."""
    decided = (entry.record.incident for entry in entries if isinstance(entry.record, records.Decision))
    return {incident.id: incident for incident in decided}
