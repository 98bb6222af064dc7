"""Whisper is the one base whose special ids must move.

Its tokenizer, `generate` and the speech pipeline treat every id from `<|endoftext|>` on as a special
token, and every id after those as a timestamp. So new tokens have to come before them.
"""

from collections.abc import Collection, Mapping

from ...runtime.members.spec import Spec, token_names
from ..editing.spec import replace_vocabulary

MOVED_NOTE = (
    "Whisper needs its special tokens and timestamps last, so their ids have moved up; "
    "`pick-best adapt` moves the model's rows and settings with them."
)


def last_tokens(vocab: Mapping[str, int]) -> list[str]:
    """The tokens of a base that must stay last, in their order. Only Whisper has any."""
    if not {"<|endoftext|>", "<|startoftranscript|>", "<|notimestamps|>"} <= vocab.keys():
        return []
    first = vocab["<|endoftext|>"]
    return sorted((token for token, index in vocab.items() if index >= first), key=vocab.__getitem__)


def move_last(spec: Spec, tokens: Collection[str]) -> None:
    moved = set(tokens)
    replace_vocabulary(
        spec, [*(name for name in token_names(spec) if name is not None and name not in moved), *tokens]
    )
    spec["added_tokens"].sort(key=lambda token: token["id"])
