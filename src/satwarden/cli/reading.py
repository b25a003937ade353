"""Arguments and options shared by every command that reads telemetry.

A command takes `telemetry: Sources, xtce: Xtce = None, ...` and passes the options to `read_options`.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from satwarden.ingest import ReadOptions

Sources = Annotated[list[Path], typer.Argument(metavar="TELEMETRY...", help="Files, folders or archives.")]
Xtce = Annotated[
    Path | None, typer.Option("--xtce", help="Packet definitions. Default: the one XTCE file beside the packets.")
]
Zone = Annotated[
    str | None,
    typer.Option("--zone", help="Zone of times that name none, such as Europe/Paris or +09:00. Default: UTC."),
]
Epoch = Annotated[
    str | None,
    typer.Option("--epoch", help="What numeric times count from: unix, gps, tai, j2000 or an ISO 8601 time."),
]
TimeColumn = Annotated[
    str | None, typer.Option("--time-column", help="The column or packet field that holds the time.")
]
TimeFormat = Annotated[
    str | None,
    typer.Option(
        "--time-format",
        help="How times are written: day-first, month-first, a pattern such as '%d/%m/%Y %H:%M', "
        "or the unit of a number (d, h, min, s, ms, us, ns).",
    ),
]
Decimal = Annotated[
    str | None, typer.Option("--decimal", help="The decimal mark, where a file leaves it open: point or comma.")
]


def read_options(
    xtce: Path | None = None,
    zone: str | None = None,
    epoch: str | None = None,
    time_column: str | None = None,
    time_format: str | None = None,
    decimal: str | None = None,
) -> "ReadOptions":
    from satwarden.ingest import ReadOptions

    return ReadOptions(xtce, zone, epoch, time_column, time_format, decimal)
