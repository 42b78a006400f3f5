"""The `mapop` command. Each command imports its heavy parts when it runs, so that `--help` is instant."""

import sys

import typer

from mapop.cli.ask import ask
from mapop.cli.check_history import check_history
from mapop.cli.diagnose import diagnose
from mapop.cli.evaluate import evaluate
from mapop.cli.fit import fit
from mapop.cli.mcp import mcp
from mapop.cli.run import run
from mapop.cli.serve import serve
from mapop.cli.terminal import messages, plain
from mapop.cli.train_adapter import train_adapter
from mapop_tools.errors import UsageError

app = typer.Typer(
    help="Ask several language models, get one answer with a probability you can act on.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could show a key.
    pretty_exceptions_enable=False,
)
app.callback()(lambda: None)
for command in (ask, run, fit, diagnose, serve, mcp, check_history, train_adapter):
    app.command()(command)
app.command("eval")(evaluate)


def main() -> None:
    """Run the command line. Bad input ends with its message and exit status 2."""
    try:
        app()
    except UsageError as error:
        messages.print(plain(f"Error: {error}", style="red"), soft_wrap=True)
        sys.exit(2)
