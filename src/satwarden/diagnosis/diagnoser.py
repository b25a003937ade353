"""Ranks the mission's components by the size of their residuals. The probabilities are uncalibrated."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from satwarden.feedback import Verdict
from satwarden.incident import Cause, Diagnosis, EvidencePath
from satwarden.mission import Mission
from satwarden.packing import Array
from satwarden.telemetry import Label
from satwarden.trace import Trace

UNKNOWN = 0.1


@dataclass(frozen=True)
class Beliefs:
    """What one satellite has learned from its operators' verdicts."""

    verdicts: int = 0


@dataclass(frozen=True)
class Symptoms:
    """A summary of an incident's frames, of bounded size."""

    squares: Array
    samples: Array


@dataclass(frozen=True)
class Diagnoser:
    channels: tuple[str, ...]
    owners: tuple[str, ...]

    def start(self) -> Beliefs:
        return Beliefs()

    def open(self, before: Trace) -> Symptoms:
        return Symptoms(np.zeros(len(self.channels)), np.zeros(len(self.channels)))

    def extend(self, symptoms: Symptoms, frames: Trace) -> Symptoms:
        peers = frames.residuals[..., 0].astype(float)
        return Symptoms(symptoms.squares + np.nansum(peers**2, 0), symptoms.samples + np.isfinite(peers).sum(0))

    def diagnose(
        self,
        symptoms: Symptoms,
        beliefs: Beliefs,
        implicated: np.ndarray,
        elsewhere: np.ndarray,
        key: int,
        sample: bool,
    ) -> Diagnosis:
        power = symptoms.squares / np.maximum(symptoms.samples, 1) * ~elsewhere + implicated + 1e-9
        share = power / power.sum()
        mass: dict[str, float] = {}
        for owner, part in zip(self.owners, share, strict=True):
            mass[owner] = mass.get(owner, 0.0) + float(part) * (1 - UNKNOWN)
        ranked = sorted(mass, key=lambda name: -mass[name])[:8]
        own = [(self.channels[i], float(share[i])) for i in np.argsort(-share) if self.owners[i] == ranked[0]]
        entropy = -sum(p * float(np.log(p)) for p in [*mass.values(), UNKNOWN])
        return Diagnosis(
            causes=tuple(Cause(component=name, kind="component", probability=mass[name]) for name in ranked),
            unknown=UNKNOWN,
            entropy=entropy,
            aleatoric=entropy,
            paths=(EvidencePath(components=(ranked[0],), channels=tuple(own[:4])),),
            summary=f"{ranked[0]} has the largest residuals, led by {own[0][0]}. The probabilities are uncalibrated.",
        )

    def hear(self, beliefs: Beliefs, diagnosis: Diagnosis, verdict: Verdict) -> Beliefs:
        return Beliefs(beliefs.verdicts + 1)


def fit(
    mission: Mission,
    channels: Sequence[str],
    healthy: Sequence[Trace],
    labelled: Sequence[tuple[Label, Trace]],
    seed: int,
    retrace: Callable[..., Trace] | None = None,
) -> Diagnoser:
    owners = mission.covering(channels).owners
    return Diagnoser(tuple(channels), tuple(owners[channel] for channel in channels))
