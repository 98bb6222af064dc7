"""A real `tokenizers.Tokenizer` over the composite's ids, for code that reaches past transformers.

`DecodeStream` runs in Rust and takes no stand-in. So inside, each token is written as the bytes that it
stands for, which lets one stock decoder serve every family. From Python it shows the composite's names.
"""

from collections.abc import Sequence
from typing import Any, Protocol

from tokenizers import AddedToken, Encoding, Regex, Tokenizer, decoders, models

from .pick_best_decoding import Decoder
from .pick_best_ids import Vocabulary
from .pick_best_layout import Padding, Processor
from .pick_best_picker import Picker
from .pick_best_pieces import to_byte_level
from .pick_best_rows import Options, Rows

# Both are outside the byte-level alphabet. The first marks a space that is dropped at the start of a text.
# The second comes before an id, which sets apart tokens that would otherwise be written alike.
_DUMMY, _TAG = "␣", "␟"


class Owner(Protocol):
    @property
    def vocabulary(self) -> Vocabulary: ...
    @property
    def decoder(self) -> Decoder: ...
    @property
    def processor(self) -> Processor: ...
    def picker(self, member: int | None, split_special: bool) -> Picker: ...
    def added_tokens(self) -> dict[int, AddedToken]: ...


def build_backend(owner: Owner) -> Tokenizer:
    vocabulary, written = owner.vocabulary, _written(owner.vocabulary, owner.decoder)
    backend = Tokenizer(models.WordLevel({token: index for index, token in written.items()}, _TAG))
    backend.add_special_tokens([written[index] for index in sorted(vocabulary.special_ids)])
    backend.post_processor = owner.processor.start().post_processor
    backend.decoder = decoders.Sequence(
        [
            decoders.Metaspace(_DUMMY),
            decoders.Replace(" ", "Ġ"),
            decoders.Replace(Regex(rf"{_TAG}\d+"), ""),
            decoders.ByteLevel(),
            # Does nothing here. It tells `stop_strings` to ask for each token's text, not to read its name as bytes.
            decoders.ByteFallback(),
        ]
    )

    def encode_batch(input: Sequence[Any], is_pretokenized: bool = False, add_special_tokens: bool = True) -> list[Encoding]:
        padding = backend.padding and Padding(**backend.padding)
        options = Options(add_special_tokens, is_pretokenized, backend.truncation, padding)
        return list(Rows(owner.picker(None, backend.encode_special_tokens), owner.processor, input, options))

    def encode(sequence: Any, pair: Any = None, is_pretokenized: bool = False, add_special_tokens: bool = True) -> Encoding:
        return encode_batch([sequence if pair is None else (sequence, pair)], is_pretokenized, add_special_tokens)[0]

    def get_vocab(with_added_tokens: bool = True) -> dict[str, int]:
        return vocabulary.space.by_name | (vocabulary.added_ids if with_added_tokens else {})

    def refuse_tokens(tokens: Any) -> int:
        raise ValueError("A composite's backend cannot take new tokens; call add_tokens on the tokenizer itself.")

    backend.encode, backend.encode_batch, backend.encode_batch_fast = encode, encode_batch, encode_batch
    backend.get_vocab, backend.token_to_id, backend.id_to_token = get_vocab, vocabulary.id_of, vocabulary.name_of
    backend.get_added_tokens_decoder = owner.added_tokens
    backend.add_tokens = backend.add_special_tokens = refuse_tokens
    return backend


def _written(vocabulary: Vocabulary, decoder: Decoder) -> dict[int, str]:
    written: dict[int, str] = {}
    seen = {""}
    for index, data in decoder.table.items():
        token = to_byte_level(data)
        if data[:1] == b" " and decoder.strips[0 if vocabulary.space.shared else decoder.owners[index]]:
            token = _DUMMY + token[1:]
        written[index] = f"{token}{_TAG}{index}" if token in seen else token
        seen.add(token)
    return written
