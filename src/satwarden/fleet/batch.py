"""`satwarden fleet`: hands the satellites out, signs what comes back, and closes the fleet's record."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from satwarden import audit
from satwarden.audit import Store
from satwarden.audit.store import LOG_FILE
from satwarden.engine.stream import channel_notes
from satwarden.engine.stream.admission import as_read
from satwarden.errors import RunError, VerificationError
from satwarden.fleet import records, signing
from satwarden.fleet.executor import Executor, InProcess, all_refused, explain, open_executor
from satwarden.fleet.findings import Roster
from satwarden.fleet.folder import Source, loose_files, read_roster, sources
from satwarden.fleet.outcome import FleetOutcome
from satwarden.fleet.rollup import close
from satwarden.fleet.signing import Draft
from satwarden.fleet.status import SatelliteStatus, read_status
from satwarden.fleet.worker import Job, triage_satellite
from satwarden.ingest import ReadOptions
from satwarden.ingest.notes import listed
from satwarden.models.model import Model, load
from satwarden.runs.outcome import Progress, silently

_MOST_NOTES = 20  # of a kind. The rest are on their satellites' pages


def triage(
    folder: str | PathLike[str],
    model: Model | str | PathLike[str],
    out: str | PathLike[str],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    append: bool = False,
    options: ReadOptions | None = None,
    progress: Progress = silently,
) -> FleetOutcome:
    """Triages every satellite of a fleet, and groups the incidents that share a cause.

    Called again, it does only what is left.

    Args:
        folder: A folder with a subfolder of telemetry for each satellite.
        model: A `Model`, or the path of a model file.
        out: The fleet's run folder.
        workers: How many processes to start on this machine. The calling script then needs Python's main guard.
        scheduler: The address of a Dask scheduler, to use a cluster instead.
        append: Takes input that differs from what a satellite has had as its next dump.
        options: How to read the files, and which part of them.
        progress: Called with the name of the stage, the work done in it, and its total.

    Returns:
        All incidents, the `findings` that link them, and the satellites whose input was `refused`.

    Example:
        ```python
        outcome = fleet.triage("fleet/", "sat.model", "fleet-run")
        print(len(outcome.incidents), outcome.refused)
        ```
    """
    run = Path(out).absolute()
    found = sources(folder, options, run)
    roster = read_roster(folder, [source.name for source in found], options)
    model, is_new = model if isinstance(model, Model) else load(model), not (run / LOG_FILE).exists()
    model.require_suits(len(found))
    if is_new:
        audit.require_vacant(run)
        _require_one_readable(found, model)
    nearest = next(path for path in (run, *run.parents) if path.exists())
    with open_executor(workers, scheduler, [Path(folder), nearest]) as executor:
        if is_new:
            _create(run, model)
        with audit.open_store(run) as store, signing.drafts_folder(run):
            job, last = _job(store, model), records.last_edition(store)
            done = _already_done(run, last, progress)
            due, refused = _still_due(executor, found, done, append)
            resumed = len(found) - len(due) - len(refused)
            for count, (source, result) in enumerate(executor.map(triage_satellite, due, job), 1):
                if isinstance(result, RunError):  # the run's own folder, which is no satellite's fault
                    raise result
                if isinstance(result, Draft):
                    done[source.name] = signing.adopt(run, result, done.get(source.name))
                else:
                    refused[source.name] = explain(result, source.path)
                progress("Monitoring satellites", count, len(due))
            progress("Linking incidents", 0, 0)
            roster = roster if roster.traits or not last else last.enlisted.record.roster
            return close(store, model, roster, done, refused, resumed, _notes(folder, roster, done))


def _require_one_readable(found: Sequence[Source], model: Model) -> None:
    """The wrong model or the wrong folder is told before anything is written."""

    def read(source: Source) -> None:
        ignoring, archive = as_read(model, source.telemetry())
        ignoring.check(archive.channels, str(source.path))
        source.commands()

    refused = {}
    for source, error in InProcess().map(read, found):
        if error is None:
            return
        refused[source.name] = explain(error, source.path)
    raise all_refused(refused)


def _create(run: Path, model: Model) -> None:
    with audit.create_store(run) as store:
        store.append(records.Opened(model=model.id, file=store.keep("models", ".model", model.to_bytes())))
        store.commit()


def _job(store: Store, model: Model) -> Job:
    opened = next(store.entries(records.Opened), None)
    if opened is None or opened.record.model != model.id:
        other = "has another model" if opened else "is one satellite's"
        raise RunError(f"{store.folder}: the run that is here {other}. Choose another folder.")
    store.read(opened.record.file)  # checks it, before every satellite is given a link to it
    return Job(store.folder, store.folder / opened.record.file)


def _already_done(run: Path, last: records.Edition | None, progress: Progress) -> dict[str, SatelliteStatus]:
    """Checked first, or the next signature would bless whatever was done to them."""
    signed, done = last.satellites if last else {}, {}
    signing.require_present(run, list(signed))
    names = signing.present(run)
    for name in names:
        with audit.read_store(run / records.SATELLITES / name) as store:
            signing.require_own(store)
            if name in signed:
                signing.require_extension(store, signed[name])
            done[name] = read_status(store)
            if done[name].watched.name != name:
                raise VerificationError(f"{store.folder}: this is the run of {done[name].watched.name}. Remove it.")
        progress("Checking what was done before", len(done), len(names))
    return done


def _still_due(
    executor: Executor, found: list[Source], done: dict[str, SatelliteStatus], append: bool
) -> tuple[list[Source], dict[str, str]]:
    digests = dict(executor.map(Source.sha256, [source for source in found if source.name in done]))
    refused = {s.name: explain(error, s.path) for s, error in digests.items() if isinstance(error, Exception)}
    changed = {s for s, digest in digests.items() if isinstance(digest, str) and digest not in done[s.name].fed}
    if changed and not append:
        raise RunError(
            f"{min(source.path for source in changed)}: this run has monitored other input for that satellite. "
            "Add --append to take this as its next dump, or choose another folder for the run."
        )
    return [source for source in found if source in changed or source not in digests], refused


def _notes(folder: str | PathLike[str], roster: Roster, done: dict[str, SatelliteStatus]) -> list[str]:
    lists = {
        "Not read, as they lie in no satellite's subfolder: {}.": loose_files(folder),
        "Not in the roster, and so linked by time, cause and commands only: {}.": sorted(
            done.keys() - roster.traits.keys()
        )
        * bool(roster.traits),
        "In the roster, and not monitored: {}.": sorted(roster.traits.keys() - done.keys()),
    }
    notes = [sentence.format(listed(names)) for sentence, names in lists.items() if names]
    notes += [f"{name}: {leap}" for name in sorted(done) for leap in done[name].leaps][:_MOST_NOTES]
    on_channels = defaultdict(list)  # siblings mostly share these, so each is said once
    for name in sorted(done):
        for note in (note for note in done[name].notes if note.startswith(channel_notes.OPENINGS)):
            on_channels[note].append(name)
    notes += [f"{listed(names, 3)}: {note}" for note, names in on_channels.items()][:_MOST_NOTES]
    if not roster.traits:
        notes.append("There is no satellites.csv, so incidents are linked by time, cause and commands only.")
    return notes
