"""Yamcs's command history: what went up, and how far each command has come."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

import polars as pl
from yamcs.client import CommandHistory

from satwarden.telemetry import Commands

Stage = Literal["queued", "verifying", "sent", "completed", "failed"]
_STATUS = "_Status"


@dataclass(frozen=True)
class Command:
    id: str
    name: str
    issued: datetime
    attributes: dict[str, Any]

    @staticmethod
    def of(entry: CommandHistory) -> "Command":
        return Command(entry.id, entry.name, entry.generation_time, entry.attributes)

    @property
    def sent(self) -> datetime | None:
        """A command may wait in a queue for hours, or never leave it."""
        return self.attributes.get("Acknowledge_Sent_Time") if self._statuses.get("Acknowledge_Sent") == "OK" else None

    @property
    def is_waiting(self) -> bool:
        return self.stage == "queued" and "Acknowledge_Released" not in self._statuses

    @property
    def stage(self) -> Stage:
        """A command with no verifier ends at "sent"."""
        statuses = self._statuses
        if statuses.get("CommandComplete") == "OK":
            return "completed"
        if self.failure:
            return "failed"
        if not self.sent:
            return "queued"
        return "verifying" if {"PENDING", "SCHEDULED"} & set(statuses.values()) else "sent"

    @property
    def failure(self) -> str | None:
        for name, status in self._statuses.items():
            if status in (("OK",) if name == "Verifier_Failed" else ("NOK", "TIMEOUT")):
                message = self.attributes.get(f"{name}_Message")
                return f"{name} is {status}" + (f" ({message})" if message else "")
        return None

    @property
    def _statuses(self) -> dict[str, str]:
        return {key.removesuffix(_STATUS): value for key, value in self.attributes.items() if key.endswith(_STATUS)}


def command_log(commands: Iterable[Command], spell: Callable[[str], str]) -> Commands:
    rows = sorted({(sent, spell(command.name)) for command in commands if (sent := command.sent)})
    return Commands(pl.DataFrame(rows, Commands().frame.schema, orient="row"))
