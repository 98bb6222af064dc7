"""The commands for models: `adapt` and `evaluate`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import MODEL, Force, Output, claim_file, claim_output, err, out, table, visible
from .corpus_options import Column, ManyCorpora
from .grow import LlamaCpp
from .summary import print_summary

if TYPE_CHECKING:
    from ..evaluation.results import Evaluation
    from ..training.trainer import Training

app = typer.Typer()

Device = Annotated[
    str | None,
    typer.Option(
        help="The device to run on, such as cpu, cuda:1 or mps.", show_default="a GPU if there is one"
    ),
]


@app.command(cls=ManyCorpora)
def adapt(
    model: Annotated[str, typer.Argument(help="The pretrained model, as a Hub id or a folder.")],
    output: Output,
    tokenizer: Annotated[
        str | None,
        typer.Argument(
            help="The new tokenizer, from build, extend, merge or prune.", show_default="made from --corpus"
        ),
    ] = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CORPUS...",
            help="Text in the new language. The embeddings of the new tokens are trained on it.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CORPUS...",
            help="Text on which the model must not change, besides text that the model generates itself.",
        ),
    ] = None,
    column: Column = None,
    composite: Annotated[
        bool,
        typer.Option(
            "--composite",
            help="Make a composite with a new member for each corpus, instead of extending the model's tokenizer.",
        ),
    ] = False,
    new_tokens: Annotated[
        int | None,
        typer.Option(
            min=1, help="How many tokens to add to the tokenizer.", show_default="chosen from the corpus"
        ),
    ] = None,
    vocab_size: Annotated[
        int | None,
        typer.Option(
            min=1, help="The size of each new member of a composite.", show_default="chosen from the corpus"
        ),
    ] = None,
    llama_cpp: LlamaCpp = False,
    train_tokens: Annotated[
        int | None, typer.Option(min=1, help="How many tokens to train on.", show_default="50,000")
    ] = None,
    seed: Annotated[
        int,
        typer.Option(
            help="The random seed for the generated text, the held-out text and the order of training."
        ),
    ] = 0,
    device: Device = None,
    base: Annotated[
        str | None,
        typer.Option(help="The tokenizer that the model was trained with.", show_default="the model's"),
    ] = None,
    pad_to_multiple_of: Annotated[
        int | None, typer.Option(help="Round the number of embedding rows up to a multiple of this.")
    ] = None,
    unrelated: Annotated[
        bool,
        typer.Option(
            "--unrelated",
            help="Accept a tokenizer that was not made from the model's, and replace the whole vocabulary.",
        ),
    ] = False,
    force: Force = False,
) -> None:
    """Give a pretrained model new tokens, and train their embeddings.

    With --corpus alone, the command learns the tokens too. Without --corpus, the new embeddings are
    initialized but not trained. The model is saved with its new tokenizer. It needs the torch extra.
    """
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
                    f"Stopped. Run the same command to resume from {visible(resume_file(output))}.",
                    soft_wrap=True,
                )
            raise
    done = result.adaptation
    trained = done if isinstance(done, TrainedAdaptation) else None
    for summary in trained.summaries if trained else ():
        print_summary(summary, grown=not composite)
    out.print(
        f"The number of embedding rows went from {done.rows_before:,} to {done.rows_after:,}.",
        f"{done.copied:,} tokens keep their rows, {done.spelled:,} start from the rows of the old tokens in their "
        f"text, and {done.averaged:,} from the mean of all rows.",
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


@app.command(cls=ManyCorpora)
def evaluate(
    models: Annotated[
        list[str],
        typer.Argument(
            metavar="MODEL...",
            help="The models, as Hub ids or folders. Changes are relative to the first one.",
        ),
    ],
    corpus: Annotated[
        list[str],
        typer.Option(
            metavar="CORPUS...",
            help="Text that none of the models was trained on. Each corpus is measured separately.",
        ),
    ],
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the results to this JSON file.")
    ] = None,
    column: Column = None,
    excerpts: Annotated[int, typer.Option(min=1, help="How many documents to sample from each corpus.")] = 40,
    characters: Annotated[
        int, typer.Option(min=1, help="How many characters to read from each document.")
    ] = 500,
    speed: Annotated[bool, typer.Option(help="Measure how fast each model generates text.")] = True,
    device: Device = None,
    force: Force = False,
) -> None:
    """Compare the quality and the speed of models on the same text.

    The command prints token counts, bits per byte (lower is better), and characters generated per second.
    It needs the torch extra.
    """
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


def _print_training(training: "Training") -> None:
    (_, first), (best_at, best) = training.held_out[0], training.best
    lines = [f"Trained on {training.tokens:,} tokens. The held-out loss went from {first:.4g} to {best:.4g}."]
    if training.resumed_at:
        lines.append(f"The run was resumed from a checkpoint at {training.resumed_at:,} tokens.")
    if not best_at:
        lines.append(
            "Training did not help, so the new rows keep their initial values. Try a larger corpus or --train-tokens."
        )
    elif best_at < training.tokens:
        lines.append(f"The held-out loss was lowest after {best_at:,} tokens, so those rows were saved.")
    out.print(*lines, sep="\n", soft_wrap=True)


def _print_evaluation(evaluation: "Evaluation", title: str | None) -> None:
    listing = table(*evaluation.headers(), title=title, text_columns=2)
    listing.show_edge, listing.collapse_padding = False, True
    for column in listing.columns[2:]:  # On a narrow terminal the names wrap, and the numbers do not.
        column.header, column.no_wrap = str(column.header).replace(" per second", "\nper second"), True
    for row in evaluation.cells():
        listing.add_row(*map(visible, row))
    out.print(listing)
