"""The arguments and options with which commands take a corpus."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

Corpora = Annotated[
    list[str],
    typer.Argument(
        metavar="CORPUS...",
        help="The text to read: files (text, JSON, CSV, TSV, Parquet, Arrow or source code, which may be "
        "compressed), folders, glob patterns, or Hub datasets written as hf:OWNER/NAME[:CONFIG[:SPLIT]].",
        show_default=False,
    ),
]
Column = Annotated[
    str | None,
    typer.Option("--column", help="The column that holds the text or the conversation.", show_default="text"),
]

SkipDamaged = Annotated[
    bool,
    typer.Option("--skip-damaged", help="Skip the records and files that cannot be read, and list them."),
]


class ManyCorpora(TyperCommand):
    """A command that reads `--corpus a b` as `--corpus a --corpus b`, and `--keep a b` in the same way.

    Typer has no option that takes any number of values.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option in ("--corpus", "--keep") and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)
