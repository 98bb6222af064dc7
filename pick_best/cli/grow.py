"""The commands that make and inspect ordinary tokenizers."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from .console import Force, Output, claim_file, claim_output, err, out, table, visible
from .corpus_options import Column, Corpora

if TYPE_CHECKING:
    from ..vocabulary.grown import GrownTokenizer
    from ..vocabulary.summary import Summary

app = typer.Typer()

_CHOSEN = "chosen from the corpus"

Base = Annotated[str, typer.Argument(help="A Hub id, a folder or a SentencePiece .model file.")]
MaxLength = Annotated[int, typer.Option(help="The longest new token, in characters.")]
Marks = Annotated[
    bool, typer.Option(help="Change the split pattern if it cuts the new words at combining marks.")
]
Keep = Annotated[list[str] | None, typer.Option(help="A corpus whose ids must not change. May be repeated.")]
LlamaCpp = Annotated[
    bool, typer.Option("--llama-cpp", help="Make the result fit llama.cpp, even if that costs tokens.")
]


@app.command()
def extend(
    base: Base,
    corpus: Corpora,
    output: Output,
    new_tokens: Annotated[
        int | None, typer.Option(help="How many tokens to learn.", show_default=_CHOSEN)
    ] = None,
    column: Column = None,
    max_token_length: MaxLength = 32,
    symbols: Annotated[
        Path | None, typer.Option(help="A file of symbols to keep whole: one on each line, or a JSON list.")
    ] = None,
    keep: Keep = None,
    marks: Marks = True,
    llama_cpp: LlamaCpp = False,
    force: Force = False,
) -> None:
    """Add tokens learned from a corpus to a tokenizer, leaving every id in place."""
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
    base: Annotated[str, typer.Argument(help="The tokenizer whose ids stay, or a composite to flatten.")],
    output: Output,
    donors: Annotated[list[str] | None, typer.Argument(help="The tokenizers to take tokens from.")] = None,
    new_tokens: Annotated[int | None, typer.Option(help="Add at most this many tokens.")] = None,
    keep: Keep = None,
    column: Column = None,
    marks: Marks = True,
    llama_cpp: LlamaCpp = False,
    force: Force = False,
) -> None:
    """Fold other tokenizers' tokens into a base, with no corpus."""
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
    template: Base,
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
    """Train a new tokenizer in a template's style."""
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
def overlap(
    tokenizers: Annotated[list[str], typer.Argument(help="Hub ids or folders.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A folder for the counts and the joint mapping.")
    ] = None,
    force: Force = False,
) -> None:
    """Count the tokens that vocabularies share, by spelling and by bytes."""
    files = ("vocab_info.json", "token2id.json", "id2token.json")
    with claim_output(output, force, inputs=tokenizers, writes=files) if output else nullcontext():
        from ..vocabulary.tools.joint import joint_vocabulary

        joint = joint_vocabulary(tokenizers)
        if output:
            joint.save(output)
    names = list(joint.vocab_length)
    sizes, pairs = (
        table("Tokenizer", "Tokens"),
        table("Tokenizer", "With", "Same spelling", "Same bytes", text_columns=2),
    )
    for index, a in enumerate(names):
        sizes.add_row(visible(a), f"{joint.vocab_length[a]:,}")
        for b in names[index + 1 :]:
            pairs.add_row(
                visible(a), visible(b), f"{joint.common_tokens[a][b]:,}", f"{joint.common_bytes[a][b]:,}"
            )
    out.print(sizes, *([pairs] if pairs.rows else []))
    _say(f"The joint vocabulary has {len(joint.token2id):,} spellings.")
    if output:
        _say(f"Wrote {output}.")


@app.command()
def verify(
    tokenizer: Annotated[str, typer.Argument(help="The tokenizer to check.")],
    base: Annotated[
        str | None,
        typer.Option(help="What it grew from. Without this or --gguf, only dead tokens are looked for."),
    ] = None,
    corpus: Annotated[list[str] | None, typer.Option(help="More text to check on. May be repeated.")] = None,
    column: Column = None,
    gguf: Annotated[
        Path | None, typer.Option(help="A GGUF file, from which llama.cpp must give the same ids.")
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="How many offenders to list for each promise.")] = 10,
) -> None:
    """Look for moved ids, dead tokens, longer text and lost text. Exits with 1 if there are any."""
    from ..vocabulary.tools.verify import verify

    verdict = verify(tokenizer, base, corpus=corpus or None, column=column, gguf=gguf)
    for check in verdict.checks.values():
        if check.failed:
            _say(f"FAILED  {check.promise}: {check.failed:,} of {check.checked:,} break this.")
        else:
            _say(f"ok      {check.promise} ({check.checked:,} checked).")
        for offender in check.offenders[:show]:
            _say(f"          {offender}")
    if not verdict.ok:
        raise typer.Exit(1)


@app.command()
def gguf(
    model: Annotated[Path, typer.Argument(help="A folder with a model and its ordinary tokenizer.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GGUF file to write.")],
    converter: Annotated[
        Path | None, typer.Option(help="llama.cpp's convert_hf_to_gguf.py.", show_default="from the PATH")
    ] = None,
    outtype: Annotated[str, typer.Option(help="The type of the weights, such as f16 or q8_0.")] = "auto",
    pre_tokenizer: Annotated[
        str | None, typer.Option(help="llama.cpp's name for the split pattern.", show_default="found")
    ] = None,
    vocab_only: Annotated[bool, typer.Option("--vocab-only", help="Leave out the weights.")] = False,
    allow_other_ids: Annotated[
        bool, typer.Option("--allow-other-ids", help="Write the file even if some ids differ.")
    ] = False,
    force: Force = False,
) -> None:
    """Convert a model for llama.cpp, and check that it gives the same ids there."""
    with claim_file(output, force, inputs=[model, converter]):
        from ..vocabulary.llama_cpp.convert import to_gguf

        with err.status("Converting"):
            difference = to_gguf(
                model,
                output,
                converter=converter,
                outtype=outtype,
                pre_tokenizer=pre_tokenizer,
                vocab_only=vocab_only,
                allow_other_ids=allow_other_ids,
            )
    _say(f"Some ids differ: {difference}." if difference else "llama.cpp gives the same ids.")
    _say(f"Wrote {output}.")


def _save(tokenizer: "GrownTokenizer", output: Path, *, grown: bool = True, from_corpus: bool = True) -> None:
    tokenizer.save_pretrained(output)
    print_summary(tokenizer.summary, grown=grown, from_corpus=from_corpus)
    _say(f"Wrote {output}.")


def print_summary(summary: "Summary", *, grown: bool = True, from_corpus: bool = True) -> None:
    """`grown` is false for a tokenizer that was trained anew."""
    if summary.curve:
        _print_curve(summary, "New tokens" if grown else "Vocabulary")
    before, after = summary.size_before, summary.size_after
    _say(
        f"Added {after - before:,} tokens: {before:,} to {after:,}."
        if grown
        else f"Trained {after:,} tokens."
    )
    if gain := summary.gain:
        change = gain.tokens_after / max(gain.tokens_before, 1) - 1
        _say(
            f"Held-out documents ({gain.documents:,}): {gain.tokens_before:,} tokens before, "
            f"{gain.tokens_after:,} now ({change:+.1%})."
        )
        if gain.unknown_before or gain.unknown_after:
            _say(
                f"Unknown tokens, which lose text: {gain.unknown_before:,} before, {gain.unknown_after:,} now."
            )
    elif from_corpus:
        _say("The gain was not measured: no document could be held out from training.")
    for line in summary.notes:
        _say(line)


def _print_curve(summary: "Summary", size: str) -> None:
    text = "Held-out tokens" if summary.gain else "Tokens, not held out"
    curve = table(size, text, "Change", "Rarest token occurs", "", text_columns=0)
    for previous, point in zip([None, *summary.curve], summary.curve, strict=False):
        curve.add_row(
            f"{point.size:,}",
            f"{point.tokens:,}",
            f"{point.tokens / max(previous.tokens, 1) - 1:+.1%}" if previous else "",
            "" if point.rarest is None else f"{point.rarest:,}",
            "chosen" if point.chosen else "",
        )
    out.print(curve)


def _say(line: str) -> None:
    out.print(visible(line), soft_wrap=True)
