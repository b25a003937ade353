"""Arguments and options that several commands take, so that each has one name and one help."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli.terminal import plain
from satwarden.errors import InputError

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
IncidentId = Annotated[str, typer.Argument(metavar="INCIDENT", help="The incident's id.")]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="From `fit`.")]

Model = Annotated[Path, typer.Option("--model", metavar="MODEL", help="From `fit`.")]
Mission = Annotated[Path | None, typer.Option(metavar="FILE", help="Components, dependencies, limits and policy.")]
Commands = Annotated[Path | None, typer.Option(metavar="FILE", help="The command log. Default: commands are unknown.")]
Labels = Annotated[Path | None, typer.Option(metavar="FILE", help="Known faults, which are not learned as normal.")]

NewModel = Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")]
Replace = Annotated[bool, typer.Option("--replace", help="Write over an earlier model.")]
Page = Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Also plot it on a new page.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print it all as JSON.")]

Seed = Annotated[int, typer.Option(min=0, help="The same input and seed give the same result.")]
Person = Annotated[
    str | None, typer.Option("--by", metavar="NAME", help="Your name, for the record. Default: your login name.")
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Start this many Dask workers here. Default: one process.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Join this Dask cluster.")]


def person(by: str | None) -> str:
    import getpass

    try:
        return plain(by or getpass.getuser())
    except (OSError, KeyError) as error:
        raise InputError("This account has no name to put in the record. Give one with --by.") from error


def parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a time. Write it as in 2030-01-31 or 2030-01-31T12:00:00Z.") from error
    if not 1900 <= time.year <= 9000:
        raise InputError(f"{text!r} is out of range. Give a year from 1900 to 9000.")
    return time if time.tzinfo else time.replace(tzinfo=UTC)
