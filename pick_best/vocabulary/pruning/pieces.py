"""One vocabulary during pruning: the tokens that must stay, each token's parts, and the pruned spec."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np
from sentencepiece import sentencepiece_model_pb2

from ...runtime.members.spec import Spec, steps, token_bytes, token_names, unknown_id
from ...runtime.ragged import Array
from ..editing.spec import is_byte_level, piece_ids, replace_vocabulary


class Pieces:
    """The tokens of one spec. `keep` edits that spec in place, so pass a copy."""

    def __init__(self, spec: Spec) -> None:
        self.spec, self._model = spec, spec["model"]
        self.names, self.bytes, self._ids = token_names(spec), token_bytes(spec), piece_ids(spec)
        self._prefix = self._model.get("continuing_subword_prefix") or ""

    @cached_property
    def single_bytes(self) -> set[int]:
        """The bytes that have a token of their own, which the model can use in any text."""
        if not (is_byte_level(self.spec) or self._model.get("byte_fallback")):
            return set()
        return {data[0] for data in self.bytes if data and len(data) == 1}

    def required(self, fallback_bytes: set[int]) -> list[int]:
        """List the tokens that must stay: added, special and single-byte ones, and those needed to lose no text.

        A character may be removed if all its bytes are in `fallback_bytes`, since byte tokens then encode it.
        """
        spec = self.spec
        found = {token["id"] for token in spec["added_tokens"]} | {unknown_id(spec)}
        for step in steps(spec["post_processor"]):
            found.update(index for entry in step.get("special_tokens", {}).values() for index in entry["ids"])
            found.update(step[role][1] for role in step.keys() & {"cls", "sep"})
        found.update(index for index, data in enumerate(self.bytes) if data and len(data) == 1)
        if len(fallback_bytes) < 256:
            found.update(i for i in self._alphabet() if not fallback_bytes.issuperset(self.bytes[i] or b""))
        return sorted(index for index in found if index is not None)

    def _alphabet(self) -> Iterator[int]:
        """Yield the single characters, and the pieces with a character that has no token of its own."""
        ids, prefix, suffix = self._ids, self._prefix, self._model.get("end_of_word_suffix") or ""
        by_merging = self._model["type"] == "BPE"
        inner = {name[-1] for name in ids if len(name) == len(prefix) + 1 and name.startswith(prefix)}
        for name, index in ids.items():
            text = name.removeprefix(prefix).removesuffix(suffix)
            if len(text) <= 1:
                yield index
            elif not by_merging:
                rest = text if name.startswith(prefix) else text[1:]
                if not inner.issuperset(rest) or (rest is not text and text[0] not in ids):
                    yield index

    @cached_property
    def parts(self) -> dict[int, tuple[int, int]]:
        """For each token that a merge makes, its two parts. The order is that of the merges."""
        ids, merges = self._ids, self._model.get("merges") or ()
        parts, ambiguous = {}, set()
        for left, right in merges:
            made = ids[left + right[len(self._prefix) :]]
            if made in parts:
                ambiguous.add(made)
            else:
                parts[made] = (ids[left], ids[right])
        # A vocabulary from SentencePiece or tiktoken lists every way to make a token, but BPE uses only one.
        ranks = {(left, right): rank for rank, (left, right) in enumerate(merges)} if ambiguous else {}
        for made in ambiguous:
            if len(pair := self._last_pair(made, parts, ranks)) == 2:
                parts[made] = (ids[pair[0]], ids[pair[1]])
        return parts

    def _last_pair(
        self, token: int, parts: dict[int, tuple[int, int]], ranks: dict[tuple[str, str], int]
    ) -> list[str]:
        row, pending = [], [token]
        while pending:
            if (index := pending.pop()) in parts:
                pending += reversed(parts[index])
            else:
                row.append(self.names[index] or "")
        while len(row) > 2 and (
            found := [(ranks[p], at) for at, p in enumerate(pairwise(row)) if p in ranks]
        ):
            _, at = min(found)
            row[at : at + 2] = [row[at] + row[at + 1][len(self._prefix) :]]
        return row if tuple(row) in ranks else []

    @cached_property
    def shortest_first(self) -> list[int]:
        """The tokens that merges make, each after its parts."""
        return sorted(self.parts, key=lambda index: len((self.names[index] or "").removeprefix(self._prefix)))

    def ranks(self) -> Array:
        """Rank the tokens by their frequency in the vocabulary's training text, the most frequent first."""
        ranks, vocab = np.arange(len(self.names)), self._model["vocab"]
        if isinstance(vocab, list):
            ranks[np.argsort([-score for _, score in vocab], kind="stable")] = np.arange(len(vocab))
        elif self.parts:  # RoBERTa's ids, for one, are not in the order of its merges.
            ranks[list(self.parts)] = np.arange(len(self.parts))
        return ranks

    def keep(self, kept: Collection[int]) -> Spec:
        """Return the spec with only these ids, in their old order."""
        model, names = (
            self._model,
            [name for index in sorted(kept) if (name := self.names[index]) is not None],
        )
        above = sum(name not in self._ids for name in names)
        merges = model.pop("merges", None)
        replace_vocabulary(self.spec, names)
        # Added tokens that were outside the model's vocabulary stay outside. Inside, they could decode differently.
        inside = model["vocab"]
        for _ in range(above):
            inside.popitem() if isinstance(inside, dict) else inside.pop()
        if merges is not None:
            cut = len(self._prefix)
            model["merges"] = [
                [a, b] for a, b in merges if a in inside and b in inside and a + b[cut:] in inside
            ]
        return self.spec


def pruned_model(data: bytes, dropped: Collection[str | None]) -> bytes:
    """Remove from a SentencePiece `.model` the pieces that were removed from its `tokenizer.json`."""
    proto = sentencepiece_model_pb2.ModelProto.FromString(data)  # type: ignore[attr-defined]
    kept = [piece.SerializeToString() for piece in proto.pieces if piece.piece not in dropped]
    proto.ClearField("pieces")
    for piece in kept:
        proto.pieces.add().MergeFromString(piece)
    proto.trainer_spec.vocab_size = len(kept)
    if hasattr(proto, "self_test_data"):
        proto.ClearField("self_test_data")
    return proto.SerializeToString(deterministic=True)
