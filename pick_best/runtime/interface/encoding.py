"""The encoding half of transformers' interface. Nothing here changes the tokenizer, so threads can share it."""

from collections.abc import Sequence
from functools import wraps
from typing import Any

from tokenizers import Encoding
from transformers import BatchEncoding, PreTrainedTokenizerFast

from ..composition import Composition
from ..picking.batch import InputError
from ..picking.picker import Picker
from .rows import Encoded, Options, Rows, columns_of
from .sentence_rows import SentenceRows
from .templates import Padding

# Options that transformers hands on unchanged.
_HANDED_ON = {"add_special_tokens", "return_attention_mask", "return_offsets_mapping", "return_tensors"}
_NOT_FOR_A_SENTENCE = (
    "is_split_into_words",
    "return_length",
    "return_overflowing_tokens",
    "return_tensors",
    "stride",
)


class EncodingMethods(PreTrainedTokenizerFast):
    composition: Composition

    @wraps(PreTrainedTokenizerFast.__call__)
    def __call__(self, *args: Any, **kwargs: Any) -> BatchEncoding:
        # transformers takes as long to sort out its options as four members take to read a sentence.
        if len(args) == 1 and isinstance(args[0], str) and kwargs.keys() <= _HANDED_ON:
            return self._encode_rows(args, True, kwargs)
        return super().__call__(*args, **kwargs)

    def _encode_plus(self, text: Any, text_pair: Any = None, **kwargs: Any) -> BatchEncoding:
        """In transformers 5 this takes a batch too."""
        if kwargs.get(
            "sanitize_control_tokens"
        ):  # The stock code encodes the chat piece by piece, through us.
            return super()._encode_plus(text, text_pair, **kwargs)
        is_batch = isinstance(text, list | tuple)
        if is_batch and kwargs.get("is_split_into_words"):
            is_batch = bool(text) and isinstance(text[0], list | tuple)
        if not is_batch:
            return self._encode_rows([(text, text_pair) if text_pair else text], True, kwargs)
        if text_pair is None:
            return self._encode_rows(text, False, kwargs)
        if not isinstance(text_pair, list | tuple) or len(text_pair) != len(text):
            raise InputError(
                f"There are {len(text)} texts, so text_pair must be a list of {len(text)} as well."
            )
        return self._encode_rows(list(zip(text, text_pair, strict=True)), False, kwargs)

    def _batch_encode_plus(self, batch_text_or_text_pairs: Sequence[Any], **kwargs: Any) -> BatchEncoding:
        """Where transformers 4 sends a batch."""
        return self._encode_rows(batch_text_or_text_pairs, False, kwargs)

    def _encode_rows(self, inputs: Sequence[Any], is_single: bool, asked: dict[str, Any]) -> BatchEncoding:
        split_special = asked.get("split_special_tokens")
        split_special = self.split_special_tokens if split_special is None else split_special
        picker, names = self.composition.picker(asked.get("member"), split_special), self._column_names(asked)
        if is_single and (encoded := self._encode_sentence(picker, inputs[0], names, asked)) is not None:
            return encoded
        rows = Rows(picker, self.composition.processor, inputs, self._options(asked))
        tensors = asked.get("return_tensors")

        encodings: Sequence[Encoding] = rows
        with_overflow, is_flat = asked.get("return_overflowing_tokens"), is_single and tensors is None
        if with_overflow:
            windows = [(index, part) for index, row in enumerate(rows) for part in (row, *row.overflowing)]
            encodings = [part for _, part in windows]
            data = columns_of(encodings, names)
            lengths = list(map(len, encodings))
        else:
            data = rows.columns(names, tensors is not None)
            lengths = list(map(len, data["input_ids"]))
            if is_flat:
                data = {name: data[name][0] for name in names}
        if asked.get("return_length"):
            data["length"] = lengths
        if with_overflow:
            data["overflow_to_sample_mapping"] = [index for index, _ in windows]
        longest = range(max(lengths, default=0))
        self._eventual_warn_about_too_long_sequence(
            longest, asked.get("max_length"), asked.get("verbose", True)
        )
        return Encoded(
            data, encodings, tensor_type=tensors, n_sequences=rows.widths[0] if rows.widths else None
        )

    def _encode_sentence(
        self, picker: Picker, text: Any, names: list[str], asked: dict[str, Any]
    ) -> BatchEncoding | None:
        """None unless it is one short text that needs no padding, no truncation and no warning."""
        if not isinstance(text, str) or (asked and any(map(asked.get, _NOT_FOR_A_SENTENCE))):
            return None
        if asked.get("padding_strategy", "do_not_pad") != "do_not_pad" or not (
            sentence := picker.sentence(text)
        ):
            return None
        if not sentence.is_exact and "offset_mapping" in names:
            return None
        add_special = bool(asked.get("add_special_tokens", True))
        rows = SentenceRows(picker, self.composition.processor, sentence, add_special)
        row, limit = rows.row(names), asked.get("max_length")
        if len(row["input_ids"]) > (self.model_max_length if limit is None else limit):
            return None
        # The constructor would copy the row, and look for tensors to make.
        encoded = Encoded.__new__(Encoded)
        encoded.data, encoded._encodings, encoded._n_sequences = row, rows, 1
        return encoded

    def _options(self, asked: dict[str, Any]) -> Options:
        truncation = padding = None
        if (strategy := asked.get("truncation_strategy", "do_not_truncate")) != "do_not_truncate":
            truncation = {
                "max_length": asked["max_length"],
                "stride": asked.get("stride", 0),
                "strategy": strategy.value,
                "direction": self.truncation_side,
            }
        if (strategy := asked.get("padding_strategy", "do_not_pad")) != "do_not_pad":
            length = asked["max_length"] if strategy == "max_length" else None
            side, step = asked.get("padding_side") or self.padding_side, asked.get("pad_to_multiple_of")
            padding = Padding(length, step, side, self.pad_token_id, self.pad_token_type_id, self.pad_token)
        special, words = asked.get("add_special_tokens", True), asked.get("is_split_into_words")
        return Options(bool(special), bool(words), truncation, padding)

    def _column_names(self, asked: dict[str, Any]) -> list[str]:
        names = ["input_ids"]
        for name, option in (
            ("token_type_ids", "return_token_type_ids"),
            ("attention_mask", "return_attention_mask"),
        ):
            wanted = asked.get(option)
            if wanted or (wanted is None and name in self.model_input_names):
                names.append(name)
        if asked.get("return_special_tokens_mask"):
            names.append("special_tokens_mask")
        if asked.get("return_offsets_mapping"):
            names.append("offset_mapping")
        return names

    def _encode_without_added_tokens(self, text: str) -> list[int]:
        """How `sanitize_control_tokens` encodes a control token that a user typed as ordinary text."""
        primary = self.composition.picker(None, False).members[0]
        text, splitter = primary.normalize(text), primary.engine.pre_tokenizer
        words = [text] if splitter is None else [word for word, _ in splitter.pre_tokenize_str(text)]
        ids = [token.id for word in words for token in primary.engine.model.tokenize(word)]
        return [
            self.composition.vocabulary.composite_id(index) for index in ids if index < len(primary.bytes) - 1
        ]

    def num_special_tokens_to_add(self, pair: bool = False) -> int:
        return self.composition.processor.templates[1 + pair, True].special_count
