"""Texts that several members will read, with what is worked out once for all of them."""

import numpy as np

from ..ragged import Array, Ragged
from ..threads import lazy
from .nfc_check import doubtful_clusters

SEPARATOR = "\0\x1f"
"""A fast engine gets many texts as one, joined by this. It is an added token there."""


class Texts(list[str]):
    @staticmethod
    def of(texts: list[str]) -> "Texts":
        return texts if isinstance(texts, Texts) else Texts(texts)

    @lazy
    def joined(self) -> str:
        return SEPARATOR.join(self)

    @lazy
    def doubtful_clusters(self) -> dict[int, list[list[int]]]:
        return doubtful_clusters(self)

    def utf8(self) -> Ragged:
        return Ragged.of_bytes(list(map(str.encode, self)))


def split_rows(ids: Array, separator: int, count: int) -> Ragged | None:
    """The ids of each of `count` joined texts. None if a text held the separator itself."""
    is_separator = ids == separator
    ends, ids = is_separator.nonzero()[0], ids[~is_separator]
    bounds = np.concatenate([[0], ends - np.arange(len(ends)), [len(ids)]])
    return Ragged(ids, bounds) if len(ends) == count - 1 else None
