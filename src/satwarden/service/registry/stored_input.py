"""A run's stored input, for a model other than the run's own."""

from satwarden.audit import Store
from satwarden.engine.stream.command_log import CommandLog, misplaced_us
from satwarden.engine.stream.frame_store import Piece
from satwarden.runs import records
from satwarden.runs.stored import RunFiles
from satwarden.telemetry import Commands


def stored_input(store: Store) -> tuple[list[Piece], Commands | None]:
    """The pieces can be loaded after the store has closed, as input files never change."""
    run_files, log = RunFiles(store), CommandLog()
    pieces = [piece for _, piece in run_files.standing_frames()]
    tables = [entry.record for entry in store.entries(records.CommandsReceived)]
    run_files.add_commands(log, tables)
    unknown_us = misplaced_us(records.latest_leaps(store).leaps, records.moved_spans(store))
    return pieces, log.commands.unknown_during(unknown_us) if tables else None
