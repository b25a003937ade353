"""`satwarden demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from satwarden.cli import terminal, triage

_FOLDER = "satwarden-demo"


def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="RUN", help=f"The run folder to write. Default: {_FOLDER}.")
    ] = None,
) -> None:
    """Learn a simulated spacecraft, then find a failing wheel that its limits miss."""
    folder = out or _unused_folder()
    with terminal.progress() as progress:
        from satwarden.demo import EXAMPLE, HEALTHY_S, WATCHED_S, run
        from satwarden.report import words

        result = run(folder, progress)
    fault = result.injected
    terminal.say(
        f"Learned from {HEALTHY_S // 3600} healthy hours in simulation, then watched {WATCHED_S // 3600} more."
    )
    terminal.say(f"Unknown to the model, the bearing of {fault.component} began to wear at {words.when(fault.start)}.")
    triage.show(result.outcome, folder)
    terminal.say(f"Inputs to copy: {folder / EXAMPLE}")
    terminal.say(f"Check the record: satwarden audit verify {folder}")


def _unused_folder() -> Path:
    folders = (Path(_FOLDER if number == 1 else f"{_FOLDER}-{number}") for number in count(1))
    return next(folder for folder in folders if not folder.exists())
