"""`satwarden feedback`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import terminal
from satwarden.cli.audit import Person, RunFolder, person
from satwarden.errors import InputError

if TYPE_CHECKING:
    from satwarden.feedback import Feedback
    from satwarden.runs import Run

app = typer.Typer(
    help="Tell a run what you know. It is signed into the log.", no_args_is_help=True, rich_markup_mode=None
)

IncidentId = Annotated[str, typer.Argument(metavar="INCIDENT", help="The incident's id.")]
Note = Annotated[str, typer.Option("--note", help="Your reason, for the record.")]


@app.command()
def normal(run: RunFolder, incident: IncidentId, by: Person = None, note: Note = "") -> None:
    """Mark an incident as a rare but normal event, so that its like does not alarm again.

    \b
    Example: satwarden feedback normal run sat-0001
    """
    from satwarden.feedback import MarkNormal

    _tell(run, lambda _: MarkNormal(incident=incident), by, note)


@app.command()
def accept(
    run: RunFolder, channel: Annotated[str, typer.Argument(help="Its name.")], by: Person = None, note: Note = ""
) -> None:
    """Accept a channel's standing change or trend as its new reference.

    \b
    Example: satwarden feedback accept run battery_temp
    """
    from satwarden.feedback import AcceptChange

    _tell(run, lambda _: AcceptChange(channel=channel), by, note)


@app.command()
def confirm(run: RunFolder, incident: IncidentId, by: Person = None, note: Note = "") -> None:
    """Confirm an incident's likeliest cause.

    \b
    Example: satwarden feedback confirm run sat-0001
    """
    from satwarden.feedback import Verdict

    _tell(run, lambda opened: Verdict.confirming(opened.timeline.ledger.find(incident)), by, note)


@app.command()
def overturn(
    run: RunFolder,
    incident: IncidentId,
    component: Annotated[str | None, typer.Option(help="The component that failed.")] = None,
    sensor: Annotated[str | None, typer.Option(metavar="CHANNEL", help="The channel whose sensor failed.")] = None,
    unknown: Annotated[bool, typer.Option("--unknown", help="The cause is none that the mission lists.")] = False,
    by: Person = None,
    note: Note = "",
) -> None:
    """Give an incident's true cause, in place of the one that was named.

    \b
    Example: satwarden feedback overturn run sat-0001 --sensor battery_temp
    """
    if (component is not None) + (sensor is not None) + unknown != 1:
        raise InputError("Give the true cause with exactly one of --component, --sensor and --unknown.")
    from satwarden.feedback import Verdict

    _tell(run, lambda opened: Verdict.naming(incident, component, sensor, opened.model.mission.owners), by, note)


def _tell(folder: Path, compose: Callable[[Run], Feedback], by: str | None, note: str) -> None:
    from satwarden import runs

    with runs.open_run(folder) as run:
        given = run.hear(compose(run), person(by), terminal.plain(note))
        run.commit()
    terminal.say(given.describe())
