"""Texts that are saved with their ids, so that a later library cannot change a composite's ids unnoticed."""

from itertools import pairwise
from typing import NamedTuple

import tokenizers

from ..composition import Composition
from ..picking.batch import TextBatch

# They hold only characters that have been in Unicode for long, whose classes no new version will change.
_PROBE_TEXTS = [
    "Hello, World! It's 1234.50 € (or so)…\n\n\tif x:  return [y]\r\n",
    "Le cafe\u0301 déjà ﬁni, größere Häuser. Привет, мир! مرحبًا بالعالم",
    "नमस्ते दुनिया। 你好，世界。こんにちは 안녕하세요 สวัสดีครับ 😀",
]
_TOKENS_A_MEMBER = 16


class Probes(NamedTuple):
    texts: list[str]
    ids: list[list[int]]
    saved_with: str

    @staticmethod
    def of(composition: Composition) -> "Probes":
        """The fixed texts, and for each other member a text of its own tokens, which it is likely to win."""
        space = composition.space
        samples = (
            space.bytes[a : b : (b - a) // _TOKENS_A_MEMBER + 1] for a, b in pairwise(space.starts[1:])
        )
        texts = [
            *_PROBE_TEXTS,
            *(b"".join(filter(None, sample)).decode(errors="ignore") for sample in samples),
        ]
        return Probes(texts, _probe_ids(composition, texts), tokenizers.__version__)

    def check(self, composition: Composition, folder: str) -> None:
        """Under "word", on the engines that will do the work. Forked workers then share those, too."""
        if is_by_word := bool(composition.rule.word):
            composition.picker(None, False).start_engines()
        for text, saved, now in zip(self.texts, self.ids, _probe_ids(composition, self.texts), strict=True):
            # That rule has a second form, for one text alone.
            if now != saved or (is_by_word and _probe_ids(composition, [text]) != [saved]):
                raise ChangedIdsError(
                    f"{folder!r} now encodes {text!a:.60} to other ids than when it was saved, so a model would "
                    f"get wrong ids. This is tokenizers {tokenizers.__version__}; install the version that saved "
                    f"it, {self.saved_with!a:.30}."
                )


class ChangedIdsError(ValueError):
    names_its_fix = True


def _probe_ids(composition: Composition, texts: list[str]) -> list[list[int]]:
    return composition.picker(None, False).encode(TextBatch(texts)).lists()
