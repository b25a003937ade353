"""`satwarden regimes`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import reading, terminal
from satwarden.cli.tables import print_table

if TYPE_CHECKING:
    from satwarden.census import Regime

_HEADINGS = "Regime", "Time", "Spells", "Typical", "First, last (UTC)", "Goes with"


@reading.with_options
def regimes(
    telemetry: reading.Sources,
    options: reading.Options,
    model: Annotated[Path, typer.Option(help="From `fit`.")],
    commands: Annotated[Path | None, typer.Option(help="The command log. Default: commands are unknown.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every spell.")] = False,
    out: Annotated[Path | None, typer.Option(metavar="PAGE.html", help="Also plot them on a new page.")] = None,
) -> None:
    """List and plot a model's operating regimes, with when each occurs.

    \b
    Example: satwarden regimes february/ --model sat.model
    """
    with terminal.progress() as progress:
        from satwarden import census

        found = census.regimes(telemetry, model, commands, out, options=options, progress=progress)
    if as_json:
        typer.echo(found.model_dump_json(indent=2))
        return
    for note in found.notes:
        terminal.say(note)
    print_table(_HEADINGS, map(_row, found.regimes))
    if out:
        terminal.say(f"Page: {out}")


def _row(regime: Regime) -> list[str]:
    from satwarden.report import words

    marks = [f"{state} ({words.percent(share)})" for state, share in regime.context.items()]
    marks += [f"{side} {', '.join(names)}" for side, names in (("high", regime.high), ("low", regime.low)) if names]
    return [
        str(regime.number),
        words.percent(regime.share),
        f"{len(regime.spells):,}",
        words.duration(regime.typical_spell_s),
        f"{words.when(regime.first)}, {words.when(regime.last)}",
        "; ".join(marks) or "nothing stands out",
    ]
