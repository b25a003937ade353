"""Drives the engine from a log alone. The records say what to judge and when, so old runs outlast new habits."""

from __future__ import annotations

from dataclasses import dataclass

from satwarden import engine
from satwarden.audit import Excerpt, Record, Store
from satwarden.errors import VerificationError
from satwarden.model import Model
from satwarden.monitor.commandlog import CommandLog
from satwarden.monitor.history import AFTER_US, BEFORE_US, Piece, merge, stream
from satwarden.runs import records
from satwarden.runs.stored import Shelf
from satwarden.telemetry import microseconds

INPUTS = (records.ModelAdopted, records.FramesReceived, records.CommandsReceived)


@dataclass(frozen=True)
class Played:
    batch: engine.Batch | None  # None for feedback
    output: engine.Output


class Player:
    def __init__(self, source: Store | Excerpt, satellite: str) -> None:
        self.source, self.satellite, self.shelf = source, satellite, Shelf(source)
        self.model: Model
        self.state: engine.State | None = None  # None is the start
        self.clock_us = BEFORE_US
        self.pieces: list[Piece] = []
        self._commands = CommandLog()
        self._unread_commands: list[records.CommandsReceived] = []

    def receive(self, record: Record) -> None:
        match record:
            case records.ModelAdopted():
                self.model = self.shelf.model(record)
            case records.FramesReceived():
                self.pieces.append(self.shelf.piece(record))
            case records.CommandsReceived():
                self._unread_commands.append(record)

    def start_at(self, saved: records.Waypoint | records.Bookmark) -> None:
        self.state, self.clock_us = self.shelf.state(saved.state), microseconds(saved.clock)

    def play(self, record: records.Step | records.Heard, until_us: int = AFTER_US) -> Played:
        state = self._start() if self.state is None else self.state
        if isinstance(record, records.Heard):
            self.state, output = engine.hear(self.model, state, 0, record.feedback)
            return Played(None, output)
        if self._unread_commands:
            self.shelf.add_commands(self._commands, self._unread_commands)
            self._unread_commands = []
        until_us = min(until_us, microseconds(record.clock))
        stretches = list(stream(self.pieces, self.clock_us, until_us))
        if not stretches:
            raise VerificationError(f"{self.source.folder}: no stored input holds the frames judged at {record.clock}.")
        commands = self._commands.between(self.clock_us, until_us) if record.commands_known else None
        batch = engine.Batch(merge(stretches), commands, record.recomputed)
        self.state, (output,) = engine.step(self.model, state, [batch])
        self.clock_us = until_us
        return Played(batch, output)

    def _start(self) -> engine.State:
        started = next(self.source.entries(records.Started, satellite=self.satellite))
        return engine.start(self.model, [self.satellite], started.record.trims)
