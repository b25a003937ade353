"""`satwarden audit key`, `audit rotate-key` and `respond key`. One key signs a user's logs and approvals."""

from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli import terminal


def key() -> None:
    """Print your public key, which others give to `verify --key`.

    \b
    Example: satwarden audit key
    """
    from satwarden.audit import keys

    typer.echo(keys.public_pem(keys.own_key()), nl=False)


def approver_key() -> None:
    """Print your public key as policy.approvers lists it.

    \b
    Example: satwarden respond key
    """
    from satwarden.audit import keys

    typer.echo(keys.public_hex(keys.own_key()))


def rotate_key(
    runs: Annotated[list[Path] | None, typer.Argument(metavar="RUN", help="Runs to sign with the new key.")] = None,
) -> None:
    """Replace your signing key.

    The old key vouches for the new one, and is then deleted. If you are an approver, first see that two others can
    endorse a policy that lists the new one.

    \b
    Example: satwarden audit rotate-key
    """
    from satwarden import audit
    from satwarden.audit import keys

    for run in runs or []:
        audit.verify(run)
    handover = keys.rotate()
    terminal.say(f"Key {handover.key[:16]} is retired, and key {handover.successor[:16]} signs from now on.")
    terminal.say("It approves nothing until a policy lists it. `satwarden respond key` prints it for that.")
    for run in runs or []:
        with audit.open_store(run) as store:
            store.commit()
