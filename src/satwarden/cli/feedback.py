"""`satwarden feedback`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import shared, terminal
from satwarden.errors import InputError

if TYPE_CHECKING:
    from satwarden.feedback import Feedback
    from satwarden.runs import Run


Note = Annotated[str, typer.Option("--note", help="What you know, for the record.")]


def normal(run: shared.RunFolder, incident: shared.IncidentId, by: shared.Person = None, note: Note = "") -> None:
    """Mark an incident as a rare but normal event.

    Its like does not alarm again.

    \b
    Example: satwarden feedback normal run sat-0001
    """
    from satwarden.feedback import MarkNormal

    _tell(run, lambda _: MarkNormal(incident=incident), by, note)


def accept(
    run: shared.RunFolder,
    channel: Annotated[str, typer.Argument(metavar="CHANNEL", help="Its name.")],
    by: shared.Person = None,
    note: Note = "",
) -> None:
    """Accept a channel's standing change or trend.

    It becomes the channel's reference.

    \b
    Example: satwarden feedback accept run battery_temp
    """
    from satwarden.feedback import AcceptChange

    _tell(run, lambda _: AcceptChange(channel=channel), by, note)


def confirm(run: shared.RunFolder, incident: shared.IncidentId, by: shared.Person = None, note: Note = "") -> None:
    """Confirm an incident's likeliest cause.

    \b
    Example: satwarden feedback confirm run sat-0001
    """
    from satwarden.feedback import Verdict

    _tell(run, lambda opened: Verdict.confirming(opened.timeline.ledger.find(incident)), by, note)


def overturn(
    run: shared.RunFolder,
    incident: shared.IncidentId,
    component: Annotated[str | None, typer.Option(help="The component that failed.")] = None,
    sensor: Annotated[str | None, typer.Option(metavar="CHANNEL", help="The channel whose sensor failed.")] = None,
    unknown: Annotated[bool, typer.Option("--unknown", help="The cause is none that the mission lists.")] = False,
    by: shared.Person = None,
    note: Note = "",
) -> None:
    """Give an incident's true cause, in place of the named one.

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
        given = run.hear(compose(run), shared.person(by), terminal.plain(note))
        run.commit()
    terminal.say(given.describe())
