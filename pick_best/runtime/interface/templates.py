"""The rules for laying ids out as a model's inputs: the template, truncation and padding."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from tokenizers import Encoding, Tokenizer

from ..members.config import dumps, shell
from ..members.spec import WHITESPACE, Spec, steps
from ..threads import built_once

# Stand-ins for the first and second sequence while the template is read off the post-processor.
_MARKS = (2**32 - 1, 2**32 - 2)
_SPACES = "Ġ" + WHITESPACE


class Slot(NamedTuple):
    """A place in a template: for the first or the second sequence, or else for one special token."""

    sequence: int | None
    id: int
    type_id: int


class Column(NamedTuple):
    """What a template puts in one column of the output."""

    before: list[Any]
    between: list[Any]
    after: list[Any]
    inside: list[Any]
    """For each sequence, the value of its tokens, where they all have one."""


_VALUES: dict[str, Callable[[Slot], Any]] = {
    "input_ids": lambda slot: slot.id,
    "token_type_ids": lambda slot: slot.type_id,
    "attention_mask": lambda _: 1,
    "special_tokens_mask": lambda slot: int(slot.sequence is None),
    "offset_mapping": lambda _: (0, 0),
    "word_ids": lambda _: None,
}


class Template:
    """The special tokens before, between and after the sequences."""

    def __init__(self, slots: list[Slot]) -> None:
        places = [index for index, slot in enumerate(slots) if slot.sequence is not None]
        first, last = places[0], places[-1]
        parts = slots[:first], slots[first + 1 : last], slots[last + 1 :], sorted(slots[at] for at in places)
        self.columns = {
            name: Column(*(list(map(of, part)) for part in parts)) for name, of in _VALUES.items()
        }
        self.special_count, self.is_swapped = sum(map(len, parts[:3])), slots[first].sequence == 1


class PostProcessor:
    """The primary's post-processor."""

    def __init__(self, state: bytes | None) -> None:
        self.state = state
        self.spec: Spec | None = json.loads(state) if state else None
        self.trims = [step["add_prefix_space"] for step in steps(self.spec) if step.get("trim_offsets")]
        """For each step that trims offsets, whether it spares a dummy prefix."""

    def start(self, truncation: dict[str, Any] | None = None) -> Tokenizer:
        """A new one for each use, so that threads share no truncation setting."""
        tokenizer = shell(post_processor=self.spec)
        if truncation:
            tokenizer.enable_truncation(**truncation)
        return tokenizer

    def trim(self, offsets: list[tuple[int, int]], names: list[Any]) -> None:
        """Take the spaces off the offsets of one sequence's tokens, in place, as `tokenizers` does."""
        for keeps_prefix in self.trims:
            for index, (leading, trailing) in enumerate(map(_spaces_around, names)):
                if leading or trailing:
                    start, end = offsets[index]
                    if not (keeps_prefix and leading == 1 and 0 in (index, start)):
                        start = start + leading if start + leading < end else end
                    if 0 < trailing <= end:
                        end = max(end - trailing, start)
                    offsets[index] = start, end

    @built_once
    def templates(self) -> dict[tuple[int, bool], Template]:
        """By the number of sequences and whether special tokens are added."""
        halves = [encoding_of([mark], ["x"], [0], [(0, 1)], half) for half, mark in enumerate(_MARKS)]
        templates = {}
        for width in (1, 2):
            for special in (False, True):
                laid = self.start().post_process(*halves[:width], add_special_tokens=special)
                slots = [
                    Slot(_MARKS.index(token) if token in _MARKS else None, token, type_id)
                    for token, type_id in zip(laid.ids, laid.type_ids, strict=True)
                ]
                templates[width, special] = Template(slots)
        return templates


@lru_cache(1 << 18)
def _spaces_around(name: str) -> tuple[int, int]:
    return len(name) - len(name.lstrip(_SPACES)), len(name) - len(name.rstrip(_SPACES))


class Padding(NamedTuple):
    length: int | None
    pad_to_multiple_of: int | None
    direction: str
    pad_id: int
    pad_type_id: int
    pad_token: str

    def width(self, rows: Sequence[Any]) -> int:
        width = max(map(len, rows), default=0) if self.length is None else self.length
        step = self.pad_to_multiple_of
        return -(-width // step) * step if step else width

    def fill(self, rows: list[Any], filler: Any) -> None:
        """`filler` is a row of one value."""
        width = self.width(rows)
        for row in rows:
            at = len(row) if self.direction == "right" else 0
            row[at:at] = filler * (width - len(row))

    def apply(self, encodings: list[Encoding]) -> None:
        width = self.width(encodings)
        settings = {"pad_id": self.pad_id, "pad_type_id": self.pad_type_id, "pad_token": self.pad_token}
        for encoding in encodings:
            encoding.pad(width, direction=self.direction, **settings)


def kept_lengths(lengths: list[int], room: int, strategy: str) -> list[int] | None:
    """How much of each sequence `tokenizers` keeps; None where it has a corner case or an error of its own.

    >>> kept_lengths([3, 20], 10, "longest_first")
    [3, 7]
    """
    excess = sum(lengths) - room
    if excess <= 0:
        return lengths
    if strategy != "longest_first" or len(lengths) == 1:
        target = int(strategy == "only_second")
        if target == len(lengths) or lengths[target] <= excess:
            return None
        return [length - excess * (index == target) for index, length in enumerate(lengths)]
    short = min(*lengths, room // 2)
    return [room - short, short] if lengths[0] > lengths[1] else [short, room - short]


def encoding_of(
    ids: list[int], tokens: list[Any], words: list[int], offsets: list[Any], type_id: int
) -> Encoding:
    """An `Encoding` has no constructor, but it unpickles from JSON."""
    size, encoding = len(ids), Encoding()
    state = {
        "ids": ids,
        "type_ids": [type_id] * size,
        "tokens": tokens,
        "words": words,
        "offsets": offsets,
        "special_tokens_mask": [0] * size,
        "attention_mask": [1] * size,
        "overflowing": [],
        "sequence_ranges": {},
    }
    encoding.__setstate__(dumps(state).encode())
    return encoding
