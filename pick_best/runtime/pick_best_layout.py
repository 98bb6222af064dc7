"""The rules for laying ids out as a model's inputs: the template, truncation and padding."""

import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from tokenizers import Encoding, Tokenizer

from .pick_best_blueprint import dumps, shell
from .pick_best_pieces import Spec, steps

# Stand-ins for the first and second sequence while the template is read off the post-processor.
_MARKS = (2**32 - 1, 2**32 - 2)


class Slot(NamedTuple):
    """A place in a template: for the first or the second sequence, or else for one special token."""

    sequence: int | None
    id: int
    type_id: int


class Template(NamedTuple):
    """The special tokens before, between and after the sequences."""

    before: list[Slot]
    between: list[Slot]
    after: list[Slot]
    sequences: list[Slot]

    @staticmethod
    def of(slots: list[Slot]) -> "Template":
        places = [index for index, slot in enumerate(slots) if slot.sequence is not None]
        first, last = places[0], places[-1]
        return Template(
            slots[:first], slots[first + 1 : last], slots[last + 1 :], [slots[at] for at in places]
        )

    @property
    def special_count(self) -> int:
        return len(self.before) + len(self.between) + len(self.after)


class Processor:
    """The primary's post-processor."""

    def __init__(self, state: bytes | None) -> None:
        self.state = state
        self.spec: Spec | None = json.loads(state) if state else None
        self.trims = any(step.get("trim_offsets") for step in steps(self.spec))

    def start(self, truncation: dict[str, Any] | None = None) -> Tokenizer:
        """A new one for each use, so that threads share no truncation setting."""
        tokenizer = shell(post_processor=self.spec)
        if truncation:
            tokenizer.enable_truncation(**truncation)
        return tokenizer

    @cached_property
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
                templates[width, special] = Template.of(slots)
        return templates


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

    def fill(self, rows: list[list[Any]], filler: Any) -> None:
        width = self.width(rows)
        for row in rows:
            at = len(row) if self.direction == "right" else 0
            row[at:at] = [filler] * (width - len(row))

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
    count, encoding = len(ids), Encoding()
    state = {
        "ids": ids,
        "type_ids": [type_id] * count,
        "tokens": tokens,
        "words": words,
        "offsets": offsets,
        "special_tokens_mask": [0] * count,
        "attention_mask": [1] * count,
        "overflowing": [],
        "sequence_ranges": {},
    }
    encoding.__setstate__(dumps(state).encode())
    return encoding
