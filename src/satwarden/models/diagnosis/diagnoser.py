"""One posterior over every component fault, every sensor fault and "unknown"."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from satwarden.feedback import Verdict
from satwarden.incident import Cause, Diagnosis, Tally, TrackRecord
from satwarden.mission import Mission
from satwarden.models.diagnosis import explanation, track_record
from satwarden.models.diagnosis.features import CaseFeatures, Describer
from satwarden.models.diagnosis.fine_tune import Tuning
from satwarden.models.diagnosis.graph import Graph
from satwarden.models.diagnosis.isolation import Isolator
from satwarden.models.diagnosis.network import NetworkOutput
from satwarden.models.diagnosis.precedents import Precedents, failure_modes
from satwarden.models.diagnosis.pretrained import Pretrained
from satwarden.models.diagnosis.probability_calibration import COVERAGE, DiagnosisState, entropy, softmax, strangeness
from satwarden.models.diagnosis.symptoms import Observer, Symptoms
from satwarden.trace import Trace

LISTED_CAUSES = 10
_UNLINKED_CREDENCE = 0.3
_SEPARATE_FROM = 0.9
_CONCURRENT_FROM = 0.7  # two components this likely to be faulty cannot be rival explanations of one fault


class Case(NamedTuple):
    """An incident as the network is to see it. It serves the fast path and the sampled one alike."""

    symptoms: Symptoms
    implicated: np.ndarray
    elsewhere: np.ndarray
    evidence: CaseFeatures


@dataclass(frozen=True)
class Diagnoser:
    graph: Graph
    observer: Observer
    network: Pretrained
    tuning: Tuning
    precedents: Precedents
    beliefs: DiagnosisState  # before any verdict. Stored models have it under this name
    record: TrackRecord | None = None  # likewise. None: the release that fitted it kept none

    @cached_property
    def describer(self) -> Describer:
        return Describer(self.graph, self.observer.reference)

    @cached_property
    def isolator(self) -> Isolator:
        return Isolator(self.observer)

    def start(self) -> DiagnosisState:
        return self.beliefs

    def settle(self, state: DiagnosisState, recent: Trace) -> DiagnosisState:
        """Called every `SETTLE_EVERY` frames, so that drift and old faults do not pass for new symptoms."""
        return replace(state, offsets=self.observer.settle(state.offsets, recent))

    def open(self, before: Trace, state: DiagnosisState | None = None) -> Symptoms:
        return self.observer.open(before, state.offsets if state else None)

    def extend(self, symptoms: Symptoms, frames: Trace) -> Symptoms:
        return self.observer.extend(symptoms, frames)

    def hear(self, state: DiagnosisState, diagnosis: Diagnosis, verdict: Verdict) -> DiagnosisState:
        return state.hear(self.beliefs, self.graph, diagnosis, verdict)

    def with_failure_modes(self, mission: Mission) -> Diagnoser:
        return replace(self, precedents=replace(self.precedents, modes=failure_modes(mission, self.graph)))

    def examine(self, symptoms: Symptoms, implicated: np.ndarray, elsewhere: np.ndarray) -> Case:
        """`implicated` marks this incident's channels, and `elsewhere` those that other open incidents hold."""
        symptoms, elsewhere = symptoms.while_shown(implicated), elsewhere & ~implicated
        return Case(symptoms, implicated, elsewhere, self._own_evidence(symptoms, implicated, elsewhere))

    def diagnose(
        self, case: Case, state: DiagnosisState, key: int, sample: bool, shown: Mapping[str, str] | None = None
    ) -> Diagnosis:
        """Without `sample` this is the fast path: one pass, which gives the posterior but no paths or summary.

        `shown` holds the channels that are themselves off, each with its symptom in words. Only they are cited.
        """
        graph, layout, (symptoms, implicated, elsewhere, evidence) = self.graph, self.describer.layout, case
        suspects, silenced = explanation.silencing(graph, evidence, shown) if sample else (np.zeros(0, int), evidence)
        passes = self.network.once(layout, silenced)
        # The network sees residuals, and not which of them the detector found alarming. A cause lies near the alarms.
        # With no dependencies that says less, and counts only as far as the symptoms are strange to the network.
        unsure = _sigmoid(2 * (passes.unknown[0] - self.network.strangeness_limit))
        leaning = -(1 if graph.dependencies else unsure) * graph.distance(implicated)[:, None]
        logits = self.logits(passes, silenced, state) + leaning
        verdicts = self.network.sample(layout, evidence, key) if sample else passes
        known = softmax(self.logits(verdicts, evidence, state) + leaning if sample else logits)
        log_odds = verdicts.unknown + state.priors(graph)[-1]
        credible = known * _sigmoid(-log_odds) * self._credence(implicated)[:, None]
        posteriors = np.concatenate([credible, np.maximum(1 - credible.sum(0, keepdims=True), 0)])

        posterior = posteriors.mean(1)
        total = float(entropy(posterior))
        doubt = total - entropy(posteriors).mean() if sample else passes.doubt[0]
        epistemic = float(np.clip(doubt, 0, total))
        ranked = np.argsort(-posterior[:-1], kind="stable")[:LISTED_CAUSES]
        ranked = ranked[: max(np.count_nonzero(posterior[ranked] >= 1e-4), 1)]
        mass = np.bincount(graph.blamed, known.mean(1))
        conformal = np.argsort(-mass, kind="stable")[: max(np.count_nonzero(mass >= state.conformal_floor), 1)]
        leader, faulty = int(ranked[0]), _sigmoid(verdicts.faulty).mean(1)
        record = self.track_record(state)
        off = implicated & np.isin(graph.channels, list(shown)) if shown else implicated
        diagnosis = Diagnosis(
            causes=self._causes(evidence, ranked.tolist(), posterior[ranked]),
            unknown=_stated(posterior[-1]),
            concurrent=self._concurrent(evidence, faulty, posterior, leader, off),
            subsystems=self._subsystems(np.bincount(graph.blamed, posterior[:-1])),
            conformal_set=tuple(graph.components[n] for n in conformal),
            coverage=COVERAGE,
            entropy=_stated(total),
            aleatoric=_stated(total - epistemic),
            epistemic=_stated(epistemic),
            unfamiliar=bool(strangeness(log_odds.mean(), np.array(epistemic)) > self.network.strangeness_limit),
            calibrated=track_record.is_calibrated(record),
            track_record=record,
            temperature=state.temperature,
            sampled=sample,
            key=key if sample else 0,
        )
        if not sample:
            return diagnosis
        if not diagnosis.concurrent and (rival := self._drowned(evidence, faulty, leader, off)) is not None:
            second = self._second_look(symptoms, state, leader, rival, elsewhere)
            diagnosis = diagnosis.model_copy(update={"concurrent": second})
        paths = explanation.paths(graph, leader, explanation.parts(suspects, logits, leader, evidence))
        summary = explanation.summary(diagnosis, paths, shown or {})
        return diagnosis.model_copy(update={"paths": paths, "summary": summary})

    def track_record(self, state: DiagnosisState) -> TrackRecord:
        """That of `fit`, with this satellite's verdicts."""
        fitted, heard = self.record or TrackRecord(), state.window
        right = [each.blamed[:1] == (each.component,) for each in heard]
        given = track_record.tally(np.array([each.stated for each in heard]), np.array(right, bool))
        real = Tally(sure=fitted.real.sure + given.sure, right=fitted.real.right + given.right)
        return TrackRecord(rehearsed=fitted.rehearsed, real=real)

    def logits(self, verdicts: NetworkOutput, evidence: CaseFeatures, state: DiagnosisState) -> np.ndarray:
        """Of the known hypotheses, with this mission's tuning and this satellite's priors and temperature."""
        tuned = self.tuning.logits(verdicts, self.precedents.resemblance(evidence), len(self.graph.components))
        return (tuned + state.priors(self.graph)[:-1, None]) / state.temperature

    def _own_evidence(self, symptoms: Symptoms, implicated: np.ndarray, elsewhere: np.ndarray) -> CaseFeatures:
        """Another incident may be the same fault, whose culprit must stay in view. Only a separate one is set aside."""
        graph = self.graph
        if not elsewhere.any():
            return self.describer.describe([symptoms])
        both = self.describer.describe([symptoms] * 2, np.stack([elsewhere | True, ~elsewhere]))
        verdicts = self.network.once(self.describer.layout, both)
        overall, own = graph.blamed[verdicts.logits.argmax(0)]
        sure = softmax(verdicts.logits[:, 1]) @ (graph.blamed == own) > _SEPARATE_FROM
        related = own == overall or own in graph.children[overall] or own in graph.parents[overall]
        separate = sure and implicated[graph.members[own]].any() and not related
        chosen = int(separate or np.count_nonzero(verdicts.faulty[:, 0] > 0) > 1)
        return CaseFeatures(*(part[:, chosen, None] for part in both))

    def _credence(self, implicated: np.ndarray) -> np.ndarray:
        """With no dependencies nothing links a quiet component to the alarm, so most of its share goes to "unknown"."""
        linked = bool(self.graph.dependencies) | (self.graph.tally(implicated) > 0)
        return np.where(linked, 1, _UNLINKED_CREDENCE)[self.graph.blamed]

    def _causes(self, evidence: CaseFeatures, hypotheses: list[int], probabilities: np.ndarray) -> tuple[Cause, ...]:
        graph, count = self.graph, len(self.graph.components)
        return tuple(
            Cause(
                component=graph.components[graph.blamed[hypothesis]],
                kind="component" if hypothesis < count else "sensor",
                fault=fault,
                channel=None if hypothesis < count else graph.channels[hypothesis - count],
                probability=_stated(probability),
            )
            for hypothesis, probability, fault in zip(
                hypotheses, probabilities, self.precedents.name(evidence, hypotheses), strict=True
            )
        )

    def _concurrent(
        self, evidence: CaseFeatures, faulty: np.ndarray, posterior: np.ndarray, leader: int, off: np.ndarray
    ) -> tuple[Cause, ...]:
        """A second fault is claimed only for a component with a channel that is `off`."""
        blamed = self.graph.blamed
        # Where components stand alone, nothing tells a second fault from the first one's effects.
        if faulty[blamed[leader]] < _CONCURRENT_FROM or not self.graph.dependencies:
            return ()
        likely = (faulty >= _CONCURRENT_FROM) & (self.graph.tally(off) > 0)
        others = [n for n in np.argsort(-faulty)[:3] if likely[n] and n != blamed[leader]]
        return self._causes(evidence, [int(np.argmax(posterior[:-1] * (blamed == n))) for n in others], faulty[others])

    def _drowned(self, evidence: CaseFeatures, faulty: np.ndarray, leader: int, off: np.ndarray) -> int | None:
        """The runner-up, if it is in alarm and at odds with its own parents: a loud fault may be hiding a quiet one."""
        graph, first = self.graph, self.graph.blamed[leader]
        if faulty[first] < _CONCURRENT_FROM or not graph.dependencies:
            return None
        rival = int(np.argmax(faulty * (np.arange(len(faulty)) != first)))
        own = graph.members[rival]
        apart = rival != first and rival not in graph.children[first]
        return rival if apart and off[own].any() and explanation.is_own(evidence)[own].any() else None

    def _second_look(
        self, symptoms: Symptoms, state: DiagnosisState, leader: int, rival: int, elsewhere: np.ndarray
    ) -> tuple[Cause, ...]:
        """The rival, if it leads once the channels that the first fault touches are set aside."""
        graph, first = self.graph, self.graph.blamed[leader]
        touched = [first, *(graph.children[first] if leader < len(graph.components) else ())]
        rest = self.describer.describe([symptoms], ~(np.isin(graph.owner, touched) | elsewhere)[None])
        logits = self.logits(self.network.once(self.describer.layout, rest), rest, state)
        shares = softmax(logits[:, 0]) * (graph.blamed == rival)
        sure = shares.sum() >= _SEPARATE_FROM  # something always leads, if only by the first fault's far effects
        return self._causes(rest, [int(shares.argmax())], shares.sum(keepdims=True)) if sure else ()

    def _subsystems(self, mass: np.ndarray) -> tuple[tuple[str, float], ...]:
        sums: dict[str, float] = {}
        for subsystem, probability in zip(self.graph.subsystems, mass.tolist(), strict=True):
            if subsystem:
                sums[subsystem] = sums.get(subsystem, 0.0) + probability
        ranked = sorted(sums.items(), key=lambda item: -item[1])
        return tuple((name, _stated(probability)) for name, probability in ranked if probability >= 1e-4)


def _sigmoid(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(log_odds.astype(float) / 2)


def _stated(value: float) -> float:
    """Rounded down, so that probabilities never add up to more than 1."""
    return math.floor(max(value - 1e-9, 0) * 1e6) / 1e6
