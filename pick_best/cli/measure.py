"""The `compare` command."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from .console import Force, claim_file, err, out, table, visible
from .corpus_options import Column, ManyCorpora, SkipDamaged

if TYPE_CHECKING:
    from ..report.comparison import Comparison

app = typer.Typer()


@app.command(cls=ManyCorpora)
def compare(
    tokenizers: Annotated[
        list[str],
        typer.Argument(
            metavar="TOK...",
            help="The tokenizers, as Hub ids or folders. Savings are relative to the first one.",
        ),
    ],
    corpus: Annotated[
        list[str],
        typer.Option(
            metavar="CORPUS...",
            help="The corpora: files, folders, glob patterns or hf:OWNER/NAME. Each one is measured separately.",
        ),
    ],
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results to this JSON file.")
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Write an HTML page with charts and two sample sentences from each corpus."
        ),
    ] = None,
    column: Column = None,
    max_documents: Annotated[
        int | None,
        typer.Option(
            min=1, help="Read at most this many documents from the start of each corpus.", show_default="all"
        ),
    ] = None,
    skip_damaged: SkipDamaged = False,
    force: Force = False,
) -> None:
    """Count the tokens that each tokenizer needs for your text.

    The command prints a table for each corpus. For a composite, it also shows how many tokens each member
    saves and how many ids it adds.
    """
    if json and html and os.path.realpath(json) == os.path.realpath(html):
        raise ValueError(f"--json and --html both name {json}; give each a file of its own.")
    with ExitStack() as claims:
        for output in filter(None, (json, html)):
            claims.enter_context(claim_file(output, force, inputs=tokenizers, corpora=corpus))
        from ..report import measure
        from ..runtime.storage.folder import staged

        with err.status("Loading the tokenizers") as status:
            result = measure.compare(
                tokenizers,
                corpus,
                column=column,
                skip_damaged=skip_damaged,
                max_documents=max_documents,
                progress=lambda name, done: status.update(Text(f"{visible(name)}: {done:,} documents")),
            )
        _print(result)
        for path, render in ((json, result.to_json), (html, result.to_html)):
            if path:
                with staged(path.parent) as stage:
                    (stage / path.name).write_text(render(), encoding="utf-8")
                out.print(f"Wrote {visible(path)}.", soft_wrap=True)


def _print(result: "Comparison") -> None:
    from ..report.tables import all_tables, verdict

    for title, headers, rows in all_tables(result):
        listing = table(*headers)
        listing.show_edge, listing.padding = False, (0, int(out.width >= 110))
        for column in listing.columns[1:]:  # On a narrow terminal the names wrap, and the numbers do not.
            column.header, column.no_wrap = "\n".join(str(column.header).rsplit(" ", 1)), True
        for row in rows:
            listing.add_row(*map(visible, row))
        out.print(visible(title), style="bold", soft_wrap=True)
        out.print(listing, "")
    out.print(visible(verdict(result.total)), soft_wrap=True)
    for corpus in result.corpora:
        for damage in corpus.damage:
            err.print(f"Skipped {visible(damage)}", soft_wrap=True)
        if unlisted := corpus.skipped - len(corpus.damage):
            err.print(f"Skipped {unlisted:,} more in {visible(corpus.name)}.", soft_wrap=True)
