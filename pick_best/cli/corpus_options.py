"""How every command takes a corpus."""

from typing import Annotated

import typer

Corpora = Annotated[
    list[str],
    typer.Argument(
        metavar="CORPUS...",
        help="Text, JSON, CSV, TSV, Parquet, Arrow or source files, compressed or not; folders; globs; "
        "or Hub datasets as hf:OWNER/NAME[:CONFIG[:SPLIT]].",
        show_default=False,
    ),
]
Column = Annotated[
    str | None,
    typer.Option("--column", help="The column that holds the text or the conversation.", show_default="text"),
]
