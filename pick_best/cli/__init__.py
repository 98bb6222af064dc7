"""The `pick-best` command. Commands import their work when they run, so `--help` answers at once."""

import os
import sys
import warnings

import typer

from . import bulk, compose, fit, grow, measure, publish
from .console import err, visible

app = typer.Typer(
    help="Compose, grow, compare and publish tokenizers, and fit a model to them.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _commands in (compose, grow, fit, bulk, measure, publish):
    app.add_typer(_commands.app)


def main() -> None:
    """Bad input is a ValueError, an OSError or an ImportError whose message holds the cause and the fix."""
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    warnings.showwarning = lambda message, *_, **__: err.print(f"Note: {visible(message)}", soft_wrap=True)
    try:
        app()
    except (ValueError, OSError, ImportError) as error:
        err.print(f"Error: {visible(error)}", style="red", soft_wrap=True)
        sys.exit(1)
