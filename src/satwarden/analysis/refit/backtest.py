"""Holds back the latest part of an archive, and runs a candidate through it beside the old model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice

import numpy as np

from satwarden.analysis.refit import acceptance
from satwarden.analysis.refit.fault_injection import inject_fault
from satwarden.analysis.refit.playback import Playback
from satwarden.errors import InputError
from satwarden.incident import Incident
from satwarden.ingest import Archive
from satwarden.models.detection.scorer import SLIGHT
from satwarden.models.model import Model
from satwarden.report import words
from satwarden.runs.outcome import Progress, silently
from satwarden.telemetry import Commands, Label, Telemetry, moment

HELD_BACK_SHARE = 0.25
STRETCH = 256  # frames: the unit that is held back, counted as healthy, or given a seeded fault
LEAST_HEALTHY_STRETCHES = 2
SEEDED_FAULTS = 40
MARGIN = 128  # frames on each side of a known fault, since its onset and end are estimates


class Backtest:
    """Making one runs the old model over the whole archive, to learn which parts are not healthy."""

    def __init__(
        self,
        old: Model,
        archive: Archive,
        commands: Commands | None = None,
        labels: Sequence[Label] = (),
        progress: Progress = silently,
    ) -> None:
        old.check(archive.channels, archive.name)
        self._archive, self._labels, self._progress = archive, labels, progress
        spans = [Label(moment(part.time_us[0]), moment(part.time_us[-1])) for part in archive.chunks(STRETCH)]
        self._first = int(len(spans) * (1 - HELD_BACK_SHARE))
        self.held_back = Label(spans[self._first].start, spans[-1].end)

        self.history = self._settled(old, commands, "Running the old model")
        self._old = self.history.branch()
        for _, frames in self._held_back_stretches():
            self.history.add(frames)

        margin = timedelta(seconds=MARGIN * old.detector.schema.cadence_s)
        self._incidents = {
            _named(incident): Label(incident.onset, self.history.end(incident) or self.held_back.end)
            for incident in self.history.incidents.values()
        }
        self.faulty = [Label(each.start - margin, each.end + margin) for each in (*labels, *self._incidents.values())]
        whole = range(self._first, len(spans) - 1)  # the last may be too short to show a fault
        self._healthy = {number for number in whole if not _meets(spans[number], self.faulty)}
        if len(self._healthy) < LEAST_HEALTHY_STRETCHES:
            raise InputError(
                f"{archive.name}: too little healthy data for a backtest. Its last quarter needs "
                f"{LEAST_HEALTHY_STRETCHES} stretches of {STRETCH} frames outside labels and the old model's "
                f"incidents, and has {len(self._healthy)}. Give more data or, if the old model no longer describes "
                "this spacecraft, start afresh with `satwarden fit`."
            )

        self._by_chance = acceptance.most_by_chance(self._expected_false_alarms(spans))

    def compare(self, candidate: Model, seed: int = 0) -> tuple[acceptance.Check, ...]:
        old, new = self._old.branch(), self._settled(candidate, self._old.commands, "Running the candidate").branch()
        monitored = set(old.model.channels) - set(candidate.mission.context)
        showings = {old: acceptance.Performance(monitored), new: acceptance.Performance(set(candidate.channels))}
        seeded_faults = self._play(showings, np.random.default_rng(seed))
        faults = self._known_faults()
        for playback, showing in showings.items():
            alarms = [
                (Label(each.raised, playback.end(each) or self.held_back.end), each)
                for each in playback.incidents.values()
            ]
            showing.found = {name for name, fault in faults.items() if _meets(fault, (span for span, _ in alarms))}
            showing.false_alarms = [_described(each) for span, each in alarms if not _meets(span, self.faulty)]
        showings[old].slight = set(map(_named, self._slight(self.history)))
        showings[new].slight = set(map(_described, self._slight(new)))
        counts = len(faults), len(self._healthy), seeded_faults, self._by_chance
        return acceptance.checks(showings[old], showings[new], *counts)

    def _expected_false_alarms(self, spans: Sequence[Label]) -> float:
        """In the held-back part: by the mission's budget or, if that is more, by the old model's record before it."""
        model, held_back = self.history.model, spans[self._first :]
        longest_s = STRETCH * model.detector.schema.cadence_s  # nobody was watching during a gap
        days = sum(min((each.end - each.start).total_seconds(), longest_s) for each in held_back) / 86_400
        earlier = sum(each.cleared < self.held_back.start for each in self._slight(self.history) if each.cleared)
        return max(model.mission.detection.false_alarms_per_day * days, earlier * len(held_back) / max(self._first, 1))

    def _slight(self, playback: Playback) -> Iterator[Incident]:
        """Its incidents that look like false alarms: they barely alarmed, soon cleared, and have no label.

        A low score alone says little, as the tests that find a slow fault stop just past their thresholds.
        """
        period = timedelta(seconds=self.history.model.mission.detection.standing_after_s)
        for each in playback.incidents.values():
            if not each.cleared or each.cleared - each.raised >= period:
                continue
            is_mild = each.score < SLIGHT and each.severity == "warning"
            if is_mild and not _meets(Label(each.onset, each.cleared), self._labels):
                yield each

    def _settled(self, model: Model, commands: Commands | None, stage: str) -> Playback:
        """Runs it up to the held-back part. A new stream's wider thresholds would hide both faults and false alarms."""
        playback = Playback(model, commands)
        for number, frames in enumerate(islice(self._archive.chunks(STRETCH), self._first), 1):
            playback.add(frames)
            self._progress(stage, number, self._first)
        return playback

    def _held_back_stretches(self) -> Iterator[tuple[int, Telemetry]]:
        return islice(enumerate(self._archive.chunks(STRETCH)), self._first, None)

    def _play(self, showings: dict[Playback, acceptance.Performance], rng: np.random.Generator) -> int:
        """Returns the number of faults seeded. Each is tried on a branch, so none disturbs another or the real run."""
        places = Counter(np.resize(rng.permutation(sorted(self._healthy)), SEEDED_FAULTS).tolist())
        count = 0
        for number, frames in self._held_back_stretches():
            trials = [trial for _ in range(places[number]) if (trial := inject_fault(frames, self._old.model, rng))]
            for playback, showing in showings.items():
                showing.seeded_found += sum(playback.would_raise(*trial) for trial in trials)
                playback.add(frames)
                showing.stretches_in_alarm += number in self._healthy and bool(playback.unsettled)
            count += len(trials)
            self._progress("Backtesting", count, SEEDED_FAULTS)
        return count

    def _known_faults(self) -> dict[str, Label]:
        """Those of the held-back part. An incident that a label covers counts once, as that label."""
        faults = {f"the label from {words.when(each.start)} to {words.when(each.end)}": each for each in self._labels}
        faults = {name: fault for name, fault in faults.items() if _meets(fault, [self.held_back])}
        unlabelled = {name: span for name, span in self._incidents.items() if not _meets(span, faults.values())}
        return faults | {name: span for name, span in unlabelled.items() if _meets(span, [self.held_back])}


def _meets(span: Label, others: Iterable[Label]) -> bool:
    return any(span.start <= other.end and other.start <= span.end for other in others)


def _named(incident: Incident) -> str:
    return f"the incident {_described(incident)}"


def _described(incident: Incident) -> str:
    return f"raised at {words.when(incident.raised)} on {', '.join(incident.channels[:3])}"
