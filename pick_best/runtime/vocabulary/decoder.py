"""Ids back to text."""

from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import index as as_id
from operator import itemgetter
from typing import Any

from ..members.config import dumps, shell
from ..members.spec import Spec, family, from_byte_level, space_marker, steps
from ..threads import built_once
from .ids import Vocabulary


class Decoder:
    """Takes any ids: of several members, with half a character, or standing for nothing, which are skipped."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary, self._starts = vocabulary, vocabulary.space.starts
        specs = [config.spec for config in vocabulary.space.configs]
        kinds = [_kind(spec) for spec in specs]
        self._decoders = [shell(decoder=spec["decoder"]).decoder for spec in specs]
        self._first_of_kind = [kinds.index(kind) for kind in kinds]
        self.verbatim = [kind == "verbatim" for kind in kinds]
        """Whether each member's decoder gives back just the bytes of its tokens."""
        self.strips = [
            not self._decode_run(index, [_spaced(spec)]).startswith(" ") for index, spec in enumerate(specs)
        ]
        """Whether each member's decoder takes a dummy prefix off the start of a text."""
        self._suffix = specs[0]["model"].get("end_of_word_suffix") or ""
        self._by_bytes = vocabulary.space.shared or all(self.verbatim)

    def decode(self, ids: Iterable[int], skip_special: bool = False) -> str:
        if self._by_bytes:
            return self.to_bytes(ids, skip_special).decode(errors="replace")
        skipped = self.vocabulary.special_ids if skip_special else ()
        pieces, owners = self.vocabulary.pieces, self.owners
        ids = list(map(as_id, ids))
        if not skipped and len(kinds := set(map(owners.get, ids))) == 1 and (kind := kinds.pop()) is not None:
            return self._decode_run(kind, list(map(pieces.__getitem__, ids)))
        return self._join((owners[i], pieces[i]) for i in ids if i in owners and i not in skipped)

    def decode_names(self, names: list[str]) -> str:
        """A name that is in no vocabulary is taken for a piece of the primary's."""
        pairs, pieces = zip(names, map(self.vocabulary.id_of, names), strict=True), self.vocabulary.pieces
        return self._join((0, name) if i is None else (self.owners[i], pieces[i]) for name, i in pairs)

    def _join(self, owned: Iterable[tuple[int, str | None]]) -> str:
        """Each run by its member's decoder. A run keeps its first space, unless the text ends in one."""
        text = ""
        for owner, run in groupby(owned, itemgetter(0)):
            begun = ["a"] if text and text[-1] not in " \t\n\r" else []
            text += self._decode_run(owner, begun + [piece for _, piece in run])[len(begun) :]
        return text

    def to_bytes(self, ids: Iterable[int], skip_special: bool = False) -> bytes:
        table, ids = self._ordinary if skip_special else self.table, tuple(ids)
        try:
            data = b"".join(itemgetter(*ids)(table)) if len(ids) > 1 else table[ids[0]]
        except (LookupError, TypeError):  # Some ids stand for nothing, or are not plain ints.
            ids = tuple(index for index in map(as_id, ids) if index in table)
            data = b"".join(map(table.__getitem__, ids))
        if self._suffix and data[-1:] == b" " and self._is_word_end(next(filter(table.get, reversed(ids)))):
            data = data[:-1]
        if self.strips[0] and data[:1] == b" " and next(filter(table.get, ids)) not in self.real_spaces:
            return data[1:]
        return data

    def _is_word_end(self, index: int) -> bool:
        """The primary's `</w>` stands for a space only if more text follows."""
        return index < self._starts[1] and f"{self.vocabulary.pieces[index]}".endswith(self._suffix)

    @built_once
    def real_spaces(self) -> set[int]:
        """The added tokens that begin with a space which the primary's decoder does not take for a prefix.

        `▁▁x` is not among them: it decodes with a space, but has lost one.
        """
        ids, pieces = self.vocabulary.added_ids.values(), self.vocabulary.pieces
        alone = {index: self._decode_run(0, [pieces[index]]).encode() for index in ids}
        return {i for i in ids if _leading_spaces(alone[i]) >= _leading_spaces(self.table[i]) > 0}

    @built_once
    def table(self) -> dict[int, bytes]:
        """What each id adds to a text that has begun."""
        vocabulary = self.vocabulary
        # WordPiece sets off every word with a space, a special token too.
        gap = " " if family(vocabulary.own) == "WordPiece" else ""
        table = {
            index: (gap + piece).encode() if data is None else data
            for index, (data, piece) in enumerate(zip(vocabulary.bytes, vocabulary.pieces, strict=True))
            if piece is not None
        }
        for index, name in vocabulary.normalized_names.items():
            table[index] = (gap + name.replace("▁", " ")).encode()
        if family(vocabulary.own) == "byte-level BPE":
            # A special token may be an ordinary piece too. `Ã` is also the first byte of `ç`.
            for name, index in vocabulary.added_ids.items():
                if vocabulary.bytes[index] is None and _is_piece(name, vocabulary.own["model"]["vocab"]):
                    table[index] = from_byte_level(name)
        return table

    @built_once
    def _ordinary(self) -> dict[int, bytes]:
        return self.table | dict.fromkeys(self.vocabulary.special_ids, b"")

    @built_once
    def owners(self) -> dict[int, int]:
        """For each id, the first member that has the same decoder as the id's own."""
        ends, pieces = [*self._starts[1:], self.vocabulary.size], self.vocabulary.pieces
        owners = zip([*self._first_of_kind, 0], self._starts, ends, strict=True)
        return {i: owner for owner, start, end in owners for i in range(start, end) if pieces[i] is not None}

    def _decode_run(self, member: int, pieces: Sequence[Any]) -> str:
        decoder = self._decoders[member]
        if not pieces:
            return ""
        return " ".join(pieces) if decoder is None else decoder.decode(pieces)


def _is_piece(name: str, vocab: dict[str, int]) -> bool:
    is_merged = any(name[:at] in vocab and name[at:] in vocab for at in range(1, len(name)))
    return name in vocab and (len(name) == 1 or is_merged)


def _leading_spaces(data: bytes) -> int:
    return len(data) - len(data.lstrip(b" "))


def _kind(spec: Spec) -> str:
    plain = [step["type"] for step in steps(spec["decoder"])] == ["ByteLevel"]
    return "verbatim" if plain and not spec["model"].get("end_of_word_suffix") else dumps(spec["decoder"])


def _spaced(spec: Spec) -> str:
    """How a member writes the token that stands for " a"."""
    if family(spec) == "byte-level BPE":
        return "Ġa"
    return "a" if family(spec) == "WordPiece" else space_marker(spec) + "a"
