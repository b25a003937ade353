"""The checks that a refitted model must pass before it replaces the old one."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import count

from scipy.special import bdtrc, pdtr

from satwarden.incident import Value

SEEDED_SHARE = 0.8  # of the old model's count: two sound fits differ on the faults near their thresholds
LINGERING_SHARE = 0.1  # of the healthy stretches: one model may clear an incident later than the other
CONFIDENCE = 0.95  # with which slight alarms must be too many for chance, to count


@dataclass
class Performance:
    """How one model did on the held-back part."""

    channels: set[str]  # monitored, or made context on purpose
    found: set[str] = field(default_factory=set)  # the known faults, by name
    false_alarms: list[str] = field(default_factory=list)
    slight: set[str] = field(default_factory=set)  # those of both that barely alarmed, and that no label covers
    stretches_in_alarm: int = 0
    seeded_found: int = 0


class Check(Value):
    name: str
    old: int
    candidate: int
    out_of: int | None = None
    needed: str
    passed: bool
    details: tuple[str, ...] = ()  # the alarms, faults or channels that count against the candidate


def most_by_chance(mean: float) -> int:
    """The most events that a Poisson process with this mean is likely to give."""
    return next(events for events in count() if pdtr(events, mean) >= CONFIDENCE)


def most_gained(lost: int) -> int:
    """The sign test: between equal models, an alarm that only one raises is as likely to be either's."""
    return next(gained for gained in count() if bdtrc(gained, gained + 1 + lost, 0.5) < 1 - CONFIDENCE)


def checks(
    old: Performance, new: Performance, faults: int, stretches: int, seeded: int, by_chance: int = 0
) -> tuple[Check, ...]:
    """Two sound models each have false alarms of their own. So `by_chance` slight ones may be had by one alone."""

    lost = old.found - new.found
    most_own = min(by_chance, most_gained(len(lost)))
    most_in_alarm = old.stretches_in_alarm + int(LINGERING_SHARE * stretches)
    least_seeded = max(math.ceil(SEEDED_SHARE * old.seeded_found), 1)
    return (
        Check(
            name="Alarms outside known faults",
            old=len(old.false_alarms),
            candidate=len(new.false_alarms),
            needed=f"at most {len(old.false_alarms)}{_leeway(most_own)}",
            passed=len(new.false_alarms) <= len(old.false_alarms)
            or _are_chance(new.false_alarms, new.slight, most_own),
            details=tuple(new.false_alarms),
        ),
        Check(
            name="Healthy stretches that end in alarm",
            old=old.stretches_in_alarm,
            candidate=new.stretches_in_alarm,
            out_of=stretches,
            needed=f"at most {most_in_alarm}",
            passed=new.stretches_in_alarm <= most_in_alarm,
        ),
        Check(
            name="Known faults found",
            old=len(old.found),
            candidate=len(new.found),
            out_of=faults,
            needed=f"none lost{_leeway(by_chance)}",
            passed=_are_chance(lost, old.slight, by_chance),
            details=_lost(old.found, new.found),
        ),
        Check(
            name="Seeded faults found",
            old=old.seeded_found,
            candidate=new.seeded_found,
            out_of=seeded,
            needed=f"at least {least_seeded}",
            passed=new.seeded_found >= least_seeded,
        ),
        Check(
            name="Channels monitored",
            old=len(old.channels),
            candidate=len(new.channels),
            needed="none lost",
            passed=old.channels <= new.channels,
            details=_lost(old.channels, new.channels),
        ),
    )


def _are_chance(alarms: Collection[str], slight: set[str], most: int) -> bool:
    return len(alarms) <= most and slight.issuperset(alarms)


def _leeway(slight: int) -> str:
    return f", or {slight} slight" * bool(slight)


def _lost(old: set[str], new: set[str]) -> tuple[str, ...]:
    return tuple(f"lost {each}" for each in sorted(old - new))
