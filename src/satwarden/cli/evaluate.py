"""`satwarden evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from satwarden.cli import reading, terminal
from satwarden.cli.tables import print_table

if TYPE_CHECKING:
    from satwarden.evaluation import Evaluation


@reading.with_options
def evaluate(
    telemetry: reading.Sources,
    options: reading.Options,
    model: Annotated[Path, typer.Option(help="From `fit`, on other telemetry than this.")],
    labels: Annotated[Path, typer.Option(help="The known faults: start, end and, optionally, component.")],
    commands: Annotated[Path | None, typer.Option(help="The command log. Default: commands are unknown.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the table.")] = False,
    html: Annotated[
        Path | None, typer.Option(help="Also write a page, with each event and a reliability plot.")
    ] = None,
) -> None:
    """Score a model against labelled faults, beside plain limit checks.

    \b
    Example: satwarden evaluate february/ --model sat.model --labels faults.csv
    """
    from satwarden.report.document import require_unused

    if html:
        require_unused(html)
    with terminal.progress() as progress:
        from satwarden import evaluation

        result = evaluation.evaluate(telemetry, model, labels, commands, options=options, progress=progress)
    if html:
        evaluation.save_page(result, html)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        _print_table(result)
        if html:
            terminal.say(f"Page: {html}")


def _print_table(result: Evaluation) -> None:
    from satwarden.evaluation import summary

    for line in (*result.notes, summary.headline(result)):
        terminal.say(line)
    print_table(["", *result.detectors], summary.table(result))
