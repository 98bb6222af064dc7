"""Remember each member's tokens for each word, so that no member encodes a word twice.

This is a hash table on arrays. A hash only finds an entry: its key is then compared in full.
"""

import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..ragged import Array, Ragged, bounds_of, distinct, ranges
from ..threads import exclusive

_SLOT_BITS = 21
# A table that has this many ids, or this many entries times members, is replaced by an empty one.
MAX_IDS, MAX_CELLS = 24_000_000, 3_000_000
_MAX_SLOTTED = 3 << (_SLOT_BITS - 2)
# They are random, so that no text can be written to fill one run of slots.
_WEIGHTS = np.frombuffer(os.urandom(8 * 256), np.uint64) | np.uint64(1)


class Entries(NamedTuple):
    """Each array has a row for each chunk, and all but the first have a column for each member.

    Until a member has encoded a word, its saving is the most that it could be, and its other cells mean nothing.
    """

    is_word: Array
    is_encoded: Array
    counts: Array
    qualified: Array
    savings: Array
    """How many tokens fewer than the primary a member needs; 0 unless both qualify."""
    starts: Array
    """Where a member's tokens are in `ids`. Those that cannot win are not kept."""
    ids: Array


class MemberCells(NamedTuple):
    """One member's cells of `Entries`, for some words."""

    counts: Array
    qualified: Array
    savings: Array
    tokens: Ragged

    def take(self, rows: Array) -> "MemberCells":
        return MemberCells._make(column.take(rows) for column in self)


class WordTable:
    """Threads read it without a lock.

    An entry is written before a slot names it. A member's cells are written before `is_encoded` says so, and
    then keep their meaning. So a reader must look at `is_encoded` first, and at `entries` again afterwards.
    """

    def __init__(self, members: int, ids: int) -> None:
        self._by_id = np.zeros(ids + 1, np.intp)
        """The entry of each id on its own. The first stays 0, and the last is for a token that has no id."""
        self._slots = np.zeros(1 << _SLOT_BITS, np.int32)
        self._size, self._ids = 1, 0  # Entry 0 is what an empty slot names.
        self._hashes, self._key_lengths = np.zeros(1, np.uint64), np.zeros(1, np.int32)
        cells = (np.zeros((1, members), kind) for kind in (bool, np.int32, bool, np.int32, np.int32))
        self.entries = Entries(np.zeros(1, bool), *cells, np.zeros(0, np.uint32))  # type: ignore[call-arg]

    @property
    def is_full(self) -> bool:
        return self._ids > MAX_IDS or self._size * max(self.entries.counts.shape[1], 3) > MAX_CELLS

    def find(self, keys: Ragged, describe: Callable[[Array], Entries]) -> Array:
        """The entry of each key. `describe` is asked for the rows that are new, with their keys first in `ids`."""
        # Most keys are a single id, and those need no hash.
        singles = np.minimum(keys.values.take(keys.bounds[:-1]), len(self._by_id) - 1).astype(np.intp)
        singles *= keys.lengths == 1
        entries = self._by_id.take(singles)
        rows = (entries == 0).nonzero()[0]
        entries[rows] = found = self._find_by_hash(keys.take(rows), lambda new: describe(rows.take(new)))
        self._by_id[singles.take(rows)] = found * (singles.take(rows) > 0)
        return entries

    def _find_by_hash(self, keys: Ragged, describe: Callable[[Array], Entries]) -> Array:
        lengths = keys.lengths
        hashes = _hashes(keys)
        entries = self._look_up(hashes)
        if len(missing := (entries == 0).nonzero()[0]):
            places, which = distinct(hashes[missing])
            new = missing[places]
            entries[missing] = self._add(hashes[new], lengths[new], describe(new))[which]

        found = self.entries
        starts = found.starts.take(entries * found.starts.shape[1])
        stored = found.ids.take(ranges(starts, lengths).values, mode="clip")
        is_wrong = self._key_lengths.take(entries) != lengths
        is_wrong[keys.rows_at((stored != keys.values).nonzero()[0])] = True
        # Where two keys have one hash, the second gets an entry that no slot names.
        if len(rows := is_wrong.nonzero()[0]):
            entries[rows] = self._add(np.zeros(len(rows), np.uint64), lengths[rows], describe(rows))
        return entries

    def fill(self, entries: Array, member: int, cells: MemberCells) -> None:
        with exclusive(self):
            # Another thread may have filled some. A reader may hold an older `ids`, so those must not move.
            if (is_filled := self.entries.is_encoded[entries, member]).any():
                rows = (~is_filled).nonzero()[0]
                entries, cells = entries.take(rows), cells.take(rows)
            first, self._ids = self._ids, self._ids + len(cells.tokens.values)
            self.entries = table = self.entries._replace(
                ids=_extended(self.entries.ids, first, cells.tokens.values)
            )
            table.starts[entries, member] = first + cells.tokens.bounds[:-1]
            table.counts[entries, member], table.qualified[entries, member] = cells.counts, cells.qualified
            table.savings[entries, member] = cells.savings
            table.is_encoded[entries, member] = True

    def _look_up(self, hashes: Array) -> Array:
        slots = _first_slots(hashes)
        entries = self._slots.take(slots).astype(np.int64)
        pending = (self._hashes.take(entries) != hashes).nonzero()[0]
        while len(pending := pending[entries[pending] != 0]):
            slots[pending] += 1
            entries[pending] = self._slots.take(slots[pending], mode="wrap")
            pending = pending[self._hashes.take(entries[pending]) != hashes[pending]]
        return entries

    def _add(self, hashes: Array, key_lengths: Array, new: Entries) -> Array:
        with exclusive(self):
            size, ids = self._size, self._ids
            self._size, self._ids = size + len(hashes), ids + len(new.ids)
            self._hashes = _extended(self._hashes, size, hashes)
            self._key_lengths = _extended(self._key_lengths, size, key_lengths)
            new = new._replace(starts=new.starts + ids)
            used = [ids if name == "ids" else size for name in new._fields]
            self.entries = Entries(*map(_extended, self.entries, used, new))

            entries = np.arange(size, self._size)
            pending = entries[(hashes != 0) & (entries < _MAX_SLOTTED)]
            slots = _first_slots(self._hashes[pending])
            while len(pending):
                is_free = self._slots[slots] == 0
                self._slots[slots[is_free]] = pending[is_free]  # Of several that want one slot, one gets it.
                is_left = self._slots[slots] != pending
                pending, slots = pending[is_left], (slots[is_left] + 1) % len(self._slots)
        return entries


def _hashes(keys: Ragged) -> Array:
    """Never 0."""
    within = ranges(np.zeros_like(keys.bounds[1:]), keys.lengths).values
    terms = _WEIGHTS.take(within & 255)
    terms *= keys.values + np.uint32(1)
    return np.diff(bounds_of(terms, np.uint64).take(keys.bounds)) | np.uint64(1)


def _first_slots(hashes: Array) -> Array:
    return (hashes >> np.uint64(64 - _SLOT_BITS)).view(np.int64)


def _extended(array: Array, used: int, rows: Array) -> Array:
    """`array` with `rows` after its first `used`. It doubles in size when it has no room."""
    if used + len(rows) > len(array):
        array, old = np.empty((2 * (used + len(rows)), *array.shape[1:]), array.dtype), array[:used]
        array[: len(old)] = old
    array[used : used + len(rows)] = rows
    return array
