"""Applies what operators say to the engine's state."""

from dataclasses import replace

import numpy as np

from satwarden._accelerator import on_one_blas_thread
from satwarden.engine.incidents import inheritance, novelty_escalation, plans, standing, suppression
from satwarden.engine.incidents.extent import Marking
from satwarden.engine.incidents.tracker import Tracker
from satwarden.engine.state import CLOSED_KEPT, OpenIncident, Output, Signature, State
from satwarden.errors import InputError
from satwarden.feedback import (
    AcceptChange,
    CancelPlan,
    ConfirmPlan,
    Feedback,
    KernelNoise,
    LiftMarking,
    MarkNormal,
    PlanChange,
    Verdict,
)
from satwarden.incident import Incident
from satwarden.mission import hint
from satwarden.models.detection.scorer import without
from satwarden.models.model import Model
from satwarden.telemetry import moment


@on_one_blas_thread
def hear(model: Model, state: State, feedback: Feedback) -> tuple[State, Output]:
    tracker = Tracker(model, state)
    if isinstance(feedback, AcceptChange):
        tracker.tracking.accepted = tracker.tracking.accepted | {feedback.channel: state.clock_us}
    match feedback:
        case _ if inheritance.hear(tracker, feedback, state.clock_us):
            pass
        case PlanChange() | ConfirmPlan() | CancelPlan():
            plans.hear(tracker, feedback, state.clock_us)
        case KernelNoise():
            tracker.tracking.kernel_noise = feedback
        case MarkNormal() | Verdict() if any(each.id == feedback.incident for each in state.tracking.referred):
            # A referral has no signature to remember, and no diagnosis to learn from.
            if isinstance(feedback, MarkNormal) and feedback.incident == state.tracking.referred[-1].id:
                novelty_escalation.clear(tracker, state.clock_us)
        case MarkNormal():
            _mark_normal(tracker, feedback, state.clock_us)
        case LiftMarking():
            _lift(tracker, feedback.incident)
        case AcceptChange():
            _accept(tracker, feedback.channel, state.clock_us)
        case Verdict():
            _weigh_verdict(tracker, feedback)
    return replace(state, scorer=tracker.scorer.state, tracking=tracker.tracking), tracker.output()


def _mark_normal(tracker: Tracker, mark: MarkNormal, now_us: int) -> None:
    """An open incident clears, and is from then on held back like any repeat of itself."""
    tracking, (revision, signature) = tracker.tracking, _find(tracker, mark.incident)
    if lasting := [each for each in tracking.incidents if each.revision is revision and each.stands]:
        tracking.accepted = tracking.accepted | dict.fromkeys(revision.channels[:1], now_us)
        _accept_incident(tracker, lasting[0], now_us)  # a normal lasting change is a new level
        return
    model, until_us = tracker.model, None if mark.days is None else now_us + round(mark.days * 86_400e6)
    earlier = (each for each in tracking.markings if each.incident == revision.id)
    marking = next(earlier, None) or Marking(revision.id, signature.extent or suppression.outline(model, revision))
    suppression.replace_marking(tracking, revision.id, marking._replace(until_us=until_us))
    for incident in tracking.incidents:
        if incident.revision is revision and not incident.breached:
            _clear(tracker, revision, signature, now_us)
            incident.revision = None


def _clear(tracker: Tracker, revision: Incident, signature: Signature, now_us: int) -> None:
    ending = {"cleared": moment(now_us), "updated": moment(now_us), "actions": (), "outlook": None}
    tracker.changes.append(revision.model_copy(update=ending))
    tracker.tracking.closed = (*tracker.tracking.closed, (tracker.changes[-1], signature))[-CLOSED_KEPT:]


def _lift(tracker: Tracker, name: str) -> None:
    """What it holds back now is raised with the next frame."""
    if all(each.incident != name for each in tracker.tracking.markings):
        raise InputError("This incident has no marking as normal in force, so there is nothing to lift.")
    suppression.replace_marking(tracker.tracking, name, None)


def _accept(tracker: Tracker, channel: str, now_us: int) -> None:
    """The channel that leads an incident speaks for all of it, as the others are what it drags along."""
    tracking, chosen = tracker.tracking, np.array(tracker.model.channels) == channel
    shown = [(each, each.revision) for each in tracking.incidents if each.revision]
    holding = [
        (incident, revision)
        for incident, revision in shown
        if (incident.members & chosen).any() or revision.channels[:1] == (channel,)
    ]
    if not holding and not (tracking.trending & chosen).any():
        names = tracker.names(np.any([tracking.trending, *(incident.members for incident, _ in shown)], 0))
        raise InputError(
            f"{channel!r} has no standing change, open incident or trend to accept{hint(channel, names) or '.'}"
        )
    if any(incident.limit_broken_us == now_us for incident, _ in holding):
        raise InputError(f"{channel!r} is in an incident that breaks a limit. Change the limit, if it is wrong.")
    if not holding:
        tracker.scorer.accept(chosen, tracker.scorer.nothing)
    for incident, revision in holding:
        if revision.channels[:1] == (channel,) or not (incident.members & ~chosen).any():
            _accept_incident(tracker, incident, now_us)
        else:
            tracker.scorer.accept(chosen, standing.present(incident))
            standing.accept_in_watch(tracker, incident, chosen)
            incident.members = incident.members & ~chosen
            incident.reported = incident.reported and without(incident.reported, chosen)
    tracking.trending = tracking.trending & ~chosen
    standing.leave_out_reported(tracker)


def _accept_incident(tracker: Tracker, incident: OpenIncident, now_us: int) -> None:
    assert incident.revision
    _clear(tracker, incident.revision, suppression.signature(tracker, incident), now_us)
    standing.accept(tracker, incident, standing.present(incident))
    standing.leave_out_reported(tracker)


def _weigh_verdict(tracker: Tracker, verdict: Verdict) -> None:
    components, (revision, _) = tracker.model.mission.components, _find(tracker, verdict.incident)
    if verdict.component is not None and verdict.component not in components:
        raise InputError(f"The mission has no component {verdict.component!r}{hint(verdict.component, components)}")
    tracker.tracking.diagnosis_state = tracker.model.diagnoser.hear(
        tracker.tracking.diagnosis_state, revision.diagnosis, verdict
    )
    for incident in tracker.tracking.incidents:
        incident.looked = None  # the same symptoms may now have another likeliest cause
    suppression.replace_marking(tracker.tracking, revision.id, None)  # what had a cause was not normal


def _find(tracker: Tracker, name: str) -> tuple[Incident, Signature]:
    tracking = tracker.tracking
    current = [(each.revision, suppression.signature(tracker, each)) for each in tracking.incidents if each.revision]
    for revision, signature in (*current, *tracking.closed):
        if revision.id == name:
            return revision, signature
    raise InputError(f"{name!r} is neither open nor among the last {CLOSED_KEPT} incidents of {tracking.satellite}.")
