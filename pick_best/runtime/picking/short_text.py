"""The rule of granularity "word" for one short text, on lists and in lanes. `by_word.py` has it on arrays."""

from itertools import compress, count

import numpy as np

from .settings import WordSettings
from .short_words import Chunk, ShortWords
from .words import SPLIT, WordCutter, links

_LINKS = links(np.arange(256, dtype=np.uint8)).tobytes()
_WHOLE, _IS_ZERO = bytes(range(SPLIT)), bytes([1]) + bytes(255)


class ShortTextRule:
    def __init__(self, words: ShortWords, cutter: WordCutter, settings: WordSettings) -> None:
        self._words, self._cutter, self._window = words, cutter, settings.window
        self._flags = cutter.flags.tolist()
        needed = settings.lead_needed(np.arange(settings.window + 1)).tolist()
        self._handicaps = list(map(words.lanes.handicap, needed))
        """By the number of words. Added to the leads, it shows which members are ahead."""

    def pick(self, own: list[int]) -> list[int] | None:
        """The composite's ids, given the primary's own. None if there is an unknown token among those."""
        table = self._flags
        flags = bytes([table[index] for index in own])
        if flags.translate(None, _WHOLE):  # Special and unknown tokens count as parts of characters.
            if self._cutter.unknown in own:
                return None
            flags = self._cutter.flags_of(np.array(own)).tobytes()
        joins = int.from_bytes(flags.translate(_LINKS), "little") & int.from_bytes(flags[1:], "little")
        ends = compress(count(1), joins.to_bytes(len(own), "little").translate(_IS_ZERO))
        tokens, known, chunks, start = tuple(own), self._words.known.get, [], 0
        for end in ends:
            key = tokens[start:end]
            chunks.append(known(key) or self._words.remember(key, flags[start:end]))
            start = end
        while isinstance(picked := self._choose(chunks), tuple):
            self._words.encode(*picked)
        return picked

    def _choose(self, chunks: list[Chunk]) -> list[int] | tuple[int, list[Chunk]]:
        """The ids. But as soon as a choice rests on estimates, a member's lane and the chunks that it should encode.

        `leads` are what the members have saved at most, and `unsure` is the set for which that is not exact.
        """
        picked: list[int] = []
        recent: list[int] = []
        leads, words, unsure, is_long = 0, 0, 0, len(chunks) > self._window
        largest = self._words.lanes.largest
        for chunk in chunks:
            ids, text, savings, savers, estimated, shorter = chunk
            if text:
                leads += savings
                unsure |= estimated
                words += 1
                if is_long:
                    recent.append(savings)
                    if words > self._window:
                        leads, words = leads - recent.pop(0), self._window
                if savers and (offering := (leads + self._handicaps[words]) & savers):
                    for offer in shorter:
                        if offer[1] & offering:
                            break
                    else:  # Every offer is an estimate, so start with the member that is likeliest to win.
                        return largest(leads, offering), chunks
                    _, members, ids, handicap = offer
                    if not members & offering & ~unsure:  # The best known offer's member may not be ahead.
                        return largest(leads, members & offering), chunks
                    if handicap and (rivals := (savings + handicap) & estimated & offering):
                        # Another may beat it. To rule that out, this one word is mostly enough.
                        return largest(leads, rivals), chunks if is_long else [chunk]
            elif text is None:
                recent, leads, words = [], 0, 0
            picked += ids
        return picked
