"""When an incident is over.

A fault may show only in sunlight or in one mode. So quiet counts in full only under the conditions in which the
incident was raised. On sparse telemetry the hours count too, so that a few quiet passes are enough,
unless the trouble has already come back once. If it comes straight back, the wait was too short, and is doubled.
"""

from typing import NamedTuple

import numpy as np

from satwarden.engine.block import Block
from satwarden.engine.incidents import steps
from satwarden.engine.state import OpenIncident, Signature
from satwarden.models.detection.scorer import ECHO, HOLD

QUIET_FRAMES = 76
QUIET_S, LEAST_FRAMES = 6 * 3600, 8
RECURS_WITHIN_US = 7 * 86_400 * 10**6
ELSEWHERE = 5  # quiet frames under other conditions that count as one
MOST_QUIET_FRAMES = 4 * QUIET_FRAMES


class Calm(NamedTuple):
    """As of each frame."""

    strong_frame: np.ndarray  # the last whose score was enough to keep the incident open
    struck_frame: np.ndarray  # likewise, by the tests that answer within a sample
    quiet: np.ndarray  # in frames under other conditions


def calm(incident: OpenIncident, block: Block, scores: np.ndarray, rows: slice, conditions: np.ndarray) -> Calm:
    frames = block.first + np.arange(len(block.trace))[rows]
    struck = block.scored.sudden[rows, incident.members].max(1) > HOLD
    struck_frame = np.maximum.accumulate(np.where(struck, frames, incident.struck_frame))
    echoing = ~struck & (frames <= struck_frame + ECHO) & (not incident.stands)
    strong = scores[rows, incident.members].max(1) > HOLD
    plainly_off = block.nothing[rows] @ incident.members
    if incident.step:
        plainly_off |= steps.follow(incident.step, block.trace.measured[rows])[0]
    strong, echoing = strong | plainly_off, echoing & ~plainly_off
    alike = (np.abs(block.trace.context[rows] - incident.context)[:, conditions] < 0.5).all(1)
    alike &= incident.raised_young | ~block.young[rows, incident.members].all(1)
    by_hours = (block.reading.intervals_s[rows] * QUIET_FRAMES / QUIET_S).clip(1, QUIET_FRAMES / LEAST_FRAMES)
    worth = np.where(incident.recurs | (incident.stepped & echoing), 1, by_hours)
    total = incident.quiet + np.cumsum((worth * np.where(alike, ELSEWHERE, 1)).round().astype(int))
    return Calm(
        strong_frame=np.maximum.accumulate(np.where(strong, frames, incident.strong_frame)),
        struck_frame=struck_frame,
        quiet=np.minimum(total - np.maximum.accumulate(total * (strong & ~echoing)), enough(incident) - strong),
    )


def enough(incident: OpenIncident) -> int:
    """The quiet that clears it, as `Calm` counts."""
    return max(incident.wait, QUIET_FRAMES) * ELSEWHERE


def is_over(incident: OpenIncident) -> bool:
    return incident.quiet >= enough(incident)


def wait_after(last: Signature, frames_since: int) -> int:
    """For an incident on the channels of one that cleared this long ago."""
    return min(2 * last.waited, MOST_QUIET_FRAMES) if frames_since <= min(last.waited, QUIET_FRAMES) else 0
