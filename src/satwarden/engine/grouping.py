"""When a fault began, and whether a new alarm is the same fault spreading or a second one."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from satwarden.engine.state import Case
from satwarden.trace import Trace

if TYPE_CHECKING:
    from satwarden.engine.tracker import Tracker

TOGETHER = 64  # frames: alarms this close are one event, however unrelated their channels


def explaining(tracker: Tracker, row: int, alarmed: np.ndarray) -> Case | None:
    """The open incident, if any, to which these channels belong."""
    frame = tracker.block.first + row
    related = tracker.model.detector.related(alarmed)
    for case in reversed(tracker.watch.cases):
        if frame - case.raised_frame <= TOGETHER or (related & case.members).any():
            return case
    return None


def unbroken(recent: Trace, gap_s: float) -> slice:
    """The frames since the last break in the stream."""
    return slice(np.flatnonzero(np.append(True, np.diff(recent.time_us) > gap_s * 1e6))[-1], None)


def lead(recent: Trace, alarmed: np.ndarray) -> int:
    """How many frames before the last the fault began: the likeliest start of a shift in the alarmed residuals."""
    residuals = np.nan_to_num(recent.residuals[::-1, alarmed, :2]).astype(float).clip(-6, 6)
    likelihood = np.cumsum(residuals, 0) ** 2 / np.arange(1, len(recent) + 1)[:, None, None]
    return int(likelihood.max(2).sum(1).argmax())
