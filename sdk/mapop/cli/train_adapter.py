"""`mapop train-adapter`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from mapop.cli.terminal import messages, plain
from mapop_tools.files import read_text


def train_adapter(
    reader: Annotated[str, typer.Argument(help="The model that will read the pages: a name or a folder.")],
    text: Annotated[
        list[Path],
        typer.Option(
            exists=True, dir_okay=False, help="Text like your debates, with blank lines between replies."
        ),
    ],
    out: Annotated[Path | None, typer.Option(help="By default, where history='debate-ocr' looks.")] = None,
    pages: Annotated[int, typer.Option(help="The most pages to train on.")] = 500,
    steps: Annotated[int, typer.Option(help="Optimiser steps.")] = 800,
    batch_size: Annotated[int, typer.Option(help="Pages in a step.")] = 2,
    learning_rate: Annotated[float, typer.Option(help="The peak learning rate.")] = 5e-4,
    debate_share: Annotated[float, typer.Option(help="The share of pages shown inside a debate.")] = 0.15,
    test_pages: Annotated[int, typer.Option(help="Unseen pages to measure on.")] = 24,
    resume: Annotated[bool, typer.Option("--resume", help="Train an existing adapter further.")] = False,
    sam: Annotated[str | None, typer.Option(help="A SAM model. By default sam-vit-base.")] = None,
    tower: Annotated[
        str | None, typer.Option(help="The SmolVLM to take the tower from. By default 256M.")
    ] = None,
    seed: Annotated[int, typer.Option(help="Seeds the new weights and the order of the pages.")] = 0,
) -> None:
    """Train the adapter that lets a model read history='debate-ocr'."""
    from mapop_tools.history.ocr import training
    from mapop_tools.history.ocr.adapter_file import SAM, TOWER, default_path
    from mapop_tools.history.pages.reading import READABLE

    with messages.status("Loading the models") as status:
        info = training.train_adapter(
            reader,
            [paragraph for path in text for paragraph in re.split(r"\n\s*\n", read_text(path))],
            out=out,
            pages=pages,
            steps=steps,
            batch_size=batch_size,
            learning_rate=learning_rate,
            debate_share=debate_share,
            test_pages=test_pages,
            resume=resume,
            sam=sam or SAM,
            tower=tower or TOWER,
            seed=seed,
            progress=lambda message: status.update(plain(message)),
        )
    typer.echo(
        f"Saved {out or default_path(info.reader)} after {info.steps} steps.\n"
        f"On {info.test_pages} unseen pages, at {info.compression:.2f} text tokens for each vision token:\n"
        f"  loss with the right page  {info.right_page_loss:.2f}\n"
        f"  loss with a wrong page    {info.wrong_page_loss:.2f}\n"
        f"  right page wins           {info.right_page_wins} of {info.test_pages}\n"
        f"  read back                 {info.read_back:.1%}\n"
        f"  on task in a debate       {info.on_task:.1%}"
    )
    if min(info.read_back, info.on_task) < READABLE:
        typer.echo(f"history='debate-ocr' needs {READABLE:.0%} of both. Train further with --resume.")
