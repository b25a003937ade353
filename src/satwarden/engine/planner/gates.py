"""The conditions between an incident and a command. Each function returns the names of the gates that are shut."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from satwarden.incident import Cause, Incident
from satwarden.mission import Mission
from satwarden.policy import Intervention, Policy, Procedure

# No reason holds a figure, so a rationale changes only when a gate does.
REASONS = {
    "data": "telemetry that bears on it is stale",
    "regime": "the spacecraft was operating in an unfamiliar way before it began",
    "novelty": "its novelty lies within the quantum kernel's measured noise of the threshold",
    "unknown": "it matches no known cause",
    "familiar": "it is unlike the faults that the model knows",
    "sensor": "a sensor fault is suspected",
    "calibration": "the probabilities are not yet borne out on this spacecraft",
    "confidence": "the leading cause is not likely enough",
    "entropy": "too many causes remain possible",
    "epistemic": "the model is unsure of its own answer",
    "evidence": "the mission declares no dependency that leads from the cause to some of the symptoms",
    "policy": "the policy lists no such procedure for this cause",
    "cleared": "the incident has cleared",
    "severity": "the incident is not severe enough",
    "dwell": "the fault has not been this severe for long enough",
    "mode": "the present mode forbids it",
    "permission": "the policy does not let it run unattended for this cause",
    "corroboration": "only one channel is off, and its sensor could be the cause",
    "active": "the symptoms have faded for now",
    "sampling": "the diagnosis was not computed in full",
    "recomputed": "this was found afterwards, from late data",
    "forecast": "it is forecast to do more harm than doing nothing",
    "urgency": "the incident needs more than watching",
    "need": "nothing here calls for a person's judgement",
}


@dataclass(frozen=True)
class Situation:
    """An incident, and what the engine knows around it at one review."""

    incident: Incident
    lasting_s: float = 0.0
    critical_for_s: float = 0.0
    score_now: float = 0.0  # as a multiple of the alarm threshold
    breached: tuple[str, ...] = ()  # channels past a hard limit
    stale: tuple[str, ...] = ()
    context: Mapping[str, float | str] = field(default_factory=dict)  # the latest values
    regime_confidence_before: float = 0.0  # a severe fault is novel in itself, so the regime is read before its onset
    recomputed: bool = False
    borderline: bool = False  # its peak novelty lies in the band of the kernel's measured noise

    @property
    def cause(self) -> Cause | None:
        causes = self.incident.diagnosis.causes
        return causes[0] if causes else None


def shut(**is_open: object) -> tuple[str, ...]:
    return tuple(gate for gate, passed in is_open.items() if not passed)


def doubts(mission: Mission, situation: Situation) -> tuple[str, ...]:
    """Reasons not to trust the diagnosis, any of which calls for a person."""
    gates, diagnosis, cause = mission.policy.gates, situation.incident.diagnosis, situation.cause
    seen = shut(
        data=not situation.stale or _bearing(mission, situation).isdisjoint(situation.stale),
        regime=situation.regime_confidence_before >= gates.regime_confidence,
        novelty=not situation.borderline,
    )
    if cause is None or diagnosis.unknown >= cause.probability:
        return (*seen, "unknown")
    explained = sum(path.share for path in diagnosis.paths if path.plausible)
    unexplained = sum(path.share for path in diagnosis.paths if not path.plausible)
    return seen + shut(
        familiar=not diagnosis.unfamiliar,
        sensor=cause.kind != "sensor",
        calibration=diagnosis.calibrated,
        confidence=cause.probability >= gates.confidence,
        entropy=diagnosis.entropy <= gates.entropy,
        epistemic=diagnosis.epistemic <= gates.epistemic,
        evidence=explained > 0 and explained >= gates.explained * (explained + unexplained),
    )


def misfits(policy: Policy, action: Intervention, procedure: Procedure | None, situation: Situation) -> tuple[str, ...]:
    """Reasons why an action does not suit the incident, even if the diagnosis is right."""
    incident = situation.incident
    if procedure is None:
        return ("policy",)
    if incident.cleared:
        return ("cleared",)
    if action == "safe_mode":
        severe = incident.severity == "critical"
        lasting = situation.critical_for_s > 0 and situation.critical_for_s >= policy.gates.critical_dwell_s
    else:
        severe = is_notable(policy, situation)
        lasting = situation.lasting_s >= policy.gates.dwell_s
    return shut(severity=severe, dwell=lasting or not severe, mode=not procedure.is_forbidden(situation.context))


def restraints(procedure: Procedure | None, situation: Situation) -> tuple[str, ...]:
    """Reasons why an action that suits the incident must still wait for approval."""
    cause = situation.cause
    if not (procedure and cause and cause.component in procedure.unattended):
        return ("permission",)
    prospects = situation.incident.outlook.prospects if situation.incident.outlook else ()
    harmful = {(prospect.action, prospect.target) for prospect in prospects if prospect.worse}
    return shut(
        permission=not procedure.faults or cause.fault in procedure.faults,
        corroboration=len(situation.incident.channels) > 1,
        active=situation.score_now >= 1 or situation.breached,
        sampling=situation.incident.diagnosis.sampled,
        recomputed=not situation.recomputed,
        forecast=(procedure.action, procedure.target) not in harmful,
    )


def is_notable(policy: Policy, situation: Situation) -> bool:
    incident = situation.incident
    return incident.severity == "critical" or incident.score >= policy.warning_score or situation.borderline


def _bearing(mission: Mission, situation: Situation) -> set[str]:
    """The channels on which this diagnosis rests: the symptoms, the context, the suspect and its neighbours."""
    suspect = situation.cause.component if situation.cause else None
    near = {suspect}
    for link in mission.dependencies:
        if suspect in (link.source, link.target):
            near |= {link.source, link.target}
    nearby = (channel for name, part in mission.components.items() if name in near for channel in part.channels)
    return {*situation.incident.channels, *mission.context, *nearby}
