"""Group a stream of documents into batches of about equal length."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

Item = TypeVar("Item")


def batches(
    items: Iterable[Item],
    characters: int,
    *,
    length: Callable[[Any], int] = len,
    max_items: int = sys.maxsize,
) -> Iterator[list[Item]]:
    """Yield lists of `items`. A list ends as soon as it has `characters` characters or `max_items` items.

    `length` gives the characters of an item that is not a string. An empty item counts as one character.

    >>> list(batches(["ab", "cd", "efghi", "j"], 4))
    [['ab', 'cd'], ['efghi'], ['j']]
    """
    batch, size = [], 0
    for item in items:
        batch.append(item)
        size += length(item) or 1
        if size >= characters or len(batch) >= max_items:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
