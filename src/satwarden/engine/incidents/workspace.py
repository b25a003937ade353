"""What one step works on: a copy of the incidents' state, the block of frames at hand, and the output so far."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import reduce
from operator import or_
from typing import Any

import numpy as np

from satwarden.engine.block import Block
from satwarden.engine.incidents import clearing, onset, steps
from satwarden.engine.incidents.expectations import Expectations
from satwarden.engine.state import OpenIncident, Output, State
from satwarden.incident import Notice
from satwarden.models.detection.scorer import Scorer
from satwarden.models.model import Model
from satwarden.telemetry import Telemetry, microseconds, moment
from satwarden.trace import Trace

LOOKBACK = 192  # frames in which an onset is sought
BEFORE = 128  # frames before the onset that diagnosis sees at least


class Workspace:
    """Every rule of an incident's life cycle reads and changes this. The `Tracker` decides when each applies."""

    block: Block
    _shown: int  # rows of the block that are in `traces`
    _standing_scores: dict[int, np.ndarray]

    def __init__(self, model: Model, state: State, recomputed: bool = False) -> None:
        tracking, self.scorer = state.tracking, Scorer(model.detector, state.scorer)
        self.model, self.recomputed, self.tracking = model, recomputed, copy(tracking)
        self.tracking.incidents = tuple(map(copy, tracking.incidents))
        self.noise = tracking.kernel_noise or model.kernel_noise
        self.expectations = Expectations(model)
        self.telemetry: Telemetry | None = None  # of this step, where it came as a table
        self.traces: list[Trace] = []
        self.changes: list = []
        self.notices: list[Notice] = []
        self.limit_levels: dict[str, tuple[np.ndarray, np.ndarray]] = {}  # from `limits.check_table`

    def output(self) -> Output:
        trace = Trace.join(self.traces) if self.traces else self.model.detector.no_trace()
        return Output(trace, self.changes, sorted(self.notices, key=lambda notice: notice.time))

    @property
    def developing(self) -> list[OpenIncident]:
        """The open incidents that do not stand, and so can still take in new alarms."""
        return [each for each in self.tracking.incidents if not each.stands]

    def taken(self) -> np.ndarray:
        """The channels of the developing incidents."""
        return reduce(or_, (each.members for each in self.developing), np.zeros(len(self.model.channels), bool))

    def faulty(self, incidents: Iterable[OpenIncident]) -> np.ndarray:
        """The channels that are themselves off in any of these incidents."""
        known = (each.faulty for each in incidents if each.faulty is not None)
        return reduce(or_, known, np.zeros(len(self.model.channels), bool))

    def silent(self, row: int) -> np.ndarray:
        """The channels that say nothing at this row of the block, be they stale or ignored."""
        stale = self.block.reading.stale[row, : len(self.model.channels)]
        return stale | np.isin(self.model.channels, self.model.ignored) if self.model.ignored else stale

    def scores(self, incident: OpenIncident) -> np.ndarray:
        """The block's scores (frames, channels), as this incident reads them."""
        if incident.stands and id(incident) not in self._standing_scores:
            lasting = self.block.scored.beyond(incident.raised_from, strict=True)  # the level that it must return to
            if (watch := self.tracking.watch) is not None and incident.faulty is not None:
                lasting = np.maximum(lasting, watch.scores * incident.faulty)
            self._standing_scores[id(incident)] = np.maximum(lasting, self.block.scores)
        return self._standing_scores[id(incident)] if incident.stands else self.block.scores

    def show(self, end: int) -> None:
        """Adds the block's rows before this one to the output. Called before the faulty channels change."""
        if end <= self._shown:
            return
        tracking, first = self.tracking, self.block.first + self._shown

        def earlier(frames: int) -> tuple[Trace, int]:
            before = self.frames(first - frames, first - 1)
            return before, int(np.searchsorted(before.time_us, min(each.onset_us for each in tracking.incidents)))

        rows, faulty = self._shown_trace(), tuple(np.flatnonzero(self.faulty(tracking.incidents)).tolist())
        rows = rows if end - self._shown == len(rows) else rows[self._shown : end]
        tracking.correction, rows = self.expectations.follow(tracking.correction, rows, faulty, earlier)
        self.traces.append(rows)
        self._shown = end

    def _shown_trace(self) -> Trace:
        """For people to read. A channel that is still off does not score as healthy for being no news."""
        block = self.block
        if not self.tracking.incidents or not (standing := self.scorer.reported_channels).any():
            return block.trace
        return replace(block.trace, scores=np.maximum(block.trace.scores, block.scored.breakdown().total * standing))

    def frames(self, first: int, last: int) -> Trace:
        """Recent frames by number, both ends included, as far back as is kept."""
        if len(self.tracking.recent) > 1:
            self.tracking.recent = (Trace.join(self.tracking.recent),)
        kept = self.tracking.recent[0]
        start = self.tracking.frames - len(kept)
        return kept[max(first - start, 0) : max(last + 1 - start, 0)]

    def notify(self, kind: Any, time_us: int, channels: list[str], text: str) -> None:
        notice = Notice(
            kind=kind, satellite=self.tracking.satellite, time=moment(time_us), channels=tuple(channels), text=text
        )
        self.notices.append(notice)

    def names(self, where: np.ndarray) -> list[str]:
        return [self.model.sources[place] for place in np.flatnonzero(where)]

    def open(self, row: int, alarmed: np.ndarray) -> OpenIncident:
        frame, raised_us = self.block.first + row, int(self.block.trace.time_us[row])
        recent = self.frames(frame - LOOKBACK + 1, frame)
        names = set(self.names(alarmed))  # a fault began after the last incident on its channels had cleared
        ends = {
            microseconds(revision.updated): signature
            for revision, signature in self.tracking.closed
            if names.intersection(revision.channels)
        }
        ended_us = max(ends, default=-(2**62))
        recent = recent[min(int(np.searchsorted(recent.time_us, ended_us)), len(recent) - 1) :]
        recurs = raised_us - ended_us < clearing.RECURS_WITHIN_US
        scores = self.block.scored.breakdown(row)
        lead = onset.lead(recent, alarmed, scores, self.model.detector.schema)
        before = self.frames(frame - lead - BEFORE, frame - lead - 1)
        leading = int(np.flatnonzero(alarmed)[scores.total[alarmed].argmax()])
        is_measured = self.model.detector.schema.monitored[leading].kind == "measurement"
        step = steps.find(recent, leading, self.model.low[leading], self.model.high[leading]) if is_measured else None
        nothing = self.scorer.nothing
        return OpenIncident(
            onset_us=int(recent.time_us[-1 - lead]),
            raised_us=raised_us,
            raised_frame=frame,
            strong_frame=frame,
            review_frame=frame,
            summarised_frame=frame - lead,
            members=alarmed,
            peak=np.zeros(len(alarmed), "f4"),
            size=np.zeros(len(alarmed), "f4"),
            moved=np.zeros(len(alarmed), "f4"),
            jolt=np.zeros(len(alarmed), "f4"),
            beyond_doubt=np.zeros(len(alarmed), bool),
            context=self.block.trace.context[row],
            symptoms=self.model.diagnoser.open(before, self.tracking.diagnosis_state),
            confidence_before=float(np.median(before.regime_confidence)) if len(before) else 0.0,
            shown=nothing,
            earlier=None,
            lately=nothing,
            lately_since_us=raised_us,
            raised_from=self.scorer.reported,
            recurs=recurs,
            wait=clearing.wait_after(ends[ended_us], len(recent)) if recurs else 0,
            step=step,
            stepped=step is not None,
            raised_young=bool(self.block.young[row, alarmed].any()),
        )
