"""All that decides a composite's ids, and the working parts that are built from it on first use.

Only the first pickles, so using a tokenizer never changes its pickle or its hash.
"""

import json
from functools import cached_property
from typing import Any

from tokenizers import AddedToken, Tokenizer
from transformers import PreTrainedTokenizerFast

from .interface.backend import build_backend
from .interface.templates import Processor
from .members.config import MemberConfig, shell
from .members.spec import Spec
from .picking.picker import Picker
from .vocabulary.decoder import Decoder
from .vocabulary.ids import IdSpace, Vocabulary

GRANULARITIES = ("text", "span")
FIDELITIES = ("strict", "normalized", "any")
MAX_MEMBERS = 128


class Composition:
    """`added` lists the primary's added tokens and the later ones, numbered as the primary would."""

    def __init__(
        self,
        members: tuple[MemberConfig, ...],
        granularity: str,
        fidelity: str,
        added: list[Spec],
        template: Spec | None,
    ) -> None:
        check_rule(granularity, fidelity)
        if granularity == "span" and fidelity != "strict":
            raise ValueError(
                f"fidelity {fidelity!r} needs granularity 'text'; choose that, or keep fidelity 'strict'."
            )
        self.members, self.granularity, self.fidelity, self.added = members, granularity, fidelity, added
        self._processor = Processor(_state(shell(post_processor=template)))
        self._pickers: dict[tuple[int | None, bool], Picker] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        self.follow_backend()
        return Composition, (self.members, self.granularity, self.fidelity, self.added, self.processor.spec)

    @cached_property
    def space(self) -> IdSpace:
        return IdSpace(self.members, self.granularity == "span" and len(self.members) > 1)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.space, self.added)

    @cached_property
    def decoder(self) -> Decoder:
        return Decoder(self.vocabulary)

    @cached_property
    def backend(self) -> Tokenizer:
        return build_backend(self)

    @cached_property
    def tokenizers(self) -> list[PreTrainedTokenizerFast]:
        return [member.restore() for member in self.members]

    @property
    def processor(self) -> Processor:
        self.follow_backend()
        return self._processor

    def follow_backend(self) -> None:
        """Scripts change the template, or ask for lower case, by assigning to the backend."""
        if (backend := self.__dict__.get("backend")) is None:
            return
        if backend.pre_tokenizer is not None:
            raise ValueError(
                "A composite's backend takes no pre-tokenizer; set it on each member and compose again."
            )
        if (state := _state(backend)) != self._processor.state:
            self._processor = Processor(state)
        if backend.normalizer is not None:
            first, backend.normalizer = json.loads(backend.normalizer.__getstate__()), None
            self.members = tuple(member.with_normalizer(first) for member in self.members)
            self._forget("space", "vocabulary", "decoder", "tokenizers")

    def _forget(self, *parts: str) -> None:
        self._pickers = {}
        for part in parts:
            self.__dict__.pop(part, None)

    def picker(self, member: int | None, split_special: bool) -> Picker:
        self.follow_backend()
        key = (member, split_special)
        if key not in self._pickers:
            if member is not None and member not in range(len(self.members)):
                raise ValueError(
                    f"There is no member {member!r}; pass a number from 0 to {len(self.members) - 1}."
                )
            self._pickers[key] = Picker(self.vocabulary, self.decoder, self.fidelity, member, split_special)
        return self._pickers[key]

    def added_tokens(self) -> dict[int, AddedToken]:
        composite_id = self.vocabulary.composite_id
        return {
            composite_id(token["id"]): AddedToken(
                **{key: value for key, value in token.items() if key != "id"}
            )
            for token in self.added
        }

    def add_tokens(self, tokens: list[str | AddedToken], special: bool) -> int:
        """As in `tokenizers`, a token that the primary has keeps its id. Returns how many were new or changed."""
        scratch = shell()  # It settles each token's flags.
        (scratch.add_special_tokens if special else scratch.add_tokens)(tokens)
        added, first_foreign = {token["content"]: token for token in self.added}, self.space.starts[1]
        next_id, changed = max([first_foreign - 1, *(token["id"] for token in self.added)]) + 1, 0
        for _, token in sorted(scratch.get_added_tokens_decoder().items()):
            old, entry = added.get(token.content), token.__getstate__()
            index = old["id"] if old else self.space.by_name.get(token.content)
            if index is None:
                index, next_id = next_id, next_id + 1
            elif old is None and index >= first_foreign:
                raise ValueError(
                    f"{token.content!r} is the name of another member's token; add a different one."
                )
            entry = {"id": index, **entry, "special": entry["special"] or bool(old and old["special"])}
            changed += entry != old
            added[token.content] = entry
        if changed:
            self.follow_backend()
            self.added = sorted(added.values(), key=lambda token: token["id"])
            self._forget("vocabulary", "decoder", "backend")
        return changed


def check_rule(granularity: str | None, fidelity: str | None) -> None:
    for option, value, choices in (
        ("granularity", granularity, GRANULARITIES),
        ("fidelity", fidelity, FIDELITIES),
    ):
        if value is not None and value not in choices:
            raise ValueError(f"Unknown {option} {value!r}; choose {' or '.join(map(repr, choices))}.")


def _state(tokenizer: Tokenizer) -> bytes | None:
    processor = tokenizer.post_processor
    return None if processor is None else processor.__getstate__()
