"""The composite's ids: which one each member's token gets, what it is called, and what it spells."""

import re
from functools import cached_property
from itertools import accumulate

import numpy as np
from tokenizers import AddedToken

from ..members.config import MemberConfig, shell
from ..members.spec import BYTE_PIECE, Spec, family, spellings, token_bytes, unknown_id
from ..members.token_table import TokenTable
from ..ragged import Array

NO_ID = np.iinfo(np.uint32).max
"""Where a member's token has no id in the composite, because it stands for nothing."""

_FOREIGN_NAME = re.compile(r"\[\d+\]")


class IdSpace:
    """The ids that the members bring. With `shared`, tokens that spell the same bytes get one id."""

    def __init__(self, configs: tuple[MemberConfig, ...], shared: bool) -> None:
        primary = configs[0]
        self.configs, self.shared = configs, shared
        self.bytes = list(_as_decoded(primary.spec, primary.bytes))
        self.maps: list[Array] = [np.arange(len(self.bytes), dtype=np.uint32)]
        """For each member, the composite's id for each of its own."""
        self._brought: list[range | list[int]] = [range(len(self.bytes))]
        known = self._ids_by_bytes(primary) if shared else None
        for config in configs[1:]:
            self._add(config, known)
        self.starts = [0, *accumulate(map(len, self._brought))]
        """Member `i` brought the ids from `starts[i]` up to `starts[i + 1]`."""

    def _ids_by_bytes(self, primary: MemberConfig) -> dict[bytes | None, int]:
        order = range(len(self.bytes) - 1, -1, -1)
        known = {self.bytes[index]: index for index in order}
        if primary.spec["model"].get("byte_fallback"):  # `A` is the ordinary piece, not `<0x41>`.
            known.update(
                {self.bytes[i]: i for i in order if not BYTE_PIECE.fullmatch(primary.names[i] or "")}
            )
        known.pop(None, None)
        return known

    def _add(self, config: MemberConfig, known: dict[bytes | None, int] | None) -> None:
        if known is None:
            self.maps.append(np.arange(len(config.bytes), dtype=np.uint32) + len(self.bytes))
            self._brought.append(range(len(config.bytes)))
            self.bytes += config.bytes
            return
        unknown, ids, brought = unknown_id(config.spec), [], []
        for index, piece in enumerate(config.bytes):
            if piece in known:
                ids.append(known[piece])
            elif piece is None and index != unknown:  # A control token is never emitted, so it needs no row.
                ids.append(NO_ID)
            else:
                ids.append(len(self.bytes))
                if piece is not None:
                    known[piece] = len(self.bytes)
                self.bytes.append(piece)
                brought.append(index)
        self.maps.append(np.array(ids, np.uint32))
        self._brought.append(brought)

    @cached_property
    def pieces(self) -> list[str | None]:
        """Each id as the member that brought it spells it."""
        return [
            b.names[index]
            for b, brought in zip(self.configs, self._brought, strict=True)
            for index in brought
        ]

    @cached_property
    def names(self) -> list[str | None]:
        names = self.pieces[: self.starts[1]]
        taken = {name for name in names if name and _FOREIGN_NAME.match(name)}
        for member in range(1, len(self.configs)):
            tag, pieces = f"[{member}]", self.pieces[self.starts[member] : self.starts[member + 1]]
            names += [None if piece is None else tag + piece for piece in pieces]
            if clashes := taken.intersection(names[self.starts[member] :]):
                taken.update(filter(None, names[self.starts[member] :]))
                for clash in sorted(clashes):  # The primary has a token that reads `[1]x`.
                    name = clash
                    while name in taken:
                        name = tag + name
                    taken.add(name)
                    names[names.index(clash, self.starts[member])] = name
        return names

    @cached_property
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

    @cached_property
    def maps(self) -> list[Array]:
        later = np.arange(self.space.starts[-1], self.size, dtype=np.uint32)
        return [np.append(self.space.maps[0], later), *self.space.maps[1:]]

    @cached_property
    def primary_bytes(self) -> list[bytes | None]:
        if self.added == self.own["added_tokens"]:
            return self.space.bytes[: self.space.starts[1]]
        return _as_decoded(self.primary, token_bytes(self.primary))

    @cached_property
    def bytes(self) -> list[bytes | None]:
        table, split = self.primary_bytes, self.space.starts[1]
        return table[:split] + self.space.bytes[split:] + table[split:]

    @cached_property
    def table(self) -> TokenTable:
        """In a text, a special token spells its name."""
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

    @cached_property
    def pieces(self) -> list[str | None]:
        return self._with_added(self.space.pieces)

    @cached_property
    def names(self) -> list[str | None]:
        return self._with_added(self.space.names)

    def _with_added(self, names: list[str | None]) -> list[str | None]:
        names = names + [token["content"] for token in self._later]
        for index, name in self.normalized_names.items():
            names[index] = name
        return names

    @cached_property
    def normalized_names(self) -> dict[int, str]:
        """The added tokens that `tokenizers` shows and decodes in normalized form: `World` as `world`, or `▁World`."""
        scratch, tokens = shell(normalizer=self.own["normalizer"]), [t for t in self.added if t["normalized"]]
        scratch.add_tokens([AddedToken(token["content"], normalized=True) for token in tokens])
        shown = [(token, scratch.id_to_token(index)) for index, token in enumerate(tokens)]
        return {self.composite_id(token["id"]): name for token, name in shown if name != token["content"]}

    @cached_property
    def name_array(self) -> Array:
        return np.array(self.names, object)

    @cached_property
    def added_ids(self) -> dict[str, int]:
        return {token["content"]: self.composite_id(token["id"]) for token in self.added}

    def id_of(self, name: str) -> int | None:
        return self.added_ids[name] if name in self.added_ids else self.space.by_name.get(name)

    def name_of(self, index: int) -> str | None:
        return self.names[index] if 0 <= index < self.size else None

    @cached_property
    def special_ids(self) -> frozenset[int]:
        """The ids that `skip_special_tokens` skips: the composite's, and other members' own."""
        ids = {self.composite_id(token["id"]) for token in self.added if token["special"]}
        for config, to_composite in zip(self.space.configs[1:], self.maps[1:], strict=True):
            ids.update(int(to_composite[t["id"]]) for t in config.spec["added_tokens"] if t["special"])
        return frozenset(ids - {NO_ID})


def _as_decoded(spec: Spec, table: list[bytes | None]) -> list[bytes | None]:
    """BERT's decoder glues `.` and `,` to the word before, so as the primary's they stand for no space."""
    decoder = spec["decoder"]
    if family(spec) != "WordPiece" or not decoder or not decoder.get("cleanup"):
        return table
    decode = shell(decoder=decoder).decoder.decode
    pairs = zip(spellings(spec), table, strict=True)
    return [piece and decode(["", name]).encode() for name, piece in pairs]
