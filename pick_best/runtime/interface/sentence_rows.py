"""The output of the commonest call: one short text that needs only its special tokens."""

from typing import Any

from ..picking.batch import TextBatch
from ..picking.picker import Picker
from ..picking.sentence import Sentence
from ..threads import lazy
from .rows import Options, Rows
from .templates import PostProcessor

_OPTIONS = {wanted: Options(wanted, False, None, None) for wanted in (False, True)}


class SentenceRows(Rows):
    """What a `Sentence` cannot answer is worked out as for any other call.

    The base constructor is skipped, since it would only check an input that is known to be right.
    """

    widths = (1,)

    def __init__(
        self, picker: Picker, processor: PostProcessor, sentence: Sentence, add_special: bool
    ) -> None:
        self._picker, self._processor, self._options = picker, processor, _OPTIONS[add_special]
        self._sentence, self._columns = sentence, processor.templates[1, add_special].columns

    @lazy
    def _batch(self) -> TextBatch:
        return TextBatch([self._sentence.text])

    def row(self, names: list[str]) -> dict[str, list[Any]]:
        ids, row = self._sentence.ids, {}
        for name in names:
            before, _, after, inside = self._columns[name]
            if name == "offset_mapping":
                row[name] = before + self._sentence_offsets() + after
            else:
                row[name] = before + (ids if name == "input_ids" else inside * len(ids)) + after
        return row

    def _sentence_offsets(self) -> list[tuple[int, int]]:
        vocabulary = self._picker.vocabulary
        offsets = self._sentence.offsets(vocabulary.table)
        if self._processor.trims:
            self._processor.trim(offsets, list(map(vocabulary.names.__getitem__, self._sentence.ids)))
        return offsets

    def word_ids(self, row: int) -> list[int | None]:
        if words := self._sentence.word_ids(self._picker.vocabulary.table, self._picker.members[0]):
            before, _, after, _ = self._columns["word_ids"]
            return [before + words + after][row]
        return super().word_ids(row)
