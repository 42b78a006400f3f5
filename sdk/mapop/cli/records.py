"""What the commands that learn from questions share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from mapop.cli.panel_options import open_panel
from mapop.cli.terminal import messages, plain, progress_bar
from mapop_tools.errors import UsageError

RecordsFile = Annotated[
    Path, typer.Argument(help="Recorded replies, or questions for a panel to answer first.")
]
Limit = Annotated[int | None, typer.Option(min=1, help="Use only the first so many questions.")]
Replies = Annotated[
    Path, typer.Option(help="A folder that keeps live replies, so that none is paid for twice.")
]
REPLIES = Path("mapop-replies")


def is_recorded(records: list[dict[str, Any]]) -> bool:
    """Whether these records already hold replies."""
    return any(key in record for record in records for key in ("responses", "rounds", "transcript"))


def check_output(path: Path | None, source: Path) -> None:
    """Refuse, before any work, an output that cannot be written or would replace the input."""
    if path is not None and (path.is_dir() or not path.parent.is_dir()):
        raise UsageError(f"Cannot write {path}: name a file in a folder that exists.")
    if path is not None and path.resolve() == source.resolve():
        raise UsageError(f"{path} is the input. Write to another file.")


def with_replies(
    records: list[dict[str, Any]], panel: Path | None, folder: Path, fewest: int, **settings: Any
) -> list[dict[str, Any]]:
    """The records themselves if they hold replies and no panel is named, or else a panel's replies."""
    if is_recorded(records) and not (panel or settings.get("agents")):
        return records
    if len(records) < fewest:
        raise UsageError(f"Too few questions: there are {len(records)}, and this needs {fewest}.")
    from mapop.evaluation import record

    with open_panel(panel, **settings) as opened, progress_bar() as progress:
        folder.mkdir(parents=True, exist_ok=True)
        path, bar = (
            folder / f"{opened.fingerprint[:12]}.jsonl",
            progress.add_task("Asking", total=len(records)),
        )
        messages.print(plain(f"Keeping the replies in {path}", style="dim"))
        return record(opened, records, save=path, on_done=lambda: progress.advance(bar))
