"""Lasting changes. An incident stays open until its channels recover or a person accepts it, however long that takes.

Once an incident has held steady it *stands*. What it has shown is then no longer news, so that a worsening or a new
fault on its channels raises an incident of its own, linked to it.
"""

from __future__ import annotations

import numpy as np

from satwarden.engine.incidents.expectations import WINDOW
from satwarden.engine.incidents.extent import HEALTHY_SPREADS
from satwarden.engine.incidents.neighbours import Watch
from satwarden.engine.incidents.workspace import Workspace
from satwarden.engine.state import OpenIncident
from satwarden.models.detection.scorer import HOLD, SLIGHT, Summary, only
from satwarden.models.forecast import robust

_LEVEL_FRAMES = 16


def end_period(work: Workspace, now_us: int) -> None:
    """Called between epochs, which is when the scores' reference may move."""
    for incident in work.tracking.incidents:
        if now_us - incident.lately_since_us < work.model.mission.detection.standing_after_s * 1e6 / 2:
            continue
        if incident.reported is not None:
            incident.reported = work.scorer.receded(incident.reported, present(incident), incident.members)
        elif incident.revision and _is_steady(work, incident):
            name, level = incident.revision.id, _affected(work, incident)
            incident.reported = work.scorer.as_reported(level, incident.shown)
            text = f"{name} has held steady, and stays open. Further change is measured from this level."
            work.notify("standing_change", now_us, work.names(incident.members), text)
        incident.earlier, incident.lately, incident.lately_since_us = incident.lately, work.scorer.nothing, now_us
    leave_out_reported(work)
    _watch_neighbours(work)


def news_of_neighbours(work: Workspace) -> np.ndarray | None:
    """The watch's scores, but for channels that a standing incident has reported."""
    if (watch := work.tracking.watch) is None or not watch.scores.any():
        return None
    return watch.scores * ~work.faulty(each for each in work.tracking.incidents if each.stands)


def echoes_of_an_end(work: Workspace, row: int, alarmed: np.ndarray) -> np.ndarray:
    """The alarms that only show that a standing change has ended. The tests' windows still hold it.

    They are its own, while they read as expected again, and those that it drags. What outlasts the echo is raised then.
    A change has one echo, or one that shows only in sunlight would hide a fault in every eclipse.
    """
    block, frame, echoes = work.block, work.block.first + row, np.zeros_like(alarmed)
    ending = [each for each in work.tracking.incidents if each.stands and frame < (each.echo_until_frame or np.inf)]
    if not ending:
        return echoes
    recent = work.frames(frame - WINDOW + 1, frame)
    away = np.abs(recent.measured - recent.expected)
    was, spread = (robust.median(each[:_LEVEL_FRAMES]) for each in (away, recent.spread))
    now = away[len(away) - 1 - np.isfinite(away[::-1]).argmax(0), np.arange(len(alarmed))]
    is_back, scores = (was > 2 * HEALTHY_SPREADS * spread) & (now < was / 4), block.scored.breakdown(row)
    # Limits, dead readings and the watch of neighbours raise the block's scores, and none of them has an echo.
    alarmed = alarmed & (scores.stuck <= 1) & (block.scores[row] <= block.scored.overall[row]) & ~block.warned[row]
    for incident in ending:
        back = is_back & work.faulty([incident])
        if (own := alarmed & (back | (work.expectations.readers(back) & (scores.alone <= 1)))).any():
            echoes, incident.echo_until_frame = echoes | own, incident.echo_until_frame or frame + WINDOW
    return echoes


def leave_out_reported(work: Workspace) -> None:
    work.scorer.leave_out(each.reported for each in work.tracking.incidents if each.reported is not None)


def absorb_if_slight(work: Workspace, over: OpenIncident) -> None:
    """A passing worsening that barely alarmed, or that keeps coming, is the standing change's own swing."""
    if over.follows and (over.recurs or work.scorer.peak_beyond(over.shown, over.raised_from) < SLIGHT):
        for incident in work.tracking.incidents:
            if incident.reported is not None and incident.revision and incident.revision.id == over.follows:
                incident.reported = incident.reported.joined(only(over.shown, incident.members))


def accept(work: Workspace, incident: OpenIncident, level: Summary) -> None:
    """Ends an incident by making a level the reference, on its channels and on all that they drag along."""
    work.scorer.accept(incident.members, level, _affected(work, incident))
    work.tracking.incidents = tuple(each for each in work.tracking.incidents if each is not incident)
    work.tracking.trending = work.tracking.trending & ~incident.members
    accept_in_watch(work, incident, incident.members if incident.faulty is None else incident.faulty)


def accept_in_watch(work: Workspace, incident: OpenIncident, channels: np.ndarray) -> None:
    work.tracking.watch = (work.tracking.watch or Watch.empty(len(channels))).accepting(channels, incident.members)


def present(incident: OpenIncident) -> Summary:
    """What the incident has shown over about the last standing period."""
    return incident.lately.joined(incident.earlier) if incident.earlier else incident.lately


def _watch_neighbours(work: Workspace) -> None:
    tracking, faulty, silent = work.tracking, work.faulty(work.tracking.incidents), work.silent(-1)
    if (faulty | silent).any() or (tracking.watch and tracking.watch.accepted.any()):
        recent = work.frames(tracking.frames - WINDOW, tracking.frames - 1)
        tracking.watch = (tracking.watch or Watch.empty(len(faulty))).after(work.model, recent, faulty, silent)
    else:
        tracking.watch = None


def _affected(work: Workspace, incident: OpenIncident) -> Summary:
    return work.scorer.affected(present(incident), incident.members, work.taken())


def _is_steady(work: Workspace, incident: OpenIncident) -> bool:
    """The last half period went no further than the half before, and broke no limit."""
    if incident.earlier is None or incident.limit_broken_us >= incident.lately_since_us:
        return False
    further = work.scorer.went_further(incident.lately, incident.earlier)
    own = work.scorer.peaks(incident.lately).total > HOLD  # or it could not tell when it is over
    return bool(own[incident.members].any() or incident.step) and not further[incident.members].any()
