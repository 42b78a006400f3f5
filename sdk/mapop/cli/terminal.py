"""Writing to a terminal. Results go to standard output; progress and errors go to standard error."""

import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    SpinnerColumn,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Table
from rich.text import Text

results = Console(highlight=False)
messages = Console(highlight=False, stderr=True)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object, style: str = "") -> Text:
    """Text from a user or a model, with no markup and no control codes."""
    return Text(_CONTROL.sub("\ufffd", str(text)), style=style)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table of plain text."""
    table = Table(box=None, pad_edge=False)
    for name in header:
        table.add_column(plain(name), overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    results.print(table)


def progress_bar() -> Progress:
    """A bar that clears itself when it is done, and is silent where there is no terminal."""
    return Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        console=messages,
        transient=True,
        redirect_stdout=False,
        disable=not messages.is_terminal,
    )
