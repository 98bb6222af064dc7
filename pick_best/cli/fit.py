"""The commands that trim a tokenizer and fit a model to one."""

from typing import Annotated

import typer

from .console import Force, Output, check_no_model, check_output, out, visible
from .corpus_options import Column, Corpora

app = typer.Typer()


@app.command()
def adapt(
    model: Annotated[str, typer.Argument(help="The pretrained model: a Hub id or a folder.")],
    tokenizer: Annotated[str, typer.Argument(help="The composite, extended, merged or pruned tokenizer.")],
    output: Output,
    base: Annotated[
        str | None,
        typer.Option(help="The tokenizer that the model was trained with.", show_default="the model's"),
    ] = None,
    pad_to_multiple_of: Annotated[
        int | None, typer.Option(help="Round the number of rows up to a multiple of this.")
    ] = None,
    unrelated: Annotated[
        bool, typer.Option("--unrelated", help="Accept a tokenizer that was not made from the model's.")
    ] = False,
    force: Force = False,
) -> None:
    """Give a pretrained model a row for each id of a new tokenizer, and save the two together."""
    check_output(output, force)
    from ..embeddings.adapt import adapt_folder

    done = adapt_folder(
        model, tokenizer, output, base=base, pad_to_multiple_of=pad_to_multiple_of, unrelated=unrelated
    )
    out.print(
        f"Embedding rows: {done.rows_before:,} to {done.rows_after:,}.",
        f"{done.copied:,} tokens have the model's own rows, {done.spelled:,} start from their old pieces, "
        f"and {done.averaged:,} from the mean of all rows.",
        *(["Train the model before you rely on the new tokens."] if done.spelled or done.averaged else []),
        f"Wrote {visible(output)}.",
        sep="\n",
        soft_wrap=True,
    )


@app.command()
def prune(
    tokenizer: Annotated[str, typer.Argument(help="An ordinary tokenizer or a composite.")],
    corpus: Corpora,
    vocab_size: Annotated[int, typer.Option(help="How many ids to keep; for a composite, in all.")],
    output: Output,
    column: Column = None,
    force: Force = False,
) -> None:
    """Remove the tokens that a corpus needs least."""
    check_output(output, force)
    from ..vocabulary.prune import prune

    check_no_model(output)
    pruned = prune(tokenizer, corpus, vocab_size=vocab_size, column=column)
    pruned.save_pretrained(output)
    before, after = pruned.summary.size_before, pruned.summary.size_after
    out.print(
        f"Removed {before - after:,} tokens: {before:,} to {after:,}.",
        *pruned.summary.notes,
        *(["The ids have changed; `pick-best adapt` fits a model to them."] if after < before else []),
        f"Wrote {visible(output)}.",
        sep="\n",
        soft_wrap=True,
    )
