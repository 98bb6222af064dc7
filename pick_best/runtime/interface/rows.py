"""One call's output: a row for each text or pair, as lists, as arrays, or as real `Encoding`s."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import accumulate, chain, groupby, pairwise
from typing import Any, NamedTuple

import numpy as np
from tokenizers import Encoding
from transformers import BatchEncoding

from ..picking.batch import parse
from ..picking.picker import Picker
from ..picking.picks import Picks
from ..ragged import Ragged
from ..threads import lazy, side_by_side
from .templates import Padding, PostProcessor, Template, encoding_of, kept_lengths

_FIELDS = {
    "input_ids": "ids",
    "token_type_ids": "type_ids",
    "attention_mask": "attention_mask",
    "special_tokens_mask": "special_tokens_mask",
    "offset_mapping": "offsets",
}
_FILLERS = {"attention_mask": 0, "special_tokens_mask": 1, "offset_mapping": (0, 0), "word_ids": None}


class Options(NamedTuple):
    add_special_tokens: bool
    is_split_into_words: bool
    truncation: dict[str, Any] | None
    padding: Padding | None


class Rows(Sequence[Encoding]):
    """Indexing gives `Encoding`s, which are made on first use and cost nothing until then."""

    widths: Sequence[int]
    """How many sequences each row has: one, or two for a pair."""

    def __init__(
        self, picker: Picker, processor: PostProcessor, inputs: Sequence[Any], options: Options
    ) -> None:
        self._picker, self._processor, self._options = picker, processor, options
        self._batch, self.widths = parse(inputs, options.is_split_into_words)

    def __len__(self) -> int:
        return len(self.widths)

    def __getitem__(self, index: Any) -> Any:
        return self._encodings[index]

    def __iter__(self) -> Iterator[Encoding]:
        return iter(self._encodings)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (self._encodings,)

    def columns(self, names: list[str], as_arrays: bool) -> dict[str, Any]:
        if "offset_mapping" in names:  # The picks are needed anyway, and they have the ids.
            self._tokens = self._from_picks(lambda picks: picks.ids)
        if self._kept is None:
            return columns_of(self._encodings, names)
        return {
            name: self._column(name, self._kept, as_arrays and name != "offset_mapping") for name in names
        }

    def word_ids(self, row: int) -> list[int | None]:
        return list(self._word_ids[row])

    @lazy
    def _word_ids(self) -> list[list[int | None]]:
        if self._kept is None:
            return [encoding.word_ids for encoding in self._encodings]
        return self._column("word_ids", self._kept, False)

    @lazy
    def _tokens(self) -> Ragged:
        return self._picker.encode(self._batch)

    @lazy
    def _kept(self) -> list[slice] | None:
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

    def _column(self, name: str, kept: list[slice], as_array: bool) -> Any:
        """For an array, the rows are `array`s, which grow as lists do but hold no Python objects."""
        make: Callable[[Any], Any] = partial(array, "q") if as_array else list
        if name in ("token_type_ids", "attention_mask", "special_tokens_mask"):
            insides = {
                width: [make([v]) for v in self._template(width).columns[name].inside] for width in (1, 2)
            }
            each = zip(chain.from_iterable(map(insides.__getitem__, self.widths)), kept, strict=True)
            sequences = [inside * (stretch.stop - stretch.start) for inside, stretch in each]
        elif as_array:
            ids = self._tokens.values
            sequences = [make(ids[stretch].astype(np.int64).tobytes()) for stretch in kept]
        elif name == "offset_mapping":
            sequences = self._offsets(kept)
        else:
            values = (self._tokens if name == "input_ids" else self._from_picks(Picks.word_ids)).values
            sequences = [values[stretch].tolist() for stretch in kept]
        rows = self._lay(sequences, name, make)
        if padding := self._options.padding:
            fillers = {**_FILLERS, "input_ids": padding.pad_id, "token_type_ids": padding.pad_type_id}
            padding.fill(rows, make([fillers[name]]))
        if not as_array:
            return rows
        if len(set(map(len, rows))) != 1:  # transformers says what is wrong with these.
            return list(map(list, rows))
        return np.frombuffer(bytearray().join(rows), np.int64).reshape(len(rows), len(rows[0]))

    def _offsets(self, kept: list[slice]) -> list[Any]:
        # As records, the pairs become tuples in one step.
        pairs = np.ascontiguousarray(self._token_offsets().values).view("i8,i8")[:, 0]
        sequences = [pairs[stretch].tolist() for stretch in kept]
        if self._processor.trims:
            names = self._from_picks(Picks.names).values
            for offsets, stretch in zip(sequences, kept, strict=True):
                self._processor.trim(offsets, names[stretch].tolist())
        return sequences

    def _lay(self, sequences: list[Any], name: str, make: Callable[[Any], Any]) -> list[Any]:
        """Put each row's sequences into its template. The rows grow in place, since copying them is slow."""
        rows, remaining = [], iter(sequences)
        for width, run in groupby(self.widths):
            template = self._template(width)
            before, between, after = map(make, template.columns[name][:3])
            for _ in run:
                row = next(remaining)
                if width == 2:
                    other = next(remaining)
                    row = other + between + row if template.is_swapped else row + between + other
                row[:0] = before
                row += after
                rows.append(row)
        return rows

    @lazy
    def _picks(self) -> list[Picks]:
        """The ids alone are found without keeping these, which take more memory."""
        return self._picker.in_blocks(self._batch, self._picker.pick)

    def _from_picks(self, ask: Callable[[Picks], Ragged]) -> Ragged:
        return Ragged.stack(side_by_side(ask, self._picks))

    def _token_offsets(self) -> Ragged:
        return self._from_picks(lambda picks: picks.offsets(bool(self._processor.trims)))

    @lazy
    def _encodings(self) -> list[Encoding]:
        ids, words = self._from_picks(lambda picks: picks.ids), self._from_picks(Picks.word_ids)
        offsets, names, options = self._token_offsets(), self._from_picks(Picks.names).lists(), self._options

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
            return self._encodings.word_ids(batch_index)
        return super().word_ids(batch_index)

    def __reduce__(self) -> tuple[Any, ...]:
        """Unpickles where this code is not at hand."""
        return BatchEncoding, (self.data, self._encodings)


def columns_of(encodings: Sequence[Encoding], names: list[str]) -> dict[str, Any]:
    return {name: [getattr(encoding, _FIELDS[name]) for encoding in encodings] for name in names}
