"""Texts that are saved with their ids, so that a later library cannot change a composite's ids unnoticed."""

from itertools import pairwise

from ..composition import Composition
from ..picking.batch import TextBatch

# They hold only characters that have been in Unicode for long, whose classes no new version will change.
_PROBE_TEXTS = [
    "Hello, World! It's 1234.50 € (or so)…\n\n\tif x:  return [y]\r\n",
    "Le cafe\u0301 déjà ﬁni, größere Häuser. Привет, мир! مرحبًا بالعالم",
    "नमस्ते दुनिया। 你好，世界。こんにちは 안녕하세요 สวัสดีครับ 😀",
]
_TOKENS_A_MEMBER = 16


def probe_ids(composition: Composition) -> dict[str, list[int]]:
    """The fixed texts, and for each other member a text of its own tokens, which it is likely to win."""
    texts, space = list(_PROBE_TEXTS), composition.space
    for start, end in pairwise(space.starts[1:]):
        pieces = space.bytes[start : end : (end - start) // _TOKENS_A_MEMBER + 1]
        texts.append(b"".join(filter(None, pieces)).decode(errors="ignore"))
    return dict(zip(texts, _encode(composition, texts), strict=True))


def changed_probe(composition: Composition, probes: dict[str, list[int]]) -> str | None:
    """The first text that no longer has its saved ids."""
    now = _encode(composition, list(probes))
    return next((text for text, ids in zip(probes, now, strict=True) if ids != probes[text]), None)


def _encode(composition: Composition, texts: list[str]) -> list[list[int]]:
    return composition.picker(None, False).encode(TextBatch(texts)).lists()
