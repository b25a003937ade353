"""`satwarden serve`."""

from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli import terminal


def serve(
    model: Annotated[Path, typer.Option(help="From `fit`.")],
    state: Annotated[Path, typer.Option(metavar="FOLDER", help="Holds all that the service keeps. Made on first use.")],
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    outbox: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Orders are left here as JSON files.")] = None,
    validate_on: Annotated[
        str | None, typer.Option(metavar="BACKEND", help="Validate the quantum kernel there, in the background.")
    ] = None,
    validate_every: Annotated[float, typer.Option(metavar="HOURS", min=0.1, help="Between validations.")] = 24,
    validate_max_shots: Annotated[int | None, typer.Option(min=0, help="The budget of each validation.")] = None,
    yamcs: Annotated[Path | None, typer.Option(metavar="SETTINGS", help="Link satellites to Yamcs.")] = None,
    webhook_host: Annotated[
        list[str] | None, typer.Option(metavar="HOST", help="A host that notifications may go to. May be repeated.")
    ] = None,
) -> None:
    """Judge many satellites' telemetry as it comes, behind an API and a console."""
    from satwarden import autonomy
    from satwarden.model import load
    from satwarden.service import server, validating
    from satwarden.service.api import create_app
    from satwarden.service.core import Service

    loaded, sender = load(model), autonomy.Outbox(outbox) if outbox else None
    if yamcs:
        from satwarden.connectors.yamcs.settings import read_settings
        from satwarden.service.yamcs import connect

        links = read_settings(yamcs)
    server.log_as_json("info")
    with server.listen(port, host) as listener, Service(loaded, state, sender=sender) as service:
        if validate_on:
            validating.schedule(service, validate_on, validate_every * 3600, validate_max_shots)
        app = create_app(service, webhook_host or ())
        if yamcs:
            connect(app, service, links)
        terminal.say(f"Serving on {server.address(listener)}")
        if service.folder.first_token.exists():
            terminal.say(f"An administrator's token is in {service.folder.first_token}. Read it, then delete it.")
        server.serve(app, listener)
