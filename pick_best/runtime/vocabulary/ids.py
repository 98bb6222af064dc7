"""The composite's ids: which one each member's token gets, what it is called, and what it decodes to."""

from collections.abc import Callable
from itertools import accumulate, count, filterfalse, pairwise, repeat
from typing import Any

import numpy as np
from tokenizers import AddedToken

from ..members.config import MemberConfig, shell
from ..members.spec import (
    BYTE_PIECE,
    Spec,
    family,
    space_marker,
    to_byte_level,
    token_bytes,
    token_names,
    unknown_id,
)
from ..members.token_table import TokenTable
from ..ragged import Array, IdSet
from ..threads import built_once

NO_ID = np.iinfo(np.uint32).max
"""Where a member's token has no id in the composite, because it stands for nothing."""

# This starts the name of a token that the primary has no way to write. Libraries for structured output read
# a token's bytes off its name, and with this control character they will not take it for ordinary text.
_UNWRITABLE = "\x1a"


class IdSpace:
    """The ids that the members bring."""

    def __init__(self, configs: tuple[MemberConfig, ...], granularity: str) -> None:
        self.configs, (primary, *others) = configs, configs
        self.shared = bool(others) and granularity != "text"
        """Whether tokens that stand for the same bytes get one id."""
        self.is_tagged = bool(others) and granularity != "word"
        """Whether other members' tokens are named `[1]piece`, or else as the primary would name them."""
        self.bytes = list(_as_decoded(primary.spec, primary.bytes))
        self.maps: list[Array] = [np.arange(len(self.bytes), dtype=np.uint32)]
        """For each member, the composite's id for each of its own."""
        self._brought: list[range | list[int]] = [range(len(self.bytes))]
        self.by_bytes = self._ids_by_bytes(primary) if self.shared else {}
        for config in others:
            self._add(config)
        self.starts = [0, *accumulate(map(len, self._brought))]
        """Member `i` brought the ids from `starts[i]` up to `starts[i + 1]`."""

    def _ids_by_bytes(self, primary: MemberConfig) -> dict[bytes | None, int]:
        order = range(len(self.bytes) - 1, -1, -1)
        known = dict(zip(reversed(self.bytes), order, strict=True))
        if primary.spec["model"].get("byte_fallback"):  # `A` is the ordinary piece, not `<0x41>`.
            known.update(
                {self.bytes[i]: i for i in order if not BYTE_PIECE.fullmatch(primary.names[i] or "")}
            )
        known.pop(None, None)
        return known

    def _add(self, config: MemberConfig) -> None:
        if not self.shared:
            self.maps.append(np.arange(len(config.bytes), dtype=np.uint32) + len(self.bytes))
            self._brought.append(range(len(config.bytes)))
            self.bytes += config.bytes
            return
        # A control token is never emitted, so it gets no id. The unknown token gets one that no other shares.
        keys: list[Any] = list(config.bytes)
        if (unknown := unknown_id(config.spec)) is not None:
            keys[unknown] = len(self.maps)
        new = [key for key in dict.fromkeys(filterfalse(self.by_bytes.__contains__, keys)) if key is not None]
        self.by_bytes.update(zip(new, count(len(self.bytes))))
        self.maps.append(np.fromiter(map(self.by_bytes.get, keys, repeat(NO_ID)), np.uint32, len(keys)))
        ids, firsts = np.unique(self.maps[-1], return_index=True)
        self._brought.append(firsts[(ids >= len(self.bytes)) & (ids != NO_ID)].tolist())
        self.bytes += map(config.bytes.__getitem__, self._brought[-1])

    @built_once
    def pieces(self) -> list[str | None]:
        """Each id's name in the member that brought it."""
        return [
            b.names[index]
            for b, brought in zip(self.configs, self._brought, strict=True)
            for index in brought
        ]

    @built_once
    def names(self) -> list[str | None]:
        names, write = self.pieces[: self.starts[1]], _writer(self.configs[0].spec)
        taken = set(names)
        for member, (start, end) in enumerate(pairwise(self.starts[1:]), 1):
            tag = f"[{member}]" if self.is_tagged else f"{_UNWRITABLE}[{member}]"
            for piece, data in zip(self.pieces[start:end], self.bytes[start:end], strict=True):
                name = None if self.is_tagged or data is None else write(data)
                if piece is not None and (not name or name in taken):
                    name = tag + piece
                    while name in taken:  # The primary has a token that reads `[1]x`.
                        name = tag + name
                names.append(name)
                taken.add(name)
        return names

    @built_once
    def by_name(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.names) if name is not None}


class Vocabulary:
    """An `IdSpace` and the tokens added since. Never changed: adding a token makes a new one."""

    def __init__(self, space: IdSpace, added: list[Spec]) -> None:
        self.space, self.added = space, added
        self.own = space.configs[0].spec
        self.primary = {**self.own, "added_tokens": added}
        """The primary with every added token, in its own numbering."""
        self._later = [token for token in added if token["id"] >= space.starts[1]]
        self.size = space.starts[-1] + len(self._later)

    def composite_id(self, primary_id: int) -> int:
        starts = self.space.starts
        return primary_id if primary_id < starts[1] else primary_id - starts[1] + starts[-1]

    @built_once
    def maps(self) -> list[Array]:
        later = np.arange(self.space.starts[-1], self.size, dtype=np.uint32)
        return [np.append(self.space.maps[0], later), *self.space.maps[1:]]

    @built_once
    def primary_bytes(self) -> list[bytes | None]:
        if self.added == self.own["added_tokens"]:
            return self.space.bytes[: self.space.starts[1]]
        return _as_decoded(self.primary, token_bytes(self.primary))

    @built_once
    def bytes(self) -> list[bytes | None]:
        table, split = self.primary_bytes, self.space.starts[1]
        return table[:split] + self.space.bytes[split:] + table[split:]

    @built_once
    def table(self) -> TokenTable:
        """In a text, a special token stands for its name."""
        pieces, added = list(self.bytes), [{**t, "id": self.composite_id(t["id"])} for t in self.added]
        for token in added:
            pieces[token["id"]] = pieces[token["id"]] or token["content"].encode()
        if not self.space.shared:
            for config, first in zip(self.space.configs[1:], self.space.starts[1:], strict=False):
                added += [{**token, "id": first + token["id"]} for token in config.spec["added_tokens"]]
        return TokenTable(pieces, added)

    def is_foreign(self, ids: Array) -> Array:
        """Whether each id was brought by another member than the primary."""
        return (ids >= self.space.starts[1]) & (ids < self.space.starts[-1])

    @built_once
    def pieces(self) -> list[str | None]:
        return self._with_added(self.space.pieces)

    @built_once
    def names(self) -> list[str | None]:
        names = self._with_added(self.space.names)
        for index in filter(None, (self.space.by_name.get(token["content"]) for token in self._later)):
            names[index] = f"{_UNWRITABLE}{names[index]}"  # A token that was added has taken its name.
        return names

    @built_once
    def by_name(self) -> dict[str, int]:
        renamed = (self.space.by_name.get(token["content"]) for token in self._later)
        return self.space.by_name | {f"{self.names[i]}": i for i in filter(None, renamed)} | self.added_ids

    def _with_added(self, names: list[str | None]) -> list[str | None]:
        names = names + [token["content"] for token in self._later]
        for index, name in self.normalized_names.items():
            names[index] = name
        return names

    @built_once
    def normalized_names(self) -> dict[int, str]:
        """The added tokens that `tokenizers` shows and decodes in normalized form: `World` as `world`, or `▁World`."""
        scratch, tokens = shell(normalizer=self.own["normalizer"]), [t for t in self.added if t["normalized"]]
        scratch.add_tokens([AddedToken(token["content"], normalized=True) for token in tokens])
        shown = [(token, scratch.id_to_token(index)) for index, token in enumerate(tokens)]
        return {self.composite_id(token["id"]): name for token, name in shown if name != token["content"]}

    @built_once
    def name_array(self) -> Array:
        return np.array(self.names, object)

    @built_once
    def added_ids(self) -> dict[str, int]:
        return {token["content"]: self.composite_id(token["id"]) for token in self.added}

    def id_of(self, name: str) -> int | None:
        """Special tokens are found without naming every member's."""
        return self.added_ids[name] if name in self.added_ids else self.by_name.get(name)

    def name_of(self, index: int) -> str | None:
        return self.names[index] if 0 <= index < self.size else None

    @built_once
    def unknown_ids(self) -> list[int]:
        """The composite's id for each member's unknown token."""
        own = (unknown_id(config.spec) for config in self.space.configs)
        return [int(ids[index]) for ids, index in zip(self.maps, own, strict=True) if index is not None]

    @built_once
    def special_ids(self) -> frozenset[int]:
        """The ids that `skip_special_tokens` skips: the composite's, and other members' own."""
        ids = {self.composite_id(token["id"]) for token in self.added if token["special"]}
        for config, to_composite in zip(self.space.configs[1:], self.maps[1:], strict=True):
            ids.update(int(to_composite[t["id"]]) for t in config.spec["added_tokens"] if t["special"])
        return frozenset(ids - {NO_ID})

    @built_once
    def reserved_ids(self) -> IdSet:
        """The ids that no other member may use in a word: special ones, and those that may not decode to their bytes.

        Under Llama 2, an added `x` decodes as " x". And an added " x" may keep its space at the start of a text.
        """
        spaced = (index for name, index in self.added_ids.items() if name.startswith(" "))
        return IdSet([*self.special_ids, *self.normalized_names, *spaced])


def _writer(spec: Spec) -> Callable[[bytes], str | None]:
    """The inverse of `token_bytes`: the name that this tokenizer would give to a token, if it has a way."""
    if family(spec) == "byte-level BPE":
        return to_byte_level
    prefix, marker = spec["model"].get("continuing_subword_prefix"), space_marker(spec)

    def write(data: bytes) -> str | None:
        text = data.decode(errors="ignore")
        if text.encode() != data or marker in text or BYTE_PIECE.fullmatch(text):
            return None
        if prefix:
            return text[1:] if text.startswith(" ") else prefix + text
        return text.replace(" ", marker)

    return write


def _as_decoded(spec: Spec, table: list[bytes | None]) -> list[bytes | None]:
    """BERT's decoder joins `.` and `,` to the word before, so as the primary's they stand for no space."""
    decoder = spec["decoder"]
    if family(spec) != "WordPiece" or not decoder or not decoder.get("cleanup"):
        return table
    decode = shell(decoder=decoder).decoder.decode
    pairs = zip(token_names(spec), table, strict=True)
    return [piece and decode(["", name]).encode() for name, piece in pairs]
