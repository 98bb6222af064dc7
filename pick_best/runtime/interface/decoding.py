"""The vocabulary and decoding half of transformers' interface."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any

from tokenizers import AddedToken, Tokenizer
from transformers import PreTrainedTokenizerFast

from ..composition import Composition
from .backend import subword_prefix


class DecodingMethods(PreTrainedTokenizerFast):
    composition: Composition

    @property
    def _tokenizer(self) -> Tokenizer:
        return self.composition.backend

    def __len__(self) -> int:
        return self.composition.vocabulary.size

    def __bool__(self) -> bool:
        return True

    @property
    def vocab_size(self) -> int:
        """The ids of all members, without tokens added later."""
        members = self.composition.members
        return self.composition.space.starts[-1] if members[1:] else len(members[0].spec["model"]["vocab"])

    def get_vocab(self) -> dict[str, int]:
        return dict(self.composition.vocabulary.by_name)

    @property
    def added_tokens_decoder(self) -> dict[int, AddedToken]:
        return self.composition.added_tokens()

    _added_tokens_decoder = added_tokens_decoder

    def _add_tokens(self, new_tokens: list[str | AddedToken], special_tokens: bool = False) -> int:
        return self.composition.add_tokens(list(new_tokens), special_tokens)

    def _convert_token_to_id_with_added_voc(self, token: str) -> int | None:
        id_of = self.composition.vocabulary.id_of
        index = id_of(token)
        return id_of(self.unk_token) if index is None and self.unk_token is not None else index

    def _convert_id_to_token(self, index: int) -> str | None:
        return self.composition.vocabulary.name_of(int(index))

    def convert_ids_to_tokens(self, ids: Any, skip_special_tokens: bool = False) -> Any:
        name_of = self.composition.vocabulary.name_of
        if not isinstance(ids, Iterable):
            return self._name_for_ner(int(ids))
        skipped = set(self.all_special_ids) if skip_special_tokens else ()
        return [name_of(index) for index in map(int, ids) if index not in skipped]

    def _name_for_ner(self, index: int) -> str | None:
        """Under a primary such as BERT, another member's token that starts a word gets a `_WordStart`."""
        vocabulary = self.composition.vocabulary
        name, starts = vocabulary.name_of(index), vocabulary.space.starts
        if name is None or not starts[1] <= index < starts[-1] or not subword_prefix(vocabulary):
            return name
        text = (vocabulary.bytes[index] or b"").decode(errors="replace")
        if (
            not vocabulary.space.is_tagged
        ):  # A token starts a word if it has a space, which its offsets leave out.
            width = max(len(text) - 1, 1)
            return _WordStart.of(name, width) if text.startswith(" ") and len(name) != width else name
        primary, member = self.composition.picker(bisect_right(starts, index) - 1, False).members
        if text.startswith(" "):
            # Members differ in whether a token's offsets take in the space before it.
            covers_space = any(start == 1 for start, _ in member.engine.encode("1 1").offsets[1:])
            return _WordStart.of(name, max(len(text) - (not covers_space), 1))
        splitter = primary.engine.pre_tokenizer
        words = splitter.pre_tokenize_str(primary.normalize("a" + text[:1])) if splitter else []
        return _WordStart.of(name, len(text)) if len(words) > 1 or text[:1].isspace() else name

    def convert_tokens_to_string(self, tokens: list[str]) -> str:
        vocabulary, decoder = self.composition.vocabulary, self.composition.decoder
        ids = [index for index in map(vocabulary.id_of, tokens) if index is not None]
        if len(ids) < len(tokens):  # Such as unknown text, which Unigram's `tokenize` shows as it was typed.
            return decoder.decode_names(tokens)
        text = decoder.decode(ids)
        if (
            (prefix := subword_prefix(vocabulary))
            and vocabulary.space.shared
            and ids
            and tokens[0].startswith(prefix)
        ):
            return prefix + text  # WordPiece shows it on the first token, and NER's entities have it.
        return _Broken.of(text, decoder.to_bytes(ids)) if "\ufffd" in text else text

    def decode(self, token_ids: Any, skip_special_tokens: bool = False, *args: Any, **kwargs: Any) -> Any:
        """For a list of ids, the stock method spends longer on checking their types than decoding takes."""
        decode = self._decode if _is_flat(token_ids) else super().decode
        return decode(token_ids, skip_special_tokens, *args, **kwargs)

    def batch_decode(self, sequences: Any, *args: Any, **kwargs: Any) -> list[str]:
        if isinstance(sequences, list) and all(map(_is_flat, sequences)):
            return [self._decode(row, *args, **kwargs) for row in sequences]
        return super().batch_decode(sequences, *args, **kwargs)

    def _decode(
        self,
        token_ids: Any,
        skip_special_tokens: bool = False,
        clean_up_tokenization_spaces: bool | None = None,
        **kwargs: Any,
    ) -> str:
        if isinstance(token_ids, dict):
            token_ids = token_ids["input_ids"]
        text = self.composition.decoder.decode(
            [token_ids] if isinstance(token_ids, int) else token_ids, skip_special_tokens
        )
        if clean_up_tokenization_spaces is None:
            clean_up_tokenization_spaces = self.clean_up_tokenization_spaces
        # transformers 4 has no such setting, and cleans up after BPE as well.
        for_bpe = getattr(
            self, "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", True
        )
        if clean_up_tokenization_spaces and (
            for_bpe or self.composition.vocabulary.own["model"]["type"] != "BPE"
        ):
            return self.clean_up_tokenization(text)
        return text


def _is_flat(ids: Any) -> bool:
    return isinstance(ids, list) and bool(ids) and isinstance(ids[0], int)


class _WordStart(str):
    """A token's name whose `len` is the number of characters that the token covers.

    The NER pipeline takes a token to continue a word if the two differ, as they do for `##ing`. With a plain
    string `[1]bonjour` would too, and a whole sentence would become one word.
    """

    width = 0

    @staticmethod
    def of(name: str, width: int) -> "_WordStart":
        start = _WordStart(name)
        start.width = width
        return start

    def __len__(self) -> int:
        return self.width


class _Broken(str):
    """Text that holds part of a character. Its tail encodes to the bytes that the tokens really stand for.

    `stop_strings` learns a token's text from `convert_tokens_to_string(...)[start:].encode()`. With a
    plain string it would never stop at a character that the model writes in several tokens.
    """

    data = b""
    is_tail = False

    @staticmethod
    def of(text: str, data: bytes, is_tail: bool = False) -> "_Broken":
        broken = _Broken(text)
        broken.data, broken.is_tail = data, is_tail
        return broken

    def __getitem__(self, key: Any) -> str:
        text = str(self)
        if isinstance(key, slice) and key.start and key.stop is key.step is None:
            head = text[: key.start].encode()
            if self.data.startswith(head):
                return _Broken.of(text[key], self.data[len(head) :], True)
        return text[key]

    def encode(self, encoding: str = "utf-8", errors: str = "strict") -> bytes:
        return self.data if self.is_tail and encoding == "utf-8" else super().encode(encoding, errors)
