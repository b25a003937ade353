"""`triage`: telemetry in; incidents, a report and a signed record out."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from satwarden import audit
from satwarden.engine.state import Batch
from satwarden.engine.stream import HORIZON, Intake
from satwarden.engine.stream.admission import Admission, as_read
from satwarden.engine.stream.channel_notes import describe_unused_limits
from satwarden.engine.stream.frame_store import Piece
from satwarden.engine.stream.timeline import Timeline, Turn
from satwarden.errors import InputError, RunError
from satwarden.ingest import Archive, ReadOptions, open_telemetry, read_commands
from satwarden.mission import MissionInput, read_mission
from satwarden.models.model import Model, load
from satwarden.report import coverage
from satwarden.runs.outcome import Outcome, Progress, silently
from satwarden.runs.player import Played
from satwarden.runs.run import Run, create_run, open_run
from satwarden.runs.sample_scores import Recomputed, from_folder
from satwarden.telemetry import Commands, microseconds

_MOST_STRETCHES = 3  # the report lists them all


def triage(
    telemetry: Any,
    model: Model | str | PathLike[str] | None = None,
    commands: Any = None,
    out: str | PathLike[str] | None = None,
    *,
    mission: MissionInput = None,
    append: bool = False,
    satellite: str | None = None,
    horizon: timedelta | None = None,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> Outcome:
    """Finds the incidents in telemetry, each with its likely causes and a recommended response.

    Args:
        telemetry: A file, a folder, a list of those, or a Polars or pandas DataFrame.
        model: A `Model`, or the path of a model file. With none, it learns what is usual in the telemetry itself.
        commands: The command log, as a file or a DataFrame. `None` means that the commands are unknown, and an empty
            table that none were sent.
        out: The run folder to write, with `incidents.json`, `report.html` and the signed log. With none, nothing is
            written.
        mission: A mission file, or a `Mission`. With a model, it can change only what needs no new fit, such as limits
            and policy.
        append: Continues the run at `out` with this telemetry, and with that run's model.
        satellite: Its name in incident ids. By default, the mission's name.
        horizon: For a new run, how late a dump may come and still be monitored. By default, a week.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        The incidents, and notes on the input.

    Example:
        ```python
        run = satwarden.triage("february/", model="sat.model", commands="commands.csv", out="run")
        for incident in run.incidents:
            print(incident.id, incident.raised, incident.channels)
        ```
    """
    if append and out is None:
        raise RunError("There is no run to append to. Name its folder with `out`.")
    if out is not None and not append:
        audit.require_vacant(Path(out))
    given: Model | None = load(model) if isinstance(model, str | PathLike) else model
    mission = None if mission is None else read_mission(mission)
    archive, log = open_telemetry(telemetry, options), read_commands(commands, options)
    notes: list[str] = []

    if append and out is not None:
        with open_run(out) as run:
            orbit = mission.orbit if mission else None
            if mission and orbit:  # element sets age, so they alone may change
                mission = mission.model_copy(update={"orbit": (given or run.model).mission.orbit})
            _require_same_settings(run, given, mission, satellite, horizon, archive)
            _, archive = as_read(run.model, archive)
            unused = describe_unused_limits(run.model, archive)
            if orbit and orbit != run.model.mission.orbit:
                run.change_orbit(orbit)
            return _record(run, out, archive, log, unused, progress)
    if given is None:
        used = _learn(archive, mission, log, progress)
        notes += [*coverage.taken_for_normal(used), *coverage.left_out(used, _MOST_STRETCHES)]
    else:
        used = given if mission is None else given.with_mission(mission)
        used = used.with_packet_limits(archive.limits, archive.units)
    satellite = satellite or used.mission.name
    ignoring, archive = as_read(used, archive)
    if out is None:
        return _monitor_in_memory(ignoring, satellite, archive, log, notes, progress)
    with create_run(out, used, satellite, HORIZON if horizon is None else horizon) as run:
        return _record(run, out, archive, log, notes, progress)


def _learn(archive: Archive, mission: MissionInput, log: Commands | None, progress: Progress) -> Model:
    from satwarden.models import training  # it takes a second to import, and a run with a model never needs it

    return training.fit(archive, mission, log, first_look=True, progress=lambda stage: progress(stage, 0, 0))


def _record(
    run: Run, out: str | PathLike[str], archive: Archive, log: Commands | None, notes: list[str], progress: Progress
) -> Outcome:
    run.ignore(archive.ignored, archive.channels)
    outcome = run.take(archive, log, notes, progress)
    _require_frames(run.timeline, archive)
    progress("Writing the report", 0, 0)
    run.commit()
    return outcome.recomputed_by(partial(from_folder, Path(out).absolute()), run.model.detector.schema.cadence_s)


def _turns(timeline: Timeline, admission: Admission, archive: Archive, log: Commands | None) -> Iterator[Turn]:
    timeline.moved_us += archive.moved_us
    for chunk in filter(len, archive.chunks()):
        piece = Piece.holding(admission.admit(chunk, archive.name))
        timeline.add(piece)
        if log is not None:
            timeline.add_commands(log, piece.first_us, piece.last_us)
        yield from (turn for turn in timeline.process() if isinstance(turn, Turn))
        timeline.pieces.clear()  # chunks come in time order, so nothing rewinds


def _monitor_again(
    model: Model, satellite: str, archive: Archive, log: Commands | None, first: datetime, last: datetime
) -> Recomputed:
    """A triage in memory saves no state, so it starts from the first frame."""

    def steps() -> Iterator[Played]:
        for turn in _turns(Timeline(model, satellite, timedelta(0)), Admission(model), archive, log):
            if isinstance(turn.given, Batch) and turn.clock_us >= microseconds(first):
                yield Played(turn.given, turn.output, model)
            if turn.clock_us >= microseconds(last):
                return

    return Recomputed(model.channels, steps())


def _monitor_in_memory(
    model: Model, satellite: str, archive: Archive, log: Commands | None, notes: list[str], progress: Progress
) -> Outcome:
    timeline, admission = Timeline(model, satellite, timedelta(0)), Admission(model)
    for _ in _turns(timeline, admission, archive, log):
        progress("Monitoring", timeline.frames, archive.rows)
    _require_frames(timeline, archive)
    incidents, notices = timeline.ledger.incidents, [notice for _, notice in timeline.ledger.notices]
    return Outcome(
        incidents,
        incidents,
        [],
        notices,
        (*notes, *archive.notes, *admission.notes()),
        Intake(timeline.frames),
        set_aside=timeline.state.set_aside(timeline.model),
        blind_spots=coverage.blind_spots(timeline.model),
    ).recomputed_by(partial(_monitor_again, model, satellite, archive, log), model.detector.schema.cadence_s)


def _require_frames(timeline: Timeline, archive: Archive) -> None:
    if not timeline.frames:
        raise InputError(f"{archive.name}: there are no frames in it. Give telemetry that has some.")


def _require_same_settings(
    run: Run,
    model: Model | None,
    mission: MissionInput,
    satellite: str | None,
    horizon: timedelta | None,
    archive: Archive,
) -> None:
    asked = model or run.model
    asked = asked if mission is None else asked.with_mission(read_mission(mission))
    differences = {
        "model or mission": not any(
            map(run.has_used, (asked, asked.with_packet_limits(archive.limits, archive.units)))
        ),
        "satellite": satellite not in (None, run.satellite),
        "horizon": horizon not in (None, timedelta(microseconds=run.timeline.horizon_us)),
    }
    for setting in filter(differences.get, differences):
        raise RunError(
            f"{run.store.folder}: this run has another {setting}. Leave that out to continue it, or start a new run."
            + " To change its policy, use `satwarden respond adopt`."
            * (setting == "model or mission" and bool(mission))
        )
