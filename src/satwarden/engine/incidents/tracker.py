"""Groups channels in alarm into incidents, and decides when each is raised, reviewed and cleared."""

from __future__ import annotations

import numpy as np

from satwarden.engine import data_quality
from satwarden.engine.block import JOLT_LAG, Block
from satwarden.engine.incidents import (
    clearing,
    grouping,
    limits,
    novelty_escalation,
    plans,
    standing,
    steps,
    suppression,
)
from satwarden.engine.incidents.expectations import WINDOW
from satwarden.engine.incidents.revision import next_review, review, summarise
from satwarden.engine.incidents.workspace import BEFORE, LOOKBACK, Workspace
from satwarden.engine.state import CLOSED_KEPT, OpenIncident
from satwarden.models.detection.blocks import EPOCH
from satwarden.models.detection.inputs import Reading
from satwarden.models.detection.scorer import Scores
from satwarden.trace import Trace

EARLY = 32  # frames from the raise in which a channel's moves count towards its rank


class Tracker(Workspace):
    """Follows a step's frames, a block at a time."""

    def follow(self, reading: Reading, scored: Scores) -> None:
        tracking, self._standing_scores = self.tracking, {}
        levels, watched = limits.levels(self, reading), standing.news_of_neighbours(self)
        block = self.block = Block.of(
            self.model, reading, scored, self.scorer, tracking.frames, tracking.jolts, levels, watched
        )
        tracking.jolts = block.jolts[-JOLT_LAG:]
        self._shown = 0
        tracking.readings = tracking.readings.including(self.model.detector.schema, reading, self.telemetry, WINDOW)
        self._remember(block.trace)
        data_quality.note(self, reading)
        tracking.frames += len(block.trace)
        if tracking.incidents or self.noise or block.scores.max() > 1:
            self._follow_incidents()
        else:
            self.show(len(block.trace))

    def close(self, incident: OpenIncident, row: int) -> None:
        tracking = self.tracking
        if incident.revision:
            review(self, incident, row, cleared=True)
            waited = self.block.first + row - incident.strong_frame if clearing.is_over(incident) else 0
            closed = incident.revision, suppression.signature(self, incident)._replace(waited=waited)
            tracking.closed = (*tracking.closed, closed)[-CLOSED_KEPT:]
        self.show(row)
        tracking.incidents = tuple(other for other in tracking.incidents if other is not incident)

    def _follow_incidents(self) -> None:
        """Goes through the block from one event to the next."""
        tracking, block, row = self.tracking, self.block, 0
        while row < len(block.trace):
            free = ~self.taken()
            surges = grouping.surges(block, self.developing, row)
            alarms = np.flatnonzero((block.scores[row:] > 1) @ free | surges.any(1)) + row
            due = (self._next_event(each, row) for each in tracking.incidents)
            event = min([*alarms[:1], *due, len(block.trace) - 1])
            if self.noise and not self.developing:
                novelty_escalation.follow(self, range(row, event + 1), event in alarms[:1])
            if event in alarms[:1]:
                for incident in tracking.incidents if event > row else ():
                    self._absorb(incident, slice(row, event))
                self._take(event, (block.scores[event] > 1) & free, surges[event - row])
                row = int(event)
            for incident in tracking.incidents:
                self._absorb(incident, slice(row, event + 1))
            for incident in tracking.incidents:
                self._attend(incident, event)
            row = int(event) + 1
        self.show(len(block.trace))

    def _remember(self, trace: Trace) -> None:
        recent = list(self.tracking.recent)
        if self.tracking.frames % EPOCH == 0:
            surplus = sum(map(len, recent)) - (LOOKBACK + BEFORE)
            while surplus > 0 and len(recent[0]) <= surplus:
                surplus -= len(recent.pop(0))
            if surplus > 0:
                recent[0] = recent[0][surplus:]
        elif len(recent) > 20:  # frames that came one by one. The first few parts hold earlier epochs
            recent[4:] = [Trace.join(recent[4:])]
        self.tracking.recent = (*recent, trace)

    def _next_event(self, incident: OpenIncident, row: int) -> int:
        """The first row at which the incident is due for review, clears, or turns critical."""
        block = self.block
        frames = block.first + np.arange(row, len(block.trace))
        scores = block.scores[row:, incident.members].max(1)
        due = (frames >= incident.review_frame) | (
            self._calm(incident, slice(row, None)).quiet >= clearing.enough(incident)
        )
        if incident.stands:
            return row + int(due.argmax()) if due.any() else len(block.trace)
        if incident.revision is None:
            due[:] = True  # any frame may be the one that no longer passes for normal
        elif incident.revision.severity == "warning":
            due |= scores >= self.model.mission.policy.critical_score
        if not incident.breached:
            due |= block.breached[row:] @ incident.members
        return row + int(due.argmax()) if due.any() else len(block.trace)

    def _absorb(self, incident: OpenIncident, rows: slice) -> None:
        block, shown = self.block, self.block.scored.summary(rows)
        scores = self.scores(incident)[rows, incident.members].max(1)
        incident.strong_frame, incident.struck_frame, incident.quiet = (
            int(each[-1]) for each in self._calm(incident, rows)
        )
        incident.step = incident.step and steps.follow(incident.step, block.trace.measured[rows])[1]
        mild = (scores < self.model.mission.policy.critical_score) & ~(block.breached[rows] @ incident.members)
        if mild[-1]:
            incident.critical_since_us = None
        elif mild.any() or incident.critical_since_us is None:
            incident.critical_since_us = int(block.trace.time_us[rows][np.flatnonzero(np.append(True, mild))[-1]])
        incident.lately = incident.lately.joined(shown)
        if incident.stands:  # only its score goes on. All else is for the incidents that follow it to tell
            later = (each.members for each in self.tracking.incidents if each.raised_frame > incident.raised_frame)
            own = incident.members & ~np.any([np.zeros_like(incident.members), *later], 0)
            incident.peak = np.maximum(incident.peak, block.scored.beyond(incident.raised_from, rows).max(0) * own)
            return
        outside_us = block.trace.time_us[rows][block.warned[rows] @ incident.members]
        incident.limit_broken_us = int(outside_us.max(initial=incident.limit_broken_us))
        own = incident.members | ~self.taken()
        plain = (block.warned[rows] | block.reading.failed[rows, : len(own)]).any(0)
        incident.beyond_doubt = plain | incident.beyond_doubt
        incident.peak = np.maximum(incident.peak, block.scores[rows].max(0) * own)
        incident.size = np.maximum(incident.size, block.scored.size[rows].max(0) * own)
        early = block.scored.moved[rows][: max(incident.raised_frame + EARLY - block.first - rows.start, 0)]
        incident.moved = np.maximum(incident.moved, early.max(0, initial=0) * own)
        incident.jolt = np.maximum(incident.jolt, block.jolts[rows].max(0))
        incident.shown = incident.shown.joined(shown)
        incident.novelty = max(incident.novelty, float(block.trace.novelty[rows].max()))
        incident.extent = suppression.measure(incident, block, rows)

    def _calm(self, incident: OpenIncident, rows: slice) -> clearing.Calm:
        return clearing.calm(incident, self.block, self.scores(incident), rows, self.model.detector.schema.flag_lasts)

    def _take(self, row: int, alarmed: np.ndarray, surging: np.ndarray) -> None:
        """Channels that have just come into alarm join the incident that explains them, or start their own."""
        echoes = standing.echoes_of_an_end(self, row, alarmed)
        alarmed, self.tracking.involved = alarmed & ~echoes, self.tracking.involved | echoes
        if self.tracking.plans:
            held = plans.take(self, row, alarmed)
            alarmed, surging = alarmed & ~held, surging & ~held
        incident = None
        worsened = [each.revision for each in self.tracking.incidents if (each.members & (alarmed | surging)).any()]
        if surging.any() and grouping.is_new_event(self, row, surging):
            alarmed = alarmed | surging
            for earlier in self.developing:
                if (earlier.members & ~alarmed).any():
                    earlier.members = earlier.members & ~alarmed
                else:
                    self.close(earlier, row)
        elif not alarmed.any():
            return
        else:
            incident = grouping.explaining(self, row, alarmed)
        if incident is None:
            incident = self.open(row, alarmed)
            incident.follows = next((each.id for each in reversed(worsened) if each), None)
            self.tracking.incidents = (*self.tracking.incidents, incident)
        incident.members = incident.members | alarmed

    def _attend(self, incident: OpenIncident, row: int) -> None:
        block, frame = self.block, self.block.first + row
        self.tracking.involved = self.tracking.involved | incident.members
        if clearing.is_over(incident):
            standing.absorb_if_slight(self, incident)
            self.close(incident, row)
            return
        breach = not (incident.breached or incident.stands) and bool(block.breached[row] @ incident.members)
        incident.breached |= breach
        worse = (
            incident.revision is not None
            and not incident.stands
            and incident.revision.severity == "warning"
            and incident.critical_since_us is not None
        )
        is_planned = incident.plan is not None and plans.holds_back(self, incident, row)
        known = incident.revision is None and (is_planned or suppression.passes_for_normal(self, incident, row))
        scheduled = frame >= incident.review_frame
        if scheduled:
            incident.review_frame = next_review(incident, frame)
        if known and scheduled:
            summarise(self, incident, frame)
        elif not known and (scheduled or breach or worse or incident.revision is None):
            review(self, incident, row)
