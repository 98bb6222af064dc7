"""The `tokenize` command."""

from typing import Annotated

import typer

from .console import Force, Output, err, out, visible
from .corpus_options import Column, Corpora

app = typer.Typer()


@app.command()
def tokenize(
    tokenizer: Annotated[
        str, typer.Argument(metavar="TOK", help="A Hub id or a folder; composite or ordinary.")
    ],
    corpora: Corpora,
    output: Output,
    column: Column = None,
    id_column: Annotated[
        str | None, typer.Option(help="The column of document ids.", show_default="id, or else FILE:LINE")
    ] = None,
    eos: Annotated[bool, typer.Option("--eos", help="End each document with the end-of-text token.")] = False,
    eos_token: Annotated[str | None, typer.Option(help="End each document with this token.")] = None,
    add_special_tokens: Annotated[
        bool,
        typer.Option("--add-special-tokens", help="Apply the tokenizer's template, such as <s> and </s>."),
    ] = False,
    skip_damaged: Annotated[
        bool, typer.Option("--skip-damaged", help="Count and list damaged records and files, and go on.")
    ] = False,
    shard_size: Annotated[
        int | None, typer.Option(min=1, metavar="MB", help="Input for each shard.", show_default="4 to 128")
    ] = None,
    workers: Annotated[int | None, typer.Option(min=1, help="Processes.", show_default="every core")] = None,
    force: Force = False,
) -> None:
    """Tokenize a corpus into Parquet shards. Run it again to resume."""
    from rich.progress import MofNCompleteColumn, Progress

    from ..bulk.job import tokenize_corpus
    from ..report.tables import counted

    # No refresh thread: the workers are forked, and a thread could hold a lock at that moment.
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=err, auto_refresh=False, transient=True, disable=not err.is_terminal
    ) as bar:
        task = bar.add_task("Tokenizing", total=None)

        def show(done: int, total: int) -> None:
            if bar.disable and done > bar.tasks[0].completed:
                err.print(f"{done} of {total} shards")
            bar.update(task, completed=done, total=total, refresh=True)

        manifest = tokenize_corpus(
            tokenizer,
            corpora,
            output,
            workers=workers,
            progress=show,
            column=column,
            id_column=id_column,
            eos=eos if eos_token is None else eos_token,
            add_special_tokens=add_special_tokens,
            skip_damaged=skip_damaged,
            shard_size=shard_size and shard_size * 1_000_000,
            force=force,
        )
    counts = (counted(manifest[f"{noun}s"], noun) for noun in ("document", "token"))
    lines = [f"{visible(output)}: {', '.join(counts)}."]
    if manifest["empty"]:
        lines.append(f"Records with no text, left out: {manifest['empty']:,}.")
    if manifest["skipped"]:
        listing = visible(output / "skipped.jsonl")
        lines.append(f"Damaged records or files, skipped: {manifest['skipped']:,}. {listing} lists them.")
    out.print("\n".join(lines), soft_wrap=True)
