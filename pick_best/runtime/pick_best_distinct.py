"""Without fastokens, reading is so slow that it pays to pick for each distinct word only once.

This needs members that can be given a text word by word, and picks that never reach past a word.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import chain, count

import numpy as np

from .pick_best_batch import Picked
from .pick_best_fast import before_each_word
from .pick_best_nfc import is_nfc
from .pick_best_ragged import Array, Ragged, bounds_of

MIN_CHARACTERS = 20_000
# `tokenizers` takes as long to start on a text as to read a word, so the words go to it in runs.
_RUN = 500


def once_per_word(texts: list[str], encode: Callable[[list[str]], Picked], sizes: Array) -> Picked:
    """`sizes` is how many bytes each id stands for."""
    rows = list(map(before_each_word, texts))
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    order = np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int64)
    joined = {word: n for word, n in numbers.items() if _is_inner(word) and is_nfc(word)}
    alone = {word: n for word, n in numbers.items() if word not in joined}

    words = list(joined)
    runs = encode(["".join(words[start : start + _RUN]) for start in range(0, len(words), _RUN)])
    passed, edges = bounds_of(sizes.take(runs.ids.values)), bounds_of([len(word.encode()) for word in words])
    if passed[-1] != edges[-1]:  # Some text was stripped or dropped, so bytes do not tell where words end.
        return encode(texts)
    rest, owners = encode(list(alone)), bounds_of(list(map(len, rows)))
    parts = [Ragged(runs.ids.values, passed.searchsorted(edges)), rest.ids]
    ids, bounds = Ragged.interleave(parts, [list(joined.values()), list(alone.values())]).take(order)
    is_hard = np.zeros(len(numbers), bool)
    is_hard[list(joined.values())] = bool(runs.hard)
    is_hard[np.fromiter(alone.values(), np.int64)[rest.hard]] = True
    return Picked(
        Ragged(ids, bounds[owners]), Ragged(order, owners).rows_at(is_hard.take(order).nonzero()[0])
    )


def _is_inner(word: str) -> bool:
    """Whether it is a place to cut before and after, wherever it stands."""
    return word[:1] == " " and not word[1:2].isspace() and not word[-1].isspace()
