"""The commands that trim a tokenizer, fit a model to one, and measure the result."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import MODEL, Force, Output, claim_file, claim_output, err, out, table, visible
from .corpus_options import Column, Corpora
from .grow import LlamaCpp, print_summary
from .measure import _ManyCorpora

if TYPE_CHECKING:
    from ..evaluation.results import Evaluation
    from ..training.trainer import Training

app = typer.Typer()

Device = Annotated[
    str | None, typer.Option(help="Such as cpu, cuda:1 or mps.", show_default="a GPU if there is one")
]


@app.command(cls=_ManyCorpora)
def adapt(
    model: Annotated[str, typer.Argument(help="The pretrained model: a Hub id or a folder.")],
    output: Output,
    tokenizer: Annotated[
        str | None,
        typer.Argument(
            help="The composite, extended, merged or pruned tokenizer.", show_default="made from --corpus"
        ),
    ] = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CORPUS...", help="Text in the new language, on which the new rows are trained."
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="CORPUS...", help="Text to protect, besides the model's own samples."),
    ] = None,
    column: Column = None,
    composite: Annotated[
        bool,
        typer.Option("--composite", help="Make a composite with a member for each corpus, not an extension."),
    ] = False,
    new_tokens: Annotated[
        int | None,
        typer.Option(min=1, help="How many tokens the extension adds.", show_default="chosen"),
    ] = None,
    vocab_size: Annotated[
        int | None,
        typer.Option(min=1, help="The size of each new member of a composite.", show_default="chosen"),
    ] = None,
    llama_cpp: LlamaCpp = False,
    train_tokens: Annotated[
        int | None, typer.Option(min=1, help="How many tokens to train on.", show_default="50,000")
    ] = None,
    seed: Annotated[int, typer.Option(help="Decides the samples, the held-out text and the order.")] = 0,
    device: Device = None,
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
    """Give a pretrained model new tokens, train their rows on a corpus, and save it with its tokenizer."""
    corpora = [*(corpus or ()), *(keep or ())]
    with claim_output(output, force, inputs=[model, tokenizer, base], corpora=corpora, writes=MODEL):
        from ..training.adapt import TrainedAdaptation, adapt_model
        from ..training.resume import resume_file

        try:
            result = adapt_model(
                model,
                tokenizer,
                corpus=corpus or None,
                keep=keep or None,
                column=column,
                composite=composite,
                new_tokens=new_tokens,
                vocab_size=vocab_size,
                llama_cpp=llama_cpp,
                train_tokens=train_tokens,
                seed=seed,
                device=device,
                base=base,
                pad_to_multiple_of=pad_to_multiple_of,
                unrelated=unrelated,
                output=output,
            )
        except KeyboardInterrupt:
            if corpus and resume_file(output).exists():
                err.print(
                    f"Stopped. The same command goes on from {visible(resume_file(output))}.", soft_wrap=True
                )
            raise
    done = result.adaptation
    trained = done if isinstance(done, TrainedAdaptation) else None
    for summary in trained.summaries if trained else ():
        print_summary(summary, grown=not composite)
    out.print(
        f"Embedding rows: {done.rows_before:,} to {done.rows_after:,}.",
        f"{done.copied:,} tokens have the model's own rows, {done.spelled:,} start from their old pieces, "
        f"and {done.averaged:,} from the mean of all rows.",
        sep="\n",
        soft_wrap=True,
    )
    if trained:
        _print_training(trained.training)
        _print_evaluation(trained.evaluation, "On held-out text")
    elif done.spelled or done.averaged:
        out.print(
            "The new rows are not trained. To train them, run this same command with --corpus and --force.",
            soft_wrap=True,
        )
    out.print(f"Wrote {visible(output)}.", soft_wrap=True)


@app.command(cls=_ManyCorpora)
def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(metavar="MODEL...", help="Hub ids or folders. Changes are against the first."),
    ],
    corpus: Annotated[
        list[str],
        typer.Option(metavar="CORPUS...", help="Text that no model was trained on. Each is measured apart."),
    ],
    json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the figures as JSON.")] = None,
    column: Column = None,
    excerpts: Annotated[int, typer.Option(min=1, help="How many documents of each corpus to draw.")] = 40,
    characters: Annotated[int, typer.Option(min=1, help="How much of each document to read.")] = 500,
    speed: Annotated[bool, typer.Option(help="Time the generation of text.")] = True,
    device: Device = None,
    force: Force = False,
) -> None:
    """Measure models side by side: tokens, bits per byte, and characters generated a second."""
    with claim_file(json, force, inputs=models, corpora=corpus) if json else nullcontext():
        from ..evaluation import measure
        from ..runtime.storage.folder import staged

        result = measure.evaluate(
            models,
            corpus,
            column=column,
            excerpts=excerpts,
            characters=characters,
            speed=speed,
            device=device,
        )
        _print_evaluation(result, None)
        if json:
            with staged(json.parent) as stage:
                (stage / json.name).write_text(result.to_json(), encoding="utf-8")
            out.print(f"Wrote {visible(json)}.", soft_wrap=True)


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
    with claim_output(output, force, inputs=[tokenizer], corpora=corpus):
        from ..vocabulary.tools.prune import prune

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


def _print_training(training: "Training") -> None:
    (_, first), (best_at, best) = training.held_out[0], training.best
    lines = [f"Trained on {training.tokens:,} tokens. Held-out loss: {first:.4g} to {best:.4g}."]
    if training.resumed_at:
        lines.append(f"The first {training.resumed_at:,} were done by an earlier run.")
    if not best_at:
        lines.append(
            "Training did not help, so the rows are as they started. Try a larger corpus or --train-tokens."
        )
    elif best_at < training.tokens:
        lines.append(f"The rows are those after {best_at:,} tokens, which did best.")
    out.print(*lines, sep="\n", soft_wrap=True)


def _print_evaluation(evaluation: "Evaluation", title: str | None) -> None:
    listing = table(*evaluation.headers(), title=title, text_columns=2)
    listing.show_edge, listing.collapse_padding = False, True
    for column in listing.columns[2:]:  # On a narrow terminal the names fold, and never the figures.
        column.header, column.no_wrap = str(column.header).replace(" a ", "\na "), True
    for row in evaluation.cells():
        listing.add_row(*map(visible, row))
    out.print(listing)
