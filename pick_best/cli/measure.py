"""The `compare` command."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.text import Text
from typer.core import TyperCommand

from .console import Force, claim_file, err, out, table, visible
from .corpus_options import Column

if TYPE_CHECKING:
    from ..report.results import Comparison

app = typer.Typer()


class _ManyCorpora(TyperCommand):
    """Reads `--corpus a b` as `--corpus a --corpus b`, since an option cannot take any number of values."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        spread: list[str] = []
        option = None
        for argument in args:
            if argument.startswith("-"):
                option = argument.partition("=")[0]
            elif option == "--corpus" and spread[-1] != option:
                spread.append(option)
            spread.append(argument)
        return super().parse_args(ctx, spread)


@app.command(cls=_ManyCorpora)
def compare(
    tokenizers: Annotated[
        list[str], typer.Argument(metavar="TOK...", help="Hub ids or folders. Savings are against the first.")
    ],
    corpus: Annotated[
        list[str],
        typer.Option(
            metavar="CORPUS...", help="Files, folders, globs or hf:OWNER/NAME; each is measured apart."
        ),
    ],
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the figures as JSON.")] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a page with charts and samples.")
    ] = None,
    column: Column = None,
    max_documents: Annotated[
        int | None, typer.Option(min=1, help="Read only the first of each corpus.", show_default="all")
    ] = None,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Count and list damaged records and files, and go on.")
    ] = False,
    force: Force = False,
) -> None:
    """See what each tokenizer spends on your text, and which members earn their ids."""
    if json and html and json.resolve() == html.resolve():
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
        for column in listing.columns[1:]:  # On a narrow terminal the names fold, and never the figures.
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
