"""`satwarden respond`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import terminal
from satwarden.cli.audit import RunFolder
from satwarden.cli.feedback import IncidentId
from satwarden.errors import InputError

if TYPE_CHECKING:
    from satwarden.autonomy import Desk
    from satwarden.autonomy.records import AnyStatement

app = typer.Typer(help="Approve, send and follow up responses.", no_args_is_help=True, rich_markup_mode=None)

ActionName = Annotated[str | None, typer.Option("--action", help="Default: the procedure that stands first.")]
Target = Annotated[str | None, typer.Option("--target", help="The procedure's component or subsystem.")]
Reason = Annotated[str, typer.Option("--reason", help="For the record.")]
Out = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Only sign it, into a file for the run's keeper to submit.")
]
_MAX_STATEMENT_BYTES = 8_000_000


@app.command()
def status(run: RunFolder) -> None:
    """Show what waits for approval or review, and what came of each order.

    \b
    Example: satwarden respond status run
    """
    from satwarden import audit, autonomy

    with audit.read_store(run) as store:
        _show(autonomy.Desk(store))


@app.command()
def send(
    run: RunFolder,
    outbox: Annotated[Path, typer.Option(metavar="FOLDER", help="Each order is left here as a JSON file.")],
) -> None:
    """Follow up earlier orders, then send what is approved or may run unattended. Run it after each pass.

    \b
    Example: satwarden respond send run --outbox uplink
    """
    from satwarden import autonomy, runs
    from satwarden.autonomy.acting import respond
    from satwarden.autonomy.status import describe

    sender = autonomy.Outbox(outbox)
    with runs.open_run(run) as opened:
        logged = respond(opened, sender)
    for line in [*map(describe, logged)] or ["Nothing to send or to follow up."]:
        terminal.say(line)


@app.command()
def approve(
    run: RunFolder,
    incident: IncidentId,
    action: ActionName = None,
    target: Target = None,
    reason: Reason = "",
    out: Out = None,
) -> None:
    """Approve a recommended procedure, with your own key.

    \b
    Example: satwarden respond approve run sat-0001
    """
    _state(run, lambda desk: desk.vote("approve", incident, action, target, reason), out)


@app.command()
def reject(
    run: RunFolder,
    incident: IncidentId,
    action: ActionName = None,
    target: Target = None,
    reason: Reason = "",
    out: Out = None,
) -> None:
    """Veto a procedure for this incident, until you approve it yourself.

    \b
    Example: satwarden respond reject run sat-0001 --reason "imaging until noon"
    """
    _state(run, lambda desk: desk.vote("reject", incident, action, target, reason), out)


@app.command()
def override(
    run: RunFolder,
    incident: IncidentId,
    action: Annotated[str, typer.Option(help="Of a procedure that the policy lists.")],
    reason: Reason,
    target: Target = None,
    out: Out = None,
) -> None:
    """Put forward and approve a procedure that the planner does not recommend.

    \b
    Example: satwarden respond override run sat-0001 --action safe_mode --reason "battery falling"
    """
    _state(run, lambda desk: desk.vote("override", incident, action, target, reason), out)


@app.command()
def stop(run: RunFolder, reason: Reason = "", out: Out = None) -> None:
    """Stop everything that would run unattended, and void the approvals given so far.

    \b
    Example: satwarden respond stop run --reason "software upload"
    """
    _state(run, lambda desk: desk.switch("stop", reason), out)


@app.command()
def resume(run: RunFolder, reason: Reason = "", out: Out = None) -> None:
    """Undo a stop. It needs an approver's key.

    \b
    Example: satwarden respond resume run
    """
    _state(run, lambda desk: desk.switch("resume", reason), out)


@app.command()
def rearm(run: RunFolder, reason: Reason = "", out: Out = None) -> None:
    """State that the spacecraft is back in its usual configuration, so that used procedures may run again.

    \b
    Example: satwarden respond rearm run
    """
    _state(run, lambda desk: desk.switch("rearm", reason), out)


@app.command()
def propose(
    run: RunFolder,
    mission: Annotated[Path | None, typer.Option(help="Propose this file's policy. Default: learn one.")] = None,
) -> None:
    """Propose a change of policy from verdicts and outcomes, with a backtest. Two endorsements enact it.

    \b
    Example: satwarden respond propose run --mission mission.yaml
    """
    from satwarden import autonomy, runs
    from satwarden.autonomy import proposing

    with runs.open_run(run) as opened:
        desk = autonomy.Desk(opened.store)
        if proposing.propose(opened, mission, desk) is None:
            terminal.say("Nothing in the policy would change.")
        else:
            _show(desk)


@app.command()
def endorse(
    run: RunFolder,
    proposal: Annotated[int, typer.Argument(help="Its number, from `status`.")],
    reason: Reason = "",
    out: Out = None,
) -> None:
    """Endorse a proposed policy, with your own key.

    \b
    Example: satwarden respond endorse run 1
    """
    _state(run, lambda desk: desk.endorse(proposal, reason), out)


@app.command()
def submit(run: RunFolder, file: Annotated[Path, typer.Argument(help="A statement that --out wrote.")]) -> None:
    """Enter a statement that someone signed elsewhere.

    \b
    Example: satwarden respond submit run approval.json
    """
    from pydantic import ValidationError

    from satwarden.autonomy.records import statements

    try:
        with file.open("rb") as opened:
            statement = statements.validate_json(opened.read(_MAX_STATEMENT_BYTES))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}. Check the path.") from error
    except ValidationError as error:
        raise InputError(f"{file}: not a signed statement. Give a file that `respond ... --out` wrote.") from error
    _state(run, lambda _: statement, None)


@app.command()
def rehearse(
    out: Annotated[Path, typer.Option(metavar="RUN", help="The run folder to write.")],
    fault: Annotated[str, typer.Option(help="A fault type of the simulator.")] = "bearing_friction",
    target: Annotated[str, typer.Option(help="The component or channel that it strikes.")] = "wheel_1",
    size: Annotated[float, typer.Option(min=0, max=1, help="0.1 is subtle and 1 is severe.")] = 0.8,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Fly the simulator in closed loop with autonomy on, and inject a fault after two hours.

    \b
    Example: satwarden respond rehearse --out rehearsal
    """
    from satwarden import audit, simulator
    from satwarden.autonomy import rehearsal
    from satwarden.autonomy.status import describe

    audit.require_vacant(out)
    spacecraft = simulator.Simulator(seed=seed + 1)
    spacecraft.inject(simulator.Fault(fault, target, start_s=2 * 3600, size=size))
    with terminal.progress() as progress:
        progress("Learning", 0, 0)
        model = rehearsal.learn(seed)
        progress("Flying", 0, 0)
        logged = rehearsal.rehearse(out, model, spacecraft, hours=6)
    for line in [*map(describe, logged)] or ["Nothing passed the gates for acting alone. The report says why."]:
        terminal.say(line)
    terminal.say(f"Report: {out / 'report.html'}")


@app.command()
def key() -> None:
    """Print your public key, as it is written under policy.approvers.

    \b
    Example: satwarden respond key
    """
    from satwarden.audit import keys

    typer.echo(keys.public_hex(keys.own_key()))


def _state(run: Path, sign: Callable[[Desk], AnyStatement], out: Path | None) -> None:
    from satwarden import audit, autonomy

    with (audit.read_store if out else audit.open_store)(run) as store:
        desk = autonomy.Desk(store)
        statement = sign(desk)
        if out:
            desk.check(statement)
            return _hand_over(statement, out)
        desk.enter(statement)
        _show(desk)
    if statement.act == "endorse":
        _enact(run)
    return None


def _hand_over(statement: AnyStatement, out: Path) -> None:
    from satwarden.autonomy.status import describe

    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(statement.model_dump_json(indent=1))
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}. Choose another name for the statement.") from error
    terminal.say(f"Signed into {out}: {describe(statement)} The run's keeper enters it with `respond submit`.")


def _enact(run: Path) -> None:
    from satwarden import runs
    from satwarden.autonomy.proposing import enact

    with runs.open_run(run) as opened:
        if (number := enact(opened)) is not None:
            terminal.say(f"Proposal {number} is now the policy of this run. Make the same change in the mission file.")


def _show(desk: Desk) -> None:
    from satwarden.autonomy.status import status

    for line in status(desk.authority):
        terminal.say(line)
