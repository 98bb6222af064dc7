"""Compare a tokenizer's ids with those that `llama-tokenize` gives for a GGUF file."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path

from transformers import PreTrainedTokenizerFast

from ...corpus.batching import batches
from ...runtime.members.config import shell
from ...runtime.members.sources import is_composite
from ...runtime.members.spec import Spec, steps, token_bytes
from ..classes.pipeline import file_spec
from ..editing.spec import backend_of, is_byte_level, is_wordpiece, name_of

_PASSAGE = 200_000
_CONTEXT = 4
_HANGUL = re.compile("[가-힣]")


def find_program(name: str) -> str:
    if path := shutil.which(name):
        return path
    raise FileNotFoundError(
        f"{name} is not on the PATH; install llama.cpp, and add the folder that holds it."
    )


def ordinary_spec(tokenizer: PreTrainedTokenizerFast) -> Spec:
    """Return the spec that llama.cpp has to match. It follows tokenizer.json, and not a class of transformers."""
    if is_composite(tokenizer):
        raise ValueError(
            f"{name_of(tokenizer)!r} is a composite, which llama.cpp cannot run; make an ordinary tokenizer with "
            "`pick-best merge`, and adapt the model to the result."
        )
    return file_spec(tokenizer)


def differences(
    spec: Spec, gguf: Path, samples: Iterable[str], corpus: Iterable[str] = ()
) -> Iterator[str | None]:
    """Yield the first difference in each passage, or None. The vocabulary's own tokens are checked too."""
    if not gguf.is_file():
        raise FileNotFoundError(f"{gguf} is not a file; name a GGUF file.")
    program, backend = find_program("llama-tokenize"), backend_of(**spec)

    def compare(passage: str, *, special: bool) -> str | None:
        backend.encode_special_tokens = not special
        ours, theirs = (
            backend.encode(passage, add_special_tokens=False).ids,
            _tokenize(program, gguf, passage, special),
        )
        if ours == theirs:
            return None
        at = next(at for at, (a, b) in enumerate(zip_longest(ours, theirs)) if a != b)
        near = slice(max(at - _CONTEXT, 0), at + _CONTEXT)
        text = backend.decode(ours[near], skip_special_tokens=False)
        return f"{text!r} is {ours[near]}, and in llama.cpp {theirs[near]}"

    yield from (compare(passage, special=False) for passage in _passages(spec, samples, corpus))
    if separator := next((token["content"] for token in spec["added_tokens"] if token["special"]), None):
        yield compare("".join(separator + token["content"] for token in spec["added_tokens"]), special=True)


def _passages(spec: Spec, samples: Iterable[str], corpus: Iterable[str]) -> Iterator[str]:
    """Join many texts into each passage, because every run of the program loads the vocabulary again.

    The passages avoid the text that llama.cpp reads differently even with the original model: text that is not
    in NFC, and a space at the very start. The built-in texts also avoid runs of spaces for SentencePiece, and
    Hangul for WordPiece.
    """
    composed = [step for step in steps(spec["normalizer"]) if step["type"] == "NFC"]
    normalize = shell(normalizer={"type": "Sequence", "normalizers": composed}).normalizer.normalize_str
    added = {token["id"] for token in spec["added_tokens"]}
    tokens = (
        data.decode(errors="ignore")
        for index, data in enumerate(token_bytes(spec))
        if data and index not in added
    )
    built_in: Iterable[str] = chain(samples, filter(str.isprintable, tokens))
    if is_wordpiece(spec):
        built_in = (text for text in built_in if not _HANGUL.search(text))
    elif not is_byte_level(spec):
        built_in = (re.sub(" +", " ", text) for text in built_in)
    for batch in batches(chain(corpus, built_in), _PASSAGE):
        yield normalize("\n".join(["Start", *batch, "End"]))


def _tokenize(program: str, gguf: Path, text: str, special: bool) -> list[int]:
    options = ("--stdin", "--ids", "--no-bos", "--no-escape", *(() if special else ["--no-parse-special"]))
    run = subprocess.run(
        [program, "--model", gguf.resolve(), *options], input=text.encode(), capture_output=True
    )
    if run.returncode:
        lines = run.stderr.decode(errors="replace").strip().splitlines() or ["no message"]
        cause = next((line for line in lines if "error" in line.lower()), lines[-1])
        raise ValueError(
            f"llama-tokenize cannot read {gguf.name} ({cause.strip()}); pass a complete GGUF file, from a "
            "converter of about the same version."
        )
    return json.loads(run.stdout)
