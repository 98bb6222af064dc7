"""How every command takes a corpus."""

from typing import Annotated

import typer

Corpora = Annotated[
    list[str],
    typer.Argument(
        metavar="CORPUS...",
        help="Text, JSON Lines, CSV, TSV or Parquet files, compressed or not; folders; globs; "
        "or Hub datasets as hf:OWNER/NAME[:CONFIG[:SPLIT]].",
        show_default=False,
    ),
]
Column = Annotated[
    str | None, typer.Option("--column", help="The column that holds the text.", show_default="text")
]
