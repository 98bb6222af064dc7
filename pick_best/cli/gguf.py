"""The `gguf` command."""

from pathlib import Path
from typing import Annotated

import typer

from .console import Force, claim_file, err, say

app = typer.Typer()


@app.command()
def gguf(
    model: Annotated[Path, typer.Argument(help="A folder with a model and its ordinary tokenizer.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The GGUF file to write.")],
    converter: Annotated[
        Path | None,
        typer.Option(help="The path of llama.cpp's convert_hf_to_gguf.py.", show_default="from the PATH"),
    ] = None,
    outtype: Annotated[str, typer.Option(help="The type of the weights, such as f16 or q8_0.")] = "auto",
    pre_tokenizer: Annotated[
        str | None,
        typer.Option(
            help="llama.cpp's name for the split pattern, which is tokenizer.ggml.pre in a GGUF file of the "
            "original model.",
            show_default="detected",
        ),
    ] = None,
    vocab_only: Annotated[bool, typer.Option("--vocab-only", help="Leave out the weights.")] = False,
    allow_other_ids: Annotated[
        bool, typer.Option("--allow-other-ids", help="Write the file even if some ids differ.")
    ] = False,
    force: Force = False,
) -> None:
    """Convert a model to a GGUF file for llama.cpp.

    The file is written only if llama.cpp gives the same ids as the tokenizer does. The command needs
    llama.cpp's converter, and its llama-tokenize on the PATH.
    """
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
    say(f"Some ids differ: {difference}." if difference else "llama.cpp gives the same ids.")
    say(f"Wrote {output}.")
