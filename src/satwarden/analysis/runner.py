"""Runs the engine over a history in time order, with no record and no rewinds. Every backtest uses it."""

from os import PathLike
from typing import Any

from satwarden.channels import Trims
from satwarden.engine.state import Batch, Output, start
from satwarden.engine.step import step
from satwarden.engine.stream.admission import as_read
from satwarden.ingest import Archive, ReadOptions, open_telemetry, read_commands
from satwarden.models.model import Model, load
from satwarden.telemetry import Commands, Telemetry


def open_history(
    telemetry: Any, model: Model | str | PathLike[str], commands: Any, options: ReadOptions | None
) -> tuple[Archive, Model, Commands | None]:
    """The telemetry with its commands, and the model as the options would have it. They must suit each other."""
    model = model if isinstance(model, Model) else load(model)
    model, archive = as_read(model, open_telemetry(telemetry, options))
    model.check(archive.channels, archive.name)
    return archive, model, archive.beside(read_commands(commands, options))


class Runner:
    def __init__(self, model: Model, commands: Commands | None, trims: Trims | None = None) -> None:
        self.model, self.commands = model, commands
        self.state = start(model, model.mission.name, trims)

    def advance(self, frames: Telemetry) -> Output:
        self.state, output = step(self.model, self.state, Batch(frames, self.commands))
        return output
