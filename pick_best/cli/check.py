"""The commands that inspect tokenizers: `overlap` and `verify`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from .console import Force, claim_output, out, say, table, visible
from .corpus_options import Column

app = typer.Typer()


@app.command()
def overlap(
    tokenizers: Annotated[
        list[str],
        typer.Argument(help="The tokenizers, as Hub ids or folders. A composite counts as its members."),
    ],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="Write the counts and the union of the vocabularies to this folder, as JSON.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Count the tokens that vocabularies have in common.

    Each pair is compared in two ways: by the tokens' spelling, and by the bytes that they decode to.
    """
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
    say(f"The joint vocabulary has {len(joint.token2id):,} spellings.")
    if output:
        say(f"Wrote {output}.")


@app.command()
def verify(
    tokenizer: Annotated[str, typer.Argument(help="The tokenizer to check, as a Hub id or a folder.")],
    base: Annotated[
        str | None,
        typer.Option(
            help="The tokenizer that it was made from. Without this or --gguf, the only check is for tokens "
            "that can never be produced."
        ),
    ] = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(help="A corpus to check, besides the built-in samples. The option may be repeated."),
    ] = None,
    column: Column = None,
    gguf: Annotated[
        Path | None, typer.Option(help="Also check that llama.cpp gives the same ids with this GGUF file.")
    ] = None,
    show: Annotated[int, typer.Option(min=0, help="How many failures to list for each check.")] = 10,
) -> None:
    """Check an extended or merged tokenizer against its base.

    It looks for ids that moved, tokens that can never be produced, texts that need more tokens than before,
    and texts that no longer decode correctly. The exit status is 1 if it finds any.
    """
    from ..vocabulary.tools.verify import verify

    verdict = verify(tokenizer, base, corpus=corpus or None, column=column, gguf=gguf)
    for check in verdict.checks.values():
        if check.failed:
            say(f"FAILED  {check.promise}: {check.failed:,} of {check.checked:,} fail this check.")
        else:
            say(f"ok      {check.promise} ({check.checked:,} checked).")
        for offender in check.offenders[:show]:
            say(f"          {offender}")
    if not verdict.ok:
        raise typer.Exit(1)
