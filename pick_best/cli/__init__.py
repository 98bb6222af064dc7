"""The `pick-best` command. Each command imports its libraries only when it runs, so `--help` is fast."""

import os
import sys
import warnings
from typing import Annotated

import typer

from .. import __version__
from . import bulk, check, compose, fit, gguf, grow, measure, publish
from .console import err, say, visible

app = typer.Typer(
    help="Make a model need fewer tokens for your languages. Start with `adapt`, which does every step.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",  # The default mode keeps the line breaks of a docstring.
)
for _commands in (fit, compose, grow, measure, check, bulk, gguf, publish):
    app.add_typer(_commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"pick-best {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version and exit.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Run a command. An error that bad input caused is printed as one line, without a traceback."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    warnings.showwarning = lambda message, *_, **__: err.print(f"Note: {visible(message)}", soft_wrap=True)
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        err.print(f"Error: {visible(error)}", style="red", soft_wrap=True)
        sys.exit(1)
