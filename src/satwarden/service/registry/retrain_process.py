"""The process that retraining starts: `satwarden refit` on a folder that the service has laid out."""

import json
import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl
from pydantic import TypeAdapter

from satwarden.analysis import refit
from satwarden.errors import SatwardenError
from satwarden.ingest import open_telemetry
from satwarden.models.model import Model, load
from satwarden.telemetry import TIME, Commands, Label, Telemetry

_labels = TypeAdapter(list[Label])


@dataclass(frozen=True)
class Task:
    folder: Path

    @property
    def candidate(self) -> Path:
        return self.folder / "candidate.model"

    @property
    def result(self) -> Path:
        return self.folder / "result.json"

    @property
    def errors(self) -> Path:
        return self.folder / "errors.txt"

    def write(self, old: Model, frames: Iterable[Telemetry], commands: Commands | None, faults: list[Label]) -> None:
        """Only the old model's channels, in its order, as a successor must monitor the same."""
        old.save(self.folder / "old.model")
        for number, part in enumerate(frames):
            known = [name for name in old.sources if name in part.frame]
            part.frame.select(TIME, *known).write_parquet(self.folder / f"frames-{number:06d}.parquet")
        if commands is not None:
            commands.frame.write_parquet(self.folder / "commands.parquet")
            (self.folder / "unknown.json").write_text(json.dumps(commands.unknown_us))
        (self.folder / "faults.json").write_bytes(_labels.dump_json(faults))

    def run(self) -> None:
        old, log = load(self.folder / "old.model"), self.folder / "commands.parquet"
        parts = [Telemetry(pl.read_parquet(path), old.units) for path in sorted(self.folder.glob("frames-*"))]
        archive = replace(open_telemetry(parts), name="The stored input")
        faults = _labels.validate_json((self.folder / "faults.json").read_bytes())
        faults = [fault for fault in faults if fault.end >= parts[0].frame[TIME][0]]
        commands = None
        if log.exists():
            unknown_us = json.loads((self.folder / "unknown.json").read_text())
            commands = Commands(pl.read_parquet(log)).unknown_during(unknown_us)
        result = refit.refit(archive, old, self.candidate, commands=commands, labels=faults)
        self.result.write_text(json.dumps(result.to_dict()))


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(19)
    try:
        Task(Path(sys.argv[1])).run()
    except SatwardenError as error:
        sys.exit(str(error))
