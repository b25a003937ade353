"""`satwarden serve`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli import read_options, terminal


class Level(StrEnum):
    debug = "debug"
    info = "info"
    warning = "warning"


@read_options.with_options
def serve(
    model: Annotated[Path, typer.Option(help="From `fit`. One that is new to the state folder is put into service.")],
    state: Annotated[Path, typer.Option(metavar="FOLDER", help="Holds all that the service keeps. Made on first use.")],
    options: read_options.Options,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 is any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    certificate: Annotated[Path | None, typer.Option(help="Serve HTTPS with this PEM file: chain and key.")] = None,
    unencrypted: Annotated[bool, typer.Option("--unencrypted", help="Allow plain HTTP off loopback.")] = False,
    mission: Annotated[Path | None, typer.Option(help="Limits and policy, in place of the model's.")] = None,
    watch: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Take dumps from FOLDER/SATELLITE/.")] = None,
    outbox: Annotated[Path | None, typer.Option(metavar="FOLDER", help="Orders are left here as JSON files.")] = None,
    retrain_days: Annotated[float, typer.Option(help="Between rounds of retraining. 0 is never.")] = 30,
    horizon_days: Annotated[float, typer.Option(help="How late a dump may come to a new satellite.")] = 7,
    new_token: Annotated[bool, typer.Option("--new-token", help="Write another `first-token`.")] = False,
    log_level: Annotated[Level, typer.Option(help="Of the JSON lines on standard error.")] = Level.info,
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
    """Monitor live telemetry, behind an API and a console.

    --ignore and the limits of --xtce apply to all input, and the other options on reading to the watched folder.

    \b
    Example: satwarden serve --model sat.model --state state
    """
    retrain_every, horizon = (
        read_options.days("--retrain-days", retrain_days),
        read_options.days("--horizon-days", horizon_days),
    )
    from satwarden import autonomy
    from satwarden.engine.stream.admission import as_read, ignoring_exactly
    from satwarden.ingest.database import described_channels
    from satwarden.mission import read_mission
    from satwarden.models.model import Model, load
    from satwarden.service import console, kernel_validation, present, server, watch_folder
    from satwarden.service.api import create_app
    from satwarden.service.core import Service
    from satwarden.service.registry.versions import COMMAND_LINE

    if certificate:
        server.require_certificate(certificate)
    elif not unencrypted:
        server.require_loopback(host)
    loaded, known = load(model), None if mission is None else read_mission(mission)
    chosen = described_channels((*loaded.sources, *loaded.unmonitored), loaded.units, options)
    chosen = replace(chosen, is_text={}, ignored=options.ignore)

    def adjust(model: Model) -> Model:
        return as_read(model, chosen)[0]

    adjust(ignoring_exactly(loaded, options.ignore))  # refuses a misfit before any folder is made
    for note in chosen.notes:
        terminal.remark(note)
    if known:
        loaded.with_mission(known)  # likewise
    sender = autonomy.Outbox(outbox) if outbox else None
    if watch:
        watch_folder.require_watchable(watch, state)
    if yamcs:
        from satwarden.connectors.yamcs.settings import read_settings
        from satwarden.service.yamcs import connect

        links = read_settings(yamcs)
    server.log_as_json(log_level)
    with (
        server.listen(port, host) as listener,
        Service(loaded, state, mission=known, adjust=adjust, sender=sender, horizon=horizon) as service,
    ):
        service.jobs.once("warming up", lambda: present.warm_up(service.models.active))
        if new_token:
            service.access.write_first_token(COMMAND_LINE)
        if watch:
            watch_folder.FolderWatch(service, watch, options).start()
        if retrain_every:
            service.retraining.repeat(retrain_every)
        if validate_on:
            kernel_validation.schedule(service, validate_on, validate_every * 3600, validate_max_shots)
        app = console.mount(create_app(service, webhook_host or ()))
        if yamcs:
            connect(app, service, links)
        terminal.say(f"Serving on {server.address(listener, secure=bool(certificate))}")
        if service.folder.first_token.exists():
            terminal.say(f"An administrator's token is in {service.folder.first_token}. Read it, then delete it.")
        server.serve(app, listener, certificate)
