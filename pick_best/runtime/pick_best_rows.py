"""One call's output: a row for each text or pair, as lists, as arrays, or as real `Encoding`s."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain, groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Encoding
from transformers import BatchEncoding

from .pick_best_batch import Batch
from .pick_best_layout import Padding, Processor, Slot, Template, encoding_of, kept_lengths
from .pick_best_picker import Picker
from .pick_best_ragged import bounds_of
from .pick_best_trace import Trace

_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
_FILLERS = {"attention_mask": 0, "special_tokens_mask": 1, "offset_mapping": (0, 0)}


class Options(NamedTuple):
    add_special_tokens: bool
    is_split_into_words: bool
    truncation: dict[str, Any] | None
    padding: Padding | None


class Rows(Sequence[Encoding]):
    """Indexing gives `Encoding`s, which are made on first use and cost nothing until then."""

    def __init__(self, picker: Picker, processor: Processor, inputs: Sequence[Any], options: Options) -> None:
        self._picker, self._processor, self._options = picker, processor, options
        self._batch, self.widths = _parse(inputs, options.is_split_into_words)
        """How many sequences each row has: one, or two for a pair."""
        self._kept: list[slice] | None = None
        """Once `columns` has run, the tokens that each sequence keeps. While None, `Encoding`s answer."""

    def __len__(self) -> int:
        return len(self.widths)

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __iter__(self) -> Iterator[Encoding]:
        return iter(self._encodings)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._encodings,)

    def columns(self, names: list[str], as_arrays: bool) -> dict[str, Any]:
        wants_offsets = "offset_mapping" in names
        self._tokens = self._trace.ids if wants_offsets else self._picker.encode(self._batch)
        self._kept = self._truncate()
        if self._kept is None or (wants_offsets and self._processor.trims):
            return columns_of(self._encodings, names)
        ids = self._column("input_ids")
        lengths = list(map(len, ids))
        columns: dict[str, Any] = {"input_ids": ids}
        for name in names[1:]:
            columns[name] = (
                [[1] * length for length in lengths] if name == "attention_mask" else self._column(name)
            )
        if padding := self._options.padding:
            fillers = {**_FILLERS, "input_ids": padding.pad_id, "token_type_ids": padding.pad_type_id}
            for name, rows in columns.items():
                padding.fill(rows, fillers[name])
        if as_arrays and len(set(map(len, ids))) == 1:
            for name in columns.keys() - {"offset_mapping"}:
                flat = np.fromiter(chain.from_iterable(columns[name]), np.int64, len(ids) * len(ids[0]))
                columns[name] = flat.reshape(len(ids), len(ids[0]))
        return columns

    @cached_property
    def word_ids(self) -> list[list[int | None]]:
        if self._kept is None:
            return [encoding.word_ids for encoding in self._encodings]
        words = self._trace.words.values
        rows = self._lay([words[kept].tolist() for kept in self._kept], lambda _: None)
        if padding := self._options.padding:
            padding.fill(rows, None)
        return rows

    def _truncate(self) -> list[slice] | None:
        """The tokens that each sequence keeps; None for the cases that are left to `tokenizers`."""
        edges, truncation = self._tokens.bounds.tolist(), self._options.truncation
        if not truncation:
            return [slice(start, end) for start, end in pairwise(edges)]
        kept = []
        for first, width in zip(accumulate(self.widths, initial=0), self.widths, strict=False):
            room = truncation["max_length"] - self._template(width).special_count
            stretches = list(pairwise(edges[first : first + width + 1]))
            lengths = kept_lengths([end - start for start, end in stretches], room, truncation["strategy"])
            if lengths is None or room < 2 or truncation["stride"]:
                return None
            for (start, end), length in zip(stretches, lengths, strict=True):
                kept.append(
                    slice(start, start + length)
                    if truncation["direction"] == "right"
                    else slice(end - length, end)
                )
        return kept

    def _template(self, width: int) -> Template:
        return self._processor.templates[width, self._options.add_special_tokens]

    def _column(self, name: str) -> list[list[Any]]:
        kept = self._kept or []
        if name == "input_ids":
            ids = self._tokens.values
            return self._lay([ids[stretch].tolist() for stretch in kept], attrgetter("id"))
        if name == "special_tokens_mask":
            return self._lay([[0] * (stretch.stop - stretch.start) for stretch in kept], lambda _: 1)
        if name == "token_type_ids":
            types = {w: [slot.type_id for slot in sorted(self._template(w).sequences)] for w in (1, 2)}
            each = zip(chain.from_iterable(map(types.__getitem__, self.widths)), kept, strict=True)
            return self._lay(
                [[kind] * (stretch.stop - stretch.start) for kind, stretch in each], attrgetter("type_id")
            )
        # As records, the pairs become tuples in one step.
        pairs = np.ascontiguousarray(self._trace.offsets(False).values).view("i8,i8")[:, 0]
        return self._lay([pairs[stretch].tolist() for stretch in kept], lambda _: (0, 0))

    def _lay(self, sequences: list[list[Any]], special: Callable[[Slot], Any]) -> list[list[Any]]:
        """Put each row's sequences into its template. The lists grow in place, since copying them is slow."""
        rows, remaining = [], iter(sequences)
        for width, run in groupby(self.widths):
            template = self._template(width)
            before, between, after = (list(map(special, slots)) for slots in template[:3])
            for _ in run:
                row = next(remaining)
                if width == 2:
                    other = next(remaining)
                    row = other + between + row if template.sequences[0].sequence else row + between + other
                row[:0] = before
                row += after
                rows.append(row)
        return rows

    @cached_property
    def _trace(self) -> Trace:
        return Trace(self._picker, self._batch)

    @cached_property
    def _encodings(self) -> list[Encoding]:
        trace, options = self._trace, self._options
        ids, words, offsets = trace.ids, trace.words, trace.offsets(self._processor.trims)
        names = trace.names()

        def half(index: int, type_id: int) -> Encoding:
            row, row_words, row_offsets = (column.row(index).tolist() for column in (ids, words, offsets))
            return encoding_of(row, names[index], row_words, row_offsets, type_id)

        process, encodings = self._processor.start(options.truncation).post_process, []
        for first, width in zip(accumulate(self.widths, initial=0), self.widths, strict=False):
            halves = [half(first + index, index) for index in range(width)]
            encodings.append(process(*halves, add_special_tokens=options.add_special_tokens))
        if options.padding:
            options.padding.apply(encodings)
        return encodings


class Encoded(BatchEncoding):
    """Answers the most common question, `word_ids`, without making `Encoding`s."""

    def word_ids(self, batch_index: int = 0) -> list[int | None]:
        if isinstance(self._encodings, Rows):
            return list(self._encodings.word_ids[batch_index])
        return super().word_ids(batch_index)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickles where this code is not at hand."""
        return BatchEncoding, (self.data, self._encodings)


def columns_of(encodings: Sequence[Encoding], names: list[str]) -> dict[str, Any]:
    return {name: [getattr(encoding, _FIELDS[name]) for encoding in encodings] for name in names}


def _parse(inputs: Sequence[Any], words: bool) -> tuple[Batch, list[int]]:
    if not words and set(map(type, inputs)) == {str}:
        return Batch(list(inputs)), [1] * len(inputs)

    def is_sequence(item: Any) -> bool:
        if words:
            return isinstance(item, list | tuple) and all(isinstance(word, str) for word in item)
        return isinstance(item, str)

    sequences: list[Any] = []
    widths = []
    for item in inputs:
        halves = [item] if is_sequence(item) else item
        if halves is not item or (
            isinstance(item, list | tuple) and len(item) == 2 and all(map(is_sequence, item))
        ):
            sequences += halves
            widths.append(len(halves))
        else:
            wanted = "a list of words" if words else "a string"
            raise InputError(f"Cannot encode {item!r:.80}; each input must be {wanted}, or a pair of those.")
    if not words:
        return Batch(sequences), widths
    return Batch(list(chain.from_iterable(sequences)), bounds_of(list(map(len, sequences)))), widths


class InputError(ValueError, TypeError):
    """Stock tokenizers raise one or the other for an input of the wrong type, depending on where it is."""
