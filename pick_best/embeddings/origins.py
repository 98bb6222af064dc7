"""Match each id of a new tokenizer to an old id, or to the old pieces that its text is encoded as, or to nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from tokenizers import Tokenizer
from transformers import PreTrainedTokenizerFast

from ..composite import as_composite
from ..runtime.members.spec import BYTE_PIECE, Spec, family, steps, unknown_id
from ..runtime.ragged import Array, Ragged
from ..vocabulary.editing.spec import backend_of, members_of, space_marker, spec_of

NONE = -1
_ROLES = ("unk", "bos", "eos", "sep", "pad", "cls", "mask")
# Vocabularies that were trained separately do not start with this many words or subwords in the same order.
_WORDS_IN_ORDER = 100


class Tokens:
    """The name and the bytes of each id of a tokenizer, ordinary or composite."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast) -> None:
        composite = as_composite(tokenizer)
        self.tokenizer = tokenizer
        self.bytes = composite.token_bytes()
        self.names: list[str | None] = composite.convert_ids_to_tokens(list(range(len(self.bytes))))
        self.ranges = [ids for _, ids in composite.id_ranges()]
        self.added = set(composite.added_tokens_decoder)

    def __len__(self) -> int:
        return len(self.bytes)

    @cached_property
    def by_name(self) -> dict[str | None, int]:
        return {name: index for index, name in enumerate(self.names) if name is not None}

    @cached_property
    def by_bytes(self) -> dict[bytes | None, int]:
        """The lowest id for each byte string, except that `A` is the ordinary piece and not `<0x41>`."""
        known = {data: index for index, data in reversed(list(enumerate(self.bytes))) if data}
        for index in self.ranges[0]:
            if len(data := self.bytes[index] or b"") == 1 and BYTE_PIECE.fullmatch(
                self.names[known[data]] or ""
            ):
                known[data] = index
        return dict(known.items())


@dataclass
class Origins:
    copies: Array
    """For each new id, the old id that is the same token, or NONE."""
    spelled: Array
    """The new ids whose text can be encoded as old pieces."""
    pieces: Ragged
    """For each id in `spelled`, the ids of those old pieces."""
    sizes: Array
    """The length in bytes of each of those pieces."""
    ranks: Array
    """For each id in `spelled`, its rank among its member's new tokens. Vocabularies list common tokens first."""


def descends(new: Tokens, old: Tokens) -> bool:
    """Whether `new` was made from `old` by extending, merging, pruning or composing.

    Those all leave the old tokens first and in their order. Unrelated vocabularies share many tokens too,
    but after the alphabet their order differs.
    """
    found = [(index, old.by_name.get(new.names[index], NONE)) for index in new.ranges[0] if new.names[index]]
    shared = [was for _, was in found if 0 <= was < len(old.ranges[0])]
    run = [NONE]
    for index, was in found:
        if was > run[-1] and (index in new.added or new.bytes[index] == old.bytes[was]):
            run.append(was)
        elif index not in new.added:
            break
    # Whisper's added tokens stay last, after the new ones.
    if set(run) >= {was for was, name in enumerate(old.names) if name and was not in old.added}:
        run += [was for was in shared if was in old.added]
    special = {was for was in shared if old.bytes[was] is None}
    if not special and any(old.bytes[was] is None for was in old.added):
        return False
    # Growing a pruned vocabulary brings many old tokens back out of order, so a long run is proof enough.
    texts = ((old.bytes[was] or b"").decode(errors="ignore").strip() for was in run[1:])
    words = sum(len(text) > 1 and text.isalpha() for text in texts)
    return (len(run) > max(len(shared) / 2, 1) or words >= _WORDS_IN_ORDER) and special <= set(run)


def trace(new: Tokens, old: Tokens, rows: int) -> Origins:
    """Find the origin of each new id. `rows` is the embedding's size, which may not cover all added tokens."""
    copies = np.array([_same_token(index, new, old) for index in range(len(new))])
    for role in _ROLES:
        index, was = (getattr(side.tokenizer, f"{role}_token_id") for side in (new, old))
        if (
            index is not None
            and was is not None
            and copies[index] == NONE
            and old.names[was] not in new.by_name
        ):
            copies[index] = was
    copies[copies >= rows] = NONE

    wanted = [index for index in np.flatnonzero(copies == NONE).tolist() if new.bytes[index]]
    old_pieces = OldPieceEncoder(old).encode([new.bytes[index] or b"" for index in wanted])
    pieces = Ragged.of(old_pieces)
    pieces = pieces.where(pieces.values < rows)
    spelled = np.array(wanted, np.int64)[pieces.lengths > 0]
    pieces = pieces.take(np.flatnonzero(pieces.lengths))
    starts = spelled.searchsorted([ids.start for ids in new.ranges])
    places = np.arange(len(spelled))
    ranks = places - starts[starts.searchsorted(places, "right") - 1]
    sizes = np.array([len(data or b"") for data in old.bytes])[pieces.values]
    return Origins(copies, spelled, pieces, sizes, ranks)


def _same_token(index: int, new: Tokens, old: Tokens) -> int:
    name, data = new.names[index], new.bytes[index]
    if index < len(old) and old.names[index] == name and old.bytes[index] == data:
        return index
    was = old.by_name.get(name, NONE)
    # "é" is two bytes in one family and one in another. A token that was only made special is the same.
    if was != NONE and (old.bytes[was] == data or data is None or old.bytes[was] is None):
        return was
    return old.by_bytes.get(data, NONE)


class OldPieceEncoder:
    """Encodes a token's bytes as a tokenizer would in the middle of a text, where it adds no prefix space."""

    def __init__(self, tokens: Tokens) -> None:
        self._known = tokens.by_bytes
        self._spec = spec_of(members_of(tokens.tokenizer)[0])
        self._unknown = unknown_id(self._spec)
        self._wordpiece = family(self._spec) == "WordPiece" or self._spec["model"].get("end_of_word_suffix")

    def encode(self, tokens: Sequence[bytes]) -> list[list[int]]:
        if not tokens:
            return []
        backend = _without_prefix(self._spec)
        texts = [token.decode(errors="ignore") for token in tokens]
        encodings = backend.encode_batch_fast(texts, add_special_tokens=False)
        old_pieces = []
        for token, text, encoding in zip(tokens, texts, encodings, strict=True):
            ids = encoding.ids
            if text.encode() != token:  # Part of a character, which the pipeline cannot take.
                ids = list(self._longest_first(token))
            elif self._wordpiece and not text.startswith(
                " "
            ):  # The pipeline would treat it as a word's start.
                plain = backend.normalizer.normalize_str(text) if backend.normalizer else text
                ids = list(self._longest_first(plain.encode())) or ids
            # The unknown token's row says nothing about the text, and the other pieces may be only a space.
            if self._unknown in ids:
                ids = []
            old_pieces.append(ids)
        return old_pieces

    def _longest_first(self, data: bytes) -> Iterator[int]:
        while data:
            size = next((size for size in range(len(data), 1, -1) if data[:size] in self._known), 1)
            if data[:size] in self._known:
                yield self._known[data[:size]]
            data = data[size:]


def _without_prefix(spec: Spec) -> Tokenizer:
    cleaning = [step for step in steps(spec["normalizer"]) if not _changes_ends(step)]
    splitting = [{**step, "add_prefix_space": False} for step in steps(spec["pre_tokenizer"])]
    if any(step["type"] == "Metaspace" for step in splitting):
        cleaning.append({"type": "Replace", "pattern": {"String": " "}, "content": space_marker(spec)})
        splitting = [{**step, "prepend_scheme": "never"} for step in splitting]
    return backend_of(
        model={**spec["model"], "dropout": None},
        normalizer={"type": "Sequence", "normalizers": cleaning},
        pre_tokenizer={"type": "Sequence", "pretokenizers": splitting},
    )


def _changes_ends(step: Spec) -> bool:
    strips = step["type"] == "Replace" and not step["content"] and " " in step["pattern"].get("Regex", "")
    return strips or step["type"] in ("Prepend", "Strip")
