"""Texts that are saved with their ids, so that a later library cannot change a composite's ids unnoticed."""

from itertools import pairwise
from typing import NamedTuple

import tokenizers

from ..vocabulary.ids import IdSpace

# They hold only characters that have been in Unicode for long, whose classes no new version will change.
_PROBE_TEXTS = [
    "Hello, World! It's 1234.50 € (or so)…\n\n\tif x:  return [y]\r\n",
    "Le cafe\u0301 déjà ﬁni, größere Häuser. Привет, мир! مرحبًا بالعالم",
    "नमस्ते दुनिया। 你好，世界。こんにちは 안녕하세요 สวัสดีครับ 😀",
]
_TOKENS_A_MEMBER = 16


def probe_texts(space: IdSpace) -> list[str]:
    """The fixed texts, and for each other member a text of its own tokens, which it is likely to win."""
    samples = (space.bytes[a : b : (b - a) // _TOKENS_A_MEMBER + 1] for a, b in pairwise(space.starts[1:]))
    return [*_PROBE_TEXTS, *(b"".join(filter(None, sample)).decode(errors="ignore") for sample in samples)]


class Probes(NamedTuple):
    texts: list[str]
    ids: list[list[int]]
    saved_with: str = tokenizers.__version__

    def check(self, ids: list[list[int]]) -> None:
        for text, saved, now in zip(self.texts, self.ids, ids, strict=True):
            if now != saved:
                raise ValueError(
                    f"This composite now encodes {text!a:.60} to other ids than when it was saved, so a model "
                    f"would get wrong ids. This is tokenizers {tokenizers.__version__}; install the version that "
                    f"saved it, {self.saved_with!a:.30}."
                )
