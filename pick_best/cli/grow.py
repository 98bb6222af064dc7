"""The commands that make a vocabulary: `extend`, `merge`, `train` and `prune`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import Force, Output, claim_output, out, say, visible
from .corpus_options import Column, Corpora
from .summary import print_summary

if TYPE_CHECKING:
    from ..vocabulary.grown import GrownTokenizer

app = typer.Typer()

_CHOSEN = "chosen from the corpus"

_SOURCES = "as a Hub id, a folder or a SentencePiece .model file"

MaxLength = Annotated[int, typer.Option(help="The most characters that a new token may have.")]
Marks = Annotated[
    bool,
    typer.Option(
        help="Change the split pattern if it cuts the new words at combining marks, such as Hindi's vowel signs."
    ),
]
Keep = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CORPUS", help="A corpus whose texts must keep their ids. The option may be repeated."
    ),
]
LlamaCpp = Annotated[
    bool,
    typer.Option(
        "--llama-cpp", help="Make a tokenizer that llama.cpp can run, even if it saves fewer tokens."
    ),
]


@app.command()
def extend(
    base: Annotated[str, typer.Argument(help=f"The tokenizer to extend, {_SOURCES}.")],
    corpus: Corpora,
    output: Output,
    new_tokens: Annotated[
        int | None, typer.Option(help="How many tokens to learn.", show_default=_CHOSEN)
    ] = None,
    column: Column = None,
    max_token_length: MaxLength = 32,
    symbols: Annotated[
        Path | None,
        typer.Option(
            help="A file of strings that must each be one token, with one on each line or as a JSON list. "
            "They are added on top of --new-tokens."
        ),
    ] = None,
    keep: Keep = None,
    marks: Marks = True,
    llama_cpp: LlamaCpp = False,
    force: Force = False,
) -> None:
    """Learn new tokens from a corpus, and add them to a tokenizer.

    The existing tokens keep their ids, and the result is an ordinary tokenizer. The command prints how many
    tokens it saves on documents that were held out from training.
    """
    with claim_output(output, force, inputs=[base, symbols], corpora=[*corpus, *(keep or ())]):
        from ..vocabulary.tools.extend import extend

        tokenizer = extend(
            base,
            corpus,
            new_tokens=new_tokens,
            column=column,
            max_token_length=max_token_length,
            symbols=symbols or (),
            keep=keep or None,
            marks=marks,
            llama_cpp=llama_cpp,
        )
        _save(tokenizer, output)


@app.command()
def merge(
    base: Annotated[
        str,
        typer.Argument(
            help="The tokenizer whose ids stay. Of a composite, these are the ids of its primary."
        ),
    ],
    output: Output,
    donors: Annotated[list[str] | None, typer.Argument(help="The tokenizers to take tokens from.")] = None,
    new_tokens: Annotated[
        int | None, typer.Option(help="Add at most this many tokens.", show_default="no limit")
    ] = None,
    keep: Keep = None,
    column: Column = None,
    marks: Marks = True,
    llama_cpp: LlamaCpp = False,
    force: Force = False,
) -> None:
    """Add the tokens of other tokenizers to a base tokenizer.

    It needs no corpus, and the result is an ordinary tokenizer. Given only a composite, it adds the tokens
    of the other members to the primary.
    """
    with claim_output(output, force, inputs=[base, *(donors or ())], corpora=keep or ()):
        from ..vocabulary.tools.merge import merge

        tokenizer = merge(
            base,
            *donors or (),
            new_tokens=new_tokens,
            keep=keep or None,
            column=column,
            marks=marks,
            llama_cpp=llama_cpp,
        )
        _save(tokenizer, output, from_corpus=False)


@app.command()
def train(
    template: Annotated[str, typer.Argument(help=f"The tokenizer to copy the settings from, {_SOURCES}.")],
    corpus: Corpora,
    output: Output,
    vocab_size: Annotated[
        int | None, typer.Option(help="The size of the new vocabulary.", show_default=_CHOSEN)
    ] = None,
    column: Column = None,
    max_token_length: MaxLength = 32,
    marks: Marks = True,
    llama_cpp: LlamaCpp = False,
    force: Force = False,
) -> None:
    """Train a new tokenizer on a corpus.

    It gets the algorithm, normalization, split pattern and special tokens of the template, but its own ids.
    """
    with claim_output(output, force, inputs=[template], corpora=corpus):
        from ..vocabulary.tools.train import train

        tokenizer = train(
            template,
            corpus,
            vocab_size=vocab_size,
            column=column,
            max_token_length=max_token_length,
            marks=marks,
            llama_cpp=llama_cpp,
        )
        _save(tokenizer, output, grown=False)


@app.command()
def prune(
    tokenizer: Annotated[str, typer.Argument(help=f"A composite or an ordinary tokenizer, {_SOURCES}.")],
    corpus: Corpora,
    vocab_size: Annotated[
        int, typer.Option(help="How many ids to keep. For a composite, this is the total over all members.")
    ],
    output: Output,
    column: Column = None,
    force: Force = False,
) -> None:
    """Remove the tokens that a corpus needs least.

    The remaining tokens get new ids, so run `adapt` on the model afterwards. In a composite, the primary
    keeps all its tokens.
    """
    with claim_output(output, force, inputs=[tokenizer], corpora=corpus):
        from ..vocabulary.tools.prune import prune

        pruned = prune(tokenizer, corpus, vocab_size=vocab_size, column=column)
        pruned.save_pretrained(output)
    before, after = pruned.summary.size_before, pruned.summary.size_after
    out.print(
        f"Removed {before - after:,} tokens: {before:,} to {after:,}.",
        *pruned.summary.notes,
        *(
            ["The ids have changed; run `pick-best adapt` to match a model to them."]
            if after < before
            else []
        ),
        f"Wrote {visible(output)}.",
        sep="\n",
        soft_wrap=True,
    )


def _save(tokenizer: "GrownTokenizer", output: Path, *, grown: bool = True, from_corpus: bool = True) -> None:
    tokenizer.save_pretrained(output)
    print_summary(tokenizer.summary, grown=grown, from_corpus=from_corpus)
    say(f"Wrote {output}.")
