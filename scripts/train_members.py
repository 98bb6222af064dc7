"""Train one member for each language, compose them with a primary, and save or publish the result.

    python scripts/train_members.py answerdotai/ModernBERT-base fr.jsonl de.jsonl nl.jsonl -o european

Add `--push USER/REPO` to upload it as well.
"""

from typing import Annotated

import typer

from pick_best import PickBestTokenizer, train
from pick_best.cli.console import Force, Output, claim_output, visible
from pick_best.cli.corpus_options import Column


def main(
    primary: Annotated[
        str, typer.Argument(help="The model's own tokenizer, whose settings the members get.")
    ],
    corpora: Annotated[list[str], typer.Argument(help="One corpus for each language.")],
    output: Output,
    vocab_size: Annotated[int, typer.Option(help="The size of each member.")] = 32_000,
    column: Column = None,
    push: Annotated[str | None, typer.Option(help="A Hub repo to upload to.")] = None,
    force: Force = False,
) -> None:
    with claim_output(output, force, inputs=[primary], corpora=corpora):
        members = []
        for corpus in corpora:
            members.append(member := train(primary, corpus, vocab_size=vocab_size, column=column))
            print(f"{corpus}: {len(member):,} tokens")
        tok = PickBestTokenizer([primary, *members])
        tok.save_pretrained(output)
    print(f"{output}: {len(tok):,} ids")
    if push:
        tok.push_to_hub(push)


if __name__ == "__main__":
    try:
        typer.run(main)
    except (OSError, ValueError) as error:
        raise SystemExit(f"Error: {visible(error)}") from None
