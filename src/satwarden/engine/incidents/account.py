"""Which of an incident's channels are themselves off, and what each did. All else that is reported follows this."""

from __future__ import annotations

import numpy as np

from satwarden.channels import Profile
from satwarden.engine.incidents.expectations import WINDOW
from satwarden.engine.incidents.sentences import STILL, SWING, Subject
from satwarden.engine.incidents.spells import Samples
from satwarden.engine.incidents.workspace import Workspace
from satwarden.engine.state import OpenIncident
from satwarden.incident import Diagnosis
from satwarden.models.detection.scorer import Breakdown
from satwarden.models.diagnosis.reference import SERIES
from satwarden.models.model import Model
from satwarden.trace import Trace

IMPLICATED = 0.75  # score at which a channel is considered though it is not in alarm
MOVED = 1.2  # or how many times its usual moves it made, around the raise
CROWD_SHARE, LEAST_CROWD = 1 / 3, 8  # of the channels
MOST_DESCRIBED = 12  # channels
MANY = 128  # channels, among which chance gives some a weak sign at any time


def revise(work: Workspace, incident: OpenIncident, row: int, diagnosis: Diagnosis, ends: bool = False) -> None:
    frame = work.block.first + row
    recent = work.frames(frame - WINDOW + 1, frame)
    since = int(np.searchsorted(recent.time_us, incident.onset_us))
    # While the whole incident is among these frames, an early guess can be taken back.
    is_young = since >= WINDOW // 3 or frame < WINDOW
    kept = incident.faulty if incident.faulty is not None and not is_young else np.zeros_like(incident.members)
    of_cause = _of_cause(work.model, diagnosis)
    if incident.revision and of_cause.any():
        # A former cause's channel may have been listed only for being blamed.
        kept = kept & (of_cause | ~_of_cause(work.model, incident.revision.diagnosis))
    scores = work.scorer.peaks(incident.shown)
    faulty = _isolated(work, incident, row, recent, since, kept, diagnosis, scores)
    if incident.faulty is None or (faulty != incident.faulty).any():
        work.show(row)
    incident.faulty = faulty
    work.show(row + 1)
    recent = work.expectations.as_shown(work.tracking.correction, recent)
    if ends and frame > incident.raised_frame:  # this frame may be the first of an incident that takes over
        recent, frame = recent[:-1], frame - 1
    # Where a graph tells cause from effect, the cause's own channels lead.
    culprits = of_cause & bool(work.model.mission.dependencies)
    incident.signs = {
        place: _subject(work, incident, place, scores).sign(
            _samples(work, place, recent, frame), incident.signs.get(place)
        )
        for place in sorted(_ranked(incident), key=lambda place: not culprits[place])[:MOST_DESCRIBED]
    }


def listed(incident: OpenIncident) -> list[int]:
    """The channels that are themselves off, the most implicated first."""
    return list(dict.fromkeys([*incident.signs, *_ranked(incident)]))


def _ranked(incident: OpenIncident) -> list[int]:
    order = np.lexsort([-(incident.size + incident.peak + incident.moved), ~_candidates(incident)])
    return order[(incident.members if incident.faulty is None else incident.faulty)[order]].tolist()


def _isolated(
    work: Workspace,
    incident: OpenIncident,
    row: int,
    recent: Trace,
    since: int,
    kept: np.ndarray,
    diagnosis: Diagnosis,
    scores: Breakdown,
) -> np.ndarray:
    model, candidates = work.model, _candidates(incident)
    # No neighbour can be behind a broken limit, or a test that reads the channel alone.
    alone = scores.alone
    certain = kept | _crowd(incident.moved) | (incident.members & ((alone > 1) | incident.beyond_doubt))
    certain |= _blamed(model, incident, diagnosis)
    related = work.expectations.readers(incident.members) | model.detector.related(incident.members)
    are_few = len(kept) < MANY
    # A real fault has real side effects, so beside it less will do. Only a graph can tell it from a misreading.
    if not (model.mission.dependencies and diagnosis.finding.kind == "sensor"):
        certain |= candidates & (alone > IMPLICATED) & (related | are_few)
    if are_few and not model.mission.dependencies:  # nor is a channel's own move any neighbour's doing
        certain |= (incident.moved > MOVED) & ~_switching(model, recent[:since])
    elsewhere = work.faulty(other for other in work.tracking.incidents if other is not incident)
    if work.tracking.watch is not None:  # an accepted change is no more news than another incident's
        elsewhere |= work.tracking.watch.accepted
    # A silent channel's last value would make the sound ones beside it look off.
    elsewhere |= work.silent(row)
    # A channel that reads what it never could in health may be hiding in a band that it has itself made wide.
    certain |= related & ~elsewhere & _plainly_off(model, recent, since)
    faulty = model.diagnoser.isolator.isolate(recent, since, incident.members, candidates, certain | elsewhere)
    faulty = _with_undragged(work, recent, since, faulty, incident.members & (scores.total > 1))
    own = faulty & (certain | incident.members | ~elsewhere)
    own |= _lifeless(work, recent, since, own) & ~elsewhere
    return own if own.any() else incident.members


def _with_undragged(work: Workspace, recent: Trace, since: int, faulty: np.ndarray, alarmed: np.ndarray) -> np.ndarray:
    """The detector is finer than the linear predictors, and needs no second opinion where it reads no faulty channel.

    Of alarms that read each other, the one that explains most is taken first, and the others do need that opinion.
    """
    isolator, readers = work.model.diagnoser.isolator, work.expectations.readers
    further = alarmed & ~faulty & ~readers(faulty)
    if not (further & readers(further)).any():
        return faulty | further
    order, faulty = np.argsort(-isolator.contributions(recent, since, faulty)), faulty.copy()
    for place in order[further[order]]:
        faulty[place] = not readers(faulty)[place]
    return isolator.isolate(recent, since, further, further, faulty)


def _candidates(incident: OpenIncident) -> np.ndarray:
    return incident.members | (incident.peak > IMPLICATED) | (incident.moved > MOVED) | _crowd(incident.moved)


def _of_cause(model: Model, diagnosis: Diagnosis) -> np.ndarray:
    """The channels of the leading cause, if it is more likely than not."""
    cause = diagnosis.leading
    if cause is None or diagnosis.components[cause.component] < 0.5:
        return np.zeros(len(model.channels), bool)
    own = {cause.channel} if cause.channel else set(model.mission.components[cause.component].channels)
    return np.array([name in own for name in model.channels])


def _blamed(model: Model, incident: OpenIncident, diagnosis: Diagnosis) -> np.ndarray:
    """One channel of the cause: the network tells a culprit from its victims better than any one residual.

    The loudest may only be dragged by a sibling, so the one whose sensor is most suspect goes before it.
    """
    own = _of_cause(model, diagnosis) & (_candidates(incident) | (diagnosis.finding.kind == "sensor"))
    suspects = (model.channels.index(cause.channel) for cause in diagnosis.causes if cause.channel)
    loudest = (own * (1 + incident.size + incident.peak + incident.moved)).argmax()
    return own & (np.arange(len(own)) == next((place for place in suspects if own[place]), loudest))


def _plainly_off(model: Model, recent: Trace, since: int) -> np.ndarray:
    """The channels that have left what they could read in health, or read nothing where they always read something."""
    low, high = model.possible
    outside = (recent.measured < low) | (recent.measured > high)
    return _dead(model, recent[since:]) | (_mostly(outside[since:], recent[since:]) & ~outside[:since].any(0))


def _dead(model: Model, during: Trace) -> np.ndarray:
    return _mostly(np.abs(during.measured) < model.nothing_below, during)


def _mostly(marked: np.ndarray, during: Trace) -> np.ndarray:
    return marked.sum(0) > np.maximum(np.isfinite(during.measured).sum(0) / 2, 2)


def _lifeless(work: Workspace, recent: Trace, since: int, faulty: np.ndarray) -> np.ndarray:
    """The channels beside a dead one that lie still, while the sound ones say that they should swing.

    Such is the current of a dead solar panel, though each of its readings would be healthy in the shade.
    """
    model, during = work.model, recent[since:]
    if len(during) < WINDOW // 3 or not (dead := faulty & _dead(model, during)).any():
        return np.zeros_like(faulty)
    near = work.expectations.readers(dead) | model.detector.related(dead) | model.linked(dead)
    span, swing = model.high - model.low, np.fmax.reduce(during.measured) - np.fmin.reduce(during.measured)
    still = near & ~faulty & (swing < STILL * span) & np.isfinite(model.nothing_below)
    due = model.diagnoser.isolator.reconstruct(recent, faulty | still, since).expected[since:]
    return still & (np.ptp(np.quantile(due.clip(model.low, model.high), [0.05, 0.95], axis=0), axis=0) > SWING * span)


def _switching(model: Model, before: Trace) -> np.ndarray:
    """The states that went to and fro before the onset too, so that one more change says nothing."""
    switching = np.isin(model.channels, list(model.states))
    for place in np.flatnonzero(switching):
        codes = before.measured[:, place]
        switching[place] = np.count_nonzero(np.diff(codes[np.isfinite(codes)])) >= 2
    return switching


def _crowd(moved: np.ndarray) -> np.ndarray:
    """When many channels have moved, even a lesser move at the same time is unlikely to be chance."""
    return (moved > MOVED / 2) & (np.count_nonzero(moved > MOVED) >= max(CROWD_SHARE * len(moved), LEAST_CROWD))


def _subject(work: Workspace, incident: OpenIncident, place: int, scores: Breakdown) -> Subject:
    model, observer = work.model, work.model.diagnoser.observer
    steps = observer.reference.mean[SERIES.index("steps"), place]
    profile = model.detector.schema.monitored[place]
    frames_a_sample = max(profile.cadence_s / model.detector.schema.cadence_s, 1)
    return Subject(
        profile=profile,
        unit=model.units.get(model.channels[place]),
        healthy=(float(model.low[place]), float(model.high[place])),
        mean=_usual(profile, float(observer.scales.mean[place])),
        step=float(steps * observer.scales.deviation[place] * frames_a_sample),
        is_stuck=bool(scores.stuck[place] > 1),
        limits=tuple(model.limits[:, place]),
        onset_us=incident.onset_us,
        raised_us=incident.raised_us,
        unseen=work.tracking.readings.unseen_states(place),
    )


def _usual(profile: Profile, mean: float) -> float:
    """A counter's resets are monitored as negative rates, which pull down the mean of one that has them in health."""
    counting = profile.counting
    return counting.rate if counting and counting.rate and (counting.style != "sporadic" or mean <= 0) else mean


def _samples(work: Workspace, place: int, recent: Trace, frame: int) -> Samples:
    is_counter, measured = work.model.detector.schema.is_counter, recent.measured[:, place]
    raw = measured
    if is_counter[place] and (counts := work.tracking.readings.counts) is not None:
        counts = counts[:, is_counter[:place].sum()]
        counts = counts[: len(counts) - (work.tracking.frames - 1 - frame)][-len(recent) :]
        raw = np.concatenate([np.full(len(recent) - len(counts), np.nan), counts])
    columns = recent.time_us, measured, recent.expected[:, place], recent.spread[:, place], raw
    sampled = np.isfinite(measured) & np.isfinite(raw)
    return Samples(*(column[sampled] for column in columns))
