"""The part of a command's effect that is so sure, and so large beside the noise, that its absence means something."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from satwarden.foresight import robust
from satwarden.foresight.bursts import BURST_FRAMES, LEAST_USES
from satwarden.foresight.columns import Columns
from satwarden.foresight.scales import Scales
from satwarden.foresight.study import Study
from satwarden.packing import Array

_SURE = 0.6  # of the usual change: the least that any use in training showed
_MISSING = 0.25  # of the usual change: less than this brings a notice
_NOISE = 0.5  # of the usual change: the most that comes without a command


@dataclass(frozen=True)
class Check:
    command: str
    mode: str
    wait_us: int
    columns: Array
    before: Array  # the usual values, for each of `columns`
    change: Array

    def channels(self, columns: Columns, chosen: np.ndarray | slice = slice(None)) -> tuple[str, ...]:
        names = columns.names
        return tuple(dict.fromkeys(names[column] for column in self.columns[chosen]))

    def applies(self, before: np.ndarray, scales: Scales) -> np.ndarray:
        """Nothing is asked of a unit that is off, nor of a channel that is half-way there already."""
        off = scales.switched_off(before)
        is_on = np.array([scales.units[column] not in off for column in self.columns], bool)
        was_off = np.abs(self.before) < np.append(scales.off_below, 0)[np.minimum(self.columns, len(scales.low))]
        return (is_on | was_off) & ((before[self.columns] - self.before) / self.change < 0.5)

    def missing(self, before: np.ndarray, after: np.ndarray, scales: Scales) -> np.ndarray:
        return self.applies(before, scales) & ((after - before)[self.columns] / self.change < _MISSING)


def learn_check(
    study: Study, command: str, mode: str, moments_us: np.ndarray, leads: int, scales: Scales
) -> Check | None:
    """At the earliest time by which nearly as many channels have answered as ever will."""
    before, changes = study.before(moments_us), study.changes(moments_us)
    usual, usual_before = robust.median(changes), robust.median(before)
    noise = np.fmax.reduce(np.abs(study.quiet_changes))
    found = []
    for lead in range(BURST_FRAMES, leads):
        columns = np.flatnonzero(_NOISE * np.abs(usual[lead]) > noise[lead])
        draft = Check(command, mode, int(study.leads_us[lead]), columns, usual_before[columns], usual[lead, columns])
        sure = _never_failed(draft, before, changes[:, lead], scales) & (
            study.columns.places[columns] < study.columns.judged
        )
        found.append(Check(command, mode, draft.wait_us, columns[sure], draft.before[sure], draft.change[sure]))
    most = max((len(check.columns) for check in found), default=0)
    return next(check for check in found if len(check.columns) >= 0.75 * most) if most else None


def _never_failed(check: Check, before: np.ndarray, changes: np.ndarray, scales: Scales) -> np.ndarray:
    shares = changes[:, check.columns] / check.change
    asked = np.array([check.applies(row, scales) for row in before]) & ~np.isnan(shares)
    failed = asked & (shares < _SURE)
    lost = failed.any(1) & (failed == asked).all(1)
    # A few uses that did nothing at all were lost on the way, and say nothing against the effect.
    failed &= ~lost[:, None] | (lost.mean() > 0.1) | (len(check.columns) < 3)
    return (asked.sum(0) >= LEAST_USES) & ~failed.any(0)
