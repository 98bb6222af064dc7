"""Passages as the student reads them, with new tokens, and as the teacher does, with the old ones alone."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

from transformers import PreTrainedTokenizerFast

from ..evaluation.excerpts import passages
from ..evaluation.network import Network, document_start, special_frame
from ..evaluation.scores import encode
from .plan import Plan
from .vocabulary import Vocabulary

_POOL, _HOME_IN_POOL = 256, 24
Offsets = list[tuple[int, int]]


@dataclass(frozen=True)
class Example:
    student: list[int]
    teacher: list[int]
    pairs: list[tuple[int, int]]
    """The positions, in the student and in the teacher, at which both have read the same text."""
    is_home: bool


def align(student: Offsets, teacher: Offsets) -> list[tuple[int, int]]:
    """
    >>> align([(0, 5), (5, 6)], [(0, 2), (2, 5), (5, 6)])
    [(0, 1), (1, 2)]
    """
    ours, theirs = _boundaries(student), _boundaries(teacher)
    return [(position, theirs[end]) for end, position in ours.items() if end in theirs]


def _boundaries(offsets: Offsets) -> dict[int, int]:
    """The token that ends at each boundary. Tokens that share a character have none between them."""
    starts = [start for start, _ in offsets[1:]]
    return {end: at for at, (_, end) in enumerate(offsets) if at == len(starts) or starts[at] >= end}


class Batches:
    """An endless and seeded stream. No passage comes again before all have come."""

    def __init__(
        self, network: Network, vocabulary: Vocabulary, texts: list[str], home: list[str], plan: Plan
    ) -> None:
        self._vocabulary, self._plan, self._context = vocabulary, plan, network.context
        self._is_decoder = network.head is not None
        self._new = set(vocabulary.new_ids.tolist())
        self._passages = self._cut(texts)
        # Only home text whose ids have changed has anything to teach.
        home = self._cut(home)[: plan.tokens // plan.passage_tokens] if home else []
        rows = encode(vocabulary.tokenizer, home) if home else []
        self._home = [text for text, ids in zip(home, rows, strict=True) if not self._new.isdisjoint(ids)]

    def __iter__(self) -> Iterator[list[Example]]:
        chance = random.Random(self._plan.seed)
        texts, home = cycle(chance.sample(self._passages, len(self._passages))), iter(self._home)
        while True:
            pool = [*self._examples(list(islice(texts, _POOL)), False)]
            pool += self._examples(list(islice(home, _HOME_IN_POOL)), True)
            batches: list[list[Example]] = [[]]
            for example in sorted(pool, key=lambda example: len(example.student) + len(example.teacher)):
                if size(batches[-1]) + len(example.student) // 2 > self._plan.step_tokens:
                    batches.append([])
                batches[-1].append(example)
            if not batches[0]:
                raise ValueError("The tokenizer finds no words in the corpus; check the path and --column.")
            yield from chance.sample(batches, len(batches))

    def _cut(self, texts: list[str]) -> list[str]:
        probe = texts[:: len(texts) // 200 + 1]
        tokens = sum(map(len, encode(self._vocabulary.tokenizer, probe)))
        characters = max(self._plan.passage_tokens * sum(map(len, probe)) // max(tokens, 1), 8)
        return [
            part.lstrip(" ") for text in texts for part in passages(text, characters) if not part.isspace()
        ]

    def _examples(self, texts: list[str], is_home: bool) -> Iterator[Example]:
        if not texts:
            return
        tokenizer, base = self._vocabulary.tokenizer, self._vocabulary.base
        frames = [special_frame(tokenizer)]
        if self._is_decoder:  # A prompt may or may not begin with the mark between documents.
            frames = [(frames[0][0], []), (document_start(tokenizer), [])]
        readings = zip(texts, _read(tokenizer, texts), _read(base, texts), cycle(frames))
        for text, (student, ours), (teacher, theirs), (start, end) in readings:
            if len(start) + max(len(student), len(teacher)) + len(end) > self._context:
                yield from self._examples(
                    list(passages(text, len(text) // 2)) if len(text) > 1 else [], is_home
                )
            elif len(start) + len(student) > 1 and (pairs := align(ours, theirs)):
                student, teacher = (
                    start + student + end,
                    start + self._vocabulary.moved[teacher].tolist() + end,
                )
                pairs = [
                    *((at, at) for at in range(len(start))),
                    *((one + len(start), other + len(start)) for one, other in pairs),
                    *((len(student) - back, len(teacher) - back) for back in range(len(end), 0, -1)),
                ]
                yield Example(student, teacher, pairs, is_home)


def size(batch: list[Example]) -> int:
    """The budget counts the student's tokens."""
    return sum(len(example.student) for example in batch)


def _read(tokenizer: PreTrainedTokenizerFast, texts: list[str]) -> Iterator[tuple[list[int], Offsets]]:
    encoded = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
