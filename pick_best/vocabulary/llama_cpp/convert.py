"""Convert a model for llama.cpp with llama.cpp's own converter, and keep the result only if its ids are right."""

import os
import subprocess
import sys
from pathlib import Path

from ...runtime.members.sources import load_tokenizer
from ...runtime.storage.folder import staged
from ..editing.marks import has_marks_pattern
from ..samples import SAMPLES
from .compare import differences, find_program, ordinary_spec
from .patterns import pre_tokenizer_name

_RUNNER = Path(__file__).with_name("run_converter.py")


def to_gguf(
    model: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    converter: str | os.PathLike[str] | None = None,
    outtype: str = "auto",
    pre_tokenizer: str | None = None,
    vocab_only: bool = False,
    allow_other_ids: bool = False,
) -> str | None:
    """Convert a model to a GGUF file, and check that llama.cpp gives the same ids with it.

    This runs llama.cpp's own converter, and needs its `llama-tokenize` on the PATH. If the ids differ, it
    raises a ValueError and writes nothing.

    Args:
        model: A folder with a model and its ordinary tokenizer.
        output: The file to write. Its name must end in `.gguf`.
        converter: The path of llama.cpp's convert_hf_to_gguf.py, if that is not on the PATH.
        outtype: The type of the weights, such as `f16` or `q8_0`.
        pre_tokenizer: llama.cpp's name for the split pattern, which is `tokenizer.ggml.pre` in a GGUF file
            of the original model. Common patterns are detected.
        vocab_only: Leave out the weights.
        allow_other_ids: Write the file even if some ids differ.

    Returns:
        None if the ids are the same. Otherwise, with `allow_other_ids`, a description of the first difference.
    """
    folder, output = Path(model), Path(output)
    if output.suffix != ".gguf":  # Any other name could be one of the model's own files.
        raise ValueError(f"{output} is not the name of a GGUF file; end it with .gguf.")
    if not (folder / "config.json").is_file():
        raise ValueError(f"{folder} is not a folder with a model; pass one that `pick-best adapt` wrote.")
    script = Path(converter or find_program("convert_hf_to_gguf.py")).resolve()
    if not script.is_file():
        raise FileNotFoundError(f"{converter} is not a file; pass llama.cpp's convert_hf_to_gguf.py.")
    find_program("llama-tokenize")
    spec = ordinary_spec(load_tokenizer(folder))
    if has_marks_pattern(spec):
        raise ValueError(
            f"The tokenizer in {folder} keeps combining marks in words by a pattern that llama.cpp does not "
            "have; make the tokenizer again with --llama-cpp, and adapt the model to that."
        )

    with staged(output.parent) as stage:
        file, name = stage / "model.gguf", pre_tokenizer or pre_tokenizer_name(spec) or ""
        options = ["--outfile", str(file), f"--outtype={outtype}", *(["--vocab-only"] if vocab_only else [])]
        _run([sys.executable, str(_RUNNER), str(script), name, str(folder.resolve()), *options])
        difference = next(filter(None, differences(spec, file, SAMPLES)), None)
        if difference and not allow_other_ids:
            raise ValueError(
                f"llama.cpp would give other ids, so nothing was written: {difference}. If it does that with the "
                "original model too, or you have no such text, pass --allow-other-ids. Otherwise name the "
                "right pattern with --pre-tokenizer, or make the tokenizer again with --llama-cpp."
            )
        file.rename(stage / output.name)
    return difference


def _run(command: list[str]) -> None:
    run = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if not run.returncode:
        return
    cause = (run.stderr.strip().splitlines() or [f"exit status {run.returncode}"])[-1]
    if "pre-tokenizer was not recognized" in cause:
        raise ValueError(
            "llama.cpp's converter does not know this tokenizer; pass --pre-tokenizer with the value of "
            "tokenizer.ggml.pre in a GGUF file of the original model."
        )
    raise ValueError(
        f"llama.cpp's converter failed ({cause}); check that it converts the original model in this Python."
    )
