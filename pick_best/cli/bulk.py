"""The `tokenize` command."""

from typing import Annotated

import typer

from .console import Output, err, out, visible
from .corpus_options import Column, Corpora, SkipDamaged

app = typer.Typer()


@app.command()
def tokenize(
    tokenizer: Annotated[
        str,
        typer.Argument(metavar="TOK", help="A composite or an ordinary tokenizer, as a Hub id or a folder."),
    ],
    corpora: Corpora,
    output: Output,
    column: Column = None,
    id_column: Annotated[
        str | None,
        typer.Option(help="The column that holds each document's id.", show_default="id, or else FILE:LINE"),
    ] = None,
    eos: Annotated[bool, typer.Option("--eos", help="End each document with the end-of-text token.")] = False,
    eos_token: Annotated[str | None, typer.Option(help="End each document with this token instead.")] = None,
    add_special_tokens: Annotated[
        bool,
        typer.Option(
            "--add-special-tokens",
            help="Add the special tokens that the tokenizer normally adds, such as `<s>` and `</s>`.",
        ),
    ] = False,
    skip_damaged: SkipDamaged = False,
    shard_size: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="MB",
            help="How many MB of the input files go into each shard.",
            show_default="1/64 of the corpus, from 4 to 128",
        ),
    ] = None,
    workers: Annotated[
        int | None, typer.Option(min=1, help="How many processes to run.", show_default="one for each core")
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Start again. An earlier result stays until the new one is complete."),
    ] = False,
) -> None:
    """Tokenize a corpus into Parquet shards of token ids.

    The output folder gets the shards in data/ and their counts in manifest.json. If the command is
    interrupted, run it again to resume. It needs the datatrove extra.
    """
    from rich.progress import MofNCompleteColumn, Progress

    from ..bulk.job import tokenize_corpus
    from ..report.tables import counted

    # The bar has no refresh thread, because a thread could hold a lock at the moment the workers are forked.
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
        lines.append(f"Records that were left out because they have no text: {manifest['empty']:,}.")
    if manifest["skipped"]:
        listing = visible(output / "skipped.jsonl")
        lines.append(
            f"Damaged records or files that were skipped: {manifest['skipped']:,}. {listing} lists them."
        )
    out.print("\n".join(lines), soft_wrap=True)
