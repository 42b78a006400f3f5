"""`mapop check-history`."""

from pathlib import Path
from typing import Annotated

import typer

from mapop.cli.terminal import print_table
from mapop_tools.files import read_text


def check_history(
    model: Annotated[str, typer.Argument(help="A provider:model string.")],
    base_url: Annotated[str | None, typer.Option(help="The model's server.")] = None,
    pages: Annotated[int, typer.Option(help="Pages, and so calls, for each layout tried.")] = 4,
    text: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Your own text, in place of the sample.")
    ] = None,
    adapter: Annotated[
        Path | None, typer.Option(help="Check debate-ocr's pages, through this adapter.")
    ] = None,
    save: Annotated[bool, typer.Option(help="Let the result decide what history='optical' sends.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
) -> None:
    """Find out whether a model can read pages of history, and what they save."""
    from mapop_tools.agent import Agent
    from mapop_tools.history.pages import check
    from mapop_tools.history.pages.reading import READABLE

    result = check.check_history(
        Agent(model, base_url=base_url),
        pages=pages,
        text=read_text(text) if text else None,
        adapter=adapter,
        save=save,
    )
    if as_json:
        typer.echo(result.model_dump_json())
        return
    print_table(
        ("Page", "Text tokens", "Page tokens", "Saved", "Read back"),
        (
            (
                row.layout,
                row.text_tokens,
                row.page_tokens,
                f"{1 - 1 / row.compression:.0%}" if row.compression > 1 else "nothing",
                "not tried" if row.read_back is None else f"{row.read_back:.1%}",
            )
            for row in result.layouts
        ),
    )
    if result.best:
        typer.echo(f"\nBest for this model: {result.best.layout}.")
    else:
        typer.echo(f"\nNo page both saves tokens and is read back at {READABLE:.0%}. Use history='digest'.")
