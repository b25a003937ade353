"""Tables for the terminal, in which users' text is never markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from satwarden.cli.terminal import plain


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A cell is text, or a pair of text and a Rich style."""
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    grid = Table(*(Column(heading, overflow="fold") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False)
    for row in rows:
        grid.add_row(*(Text(plain(cell)) if isinstance(cell, str) else Text(plain(cell[0]), cell[1]) for cell in row))
    console = Console()
    console.width = console.width if console.is_terminal else 250  # a log file reads best with a line a row
    console.print(grid)
