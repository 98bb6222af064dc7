"""Batches of passages, each encoded twice: with the new tokens for the student, and without for the teacher."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

from transformers import PreTrainedTokenizerFast

from ..evaluation.excerpts import passages
from ..evaluation.network import Network, document_start, surrounding_special_ids
from ..evaluation.scores import encode
from .plan import Plan
from .vocabulary import Vocabulary

_POOL, _KEPT_IN_POOL = 256, 24
Offsets = list[tuple[int, int]]


@dataclass(frozen=True)
class Example:
    student: list[int]
    teacher: list[int]
    pairs: list[tuple[int, int]]
    """The positions, in the student and in the teacher, at which both have read the same text."""
    is_kept: bool


def align(student: Offsets, teacher: Offsets) -> list[tuple[int, int]]:
    """Return the pairs of a student's and a teacher's token that end at the same character.

    >>> align([(0, 5), (5, 6)], [(0, 2), (2, 5), (5, 6)])
    [(0, 1), (1, 2)]
    """
    student_side, teacher_side = _boundaries(student), _boundaries(teacher)
    return [(position, teacher_side[end]) for end, position in student_side.items() if end in teacher_side]


def _boundaries(offsets: Offsets) -> dict[int, int]:
    """Map each token boundary to the token that ends there. A split inside a character is no boundary."""
    starts = [start for start, _ in offsets[1:]]
    return {end: at for at, (_, end) in enumerate(offsets) if at == len(starts) or starts[at] >= end}


class Batches:
    """An endless, seeded stream of batches. No passage is repeated until all have been used."""

    def __init__(
        self, network: Network, vocabulary: Vocabulary, texts: list[str], kept: list[str], plan: Plan
    ) -> None:
        self._vocabulary, self._plan, self._context = vocabulary, plan, network.context
        self._is_decoder = network.head is not None
        self._new = set(vocabulary.new_ids.tolist())
        self._passages = self._cut(texts)
        # A kept passage is worth training on only if it contains a new token.
        kept = self._cut(kept)[: plan.tokens // plan.passage_tokens] if kept else []
        rows = encode(vocabulary.tokenizer, kept) if kept else []
        self._kept = [text for text, ids in zip(kept, rows, strict=True) if not self._new.isdisjoint(ids)]

    def __iter__(self) -> Iterator[list[Example]]:
        rng = random.Random(self._plan.seed)
        texts, kept = cycle(rng.sample(self._passages, len(self._passages))), iter(self._kept)
        while True:
            pool = [*self._examples(list(islice(texts, _POOL)), False)]
            pool += self._examples(list(islice(kept, _KEPT_IN_POOL)), True)
            batches: list[list[Example]] = [[]]
            for example in sorted(pool, key=lambda example: len(example.student) + len(example.teacher)):
                if count_tokens(batches[-1]) + len(example.student) // 2 > self._plan.step_tokens:
                    batches.append([])
                batches[-1].append(example)
            if not batches[0]:
                raise ValueError("The tokenizer finds no words in the corpus; check the path and --column.")
            yield from rng.sample(batches, len(batches))

    def _cut(self, texts: list[str]) -> list[str]:
        probe = texts[:: len(texts) // 200 + 1]
        tokens = sum(map(len, encode(self._vocabulary.tokenizer, probe)))
        characters = max(self._plan.passage_tokens * sum(map(len, probe)) // max(tokens, 1), 8)
        return [
            part.lstrip(" ") for text in texts for part in passages(text, characters) if not part.isspace()
        ]

    def _examples(self, texts: list[str], is_kept: bool) -> Iterator[Example]:
        if not texts:
            return
        tokenizer, base = self._vocabulary.tokenizer, self._vocabulary.base
        specials = [surrounding_special_ids(tokenizer)]
        if self._is_decoder:  # Prompts come both with and without the token that starts a document.
            specials = [(specials[0][0], []), (document_start(tokenizer), [])]
        encodings = zip(
            texts, _encode_with_offsets(tokenizer, texts), _encode_with_offsets(base, texts), cycle(specials)
        )
        for text, (student, student_side), (teacher, teacher_side), (start, end) in encodings:
            if len(start) + max(len(student), len(teacher)) + len(end) > self._context:
                yield from self._examples(
                    list(passages(text, len(text) // 2)) if len(text) > 1 else [], is_kept
                )
            elif len(start) + len(student) > 1 and (pairs := align(student_side, teacher_side)):
                student, teacher = (
                    start + student + end,
                    start + self._vocabulary.moved[teacher].tolist() + end,
                )
                pairs = [
                    *((at, at) for at in range(len(start))),
                    *((one + len(start), other + len(start)) for one, other in pairs),
                    *((len(student) - back, len(teacher) - back) for back in range(len(end), 0, -1)),
                ]
                yield Example(student, teacher, pairs, is_kept)


def count_tokens(batch: list[Example]) -> int:
    """Count the student's tokens, which is what the training budget measures."""
    return sum(len(example.student) for example in batch)


def _encode_with_offsets(
    tokenizer: PreTrainedTokenizerFast, texts: list[str]
) -> Iterator[tuple[list[int], Offsets]]:
    encoded = tokenizer(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
    return zip(encoded["input_ids"], encoded["offset_mapping"], strict=True)
