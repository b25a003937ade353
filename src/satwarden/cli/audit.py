"""`satwarden audit`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli import fleet, terminal
from satwarden.errors import InputError
from satwarden.service.folder import StateFolder

app = typer.Typer(help="Check, replay and share a run's signed record.", no_args_is_help=True, rich_markup_mode=None)

RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")]
RunOrPacket = Annotated[Path, typer.Argument(metavar="RUN", help="A run, a review packet or a service's state.")]
Person = Annotated[str | None, typer.Option("--by", help="Your name, for the record. Default: your login name.")]


def person(by: str | None) -> str:
    import getpass

    try:
        return terminal.plain(by or getpass.getuser())
    except (OSError, KeyError) as error:
        raise InputError("This account has no name to put in the record. Give one with --by.") from error


@app.command()
def verify(
    run: RunOrPacket,
    key: Annotated[Path | None, typer.Option(metavar="PUBLIC_KEY", help="The key to trust. Default: your own.")] = None,
    since: Annotated[
        Path | None, typer.Option(metavar="CHECKPOINT", help="An earlier checkpoint, which the log must extend.")
    ] = None,
) -> None:
    """Check that every record and file is as a trusted key signed it.

    \b
    Example: satwarden audit verify run
    """
    from satwarden import audit, autonomy
    from satwarden.fleet.records import is_fleet

    if StateFolder(run).exists():
        _verify_state(StateFolder(run), key, since)
        return
    with audit.read_signed(run) as signed:
        found = audit.check(signed, key, since)
        orders = autonomy.recheck(signed)
        if is_fleet(signed):
            found = fleet.verify_satellites(run, key, since)
    checkpoint = found.checkpoint
    terminal.say(
        f"Verified {found.records:,} records and {found.files:,} files, "
        f"signed by key {checkpoint.key[:16]} at {checkpoint.signed:%Y-%m-%d %H:%M:%S} UTC."
    )
    if orders:
        terminal.say(f"Orders, each allowed by the policy or by its approvers' signatures: {orders:,}.")
    if since:
        terminal.say("The log extends the earlier checkpoint.")
    if found.archived:
        terminal.say(f"Input files archived under signature, and not checked here: {found.archived:,}.")
    for name in found.behind:
        terminal.say(
            f"{name} is one version behind, after a crash. Read {name}.next; the next append puts it in place."
        )


@app.command()
def replay(run: RunOrPacket, workers: fleet.Workers = None, scheduler: fleet.Scheduler = None) -> None:
    """Compute every decision again from the stored input, and compare it with the log.

    A fleet's satellites can be spread over workers.

    \b
    Example: satwarden audit replay run
    """
    with terminal.progress() as progress:
        from satwarden import audit, autonomy, runs
        from satwarden.fleet import checking, records

        found = runs.Replayed()
        for each in StateFolder(run).runs() if StateFolder(run).exists() else [run]:
            with audit.read_signed(each) as signed:
                autonomy.recheck(signed)
                is_fleet = records.is_fleet(signed)
            if is_fleet:
                found += checking.replay(each, progress, workers=workers, scheduler=scheduler)
            else:
                found += runs.replay(each, progress)
    within = f"the same decisions, with probabilities within {found.probability_gap:.1g}"
    terminal.say(
        f"Replayed {found.frames:,} frames and {found.decisions:,} decisions: "
        f"{'identical' if found.identical else within}."
    )


@app.command()
def checkpoint(run: RunOrPacket) -> None:
    """Print the latest signed checkpoint. Keep it elsewhere, for `verify --since`.

    \b
    Example: satwarden audit checkpoint run
    """
    from satwarden import audit

    with audit.read_signed(StateFolder(run).log if StateFolder(run).exists() else run) as signed:
        typer.echo(signed.checkpoint().to_json())


@app.command()
def moment(
    run: RunFolder,
    time: Annotated[str, typer.Argument(help="On the telemetry's clock, in ISO 8601. Default zone: UTC.")],
    before_record: Annotated[int | None, typer.Option(help="Use only what was logged before this record.")] = None,
) -> None:
    """Print the full record of one frame as JSON, made again from the stored input.

    \b
    Example: satwarden audit moment run 2030-01-02T03:00:00Z
    """
    when = _parse_time(time)
    from pydantic_core import to_json

    from satwarden import runs

    typer.echo(to_json(runs.full_record(run, when, before_record), indent=2, ensure_ascii=True, inf_nan_mode="null"))


@app.command()
def packet(
    run: RunFolder,
    incident: Annotated[str, typer.Argument(help="The incident's id.")],
    out: Annotated[Path, typer.Option(help="The folder to write.")],
) -> None:
    """Write one incident's review packet, which verifies and replays without the run.

    \b
    Example: satwarden audit packet run sat-0001 --out review
    """
    from satwarden import runs

    runs.write_packet(run, incident, out)
    terminal.say(f"Account: {out / 'account.html'}")


@app.command()
def archive(
    run: RunFolder,
    before: Annotated[str, typer.Option(metavar="TIME", help="Move input that ends before this time (ISO 8601).")],
    to: Annotated[Path, typer.Option(metavar="FOLDER", help="The archive. Several runs may share one.")],
    by: Person = None,
) -> None:
    """Move old input to an archive, and sign the move.

    \b
    Example: satwarden audit archive run --before 2030-01-01 --to shelf
    """
    from satwarden import runs

    moved = runs.archive_input(run, to, _parse_time(before), person(by))
    terminal.say(f"Input files moved to {to}: {len(moved):,}. Those that a late dump could still need stay in the run.")


@app.command()
def restore(run: RunFolder, archive: Annotated[Path, typer.Argument(help="The archive folder.")]) -> None:
    """Bring archived input back, checking each file against its signed hash.

    \b
    Example: satwarden audit restore run shelf
    """
    from satwarden import runs

    terminal.say(f"Input files restored: {len(runs.restore_input(run, archive)):,}.")


@app.command()
def key() -> None:
    """Print your public key, which others give to `verify --key`.

    \b
    Example: satwarden audit key
    """
    from satwarden.audit import keys

    typer.echo(keys.public_pem(keys.own_key()), nl=False)


@app.command()
def rotate_key(
    runs: Annotated[
        list[Path] | None, typer.Argument(metavar="[RUN]...", help="Runs to sign with the new key.")
    ] = None,
) -> None:
    """Replace your signing key. The old key vouches for the new one, and is then deleted.

    \b
    Example: satwarden audit rotate-key
    """
    from satwarden import audit
    from satwarden.audit import keys

    for run in runs or []:
        audit.verify(run)
    handover = keys.rotate()
    terminal.say(f"Key {handover.key[:16]} is retired, and key {handover.successor[:16]} signs from now on.")
    for run in runs or []:
        with audit.open_store(run) as store:
            store.commit()


def _verify_state(folder: StateFolder, key: Path | None, since: Path | None) -> None:
    from satwarden.service.checking import verify_state

    found = verify_state(folder, key, since)
    terminal.say(
        f"Verified the service's log and its runs. Runs: {found.runs:,}. Records: {found.records:,}. "
        f"Files: {found.files:,}. Orders: {found.orders:,}. Frames that are still in its journal are not yet signed."
    )


def _parse_time(text: str) -> datetime:
    try:
        time = datetime.fromisoformat(text)
    except ValueError as error:
        raise InputError(f"{text!r} is not a time. Write it as in 2030-01-31T12:00:00Z.") from error
    return time if time.tzinfo else time.replace(tzinfo=UTC)
