"""A real `tokenizers.Tokenizer` over the composite's ids, for code that reaches past transformers.

`DecodeStream` runs in Rust and takes no stand-in. So inside, each token is written as the bytes that it
stands for, which lets one stock decoder serve every family. From Python it shows the composite's names.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from tokenizers import AddedToken, Encoding, Regex, Tokenizer, decoders, models

from ..members.edits import with_entries
from ..members.spec import to_byte_level
from ..picking.picker import Picker
from ..vocabulary.decoder import Decoder
from ..vocabulary.ids import Vocabulary
from .rows import Options, Rows
from .templates import Padding, PostProcessor

# These are outside the byte-level alphabet. `_TAG` comes before an id, which sets apart tokens that would
# otherwise be written alike. `_DUMMY` is a space that is dropped where a member's run starts the text or
# follows whitespace. It has its member's mark before it, and every token ends with that mark, so a doubled
# mark means that the run goes on.
_DUMMY, _TAG, _FIRST_MARK = "␣", "␟", 0xE000
_MARK = "[\ue000-\uf8ff]"
# How the tokens start that WordPiece's decoder may join to the word before.
_JOINED_TO_LAST_WORD = {b" .", b" ,", b" ?", b" !", b" '", b" n"}


class Owner(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...
    @property
    def decoder(self) -> Decoder: ...
    @property
    def processor(self) -> PostProcessor: ...
    @property
    def backend(self) -> Tokenizer: ...
    def picker(self, member: int | None, split_special: bool) -> Picker: ...
    def added_tokens(self) -> dict[int, AddedToken]: ...


def build_backend(owner: Owner) -> Tokenizer:
    backend = Tokenizer(models.WordLevel())
    fill_backend(backend, owner)
    backend.post_processor = owner.processor.start().post_processor
    backend.decoder = decoders.Sequence(
        [
            # Does nothing here. It tells `stop_strings` to ask for a token's text, and not to use its name.
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Replace(Regex(rf"{_TAG}\d+"), ""),
            decoders.Replace(Regex(rf"({_MARK})\1{_DUMMY}|(?<=[^ĠĉĊč]){_MARK}{{2}}{_DUMMY}"), "Ġ"),
            decoders.Replace(Regex(rf"{_MARK}|{_DUMMY}"), ""),
            decoders.ByteLevel(),
        ]
    )

    def encode_batch(
        input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> list[Encoding]:
        padding = backend.padding and Padding(**backend.padding)
        options = Options(add_special_tokens, is_pretokenized, backend.truncation, padding)
        return list(Rows(owner.picker(None, backend.encode_special_tokens), owner.processor, input, options))

    def encode(
        sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Encoding:
        return encode_batch(
            [sequence if pair is None else (sequence, pair)], is_pretokenized, add_special_tokens
        )[0]

    backend.encode, backend.encode_batch, backend.encode_batch_fast = encode, encode_batch, encode_batch
    backend.get_added_tokens_decoder = owner.added_tokens
    backend.add_tokens = backend.add_special_tokens = _refuse_tokens
    backend.to_str, backend.save = lambda pretty=False: _describe(owner), _refuse_export
    # A stock copy would be made from the JSON, and lose the methods above.
    backend.__reduce_ex__ = lambda _: (_restore, (owner, backend.truncation, backend.padding))
    return backend


def fill_backend(backend: Tokenizer, owner: Owner) -> None:
    """Give it the composite's present vocabulary."""
    vocabulary, written = owner.vocabulary, _written(owner.vocabulary, owner.decoder)
    # The model's unknown token is not in its vocabulary, so Rust code that encodes with it gets an error.
    ids = {token: index for index, token in written.items()}
    if prefix := subword_prefix(vocabulary):
        backend.model = models.WordPiece(
            ids, unk_token=_TAG, continuing_subword_prefix=prefix, max_input_chars_per_word=0
        )
    else:
        backend.model = models.WordLevel(ids, _TAG)
    Tokenizer.add_special_tokens(backend, [written[index] for index in sorted(vocabulary.special_ids)])

    def get_vocab(with_added_tokens: bool = True) -> dict[str, int]:
        return dict(vocabulary.by_name if with_added_tokens else vocabulary.space.by_name)

    backend.get_vocab, backend.token_to_id, backend.id_to_token = (
        get_vocab,
        vocabulary.id_of,
        vocabulary.name_of,
    )


def subword_prefix(vocabulary: Vocabulary) -> str | None:
    """The primary's `##`, which tells the NER pipeline to find words by the lengths of tokens' names.

    Under "span" an id may come with any member's offsets, so its name cannot tell, and the pipeline goes by spaces.
    """
    is_by_span = vocabulary.space.shared and vocabulary.space.is_tagged
    return None if is_by_span else vocabulary.own["model"].get("continuing_subword_prefix")


def _describe(owner: Owner) -> str:
    """The primary's `tokenizer.json` with every id of the composite, as libraries for structured output need.

    It decodes every id. It encodes to valid ids too, but does not pick among the members.
    """
    vocabulary = owner.vocabulary
    if vocabulary.space.is_tagged:
        raise ValueError(
            "No tokenizer.json can describe tokens with names such as `[1]x`, so structured output needs "
            "granularity 'word'; compose `tok.tokenizers` with that, or make one tokenizer with `pick-best merge`."
        )
    added = [{**token, "id": vocabulary.composite_id(token["id"])} for token in vocabulary.added]
    names = dict(enumerate(vocabulary.names)) | {token["id"]: token["content"] for token in added}
    model = with_entries(vocabulary.own["model"], {i: name for i, name in names.items() if name is not None})
    edits = {"added_tokens": added, "post_processor": owner.processor.spec, "model": model}
    return vocabulary.space.configs[0].to_json({**vocabulary.own, **edits})


def _restore(owner: Owner, truncation: dict[str, Any] | None, padding: dict[str, Any] | None) -> Tokenizer:
    backend = owner.backend
    if truncation:
        backend.enable_truncation(**truncation)
    if padding:
        backend.enable_padding(**padding)
    return backend


def _refuse_tokens(tokens: Any) -> int:
    raise ValueError("A composite's backend cannot take new tokens; call add_tokens on the tokenizer itself.")


def _refuse_export(*args: Any, **kwargs: Any) -> str:
    raise ValueError(
        "No tokenizer.json can give a composite's ids; save it with save_pretrained, or make one ordinary "
        "tokenizer of its members with `pick-best merge`."
    )


def _written(vocabulary: Vocabulary, decoder: Decoder) -> dict[int, str]:
    written: dict[int, str] = {}
    seen = {""}
    for index, data in decoder.table.items():
        owner = 0 if vocabulary.space.shared else decoder.owners[index]
        if (
            data[:2] in _JOINED_TO_LAST_WORD
            and decoder.decode([index] * 2) == data[1:].decode(errors="replace") * 2
        ):
            data = data[1:]
        token, mark = to_byte_level(data), chr(_FIRST_MARK + owner)
        if data[:1] == b" " and decoder.strips[owner] and index not in decoder.real_spaces:
            token = mark + _DUMMY + token[1:]
        written[index] = f"{token}{_TAG}{index}{mark}" if token in seen else token + mark
        seen.add(token)
    return written
