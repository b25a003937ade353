"""The command line. Each command has a file, and imports its work inside the function so that `--help` is quick."""

import sys

import typer

from satwarden.cli import (
    audit,
    backup,
    demo,
    evaluate,
    federation,
    feedback,
    fit,
    fleet,
    inspect,
    lookahead,
    mission,
    quantum,
    refit,
    regimes,
    respond,
    serve,
    triage,
    yamcs,
)
from satwarden.errors import SatwardenError, VerificationError

app = typer.Typer(
    help="Find spacecraft faults in telemetry, name their cause, and keep a signed record.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(inspect.inspect)
app.command()(fit.fit)
app.command()(triage.triage)
app.command()(evaluate.evaluate)
app.command()(regimes.regimes)
app.command()(lookahead.effects)
app.command()(lookahead.what_if)
app.command()(refit.refit)
app.command()(fleet.fleet)
app.command()(fleet.fleet_fit)
app.command()(fleet.fleet_evaluate)
app.command()(serve.serve)
app.command()(backup.backup)
app.command()(backup.restore)
app.add_typer(feedback.app, name="feedback")
app.add_typer(respond.app, name="respond")
app.add_typer(mission.app, name="mission")
app.add_typer(quantum.app, name="quantum")
app.add_typer(federation.app, name="federation")
app.add_typer(audit.app, name="audit")
app.add_typer(yamcs.app, name="yamcs")


def main() -> None:
    try:
        app(prog_name="satwarden")
    except SatwardenError as error:
        typer.echo(f"satwarden: {error}", err=True)
        sys.exit(1 if isinstance(error, VerificationError) else 2)
